"""The estimator side of a pool: its parameters, its fitted attributes and its methods."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import OneCall
from skbayesbp._core.validation import (
    Seed,
    check_flag,
    check_option,
    check_positive,
    random_state_of,
)
from skbayesbp._estimators.base import BasePredictor, Supervision, predictions
from skbayesbp._estimators.callbacks import with_callbacks
from skbayesbp._estimators.classifier import BaseClassifier
from skbayesbp._estimators.doubts import warn_of_poor_fit
from skbayesbp._estimators.regressor import BaseRegressor
from skbayesbp._estimators.row_arguments import given, requested
from skbayesbp._estimators.scores import was_censored
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._inputs.folds import Folds
from skbayesbp._inputs.groups import group_columns
from skbayesbp._inputs.shared import SharedTable
from skbayesbp._meta_estimators.candidates import Candidate, held_out_table
from skbayesbp._meta_estimators.fitting import Attempt, Fitter, distinct_fits
from skbayesbp._meta_estimators.wrappers import (
    last_step,
    network_of,
    preprocessing_steps,
    through_pipelines,
)
from skbayesbp._model.validation import HeldOutRows
from skbayesbp._partitions.predictions import by_partition, on_gathered_rows
from skbayesbp._pooling.pool import FittedPool, pooled_scores
from skbayesbp._pooling.predictions import PooledClasses, PooledNumbers
from skbayesbp._pooling.sets import HeldOutLabels
from skbayesbp._pooling.weighting import WEIGHTINGS, Scores, pool_weights
from skbayesbp.distributions._mixtures import blend, blend_logs


def _classifies(pool: "BasePool") -> bool:
    """Ask the estimator: making the pool's own tags would cost a tenth of a prediction."""
    return bool(is_classifier(pool.estimator))


def _regresses(pool: "BasePool") -> bool:
    return bool(is_regressor(pool.estimator))


class BasePool(MetaEstimatorMixin, BasePredictor):  # type: ignore[misc]
    """A subclass chooses what to fit. This is a regressor or a classifier as `estimator` is."""

    _fitted_names: ClassVar[tuple[str, ...]] = (
        *BasePredictor._fitted_names,
        *("estimators_", "weights_", "log_evidences_", "classes_"),
        *("function_scale_", "noise_scale_", "logit_scale_", "masses_", "_is_censored"),
    )
    __metadata_request__fit: ClassVar = requested("y_std", "exposure", "censored", "groups")
    __metadata_request__predict: ClassVar = requested(
        "return_std", "return_cov", "exposure", "groups"
    )
    __metadata_request__predict_proba: ClassVar = requested("groups")
    __metadata_request__predict_log_proba: ClassVar = requested("groups")
    __metadata_request__score: ClassVar = requested("exposure", "censored", "groups")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "input_tags", "classifier_tags", "regressor_tags"):
            setattr(tags, name, getattr(inner, name))
        tags.target_tags.required = True
        tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags

    def set_params(self, **params: Any) -> Any:
        """Set parameters. `device` stands for the network's, and moves the fitted members too."""
        if "device" not in params and not any(name.endswith("__device") for name in params):
            return super().set_params(**params)
        device = params.pop("device", None)
        super().set_params(**params)
        network = network_of(self)
        network.set_params(device=device or network.device)
        for member in [*getattr(self, "estimators_", ()), getattr(self, "best_estimator_", None)]:
            if member is not None:
                last_step(member).set_params(device=network.device)
        return self

    @on_gathered_rows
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
        """Fit the members, and weigh them. One that fails is reported, and the rest go on.

        Parameters
        ----------
        X, y
            As for the estimator.
        sample_weight, y_std, exposure, censored, groups : array-like, default=None
            As for the estimator. In a Pipeline, they go to the last step only.

        Returns
        -------
        self : estimator
            The fitted pool.
        """
        per_row = given(y=y, sample_weight=sample_weight, y_std=y_std, exposure=exposure)
        self._fit_under(X, per_row | given(censored=censored, groups=groups), Supervision())
        return self

    @with_callbacks
    def _fit_under(
        self, X: Any, per_row: dict[str, Any], supervision: Supervision
    ) -> HeldOutRows | None:
        y = (per_row := dict(per_row)).pop("y", None)
        with self._fitting(X, y) as task:
            seconds, final = self._seconds, last_step(self.estimator)
            check_scalar(self.n_restarts, "n_restarts", Integral, min_val=1)
            check_option(self.weighting, "weighting", WEIGHTINGS)
            check_scalar(self.verbose, "verbose", Integral, min_val=0)
            if _classifies(self) and (names := per_row.keys() - {"sample_weight", "groups"}):
                raise ValueError(f"{min(names)} applies to regression only.")
            seed = final.random_state if self.random_state is None else self.random_state
            folds = self._folds(X, y, per_row.get("groups"), supervision)
            fitter = Fitter(
                X, y, per_row, task, supervision, self.n_jobs, self.verbose, seconds, folds
            )
            pooled, by_fit = self._fit_members(
                fitter, int(random_state_of(seed).randint(2**31)), supervision
            )
            if supervision.hold_out is None:
                return None
            shares = np.array([sum(by_fit.get(fit, 0.0) for fit in each.fits) for each in pooled])
            return held_out_table(pooled).only(shares > 0).pooled(shares[shares > 0])

    @abstractmethod
    def _fit_members(
        self, fitter: Fitter, seed: int, supervision: Supervision
    ) -> tuple[list[Candidate], dict[Attempt, float]]:
        """Return the candidates that were pooled, and the weights of their fits."""

    @property
    def _seconds(self) -> float:
        return inf

    def _folds(self, X: Any, y: Any, groups: Any, supervision: Supervision) -> Folds | None:
        """A pool that is a member holds out the rows that its owner does."""
        if self.cv is not None and self.weighting != "stacking":
            raise ValueError(
                f"weighting={self.weighting!r} holds no rows out. Leave cv=None, or use "
                "weighting='stacking'."
            )
        if (asked := supervision.hold_out) and (self.cv is None or asked.folds.splits):
            return asked.folds
        if self.cv is None:
            return Folds() if self.weighting == "stacking" else None
        if groups is not None and np.ndim(groups) == 2:  # the splitter goes by the first grouping
            groups = next(iter(group_columns(groups, len(groups)).values())).distinct[1]
        splitter = check_cv(self.cv, y, classifier=_classifies(self))
        if groups is not None and isinstance(self.cv, Integral):
            splitter = GroupKFold(self.cv)
        # A splitter that has no use for groups warns of them.
        needs_groups = get_routing_for_object(splitter).consumes("split", ["groups"])
        splits = tuple(
            (np.asarray(train), np.asarray(test))
            for train, test in splitter.split(X, y, groups if needs_groups else None)
        )
        if not splits:
            raise ValueError("cv gives no splits. A generator is used up by one fit; pass a list.")
        return Folds(splits)

    def _store_pool(
        self, candidates: Sequence[Candidate], supervision: Supervision
    ) -> dict[Attempt, float]:
        """Keep the fits of `candidates` that carry weight, and return their weights."""
        bags = [distinct_fits(candidate.fits) for candidate in candidates]
        attempts, calibration = [fit for bag in bags for fit in bag], UNCALIBRATED
        labels = None
        if self.weighting == "stacking":
            table = held_out_table(candidates)
            shares = table.weights([candidate.log_evidence for candidate in candidates])
            within = (pool_weights(Scores.of([f.member for f in bag]), "stacking") for bag in bags)
            weights = np.concatenate([s * w for s, w in zip(shares, within, strict=True)])
            table, shares = table.only(shares > 0), shares[shares > 0]
            calibration = table.calibration(shares)
            if _classifies(self):
                logs = blend_logs(shares, table.log_densities(calibration))
                labels = HeldOutLabels.of(logs, table.strata, table.counts)
        else:
            weights = pool_weights(Scores.of([fit.member for fit in attempts]), self.weighting)
        by_fit = {fit: float(w) for fit, w in zip(attempts, weights, strict=True) if w}
        kept, own = list(by_fit), weights[weights > 0]
        members = [attempt.member for attempt in kept]
        scores = pooled_scores(members, own)
        if self.weighting == "stacking":
            skill = table.skill(shares, calibration, members[own.argmax()].scores.skill)
            scores = replace(scores, skill=skill)
        self._model = FittedPool(scores, calibration, labels)
        self.estimators_, self.weights_ = [attempt.model for attempt in kept], own
        self.log_evidences_ = np.array([last_step(m).log_evidence_ for m in self.estimators_])
        self.log_evidence_ = float(np.fmax.reduce(self.log_evidences_))
        self.loo_log_density_ = blend_logs(
            own, (last_step(m).loo_log_density_ for m in self.estimators_)
        )
        self.effective_n_params_ = float(own @ [member.effective_n_params for member in members])
        if _classifies(self):
            self.logit_scale_ = calibration.logit_scale
        else:
            self.function_scale_ = calibration.function_scale
            self.noise_scale_ = calibration.noise_scale
            self._is_censored = was_censored(last_step(self.estimators_[0]))
            self.masses_ = np.unique(
                np.concatenate([last_step(m).masses_ for m in self.estimators_])
            )
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            if hasattr(self.estimators_[0], name):
                setattr(self, name, getattr(self.estimators_[0], name))
            elif hasattr(self, name):
                delattr(self, name)

        # Members repeat each other.
        for warning in {str(each): each for attempt in kept for each in attempt.warnings}.values():
            supervision.warn(warning)
        if not supervision.is_member:
            warn_of_poor_fit(self, network_of(self.estimator), supervision.warn)
        return by_fit

    def _predictions(self, X: Any, calibration: Calibration, call: OneCall) -> Any:
        """A pool keeps its own calibration: one that holds it never adds another."""
        table = SharedTable.of(X)

        def members() -> Iterator[Any]:
            for member in self.estimators_:
                is_bare = isinstance(member, BasePredictor)
                final, rows = (member, table) if is_bare else through_pipelines(member, table.X)
                yield predictions(final, rows, self._model.calibration, call)

        pooled = PooledClasses if hasattr(self, "classes_") else PooledNumbers
        return pooled(self.weights_, members)

    @property
    def _methods(self) -> Any:
        return BaseClassifier if _classifies(self) else BaseRegressor

    @property
    def noise_correlation_(self) -> Floats:
        """The members' correlations between the targets' noises, averaged by weight."""
        check_is_fitted(self)
        return blend(self.weights_, (last_step(m).noise_correlation_ for m in self.estimators_))

    @property
    def group_stds_(self) -> dict[str, Any]:
        """The members' standard deviations between groups, averaged by weight."""
        check_is_fitted(self)
        own = [last_step(member).group_stds_ for member in self.estimators_]
        return {
            name: np.average(
                [each[name] for each in own if name in each],
                axis=0,
                weights=self.weights_[[name in each for each in own]],
            )
            for each in own
            for name in each
        }

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, averaged by weight."""
        check_is_fitted(self)
        if any(preprocessing_steps(member) for member in self.estimators_):
            raise AttributeError(
                "Members that are Pipelines have importances only for their transformed "
                "inputs: see estimators_[i][-1].feature_importances_."
            )
        return blend(self.weights_, (last_step(m).feature_importances_ for m in self.estimators_))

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
        """Predict from the pool; see `BayesianMLPRegressor.predict` or the classifier's."""
        if not (return_std or return_cov or order != 1 or exposure is not None):
            return self._methods.predict(self, X, groups=groups)
        if _classifies(self):
            raise ValueError(
                "return_std, return_cov, order and exposure are for regressors; use predict_std."
            )
        return self._methods.predict(
            self, X, return_std, return_cov, order=order, exposure=exposure, groups=groups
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
        """See `BayesianMLPRegressor.score` or `BayesianMLPClassifier.score`."""
        per_row = given(exposure=exposure, censored=censored, groups=groups)
        return float(self._methods.score(self, X, y, sample_weight, **per_row))

    def predict_std(self, X: ArrayLike, kind: str = "total", **order: Any) -> Any:
        """See `BayesianMLPRegressor.predict_std` or `BayesianMLPClassifier.predict_std`."""
        return self._methods.predict_std(self, X, kind, **order)

    def log_predictive_density(self, X: ArrayLike, y: ArrayLike, **errors: ArrayLike) -> Any:
        """Return each row's log density under the mixture.

        It takes `groups`, and a regressor also `y_std`, `exposure` and `censored`.
        """
        return self._methods.log_predictive_density(self, X, y, **errors)

    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: Seed = 0,
        noise: bool = True,
        *,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Any:
        """Draw from the mixture; see `BayesianMLPRegressor.sample_y` or the classifier's."""
        if not _classifies(self):
            return self._methods.sample_y(
                self, X, n_samples, random_state, noise, exposure=exposure, groups=groups
            )
        if exposure is not None or not noise:
            raise ValueError("noise and exposure are for regressors; use sample_proba.")
        return self._methods.sample_y(self, X, n_samples, random_state, groups=groups)

    @available_if(_regresses)  # type: ignore[untyped-decorator]
    def predict_gradient(self, X: ArrayLike, *, exposure: ArrayLike | None = None) -> Any:
        """Return the slopes of the pooled mean; see `BayesianMLPRegressor.predict_gradient`."""
        check_is_fitted(self)
        if any(preprocessing_steps(member) for member in self.estimators_):
            raise ValueError(
                "predict_gradient cannot differentiate a Pipeline's transformers. Put the "
                "ensemble or search at the end of the Pipeline instead, and call it on the "
                "transformed inputs."
            )
        return self._methods.predict_gradient(self, X, exposure=exposure)

    @available_if(_classifies)  # type: ignore[untyped-decorator]
    @by_partition
    def predict_set(
        self,
        X: ArrayLike,
        coverage: float = 0.9,
        per_class: bool = False,
        *,
        groups: ArrayLike | None = None,
    ) -> Any:
        """Predict a set of classes that holds the true one, as judged on held-out rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        coverage : float, default=0.9
            The share of rows whose set should hold their class, strictly between 0 and 1.
        per_class : bool, default=False
            Whether that should hold for each class's own rows. If not, it holds on average,
            and a rare class may hardly ever be covered.
        groups : array-like of shape (n_samples,), default=None
            As in `fit`.

        Returns
        -------
        sets : ndarray of bool, of shape (n_samples, n_classes)
            In the order of `classes_`. A set can be empty, if no class is likely enough.
        """
        check_is_fitted(self)
        check_positive(coverage, "coverage", below=1)
        check_flag(per_class, "per_class")
        if self._model.labels is None:
            raise ValueError(
                "predict_set needs predictions of held-out rows, which this pool did not keep. "
                "Fit it again, with weighting='stacking'."
            )
        log_proba = self.predict_log_proba(X, groups=groups)
        return self._model.labels.sets(log_proba, coverage, per_class=per_class)

    predict_distribution = available_if(_regresses)(BaseRegressor.predict_distribution)
    predict_quantiles = available_if(_regresses)(BaseRegressor.predict_quantiles)
    predict_interval = available_if(_regresses)(BaseRegressor.predict_interval)
    sample_proba = available_if(_classifies)(BaseClassifier.sample_proba)
    predict_proba = available_if(_classifies)(BaseClassifier.predict_proba)
    predict_log_proba = available_if(_classifies)(BaseClassifier.predict_log_proba)
    predict_entropy = available_if(_classifies)(BaseClassifier.predict_entropy)
