"""Laws in other units: shifted and scaled, exponentiated, or scaled row by row."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._law import OutputLaw, Variances, inner_products
from skbayesbp.distributions._noisy_function import NoisyFunction


class Transformed(OutputLaw):
    """A rising function of a continuous law. `targets` says which column each value is of."""

    inner: OutputLaw

    @abstractmethod
    def _forward(self, values: Floats, targets: Integers) -> Floats: ...

    @abstractmethod
    def _back(self, values: Floats, targets: Integers) -> tuple[Floats, Floats]:
        """Return the inner values, and the log of this inverse map's slope."""

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        inner, log_slope = self._back(values, cells % len(self._columns))
        return self.inner.log_density(inner, cells) + log_slope

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        inner, log_slope = self._back(y, self._columns)
        is_possible = np.isfinite(inner)
        inner, errors = np.where(is_possible, inner, 0.0), y_std * np.exp(log_slope)
        density = self.inner.joint_log_density(inner, errors) + log_slope.sum(axis=1)
        return np.where(is_possible.all(axis=1), density, -np.inf)

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        return self.inner.tail(self._back(values, cells % len(self._columns))[0], cells, side)

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        (low, high), targets = self.inner.brackets(scores, cells), cells % len(self._columns)
        return self._forward(low, targets), self._forward(high, targets)

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        return self._forward(self.inner.draw(rows, random), self._columns)

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        return self._forward(self.inner.draw_given(shifts, random), self._columns[:, None])

    @property
    def _columns(self) -> Integers:
        return np.arange(self.inner.mean.shape[1])


@dataclass(frozen=True)
class Affine(Transformed):
    inner: OutputLaw
    offset: Floats  # (m,), like the positive scale
    scale: Floats

    @cached_property
    def mean(self) -> Floats:
        return self._forward(self.inner.mean, self._columns)

    @property
    def variances(self) -> Variances:
        return Variances(*(part * self.scale**2 for part in self.inner.variances))

    def mean_given(self, shifts: Floats) -> Floats:
        return self._forward(self.inner.mean_given(shifts), self._columns[:, None])

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        return self.inner.covariance_between_rows(factors, segments) * self.scale**2

    def _forward(self, values: Floats, targets: Integers) -> Floats:
        return values * self.scale[targets] + self.offset[targets]

    def _back(self, values: Floats, targets: Integers) -> tuple[Floats, Floats]:
        scale = np.broadcast_to(self.scale[targets], values.shape)
        return (values - self.offset[targets]) / scale, -np.log(scale)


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
class Exponentiated(LogLinked, Transformed):
    """Targets whose logarithm is ``offset + scale * inner``."""

    inner: NoisyFunction
    offset: Floats
    scale: Floats

    @cached_property
    def mean(self) -> Floats:
        spread = self._log_variance / 2 + self.inner.noise_cumulant(self.scale)
        return np.exp(self.offset + self.scale * self.inner.mean + spread)

    @property
    def variances(self) -> Variances:
        cumulant, within = self.inner.noise_cumulant, self._within
        relative = np.expm1(cumulant(2 * self.scale) - 2 * cumulant(self.scale))
        return Variances((self.mean**2 + within) * relative, within, np.zeros_like(within))

    @property
    def _log_variance(self) -> Floats:
        return self.inner.variances.within * self.scale**2

    @property
    def _slope(self) -> Floats:
        return self.scale

    def _forward(self, values: Floats, targets: Integers) -> Floats:
        return np.exp(values * self.scale[targets] + self.offset[targets])

    def _back(self, values: Floats, targets: Integers) -> tuple[Floats, Floats]:
        is_positive, scale = values > 0, self.scale[targets]
        logs = np.log(np.where(is_positive, values, 1.0))
        inner = np.where(is_positive, (logs - self.offset[targets]) / scale, -np.inf)
        return inner, -logs - np.log(scale)


@dataclass(frozen=True)
class RowScaled(OutputLaw):
    """``origin + sign * factor * inner``, for a continuous law."""

    inner: OutputLaw
    factors: Floats  # (n, 1), positive
    origin: float = 0.0
    sign: int = 1

    @cached_property
    def mean(self) -> Floats:
        return self.origin + self.sign * self.factors * self.inner.mean

    @property
    def variances(self) -> Variances:
        return Variances(*(part * self.factors**2 for part in self.inner.variances))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        factors = self._at(cells)
        return self.inner.log_density(self._back(values, factors), cells) - np.log(factors)

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        logs = self.inner.joint_log_density(self._back(y, self.factors), y_std / self.factors)
        return np.asarray(logs - y.shape[1] * np.log(self.factors[:, 0]))

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        return self.inner.tail(self._back(values, self._at(cells)), cells, self.sign * side)

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        ends = np.array(self.inner.brackets(self.sign * scores, cells))[:: self.sign]
        low, high = self._forward(ends, self._at(cells))
        return low, high

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        return self._forward(self.inner.draw(rows, random), self.factors[rows])

    def mean_given(self, shifts: Floats) -> Floats:
        return self._forward(self.inner.mean_given(shifts), self.factors[..., None])

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        return self._forward(self.inner.draw_given(shifts, random), self.factors[..., None])

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        own = self.factors[segments.starts]
        return self.inner.covariance_between_rows(factors, segments) * (own * own.T)[..., None]

    def _at(self, cells: Integers) -> Floats:
        return np.asarray(self.factors[cells // self.mean.shape[1], 0])

    def _forward(self, values: Floats, factors: Floats) -> Floats:
        return self.origin + self.sign * factors * values

    def _back(self, values: Floats, factors: Floats) -> Floats:
        return self.sign * (values - self.origin) / factors
