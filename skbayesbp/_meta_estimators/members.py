"""The few kinds of model that the search tries when it has no grid. Each errs in its own way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skbayesbp._inference.kernel_training import MOST_STEPS
from skbayesbp._meta_estimators.trials import Settings
from skbayesbp._model.fitted import ScoredModel
from skbayesbp._terms.kernel import METRICS

LINEAR: Settings = {"hidden_layer_sizes": ()}
ADDITIVE: Settings = LINEAR | {"input_encoding": "piecewise", "prior": "ard"}
QUADRATIC: Settings = LINEAR | {"input_encoding": "quadratic"}
KERNEL: Settings = {"kernel": METRICS, "input_encoding": "tempered", "max_iter": MOST_STEPS}
LABEL_KERNEL: Settings = KERNEL | {"inference": "least_squares"}
SMOOTH_KERNEL: Settings = {"kernel": "euclidean"}
_SMALL: Settings = {
    "activation": ("smooth_relu", "gaussian"),
    "prior": "ard",
    "input_encoding": "tempered",
}
_WIDE: Settings = {
    "hidden_layer_sizes": (128, 128, 128),
    "solver": "adam",
    "activation": "relu",
    "input_encoding": "tempered",
}
_BASES = ("radial", "spline", "legendre", "polynomial")
_MANY_ROWS = 2000  # from which a wide network pays
_ROWS_TO_FILL = 400
_MOST_ROW_PASSES, _PASSES = 5e5, (3, 50)
_MOST_KERNEL_VALUES, _MOST_KERNEL_OUTPUTS = 300_000, 12  # the first is rows times outputs
_MOST_RUNS, _MOST_FACTORS = 200, 10  # of a designed experiment
_EXACT, _CLEAR = 0.01, 0.5  # as shares of the squared error of a constant
_MOST_SMOOTH_ROWS = 10_000
_MOST_FIRST_WEIGHTS = 400  # of the small network
_MOST_INPUTS = 300  # for a precision, or ramps, of each


class Size(NamedTuple):
    """What is known of a table once the linear model has been fitted."""

    n_rows: int
    n_inputs: int
    n_outputs: int
    has_trend: bool
    has_classes: bool
    has_gaps: bool

    @classmethod
    def of(cls, model: ScoredModel) -> "Size":
        return cls(
            model.n_distinct_rows,
            model.inputs.encoding.n_inputs,
            model.likelihood.n_outputs,
            bool(model.inputs.encoding.is_trend.any()),
            model.likelihood.is_categorical,
            "missing_indicators" in model.inputs.encoding.layout().block,
        )

    @property
    def common(self) -> Settings:
        """Completions cost most of the time, where the rows can show what a gap does to y."""
        return {"completer": "expected"} if self.has_gaps and self.n_rows >= _ROWS_TO_FILL else {}

    @property
    def additive(self) -> Settings:
        return ADDITIVE if self.n_inputs * self.n_outputs <= _MOST_INPUTS else LINEAR

    @property
    def kernels(self) -> list[Settings]:
        is_affordable = self.n_rows * self.n_outputs <= _MOST_KERNEL_VALUES
        return [KERNEL] * (is_affordable and self.n_outputs <= _MOST_KERNEL_OUTPUTS)

    @property
    def small_network(self) -> Settings:
        width = int(np.clip(self.n_rows**0.5 / 2.5, 4, 16))
        first = int(np.clip(_MOST_FIRST_WEIGHTS / self.n_inputs, 4, width))
        prior = {} if self.n_inputs <= _MOST_INPUTS else {"prior": "layerwise"}
        return _SMALL | prior | {"hidden_layer_sizes": (first, width)}

    @property
    def wide_network(self) -> Settings:
        return _WIDE | {"max_iter": int(np.clip(_MOST_ROW_PASSES / self.n_rows, *_PASSES))}


def plain_members(size: Size, *, has_link: bool) -> list[Settings]:
    """Through an exponential, a straight line or a parabola explodes along a long tail."""
    if has_link:
        return [LINEAR | {"input_encoding": "tempered"}]
    is_experiment = size.n_rows <= _MOST_RUNS and size.n_inputs <= _MOST_FACTORS
    return [LINEAR, *[QUADRATIC] * (is_experiment and not size.has_trend)]


def flexible_members(size: Size, is_allowed: Callable[[Settings], bool]) -> list[Settings]:
    wide = [size.wide_network] * (size.n_rows >= _MANY_ROWS)
    return [size.additive, *([*filter(is_allowed, size.kernels + wide)] or [size.small_network])]


def further_members(size: Size, unexplained: float, *, has_link: bool) -> list[Settings]:
    """Return those that pay only if little of y is `unexplained` by the others."""
    is_clear, is_large = unexplained < _CLEAR, size.n_rows >= _MANY_ROWS
    # A small network forecasts erratically, and random folds would not show it.
    is_small = not is_large and size.n_inputs <= _MOST_FIRST_WEIGHTS / 8
    members = [size.small_network] * (is_clear and is_small and not size.has_trend)
    if size.has_classes:  # regressed labels fit the noise of a few rows whose classes overlap
        is_telling = is_clear or is_large or not size.kernels
        return members + [LABEL_KERNEL] * (is_telling and size.n_rows <= _MOST_KERNEL_VALUES)
    # Ranks bend each column at every knot, which shows in a y that is nearly free of noise.
    is_exact = unexplained < _EXACT and size.n_rows <= _MOST_SMOOTH_ROWS
    return members + [SMOOTH_KERNEL] * (is_exact and not has_link)


def on_bases() -> list[Settings]:
    priors: list[Settings] = [{}, {"prior": "ard"}, {"prior": "smoothness"}]
    return [{"basis": name} | prior for prior in priors for name in _BASES]
