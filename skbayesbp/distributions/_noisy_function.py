"""Predictive distributions of real targets, in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._noise_mixture import NoiseMixture

_NO_SIGN_CHANGE = -1  # a status of find_root


class Distribution(Protocol):
    """The m targets at each of n rows."""

    @property
    def mean(self) -> Floats:
        """Of shape (n, m)."""

    @property
    def variance_parts(self) -> dict[str, Floats]:
        """The (n, m) variances "aleatoric", "within" one minimum and "between" minima."""

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        """Return the (n,) joint log density of (n, m) targets with measurement errors."""

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        """Return the probability below each value, at its flat index into (n, m)."""

    def brackets(self, levels: Floats) -> tuple[Floats, Floats]:
        """Return (n, m, n_levels) values below and above the quantiles."""


def quantiles_of(distribution: Distribution, levels: Floats) -> Floats:
    """Return (n, m, n_levels) quantiles."""
    low, high = distribution.brackets(levels)
    if np.array_equal(low, high):
        return low

    def excess(values: Floats, cells: Floats, levels: Floats) -> Floats:
        return distribution.cdf(values, cells.astype(np.intp)) - levels

    cells = np.arange(low[..., 0].size).reshape(*low.shape[:2], 1)
    found = find_root(excess, (low, high), args=(cells, levels), tolerances={"fatol": 1e-14})
    # Rounding can put the root just outside the bracket; it is then the nearer end.
    nearer_end = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket)
    return np.asarray(np.where(found.status == _NO_SIGN_CHANGE, nearer_end, found.x))


@dataclass(frozen=True)
class NoisyFunction:
    """A `Distribution`: a Gaussian function, plus noise."""

    location: Floats  # (n, m)
    covariance: Floats  # (n, m, m), of the function
    noise: NoiseMixture

    @classmethod
    def warp(cls, y: Floats) -> tuple[Floats, Floats]:
        """Return `y` on the scale where the noise adds, and the slope of that map."""
        return y, np.ones_like(y)

    @classmethod
    def unwarp(cls, values: Floats) -> Floats:
        return values

    @property
    def mean(self) -> Floats:
        return self.location + self.noise.mean

    @property
    def variance_parts(self) -> dict[str, Floats]:
        within = self._function_variance
        return {
            "aleatoric": self.noise.variance,
            "within": within,
            "between": np.zeros_like(within),
        }

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        return self.noise.log_density(y - self.location, self.covariance, y_std**2)

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        cell = np.divmod(cells, self.location.shape[1])
        errors, own_variance = values - self.location[cell], self._function_variance[cell]
        below = np.zeros_like(errors)
        for weight, shifts, variances in self._components():
            below += weight * special.ndtr(
                (errors - shifts[cell]) / np.sqrt(own_variance + variances[cell])
            )
        return below

    def brackets(self, levels: Floats) -> tuple[Floats, Floats]:
        # A mixture's quantile lies between the lowest and the highest of its components'.
        low, high = np.full((2, *self.location.shape, len(levels)), np.inf)
        high *= -1
        for _, shifts, variances in self._components():
            std = np.sqrt(self._function_variance + variances)
            own = (self.location + shifts)[..., None] + std[..., None] * special.ndtri(levels)
            low, high = np.minimum(low, own), np.maximum(high, own)
        return self.unwarp(low), self.unwarp(high)

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        """Return the (n, n, m) covariances of different rows, from their completions' factors."""
        return _inner_products(segments.mean(factors))

    def mean_given(self, functions: Floats) -> Floats:
        """Turn (n, m, s) sampled functions into the targets' means."""
        return functions + self.noise.mean[..., None]

    def _components(self) -> "zip[tuple[float, Floats, Floats]]":
        shifts, variances = (
            np.moveaxis(a, -1, 0) for a in (self.noise.shifts, self.noise.variances)
        )
        return zip(self.noise.weights, shifts, variances, strict=True)

    @cached_property
    def _function_variance(self) -> Floats:
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()


class Exponentiated(NoisyFunction):
    """Targets whose logarithm is a `NoisyFunction`."""

    @classmethod
    def warp(cls, y: Floats) -> tuple[Floats, Floats]:
        if (n_bad := np.count_nonzero(y <= 0)) > 0:
            raise ValueError(
                f"target_transform='log' needs y > 0, but {n_bad} values are zero or negative. "
                "Shift y, or use target_transform=None."
            )
        return np.log(y), 1 / y

    @classmethod
    def unwarp(cls, values: Floats) -> Floats:
        return np.exp(values)

    @property
    def mean(self) -> Floats:
        return np.exp(self.location + self._function_variance / 2 + self._log_noise_moment(1))

    @property
    def variance_parts(self) -> dict[str, Floats]:
        within = self.mean**2 * np.expm1(self._function_variance)
        relative = np.expm1(self._log_noise_moment(2) - 2 * self._log_noise_moment(1))
        aleatoric = (self.mean**2 + within) * relative
        return {"aleatoric": aleatoric, "within": within, "between": np.zeros_like(within)}

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        logs, slope = self.warp(np.where(y > 0, y, 1.0))
        density = super().log_density(logs, slope * y_std) + np.log(slope).sum(axis=1)
        return np.where((y > 0).all(axis=1), density, -np.inf)

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        logs = np.log(values, out=np.full_like(values, -np.inf), where=values > 0)
        return super().cdf(logs, cells)

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        # Exact for complete rows; with gaps, to first order in the function's covariance.
        mean = segments.mean(self.mean)
        tilted = segments.mean(self.mean[..., None] * factors) / mean[..., None]
        return np.asarray(mean[:, None] * mean * np.expm1(_inner_products(tilted)))

    def mean_given(self, functions: Floats) -> Floats:
        return np.exp(functions + self._log_noise_moment(1)[..., None])

    def _log_noise_moment(self, power: int) -> Floats:
        noise = self.noise
        logs = noise.log_weights + power * noise.shifts + power**2 * noise.variances / 2
        return np.asarray(np.logaddexp.reduce(logs, axis=-1))


def _inner_products(factors: Floats) -> Floats:
    return np.stack([output @ output.T for output in factors.swapaxes(0, 1)], axis=-1)
