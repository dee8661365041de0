"""Predictive distributions of real targets, in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from skbayesbp._backend import Floats, Integers
from skbayesbp._segments import Segments
from skbayesbp.likelihoods._gaussian import log_normal_density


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

    def quantiles(self, levels: Floats) -> Floats:
        """Return (n, m, n_levels) quantiles."""

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        """Return the probability below each value, at its flat index into (n, m)."""


@dataclass(frozen=True)
class Normal:
    """A `Distribution`: an uncertain function plus Gaussian noise."""

    location: Floats  # (n, m)
    covariance: Floats  # (n, m, m), of the function
    noise_variance: Floats  # (m,)

    @classmethod
    def warp(cls, y: Floats) -> tuple[Floats, Floats]:
        """Return `y` on the scale where the noise is Gaussian, and the slope of that map."""
        return y, np.ones_like(y)

    @property
    def mean(self) -> Floats:
        return self.location

    @property
    def variance_parts(self) -> dict[str, Floats]:
        zeros = np.zeros_like(self.location)
        aleatoric = zeros + self.noise_variance
        return {"aleatoric": aleatoric, "within": self._function_variance, "between": zeros}

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        noise = self.noise_variance + y_std**2
        total = self.covariance + noise[..., None] * np.eye(len(self.noise_variance))
        return log_normal_density(y - self.location, total)

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        scores = (values - self.location.ravel()[cells]) / self._total_std.ravel()[cells]
        return np.asarray(special.ndtr(scores))

    def quantiles(self, levels: Floats) -> Floats:
        scores: Floats = special.ndtri(levels)
        return self.location[..., None] + self._total_std[..., None] * scores

    @classmethod
    def observe(
        cls, functions: Floats, noise_variance: Floats, normal_draws: Floats | None
    ) -> Floats:
        """Turn sampled functions into targets; with no draws, into the targets' means."""
        if normal_draws is None:
            return functions
        return functions + np.sqrt(noise_variance)[:, None] * normal_draws

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        """Return the (n, n, m) covariances of different rows, from their completions' factors."""
        return _inner_products(segments.mean(factors))

    @property
    def _function_variance(self) -> Floats:
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()

    @cached_property
    def _total_std(self) -> Floats:
        return np.sqrt(self._function_variance + self.noise_variance)


class LogNormal(Normal):
    """Targets whose logarithm is `Normal`."""

    @classmethod
    def warp(cls, y: Floats) -> tuple[Floats, Floats]:
        if (n_bad := np.count_nonzero(y <= 0)) > 0:
            raise ValueError(
                f"target_transform='log' needs y > 0, but {n_bad} values are zero or negative. "
                "Shift y, or use target_transform=None."
            )
        return np.log(y), 1 / y

    @property
    def mean(self) -> Floats:
        return np.asarray(np.exp(self.location + self._total_std**2 / 2))

    @property
    def variance_parts(self) -> dict[str, Floats]:
        within = self.mean**2 * np.expm1(self._function_variance)
        aleatoric = (self.mean**2 + within) * np.expm1(self.noise_variance)
        return {"aleatoric": aleatoric, "within": within, "between": np.zeros_like(within)}

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        logs, slope = self.warp(np.where(y > 0, y, 1.0))
        density = super().log_density(logs, slope * y_std) + np.log(slope).sum(axis=1)
        return np.where((y > 0).all(axis=1), density, -np.inf)

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        logs = np.log(values, out=np.full_like(values, -np.inf), where=values > 0)
        return super().cdf(logs, cells)

    def quantiles(self, levels: Floats) -> Floats:
        return np.exp(super().quantiles(levels))

    @classmethod
    def observe(
        cls, functions: Floats, noise_variance: Floats, normal_draws: Floats | None
    ) -> Floats:
        if normal_draws is None:
            return np.asarray(np.exp(functions + noise_variance[:, None] / 2))
        return np.exp(super().observe(functions, noise_variance, normal_draws))

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        # Exact for complete rows; with gaps, to first order in the function's covariance.
        mean = segments.mean(self.mean)
        tilted = segments.mean(self.mean[..., None] * factors) / mean[..., None]
        return np.asarray(mean[:, None] * mean * np.expm1(_inner_products(tilted)))


def _inner_products(factors: Floats) -> Floats:
    return np.stack([output @ output.T for output in factors.swapaxes(0, 1)], axis=-1)
