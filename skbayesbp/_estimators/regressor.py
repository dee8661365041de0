"""`fit` and the predictions of the regressors. Pools of them use the same methods."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.metaestimators import available_if

from skbayesbp._core import validation
from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.user_warnings import Warn, warn_user
from skbayesbp._core.validation import Seed, random_state_of
from skbayesbp._estimators import row_arguments
from skbayesbp._estimators.base import BasePredictor, Supervision, fitted_model, predictions
from skbayesbp._estimators.network import BaseNetwork
from skbayesbp._estimators.parameters import resolve_noise, takes_batches
from skbayesbp._estimators.row_arguments import requested
from skbayesbp._estimators.scores import regression_score
from skbayesbp._families.base import NumericSettings
from skbayesbp._families.regression import Regression
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.directions import has_directions
from skbayesbp._inputs.tables import Table
from skbayesbp._model.fitted import Predictor
from skbayesbp._model.predictions import NumericPredictions
from skbayesbp._model.specification import Specification
from skbayesbp._partitions.predictions import by_partition, on_gathered_rows
from skbayesbp.distributions import Distribution
from skbayesbp.distributions._law import Law

_MEANT_FOR_LONG_TAILS = {Trait.HEAVY_TAILS, Trait.LOG_TARGET, Trait.COUNTS, Trait.BOUNDED_TARGET}
_VARIANCE_PARTS = {
    "total": ("aleatoric", "within", "between"),
    "epistemic": ("within", "between"),
    "aleatoric": ("aleatoric",),
    "within": ("within",),
    "between": ("between",),
}


class BaseRegressor(RegressorMixin, BaseNetwork):  # type: ignore[misc]
    _fitted_names = (
        *BaseNetwork._fitted_names,
        "n_outputs_",
        "noise_std_",
        "dispersion_",
        "masses_",
        "_is_censored",
    )
    __metadata_request__fit: ClassVar = requested("y_std", "exposure", "censored", "groups")
    __metadata_request__partial_fit: ClassVar = requested("y_std", "exposure", "censored")
    __metadata_request__predict: ClassVar = requested(
        "return_std", "return_cov", "exposure", "groups"
    )
    __metadata_request__score: ClassVar = requested("exposure", "censored", "groups")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        y_std: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the network, and set its priors and noise levels by the evidence.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs in any units, with or without categorical columns and gaps. The partitions of
            a Dask array or DataFrame stay on their workers.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, in any units. A row may lack some of several real targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers that tabulate outcomes say how many times each row was seen. Any other
            weights, such as a survey's, are relative, and their scale does not matter. For
            measurement errors, use `y_std`.
        y_std : float or array-like of shape (n_samples,) or like `y`, default=None
            Known standard deviations of the measurement errors, in y's units. They add
            in variance to the fitted noise, and are not part of predictions.
        exposure : float or array-like of shape (n_samples,), default=None
            Positive factors on the mean, such as years at risk, areas or populations. Every
            prediction then needs them too.
        censored : array-like of shape (n_samples,) or like `y`, default=None
            0 where y is observed, 1 or True where the true value is above y, and -1 where it
            is below. Predictions are of the true value.
        groups : array-like of shape (n_samples,) or (n_samples, n_groupings), default=None
            Labels of rows that belong together, such as a patient's visits, with a column for
            each nested or crossed grouping. Each group gets an effect, and those of the first
            column get slopes where they differ in those. Keep the labels out of `X`.

        Returns
        -------
        self : estimator
            The fitted estimator.
        """
        per_row = {"y": y, "sample_weight": sample_weight, "y_std": y_std}
        self._fit_under(
            X,
            per_row | {"exposure": exposure, "censored": censored, "groups": groups},
            Supervision(),
        )
        return self

    @available_if(takes_batches)  # type: ignore[untyped-decorator]
    @on_gathered_rows
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        y_std: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> Self:
        """Learn from further rows, with the last posterior standing for all the earlier ones.

        The first call is a `fit`, and fixes the columns' levels. Pass each row once.
        This needs a Gaussian prior and the Gauss-Newton curvature, with no pruning or chains.

        Parameters
        ----------
        X, y, sample_weight, y_std, exposure, censored
            As in `fit`, for the new rows alone.

        Returns
        -------
        self : estimator
            The updated estimator.
        """
        per_row = {"y": y, "sample_weight": sample_weight, "y_std": y_std}
        self._fit_further(X, per_row | {"exposure": exposure, "censored": censored})
        return self

    def _read(
        self, specification: Specification, table: Table, per_row: dict[str, Any], warn: Warn
    ) -> tuple[Specification, Observations]:
        row_arguments.check_alignment(table, per_row, warn)
        y, is_used = row_arguments.without_blank_rows(table, per_row["y"])
        with row_arguments.with_problems_of(table, self.categorical_features):
            y, gaps = row_arguments.without_gaps(y, specification.task.traits)
            y = row_arguments.check_numbers(y, warn)
        check_consistent_length(table, y)
        weights = self._counts(table, y, per_row["sample_weight"]) * is_used
        others = per_row["y_std"], per_row["censored"], per_row["exposure"]
        observed = row_arguments.observations(y, weights, *others, is_used=is_used)
        regression = cast(Regression, specification.task)
        row_arguments.check_support(table, observed, regression.violation(observed), self)
        observed = observed if gaps is None else observed.lacking(gaps)
        if not (regression.traits & _MEANT_FOR_LONG_TAILS):
            row_arguments.warn_of_wild_targets(table, y, weights, warn)
        return specification, observed

    def _checked(
        self, specification: Specification, observed: Observations, supervision: Supervision
    ) -> Specification:
        if len(observed.y) == 1 and self.noise_std is None:
            raise ValueError("1 sample cannot show the noise level. Add rows, or set noise_std.")
        row_arguments.check_some_observed(observed)
        self._is_censored = observed.censoring is not None
        regression = cast(Regression, specification.task)
        if has_directions(self.monotonic_cst):  # the mean would follow the masses too
            regression = replace(regression, has_masses=False)
        elif supervision.has_masses:
            regression = replace(regression, has_masses=True)
        return replace(specification, task=regression)

    def _task(self) -> Regression:
        validation.check_option(self.target_transform, "target_transform", (None, "log"))
        validation.check_positive(self.noise_init, "noise_init")
        noise = resolve_noise(self.noise)
        settings = NumericSettings(noise, self.noise_std, self.noise_init, self.standardize)
        return Regression(settings, self.target_transform)

    def _target_attributes(self, model: Predictor) -> dict[str, Any]:
        return {"n_outputs_": model.target.n_targets, "masses_": np.array(model.target.atoms)}

    @property
    def noise_correlation_(self) -> Floats:
        """The (n_outputs, n_outputs) correlation between the targets' noises."""
        correlation = getattr(fitted_model(self).likelihood, "correlation", None)
        return np.eye(self.n_outputs_) if correlation is None else correlation.copy()

    @on_gathered_rows
    def predict_distribution(
        self, X: ArrayLike, *, exposure: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Distribution:
        """Predict the whole distribution of a new observation at each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        distribution : skbayesbp.distributions.Distribution
            In y's units, with methods such as `mean`, `sf`, `ppf`, `interval` and `crps`.
        """
        return Distribution(_at(self, X, exposure, groups).law())

    @by_partition
    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        order: int = 1,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Any:
        """Predict the mean of a new observation, and optionally its spread.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        return_std : bool, default=False
            Also return the standard deviation, noise included.
        return_cov : bool, default=False
            Also return the covariance between the rows, noise included.
        order : {1, 2}, default=1
            How far the network is expanded in its weights. 2 adds the terms that its
            curvature contributes to the mean and the variance, at rows where they are smaller
            than those of the first order. Any other row keeps the first, with a warning.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictive mean. A single output has no axis of its own, in any method.
        std : ndarray shaped like `mean`
            Only if `return_std`.
        cov : ndarray of shape (n_samples, n_samples) or (n_samples, n_samples, n_outputs)
            Only if `return_cov`.
        """
        if return_std and return_cov:
            raise ValueError("Ask for at most one of return_std and return_cov.")
        if _check_order(order) == 2 and return_cov:
            raise ValueError("return_cov needs order=1; order=2 gives return_std.")
        at_rows = _at(self, X, exposure, groups)
        if return_std or order == 2:
            law = at_rows.law(order)
            return (_squeeze(law.mean), _std(law, "total")) if return_std else _squeeze(law.mean)
        mean = _squeeze(at_rows.mean())
        return (mean, _squeeze(at_rows.covariance(), axis=2)) if return_cov else mean

    @by_partition
    def predict_std(
        self,
        X: ArrayLike,
        kind: str = "total",
        *,
        order: int = 1,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Predict the standard deviation of a new observation, or one part of it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        kind : {"total", "epistemic", "aleatoric", "within", "between"}, default="total"
            "epistemic" is the uncertainty of the mean, which more data would shrink, and
            "aleatoric" is the noise, with what a row's gaps hide. Their squares add up to
            the total's. In the same way, "epistemic" divides into the parts "within" one
            minimum and "between" the minima of a pool.
        order : {1, 2}, default=1
            As in `predict`.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        std : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            In y's units.
        """
        validation.check_option(kind, "kind", _VARIANCE_PARTS)
        return _std(_at(self, X, exposure, groups).law(_check_order(order)), kind)

    @by_partition
    def predict_quantiles(
        self,
        X: ArrayLike,
        quantiles: ArrayLike,
        *,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Predict quantiles of a new observation.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        quantiles : array-like of shape (n_quantiles,)
            Levels strictly between 0 and 1.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        values : ndarray of shape (n_samples, [n_outputs,] n_quantiles)
            In y's units.
        """
        levels = validation.check_quantiles(quantiles)
        distribution = self.predict_distribution(X, exposure=exposure, groups=groups)
        by_level = distribution.ppf(levels.reshape(-1, *[1] * len(distribution.shape)))
        return np.ascontiguousarray(np.moveaxis(by_level, 0, -1))

    @by_partition
    def predict_interval(
        self,
        X: ArrayLike,
        coverage: float = 0.9,
        *,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Predict the central interval that holds a new observation.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        coverage : float, default=0.9
            The probability inside the interval, strictly between 0 and 1.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        interval : ndarray of shape (n_samples, [n_outputs,] 2)
            Lower and upper ends.
        """
        return self.predict_quantiles(
            X, validation.central_levels(coverage), exposure=exposure, groups=groups
        )

    @by_partition
    def log_predictive_density(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        y_std: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> Floats:
        """Return the log density of each row's targets, jointly over the outputs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets.
        y_std : float or array-like of shape (n_samples,) or like `y`, default=None
            Known measurement errors of these targets.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.
        censored : array-like of shape (n_samples,) or like `y`, default=None
            As in `fit`.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Of a density in y's units; higher is better. It is of a probability for counts, at
            one of `masses_`, and for a censored row.
        """
        law: Law = _at(self, X, exposure, groups, y=y, y_std=y_std, censored=censored).law()
        targets = validation.check_real_targets(y, law.mean.shape)
        errors = validation.check_y_std(y_std, targets.shape)
        sides = validation.check_censoring(censored, targets.shape)
        return law.log_likelihood(targets, errors, sides)

    @on_gathered_rows
    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: Seed = 0,
        noise: bool = True,
        *,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Draw from the joint predictive distribution.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Inputs.
        n_samples : int, default=1
            The number of draws.
        random_state : int, RandomState, Generator or None, default=0
            Without noise, the same integer gives the same functions at any `X`.
        noise : bool, default=True
            Whether to draw observations, or the functions that are their means.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        samples : ndarray of shape (n_rows, [n_outputs,] n_samples)
            In y's units.
        """
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        validation.check_flag(noise, "noise")
        return _squeeze(
            _at(self, X, exposure, groups).sample(n_samples, random_state_of(random_state), noise)
        )

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Return the coefficient of determination of `predict`.

        Parameters
        ----------
        X, y : array-like
            Test rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.
        censored : bool or array-like of shape (n_samples,) or like `y`, default=None
            As in `fit`. A model that was fitted to censored values warns unless it is given
            these; False says that every value is observed.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        score : float
            At most 1. If any y is censored, it is Cox and Snell's coefficient, which compares
            the likelihood with that of one Gaussian for all the rows.
        """
        per_row = {"exposure": exposure, "censored": censored, "groups": groups}
        return regression_score(self, {"X": X, "y": y, "sample_weight": sample_weight} | per_row)

    @by_partition
    def predict_gradient(self, X: ArrayLike, *, exposure: ArrayLike | None = None) -> Floats:
        """Return the slopes of `predict` in the inputs; with groups, those of a new group.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        exposure : float or array-like of shape (n_samples,), default=None
            As in `fit`, if the model was fitted with one.

        Returns
        -------
        gradient : ndarray of shape (n_samples, [n_outputs,] n_features)
            In y's units per unit of each input, or per day for a time; NaN for a categorical
            column. For a row with gaps, it is the mean of the slopes at its completions.
        """
        return _squeeze(_at(self, X, exposure).gradient())


def _squeeze(values: Floats, axis: int = 1) -> Floats:
    """Drop the axis of outputs if there is only one."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values


def _at(
    estimator: BasePredictor, X: Any, exposure: Any, groups: Any = None, **others: Any
) -> NumericPredictions:
    row_arguments.check_alignment(X, {"exposure": exposure, "groups": groups} | others, warn_user)
    return cast(NumericPredictions, predictions(estimator, X).exposed(exposure).grouped(groups))


def _check_order(order: int) -> int:
    return int(check_scalar(order, "order", Integral, min_val=1, max_val=2))


def _std(law: Law, kind: str) -> Floats:
    variances = law.variances
    return _squeeze(np.sqrt(sum(getattr(variances, name) for name in _VARIANCE_PARTS[kind])))
