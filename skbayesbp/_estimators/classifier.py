"""`fit` and the predictions of the classifiers. Pools of them use the same methods."""

from collections.abc import Mapping, Set
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, check_scalar
from sklearn.utils.metaestimators import available_if

from skbayesbp._core import validation
from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import Warn, warn_user
from skbayesbp._core.validation import Seed, random_state_of
from skbayesbp._estimators import row_arguments
from skbayesbp._estimators.base import Supervision, predictions
from skbayesbp._estimators.doubts import warn_of_measured_labels
from skbayesbp._estimators.network import BaseNetwork
from skbayesbp._estimators.parameters import takes_batches
from skbayesbp._estimators.row_arguments import requested
from skbayesbp._estimators.scores import accuracy
from skbayesbp._families.classes import ORDINAL, OUTPUTS, Classification, label_codes
from skbayesbp._families.ordinal import Ordinal
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.directions import has_directions
from skbayesbp._inputs.tables import Table
from skbayesbp._inputs.tables.labels import plain_label
from skbayesbp._model.fitted import Predictor
from skbayesbp._model.specification import Specification
from skbayesbp._partitions.predictions import by_partition, on_gathered_rows


class BaseClassifier(ClassifierMixin, BaseNetwork):  # type: ignore[misc]
    _fitted_names = (
        *BaseNetwork._fitted_names,
        "classes_",
        "covariance_scale_",
        "class_order_",
        "thresholds_",
    )
    __metadata_request__fit: ClassVar = requested("groups")
    __metadata_request__predict: ClassVar = requested("groups")
    __metadata_request__predict_proba: ClassVar = requested("groups")
    __metadata_request__predict_log_proba: ClassVar = requested("groups")
    __metadata_request__score: ClassVar = requested("groups")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the network, and set its priors by the evidence.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs in any units, with or without categorical columns and gaps. The partitions of
            a Dask array or DataFrame stay on their workers.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers that tabulate outcomes say how many times each row was seen. Any other
            weights, such as a survey's, are relative, and their scale does not matter.
        groups : array-like of shape (n_samples,) or (n_samples, n_groupings), default=None
            Labels of rows that belong together, such as a patient's visits, with a column for
            each nested or crossed grouping. Each group gets an effect, and those of the first
            column get slopes where they differ in those. Keep the labels out of `X`.

        Returns
        -------
        self : estimator
            The fitted estimator.
        """
        self._fit_under(
            X, {"y": y, "sample_weight": sample_weight, "groups": groups}, Supervision()
        )
        return self

    @available_if(takes_batches)  # type: ignore[untyped-decorator]
    @on_gathered_rows
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from further rows, with the last posterior standing for all the earlier ones.

        The first call is a `fit`, and fixes the columns' levels. Pass each row once.
        This needs a Gaussian prior and the Gauss-Newton curvature, with no pruning or chains.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`, for the new rows alone.
        classes : array-like of shape (n_classes,), default=None
            All the labels. The first call needs them if its rows lack some.

        Returns
        -------
        self : estimator
            The updated estimator.
        """
        labels = (
            None if classes is None else np.unique(row_arguments.check_labels(classes, warn_user))
        )
        if labels is not None and not np.array_equal(labels, getattr(self, "classes_", labels)):
            raise ValueError(
                f"classes is {labels.tolist()}, but the first call had {self.classes_.tolist()}."
            )
        self._fit_further(X, {"y": y, "sample_weight": sample_weight}, labels)
        return self

    def _read(
        self, specification: Specification, table: Table, per_row: dict[str, Any], warn: Warn
    ) -> tuple[Specification, Observations]:
        row_arguments.check_alignment(table, per_row, warn)
        order = self.class_order
        if order is None and self.output in ORDINAL:
            order = row_arguments.declared_order(per_row["y"])
        y, is_used = row_arguments.without_blank_rows(table, per_row["y"])
        with row_arguments.with_problems_of(table, self.categorical_features):
            labels = row_arguments.check_labels(y, warn)
        check_consistent_length(table, labels)
        weights = self._counts(table, labels, per_row["sample_weight"])
        if self.output in ORDINAL and order is None:
            row_arguments.warn_of_alphabetical_order(labels, warn)
        ordered = replace(
            cast(Classification, specification.task),
            declared_order=None if order is None else list(order),
        )
        return replace(specification, task=ordered), Observations(labels, weights * is_used)

    def _checked(
        self, specification: Specification, observed: Observations, supervision: Supervision
    ) -> Specification:
        is_declared = cast(Classification, specification.task).declared_labels is not None
        if self.output not in ORDINAL and not is_declared:
            warn_of_measured_labels(observed, supervision.warn)
        return specification

    def _task(self) -> Classification:
        validation.check_option(self.output, "output", OUTPUTS)
        if (order := self.class_order) is not None:
            if self.output not in ORDINAL:
                raise ValueError(f"class_order needs output='ordinal'; got output={self.output!r}.")
            is_listed = np.iterable(order) and not isinstance(order, str | Set | Mapping)
            if not is_listed or len({*map(plain_label, order)}) != len(order):
                raise ValueError(f"class_order must list each label once; got {order!r}.")
        if self.covariance_scale is not None:
            validation.check_positive(self.covariance_scale, "covariance_scale")
        return Classification(
            self.output,
            self.class_weight,
            self.covariance_scale,
            self.standardize,
            has_directions(self.monotonic_cst),
        )

    def _target_attributes(self, model: Predictor) -> dict[str, Any]:
        likelihood, labels = model.likelihood, model.target.labels
        is_ordinal = isinstance(likelihood, Ordinal)
        return {
            "classes_": labels,
            "covariance_scale_": likelihood.covariance_scale,
            "class_order_": labels[likelihood.ranks.argsort()] if is_ordinal else None,
            "thresholds_": likelihood.thresholds if is_ordinal else None,
        }

    @by_partition
    def predict(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        best = self.predict_log_proba(X, **row_arguments.given(groups=groups)).argmax(axis=1)
        return np.asarray(self.classes_[best])

    @by_partition
    def predict_proba(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> Floats:
        """Predict class probabilities, averaged over the posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X, **row_arguments.given(groups=groups)))

    @by_partition
    def predict_log_proba(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> Floats:
        """Return the log of `predict_proba`, which stays finite where that rounds to zero.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.asarray(_at(self, X, groups).log_proba())

    @by_partition
    def predict_std(
        self, X: ArrayLike, kind: str = "total", *, groups: ArrayLike | None = None
    ) -> Floats:
        """Predict the posterior standard deviation of each class probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        kind : {"total", "within", "between"}, default="total"
            The whole, or the part within one minimum or between the minima of a pool. The
            parts' squares add up to the total's.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        std : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        validation.check_option(kind, "kind", ("total", "within", "between"))
        spread = _at(self, X, groups).spread()
        within, between = spread.within_variance, spread.between_variance
        variance = {"total": within + between, "within": within, "between": between}[kind]
        return np.asarray(np.sqrt(variance))

    @by_partition
    def predict_entropy(
        self, X: ArrayLike, kind: str = "total", *, groups: ArrayLike | None = None
    ) -> Floats:
        """Predict the entropy of the class, or one part of it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        kind : {"total", "epistemic", "aleatoric"}, default="total"
            "aleatoric" is the entropy expected to remain if the weights were known.
            "epistemic" is the rest: what the row's label would tell about the weights.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        entropy : ndarray of shape (n_samples,)
            In nats.
        """
        validation.check_option(kind, "kind", ("total", "epistemic", "aleatoric"))
        spread = _at(self, X, groups).spread()
        total, aleatoric = entr(spread.proba).sum(axis=1), spread.aleatoric_entropy
        entropy = {"total": total, "epistemic": total - aleatoric, "aleatoric": aleatoric}[kind]
        return np.asarray(np.maximum(entropy, 0.0))

    @by_partition
    def log_predictive_density(
        self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None
    ) -> Floats:
        """Return the log probability of each row's label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        y : array-like of shape (n_samples,)
            Members of `classes_`.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Higher is better.
        """
        log_proba = self.predict_log_proba(X, **row_arguments.given(groups=groups))
        row_arguments.check_alignment(X, {"y": y}, warn_user)
        check_consistent_length(log_proba, y)
        codes = label_codes(row_arguments.as_labels(y), self.classes_)
        return log_proba[np.arange(len(codes)), codes]

    @on_gathered_rows
    def sample_proba(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: Seed = 0,
        *,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Draw the class probabilities of all the rows jointly, from the posterior.

        A sum over the rows then gives the uncertainty of an expected total.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Inputs.
        n_samples : int, default=1
            The number of draws.
        random_state : int, RandomState, Generator or None, default=0
            The same integer gives the same functions at any `X`.
        groups : array-like, default=None
            As in `fit`. Rows of one new group share its effect.

        Returns
        -------
        proba : ndarray of shape (n_rows, n_classes, n_samples)
            In the order of `classes_`.
        """
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        return np.asarray(_at(self, X, groups).sample(n_samples, random_state_of(random_state)))

    @on_gathered_rows
    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: Seed = 0,
        *,
        groups: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Draw labels, each set of them under one draw of `sample_proba`.

        Parameters
        ----------
        X, n_samples, random_state, groups
            As in `sample_proba`.

        Returns
        -------
        labels : ndarray of shape (n_rows, n_samples)
            Members of `classes_`.
        """
        random = random_state_of(random_state)
        below = self.sample_proba(X, n_samples, random, groups=groups).cumsum(axis=1)[:, :-1]
        return np.asarray(
            self.classes_[(below < random.rand(len(below), 1, n_samples)).sum(axis=1)]
        )

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X, y : array-like
            Test rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows.
        groups : array-like, default=None
            As in `fit`. A row with no group, or an unknown one, belongs to a new group.

        Returns
        -------
        score : float
            The share of rows whose class is predicted.
        """
        return accuracy(self, {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups})


def _at(estimator: Any, X: ArrayLike, groups: ArrayLike | None) -> Any:
    row_arguments.check_alignment(X, {"groups": groups}, warn_user)
    return predictions(estimator, X).grouped(groups)
