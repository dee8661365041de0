"""The few kinds of model that the search tries when it has no grid. Each errs in its own way."""

from typing import NamedTuple

import numpy as np

from skbayesbp._meta_estimators.trials import Settings
from skbayesbp._model.fitted import ScoredModel
from skbayesbp._terms.kernel import METRICS

LINEAR: Settings = {"hidden_layer_sizes": ()}
ADDITIVE: Settings = LINEAR | {"input_encoding": "piecewise", "prior": "ard"}
QUADRATIC: Settings = LINEAR | {"input_encoding": "quadratic"}
KERNEL: Settings = {"kernel": METRICS, "input_encoding": "tempered"}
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
_MOST_ROW_PASSES, _PASSES = 5e5, (3, 50)
_MOST_KERNEL_VALUES, _MOST_KERNEL_OUTPUTS = 300_000, 12  # the first is rows times outputs
_MOST_RUNS, _MOST_FACTORS = 200, 10  # of a designed experiment
_LITTLE_NOISE, _MOST_SMOOTH_ROWS = 0.01, 10_000  # the first is a share of the variance of y
_MOST_FIRST_WEIGHTS = 400  # of the small network
_MOST_INPUTS = 300  # for a precision, or ramps, of each


class Size(NamedTuple):
    n_rows: int
    n_inputs: int
    n_outputs: int
    has_trend: bool

    @classmethod
    def of(cls, model: ScoredModel) -> "Size":
        return cls(
            model.n_distinct_rows,
            model.inputs.encoding.n_inputs,
            model.likelihood.n_outputs,
            bool(model.inputs.encoding.is_trend.any()),
        )

    @property
    def additive(self) -> Settings:
        return ADDITIVE if self.n_inputs * self.n_outputs <= _MOST_INPUTS else LINEAR

    @property
    def quadratics(self) -> list[Settings]:
        return [QUADRATIC] * (
            self.n_rows <= _MOST_RUNS and self.n_inputs <= _MOST_FACTORS and not self.has_trend
        )

    @property
    def kernels(self) -> list[Settings]:
        is_affordable = self.n_rows * self.n_outputs <= _MOST_KERNEL_VALUES
        return [KERNEL] * (is_affordable and self.n_outputs <= _MOST_KERNEL_OUTPUTS)

    def smooth_kernels(self, unexplained: float) -> list[Settings]:
        """Ranks bend each column at every knot, which shows if y is nearly free of noise."""
        return [SMOOTH_KERNEL] * (unexplained < _LITTLE_NOISE and self.n_rows <= _MOST_SMOOTH_ROWS)

    @property
    def small_network(self) -> Settings:
        width = int(np.clip(self.n_rows**0.5 / 2.5, 4, 16))
        first = int(np.clip(_MOST_FIRST_WEIGHTS / self.n_inputs, 4, width))
        prior = {} if self.n_inputs <= _MOST_INPUTS else {"prior": "layerwise"}
        return _SMALL | prior | {"hidden_layer_sizes": (first, width)}

    @property
    def wide_networks(self) -> list[Settings]:
        n_passes = int(np.clip(_MOST_ROW_PASSES / self.n_rows, *_PASSES))
        return [_WIDE | {"max_iter": n_passes}] * (self.n_rows >= _MANY_ROWS)


def on_bases() -> list[Settings]:
    priors: list[Settings] = [{}, {"prior": "ard"}, {"prior": "smoothness"}]
    return [{"basis": name} | prior for prior in priors for name in _BASES]
