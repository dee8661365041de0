"""The estimators that `distill` returns. They borrow the methods of the others."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.user_warnings import OneCall
from skbayesbp._estimators.base import BasePredictor, Supervision
from skbayesbp._estimators.classifier import BaseClassifier
from skbayesbp._estimators.regressor import BaseRegressor
from skbayesbp._estimators.saved import SavedEstimator
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._inputs.tables import as_table
from skbayesbp._inputs.tables.columns import names_of
from skbayesbp._model.predictions import ClassSpread
from skbayesbp._terms.networks.wide import WideNetworks
from skbayesbp.export._law import DistilledLaw, Support
from skbayesbp.export._reading import Reading

_VALUES_PER_CHUNK = 2**17  # which stay in the processor's cache


@dataclass(frozen=True)
class StudentPredictions:
    """The part of `NumericPredictions` and of `ClassPredictions` that needs no posterior."""

    outputs: Any
    support: Support | None  # None for classes
    size: int  # the number of targets or of classes

    def grouped(self, groups: Any) -> Self:
        return self._without(groups, "groups: it predicts for a new group")

    def exposed(self, exposure: Any) -> Self:
        return self._without(exposure, "exposure: it predicts for one unit")

    def covariance(self, *arguments: Any) -> NoReturn:
        raise ValueError("A distilled model keeps no posterior to join rows by. Ask its teacher.")

    functions = sample = novelty = covariance

    def mean(self) -> Any:
        return self.law().mean

    def law(self, order: int = 1) -> DistilledLaw:
        assert self.support is not None
        self._without(order if order != 1 else None, "order=2: it has no posterior to expand")
        by_cell = self.outputs.reshape(-1, self.support.n_outputs)
        return DistilledLaw(self.support, by_cell, self.size)

    def log_proba(self) -> Floats:
        logits = self.outputs[:, : self.size].T.copy()  # NumPy is slow along a short last axis
        return np.ascontiguousarray(special.log_softmax(logits, axis=0).T)

    def spread(self) -> ClassSpread:
        proba, shares = np.exp(self.log_proba()), special.expit(self.outputs[:, self.size :])
        variance, entropy = proba * (1 - proba) * shares[:, :-1], special.entr(proba).sum(axis=1)
        return ClassSpread(proba, variance, np.zeros_like(proba), entropy * shares[:, -1])

    def _without(self, argument: Any, what: str) -> Self:
        if argument is not None:
            raise ValueError(
                f"A distilled model takes no {what}. Leave it out, or ask its teacher."
            )
        return self


@dataclass(frozen=True)
class Student:
    reading: Reading
    network: WideNetworks
    scaling: Scaling  # of its outputs
    support: Support | None
    size: int

    def at(self, cells: Floats) -> StudentPredictions:
        outputs = np.empty((len(cells), len(self.scaling.offset)))
        inputs = self.reading.inputs(cells)
        for rows in row_slices(len(cells), self.network.values_per_row, _VALUES_PER_CHUNK):
            outputs[rows] = self.network.of_same_rows(inputs[rows]).outputs[0]
        outputs *= self.scaling.scale
        outputs += self.scaling.offset
        return StudentPredictions(outputs, self.support, self.size)


class Distilled(BasePredictor):
    _fitted_names: ClassVar[tuple[str, ...]] = (
        *SavedEstimator._fitted_names,
        *("divergence_", "difference_", "classes_"),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> NoReturn:
        """Refuse, since a distilled model learns only from its teacher."""
        self._fit_under(X, {"y": y}, Supervision())

    def _fit_under(self, X: Any, per_row: dict[str, Any], supervision: Supervision) -> NoReturn:
        raise TypeError(
            "A distilled model cannot be fitted. Fit its teacher, and call export.distill again."
        )

    @classmethod
    def _field_names(cls) -> list[str]:
        return list(cls._fitted_names)

    @property
    def _student(self) -> Student:
        """It is kept as plain dictionaries, since the format of saved models lies below here."""
        reading, support = self._model["reading"], self._model["support"]
        parts = {"reading": Reading(**reading), "support": support and Support(**support)}
        return Student(**self._model | parts)

    @_student.setter
    def _student(self, student: Student) -> None:
        support = student.support and vars(student.support)
        self._model = vars(student) | {"reading": vars(student.reading), "support": support}

    def _predictions(self, X: ArrayLike, calibration: object, call: OneCall) -> StudentPredictions:
        student, names = self._student, list(getattr(self, "feature_names_in_", ()))
        table = as_table(X, sparse=False, names=names)
        if names_of(table) != names:
            validate_data(self, table, reset=False, skip_check_array=True)
        return student.at(student.reading.read(table, call.warn))


class DistilledRegressor(RegressorMixin, Distilled):  # type: ignore[misc]
    """One small network that stands in for a regressor. `distill` makes it.

    Its methods are those of `BayesianMLPRegressor`, without `groups`, `exposure`, `return_cov`
    and `order`. Rows and targets count as independent, and all epistemic variance as "within".

    Attributes
    ----------
    divergence_ : float
        The log density, in nats for each row, that it loses on draws from its teacher.
    difference_ : float
        The root mean square difference from its teacher's means, in its teacher's standard
        deviations. Its own distributions are widened to allow for it.
    n_features_in_, feature_names_in_
        As for any scikit-learn estimator.
    """

    predict = BaseRegressor.predict
    predict_std = BaseRegressor.predict_std
    predict_distribution = BaseRegressor.predict_distribution
    predict_quantiles = BaseRegressor.predict_quantiles
    predict_interval = BaseRegressor.predict_interval
    log_predictive_density = BaseRegressor.log_predictive_density
    score = BaseRegressor.score


class DistilledClassifier(ClassifierMixin, Distilled):  # type: ignore[misc]
    """One small network that stands in for a classifier. `distill` makes it.

    Its methods are those of `BayesianMLPClassifier`, without `groups`.

    Attributes
    ----------
    divergence_ : float
        The log probability, in nats for each row, that it loses on draws from its teacher.
    difference_ : float
        The root mean square difference from its teacher's probabilities.
    classes_, n_features_in_, feature_names_in_
        As for any scikit-learn estimator.
    """

    predict = BaseClassifier.predict
    predict_proba = BaseClassifier.predict_proba
    predict_log_proba = BaseClassifier.predict_log_proba
    predict_std = BaseClassifier.predict_std
    predict_entropy = BaseClassifier.predict_entropy
    log_predictive_density = BaseClassifier.log_predictive_density
    score = BaseClassifier.score
