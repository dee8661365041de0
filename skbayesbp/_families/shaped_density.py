"""Additive noise as a `Density`, which gives it the tails that censored rows need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._families.shapes import Shape, error_grid
from skbayesbp.distributions._densities import Density


@dataclass(frozen=True)
class ShapedDensity(Density):
    """f is the prediction, and exp(d) the noise's standard deviation."""

    family: Any  # an `AdditiveNoise`; None is Gaussian
    shape: Shape

    @classmethod
    def of(cls, family: Any) -> "ShapedDensity":
        normal = Shape(1.0, np.zeros(1), np.zeros(1), np.ones(1))
        return cls(family, normal if family is None else family._shape())

    def scale(self, d: Floats) -> Floats:
        return np.asarray(np.exp(d) / self.shape.variance**0.5)

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        scale = self.scale(d)
        return self._log_density((y - f) / scale) - np.log(scale)

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        scale = self.scale(d)
        return -self._slope((y - f) / scale) / scale

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return (y - f) * self.location_slope(y, f, d) - 1

    def location_information(self, f: Floats, d: Floats) -> Floats:
        return self.shape.information / self.scale(d) ** 2

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        errors, widths = error_grid()
        slopes = self._slope(errors)
        weighted = np.exp(self._log_density(errors)) * widths * (1 + errors * slopes)
        return weighted @ slopes / self.scale(d), np.asarray(weighted @ (1 + errors * slopes))

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        shape, scores = self.shape, ((y - f) / self.scale(d))[..., None]
        each = special.ndtr(side * (shape.shifts - scores) / np.sqrt(shape.variances))
        return np.asarray(each @ np.exp(shape.log_weights))

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(2 * d)

    def _log_density(self, errors: Floats) -> Floats:
        if self.family is None:
            return np.asarray(-(errors**2 + np.log(2 * np.pi)) / 2)
        return np.asarray(self.family.log_density(errors))

    def _slope(self, errors: Floats) -> Floats:
        return -errors if self.family is None else np.asarray(self.family.slope(errors))
