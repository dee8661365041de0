"""Densities of noise that adds to y: f is the prediction, and exp(d) the standard deviation.

Each has a shape as a mixture of Gaussians, to which Gaussian errors add exactly.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from skbayesbp._core.backend import (
    Array,
    Floats,
    log_sum_and_softmax,
    moved_to,
    namespace,
    to_numpy,
)
from skbayesbp.distributions._densities import Density

_BLURS = np.logspace(-6, 3, 46)  # variances of measurement errors, at scale 1


def error_grid() -> tuple[Floats, Floats]:
    """Return errors that crowd around zero and reach far, with the width that each stands for."""
    steps = np.linspace(-6, 6, 600)
    return np.sinh(steps), np.cosh(steps) * (steps[1] - steps[0])


@dataclass(frozen=True)
class Shape:
    """A density at scale 1."""

    information: float  # Fisher's, about a shift
    log_weights: Floats
    shifts: Floats
    variances: Floats

    @cached_property
    def mean(self) -> float:
        return float(np.exp(self.log_weights) @ self.shifts)

    @cached_property
    def variance(self) -> float:
        return float(np.exp(self.log_weights) @ (self.variances + (self.shifts - self.mean) ** 2))

    def blurred(self, errors: Array, scale: Array, known: Array) -> tuple[Array, Array]:
        """Return the log density and its slope in the prediction, with `known` variances."""
        xp = namespace(errors)
        total = scale[:, None] ** 2 * moved_to(errors, self.variances) + known[..., None]
        offsets = errors[..., None] - scale[:, None] * moved_to(errors, self.shifts)
        logs = moved_to(errors, self.log_weights)
        logs = logs - (offsets**2 / total + xp.log(2 * np.pi * total)) / 2
        log_density, shares = log_sum_and_softmax(xp.reshape(logs, (-1, logs.shape[-1])))
        slopes = xp.vecdot(xp.reshape(shares, logs.shape), offsets / total)
        return xp.reshape(log_density, slopes.shape), slopes

    def blurred_inverse_information(self, scale: Array, known: Array) -> Array:
        """Return 1 / Fisher information with `known` variances: Stam's bound, times a factor."""
        logs = np.log(to_numpy(known) + 1e-300) - np.log(to_numpy(scale) ** 2 + 1e-300)
        factor = np.interp(logs, np.log(_BLURS), self._excess_over_bound)
        return (scale**2 / self.information + known) * moved_to(known, factor)

    @cached_property
    def _excess_over_bound(self) -> Floats:
        errors, widths = error_grid()
        logs, slopes = self.blurred(errors[:, None], np.ones(1), _BLURS)
        return np.asarray(
            1 / (widths @ (np.exp(logs) * slopes**2)) / (1 / self.information + _BLURS)
        )


@dataclass(frozen=True)
class Normal(Density):
    known: Array = 0.0  # the variance of measurement errors

    takes_any_array = True
    shape = Shape(1.0, np.zeros(1), np.zeros(1), np.ones(1))

    def measured(self, known: Array | None) -> "Normal":
        return self if known is None else Normal(known)

    def log_density(self, y: Array, f: Array, d: Array) -> Array:
        return self.log_density_and_slope(y, f, d)[0]

    def location_slope(self, y: Array, f: Array, d: Array) -> Array:
        return (y - f) * self.location_information(f, d)

    def log_density_and_slope(self, y: Array, f: Array, d: Array) -> tuple[Array, Array]:
        errors, precision = y - f, self.location_information(f, d)
        slope = errors * precision
        return (namespace(d).log(precision / (2 * np.pi)) - errors * slope) / 2, slope

    def dispersion_slope(self, y: Array, f: Array, d: Array) -> Array:
        precision, share = self._precision_and_share(d)
        return share * ((y - f) ** 2 * precision - 1)

    def location_information(self, f: Array, d: Array) -> Array:
        return 1 / (namespace(d).exp(2 * d) + self.known)

    def dispersion_information(self, f: Array, d: Array) -> tuple[float, Array]:
        return 0.0, 2 * self._precision_and_share(d)[1] ** 2

    def precision(self, y: Array, d: Array) -> tuple[Array, Array]:
        precision, share = self._precision_and_share(d)
        return precision, -2 * share * precision

    def log_tail(self, y: Floats, f: Floats, d: Floats, sides: Floats) -> Floats:
        scores = (f - y) * self.location_information(f, d) ** 0.5
        return np.asarray(special.log_ndtr(sides * scores))

    def _precision_and_share(self, d: Array) -> tuple[Array, Array]:
        """The second is the noise's own share of the variance."""
        own = namespace(d).exp(2 * d)
        return (precision := 1 / (own + self.known)), own * precision


@dataclass(frozen=True)
class ShapedDensity(Density):
    """That of an `AdditiveNoise`."""

    family: Any
    shape: Shape

    @property
    def takes_any_array(self) -> bool:  # type: ignore[override]
        return bool(self.family._takes_any_array)

    def measured(self, known: Array | None) -> "ShapedDensity":
        return self if known is None else _Measured(self.family, self.shape, known)

    def log_density(self, y: Array, f: Array, d: Array) -> Array:
        scale = self._scale(d)
        return self.family.log_density((y - f) / scale) - namespace(d).log(scale)

    def location_slope(self, y: Array, f: Array, d: Array) -> Array:
        scale = self._scale(d)
        return self.family.slope((y - f) / scale) / -scale

    def location_information(self, f: Array, d: Array) -> Array:
        return self.shape.information / self._scale(d) ** 2

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        shape, scores = self.shape, ((y - f) / self._scale(d))[..., None]
        each = special.ndtr(side * (shape.shifts - scores) / np.sqrt(shape.variances))
        return np.asarray(each @ np.exp(shape.log_weights))

    def _scale(self, d: Array) -> Array:
        return namespace(d).exp(d) / self.shape.variance**0.5


@dataclass(frozen=True)
class _Measured(ShapedDensity):
    known: Array

    def log_density(self, y: Array, f: Array, d: Array) -> Array:
        return self.log_density_and_slope(y, f, d)[0]

    def location_slope(self, y: Array, f: Array, d: Array) -> Array:
        return self.log_density_and_slope(y, f, d)[1]

    def log_density_and_slope(self, y: Array, f: Array, d: Array) -> tuple[Array, Array]:
        return self.shape.blurred(y - f, self._scale(d), self.known)

    def location_information(self, f: Array, d: Array) -> Array:
        return 1 / self.shape.blurred_inverse_information(self._scale(d), self.known)


def fitted_shape(errors: Floats, masses: Floats, information: float) -> tuple[Shape, Floats]:
    """Fit a mixture by expectation-maximisation; also return its log density at `errors`."""
    shifts, variances = np.tile([-1.0, 0, 1], 8), np.repeat(3.0 ** np.arange(-3, 5), 3)
    shares = np.full(len(shifts), 1 / len(shifts))
    for _ in range(300):
        squares = (errors[:, None] - shifts) ** 2
        logs = np.log(shares) - (squares / variances + np.log(2 * np.pi * variances)) / 2
        claims = masses[:, None] * special.softmax(logs, axis=1) + 1e-300
        shares = claims.sum(axis=0)
        shifts = errors @ claims / shares
        variances = (claims * (errors[:, None] - shifts) ** 2).sum(axis=0) / shares + 1e-4
    shape = Shape(information, np.log(shares / shares.sum()), shifts, variances)
    return shape, special.logsumexp(logs, axis=1)
