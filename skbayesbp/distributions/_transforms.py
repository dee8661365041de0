"""Laws in other units: shifted and scaled, or exponentiated."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._law import OutputLaw, Variances, inner_products
from skbayesbp.distributions._noisy_function import NoisyFunction


@dataclass(frozen=True)
class Affine(OutputLaw):
    """``offset + sign * scale * inner``, for a continuous law. Both broadcast against (n, m)."""

    inner: OutputLaw
    offset: Floats | float
    scale: Floats | float  # positive
    sign: int = 1

    @cached_property
    def mean(self) -> Floats:
        return self._forward(self.inner.mean, *self._all)

    @property
    def variances(self) -> Variances:
        return Variances(*(part * self.scale**2 for part in self.inner.variances))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        inner, log_slope = self._back(values, *self._at(cells))
        return self.inner.log_density(inner, cells) + log_slope

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        inner, log_slope = self._back(y, *self._all)
        is_possible = np.isfinite(inner)
        inner, errors = np.where(is_possible, inner, 0.0), y_std * np.exp(log_slope)
        density = self.inner.joint_log_density(inner, errors) + log_slope.sum(axis=1)
        return np.where(is_possible.all(axis=1), density, -np.inf)

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        return self.inner.tail(self._back(values, *self._at(cells))[0], cells, self.sign * side)

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        ends = np.array(self.inner.brackets(self.sign * scores, cells))[:: self.sign]
        low, high = self._forward(ends, *self._at(cells))
        return low, high

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        return self._forward(self.inner.draw(rows, random), *(each[rows] for each in self._all))

    def mean_given(self, shifts: Floats) -> Floats:
        return self._forward(self.inner.mean_given(shifts), *(a[..., None] for a in self._all))

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        draws = self.inner.draw_given(shifts, random)
        return self._forward(draws, *(each[..., None] for each in self._all))

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        own = self._all[1][segments.starts]
        return self.inner.covariance_between_rows(factors, segments) * own * own[:, None]

    @cached_property
    def _all(self) -> list[Floats]:
        return [np.broadcast_to(each, self.inner.mean.shape) for each in (self.offset, self.scale)]

    def _at(self, cells: Integers) -> list[Floats]:
        return [each.flat[cells] for each in self._all]

    def _forward(self, values: Floats, offset: Floats, scale: Floats) -> Floats:
        return offset + self.sign * scale * values

    def _back(self, values: Floats, offset: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """Return the inner values, and the log of the size of this inverse map's slope."""
        return self.sign * (values - offset) / scale, -np.log(scale)


class LogLinked(OutputLaw):
    """A law whose mean, given the weights, is in proportion to exp(slope * output)."""

    @property
    @abstractmethod
    def _log_variance(self) -> Floats:
        """The (n, m) variance of that exponent."""

    @property
    def _slope(self) -> Floats:
        return np.ones(1)

    @property
    def _within(self) -> Floats:
        return self.mean**2 * np.expm1(self._log_variance)

    def mean_given(self, shifts: Floats) -> Floats:
        exponent = self._slope[:, None] * shifts - self._log_variance[..., None] / 2
        return self.mean[..., None] * np.exp(exponent)

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        # Exact for complete rows; with gaps, to first order in the function's covariance.
        mean = segments.mean(self.mean)
        tilted = segments.mean((self._slope * self.mean)[..., None] * factors) / mean[..., None]
        return np.asarray(mean[:, None] * mean * np.expm1(inner_products(tilted)))


@dataclass(frozen=True)
class Exponentiated(LogLinked, Affine):
    """Targets whose logarithm is ``offset + scale * inner``."""

    inner: NoisyFunction
    offset: Floats
    scale: Floats

    @cached_property
    def mean(self) -> Floats:
        spread = self._log_variance / 2 + self.inner.noise.cumulant(self.scale)
        return np.exp(self.offset + self.scale * self.inner.mean + spread)

    @property
    def variances(self) -> Variances:
        cumulant, within = self.inner.noise.cumulant, self._within
        relative = np.expm1(cumulant(2 * self.scale) - 2 * cumulant(self.scale))
        return Variances((self.mean**2 + within) * relative, within, np.zeros_like(within))

    @property
    def _log_variance(self) -> Floats:
        return self.inner.variances.within * self.scale**2

    @property
    def _slope(self) -> Floats:
        return self.scale

    def _forward(self, values: Floats, offset: Floats, scale: Floats) -> Floats:
        return np.exp(offset + scale * values)

    def _back(self, values: Floats, offset: Floats, scale: Floats) -> tuple[Floats, Floats]:
        logs = np.log(np.where(is_positive := values > 0, values, 1.0))
        return np.where(is_positive, (logs - offset) / scale, -np.inf), -logs - np.log(scale)
