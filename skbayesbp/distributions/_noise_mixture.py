"""Noise as a mixture of Gaussians, to which a Gaussian function's variance adds in closed form."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp.distributions._law import log_sum


@dataclass(frozen=True)
class NoiseMixture:
    """The noise of m targets at n rows, in q components. If all rows have the same, n is 1."""

    log_weights: Floats  # (q,)
    shifts: Floats  # (n, m, q), like the variances
    variances: Floats
    # (m, m), within a component that all targets share. With None, they are independent.
    correlation: Floats | None = None

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @property
    def mean(self) -> Floats:
        return self.shifts @ self.weights

    @property
    def variance(self) -> Floats:
        return (self.variances + (self.shifts - self.mean[..., None]) ** 2) @ self.weights

    def cumulant(self, factors: Floats) -> Floats:
        """Return log E exp(factor * noise), for the noise less its mean and (m,) `factors`."""
        factor = factors[:, None]
        logs = self.log_weights + factor * self.shifts + factor**2 * self.variances / 2
        return np.asarray(np.logaddexp.reduce(logs, axis=-1) - factors * self.mean)

    def at(self, cells: Integers) -> tuple[Floats, Floats]:
        """Return the components' shifts and variances, in arrays that broadcast against `cells`."""
        shifts, variances = (a.reshape(-1, a.shape[2]) for a in (self.shifts, self.variances))
        own = slice(None) if len(shifts) == 1 else cells % len(shifts)
        return shifts[own], variances[own]

    def joint_log_density(self, errors: Floats, added: Floats) -> Floats:
        """Of (n, m) errors that share a component, and have an `added` covariance as well."""
        correlation = np.eye(errors.shape[1]) if self.correlation is None else self.correlation
        logs = []
        for shifts, stds in zip(self.shifts.T, np.sqrt(self.variances.T), strict=True):
            lower = np.linalg.cholesky(added + stds.T[:, None] * stds.T[..., None] * correlation)
            scores = np.linalg.solve(lower, (errors - shifts.T)[..., None])[..., 0]
            widths = np.sqrt(2 * np.pi) * np.linalg.diagonal(lower)
            logs.append(-(scores**2 / 2 + np.log(widths)).sum(axis=1))
        return log_sum(np.transpose(logs) + self.log_weights)

    def draw(self, random: np.random.RandomState, rows: Integers, n_samples: int) -> Floats:
        """Return (len(rows), m, n_samples) draws."""
        shape = (len(rows), self.variances.shape[1], n_samples)
        chosen = random.choice(len(self.log_weights), shape, p=self.weights)
        index = rows[:, None, None] % len(self.shifts), np.arange(shape[1])[:, None], chosen
        scores = random.standard_normal(shape)
        if self.correlation is not None:
            chosen[:], scores = chosen[:, :1], np.linalg.cholesky(self.correlation) @ scores
        return np.asarray(self.shifts[index] + np.sqrt(self.variances[index]) * scores)
