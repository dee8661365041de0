"""Noise as a mixture of Gaussians, to which a Gaussian function's variance adds in closed form."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices


@dataclass(frozen=True)
class NoiseMixture:
    """The noise of m targets at n rows, in q components."""

    log_weights: Floats  # (q,)
    shifts: Floats  # (n, m, q); these two may be broadcast views
    variances: Floats  # (n, m, q)
    # (m, m), within a component that all targets share. With None, they are independent.
    correlation: Floats | None = None

    @classmethod
    def constant(
        cls, log_weights: Floats, shifts: Floats, variances: Floats, n_rows: int
    ) -> "NoiseMixture":
        shape = (n_rows, *variances.shape)
        return cls(log_weights, np.broadcast_to(shifts, shape), np.broadcast_to(variances, shape))

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @property
    def mean(self) -> Floats:
        return self.shifts @ self.weights

    @property
    def variance(self) -> Floats:
        squares = np.einsum("nmq,nmq,q->nm", self.shifts, self.shifts, self.weights)
        return np.asarray(self.variances @ self.weights + squares - self.mean**2)

    def log_density(self, errors: Floats, covariance: Floats, known: Floats | None) -> Floats:
        """Return the log density of (n, m) errors, plus a function's and measurements' own.

        Independent noises of several components leave out the `covariance` between targets.
        """
        known = np.zeros_like(errors) if known is None else known
        if len(self.log_weights) == 1 or self.correlation is not None:
            identity = np.eye(errors.shape[1])
            rest, logs = covariance + known[..., None] * identity, []
            for shifts, variances in zip(self.shifts.T, self.variances.T, strict=True):
                noise = np.sqrt(variances.T[:, None] * variances.T[..., None])
                noise *= identity if self.correlation is None else self.correlation
                logs.append(_log_normal_density(errors - shifts.T, rest + noise))
            return np.asarray(np.logaddexp.reduce(np.transpose(logs) + self.log_weights, axis=1))
        added = np.diagonal(covariance, axis1=1, axis2=2) + known
        return np.asarray(self.marginal_log_densities(errors, added).sum(axis=1))

    def marginal_log_densities(self, errors: Floats, added: Floats) -> Floats:
        """Return the log density of each of (n, m) errors, whose variances are `added` to."""
        densities = np.empty(errors.shape)
        for rows in row_slices(len(errors), self.variances[0].size, budget=2**16):
            total = self.variances[rows] + added[rows, :, None]
            squares = (errors[rows, :, None] - self.shifts[rows]) ** 2
            logs = self.log_weights - (squares / total + np.log(2 * np.pi * total)) / 2
            densities[rows] = np.logaddexp.reduce(logs, axis=2)
        return densities

    def draw(self, random: np.random.RandomState, rows: Integers, n_samples: int) -> Floats:
        """Return (len(rows), m, n_samples) draws."""
        shape = (len(rows), self.variances.shape[1], n_samples)
        chosen = random.choice(len(self.log_weights), shape, p=self.weights)
        index = rows[:, None, None], np.arange(shape[1])[:, None], chosen
        scores = random.standard_normal(shape)
        if self.correlation is not None:
            chosen[:], scores = chosen[:, :1], np.linalg.cholesky(self.correlation) @ scores
        return np.asarray(self.shifts[index] + np.sqrt(self.variances[index]) * scores)


def _log_normal_density(errors: Floats, covariance: Floats) -> Floats:
    if errors.shape[1] == 1:  # LAPACK is slow on many tiny matrices
        variance = covariance[:, 0, 0]
        return np.asarray(-(errors[:, 0] ** 2 / variance + np.log(2 * np.pi * variance)) / 2)
    lower = np.linalg.cholesky(covariance)
    scores = np.linalg.solve(lower, errors[..., None])[..., 0]
    scales = np.diagonal(lower, axis1=1, axis2=2)
    return np.asarray(-(scores**2 / 2 + np.log(np.sqrt(2 * np.pi) * scales)).sum(axis=1))
