"""Predictive distributions of real targets, in the user's units."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayesbp._backend import Floats
from skbayesbp.likelihoods._gaussian import log_normal_density


@dataclass(frozen=True)
class Normal:
    """Targets at n rows: an uncertain function plus Gaussian noise.

    Moments have shape (n, m). The other methods take and give one more, last, axis.
    """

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
    def epistemic_variance(self) -> Floats:
        return self._function_variance

    @property
    def aleatoric_variance(self) -> Floats:
        return np.ones_like(self.location) * self.noise_variance

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        """Return the (n,) joint log density of (n, m) targets with measurement errors."""
        warped, slope = self.warp(y)
        noise = self.noise_variance + (slope * y_std) ** 2
        total = self.covariance + noise[..., None] * np.eye(len(self.noise_variance))
        return np.asarray(log_normal_density(warped - self.location, total) + np.log(slope).sum(1))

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

    def covariance_between_rows(self, of_function: Floats) -> Floats:
        """Turn the function's (n, n, m) covariance into the targets'."""
        return of_function + np.eye(len(of_function))[..., None] * self.noise_variance

    @property
    def _function_variance(self) -> Floats:
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()

    @property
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
    def epistemic_variance(self) -> Floats:
        return self.mean**2 * np.expm1(self._function_variance)

    @property
    def aleatoric_variance(self) -> Floats:
        return self.mean**2 * np.exp(self._function_variance) * np.expm1(self.noise_variance)

    def quantiles(self, levels: Floats) -> Floats:
        return np.exp(super().quantiles(levels))

    @classmethod
    def observe(
        cls, functions: Floats, noise_variance: Floats, normal_draws: Floats | None
    ) -> Floats:
        if normal_draws is None:
            return np.asarray(np.exp(functions + noise_variance[:, None] / 2))
        return np.exp(super().observe(functions, noise_variance, normal_draws))

    def covariance_between_rows(self, of_function: Floats) -> Floats:
        relative = np.expm1(super().covariance_between_rows(of_function))
        return np.asarray(self.mean[:, None] * self.mean * relative)
