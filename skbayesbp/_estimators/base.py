"""What networks and pools share, and the doors through which other layers reach them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import CallbackSupportMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from skbayesbp._core.devices import reference_on
from skbayesbp._core.threads import one_thread
from skbayesbp._core.user_warnings import OneCall, Warn, warn_user
from skbayesbp._core.validation import all_or_nothing
from skbayesbp._estimators.callbacks import CallbackTask
from skbayesbp._estimators.saved import SavedEstimator
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._inputs.folds import HoldOut
from skbayesbp._inputs.shared import SharedTable
from skbayesbp._model.teaching import taught
from skbayesbp._model.validation import HeldOutRows
from skbayesbp._posteriors.kernel import KernelPosterior


@dataclass(frozen=True)
class Supervision:
    """What a pool asks of one member's fit. The defaults are those of a fit by itself."""

    deadline: float = inf  # as a `time.time()`
    completer: FrozenEstimator | None = None  # to use in place of the member's
    warn: Warn = warn_user
    hold_out: HoldOut | None = None
    has_masses: bool = False  # whether even Gaussian noise has them, to be comparable
    is_member: bool = False
    finishes: bool = False  # whether the member must give a model, however short the time


class BasePredictor(CallbackSupportMixin, SavedEstimator, ABC):  # type: ignore[misc]
    _fitted_names: ClassVar[tuple[str, ...]] = (
        *SavedEstimator._fitted_names,
        *("log_evidence_", "loo_log_density_", "effective_n_params_"),
    )
    _model: Any

    @abstractmethod
    def _predictions(self, X: Any, calibration: Calibration, call: OneCall) -> Any: ...

    @abstractmethod
    def _fit_under(
        self, X: Any, per_row: dict[str, Any], supervision: Supervision
    ) -> HeldOutRows | None:
        """Fit; `per_row` holds y and its companions by name."""

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[CallbackTask]:
        """Tell the callbacks of a fit, and undo it if it fails or is interrupted."""
        # The mixin documents this method for its subclasses, and has no other way in.
        context = self._init_callback_context(max_subtasks=None)
        # No metadata is passed on, since each version of scikit-learn routes it another way.
        task = CallbackTask(context, {"estimator": self, "X": X, "y": y}).begun()
        with all_or_nothing(self):
            yield task
        task.end()


def fitted_model(estimator: BasePredictor) -> Any:
    """Return a network's `FittedModel`, or a pool's `FittedPool`."""
    if not hasattr(estimator, "_model"):  # the check costs as much as a prediction
        check_is_fitted(estimator)
    return estimator._model


def target_names(network: BasePredictor) -> list[str] | None:
    """Return the names that y's columns had, if they had any."""
    return getattr(network, "_target_names", None)


def has_relative_weights(network: BasePredictor) -> bool:
    """Whether its sample weights were read as relative ones, and not as counts."""
    return getattr(network, "_weight_unit", None) not in (None, 1.0)


def predictions(
    estimator: BasePredictor,
    X: ArrayLike | SharedTable,
    calibration: Calibration = UNCALIBRATED,
    call: OneCall | None = None,
) -> Any:
    """Return the `NumericPredictions` or the `ClassPredictions` at `X`."""
    fitted_model(estimator)
    return estimator._predictions(X, calibration, call or OneCall())


def fit_member(
    member: BasePredictor, X: Any, per_row: dict[str, Any], supervision: Supervision
) -> HeldOutRows | None:
    """Fit, and return the predictions of any rows that `supervision` asks to hold out."""
    if type(member).fit.__module__.startswith("skbayesbp."):
        return member._fit_under(X, per_row, supervision)
    # A subclass has a `fit` of its own, and can show only its leave-one-out scores.
    scores = fitted_model(member.fit(X, **per_row)).scores
    rows = np.flatnonzero(~np.isnan(scores.log_density))
    is_new, strata = (
        np.ones(len(rows), bool),
        np.unique(np.ravel(per_row["y"])[rows], return_inverse=True)[1],
    )
    return HeldOutRows(
        rows,
        scores.counts[rows],
        is_new,
        strata,
        scores.log_density[rows],
        np.zeros((len(rows), 0)),
    )


def forget_rows(member: BasePredictor) -> None:
    """Replace a fitted kernel by a network that it teaches."""
    if isinstance(teacher := getattr(model := member._model, "posterior", None), KernelPosterior):
        with one_thread():
            student = taught(teacher, model.inputs.encoding, reference_on(member.device))
        member._model = replace(model, posterior=student)
