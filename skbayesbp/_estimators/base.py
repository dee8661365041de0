"""What networks and pools share, and the three doors through which other layers reach them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.callback import CallbackSupportMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from skbayesbp._core.user_warnings import OneCall, Warn, warn_user
from skbayesbp._core.validation import all_or_nothing
from skbayesbp._estimators.callbacks import CallbackTask
from skbayesbp._estimators.saved import SavedEstimator
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._inputs.folds import HoldOut
from skbayesbp._targets.held_out import HeldOutRows


@dataclass
class Supervision:
    """What passes between a pool and one member's `fit`, whose signature has no room for it."""

    deadline: float = inf  # as a `time.time()`
    completer: FrozenEstimator | None = None  # to use in place of the member's
    warn: Warn = warn_user
    hold_out: HoldOut | None = None
    has_masses: bool = False  # whether even Gaussian noise has them, to be comparable
    is_member: bool = False
    finishes: bool = False  # whether the member must give a model, however short the time
    held_out: HeldOutRows | None = None  # the member's reply


class BasePredictor(CallbackSupportMixin, SavedEstimator, ABC):  # type: ignore[misc]
    _fitted_names: ClassVar[tuple[str, ...]] = (
        *SavedEstimator._fitted_names,
        *("log_evidence_", "loo_log_density_", "effective_n_params_"),
    )
    _model: Any

    @abstractmethod
    def _predictions(self, X: ArrayLike, calibration: Calibration, call: OneCall) -> Any: ...

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[tuple[CallbackTask, Supervision]]:
        """Tell the callbacks of a fit, and undo it if it fails or is interrupted."""
        # The mixin documents this method for its subclasses, and has no other way in.
        context = self._init_callback_context(max_subtasks=None)
        # No metadata is passed on, since each version of scikit-learn routes it another way.
        task = CallbackTask(context, {"estimator": self, "X": X, "y": y}).begun()
        with all_or_nothing(self):
            yield task, vars(self).get("_supervision") or Supervision()
        task.end()


def fitted_model(estimator: BasePredictor) -> Any:
    """Return a network's `FittedModel`, or a pool's `FittedPool`."""
    check_is_fitted(estimator)
    return estimator._model


def predictions(
    estimator: BasePredictor,
    X: ArrayLike,
    calibration: Calibration = UNCALIBRATED,
    call: OneCall | None = None,
) -> Any:
    """Return the `NumericPredictions` or the `ClassPredictions` at `X`."""
    check_is_fitted(estimator)
    return estimator._predictions(X, calibration, call or OneCall())


@contextmanager
def supervised(estimator: BasePredictor, supervision: Supervision) -> Iterator[None]:
    """Put the fits of this one instance, and of no clone or neighbour, under `supervision`."""
    estimator._supervision = supervision
    try:
        yield
    finally:
        del estimator._supervision
