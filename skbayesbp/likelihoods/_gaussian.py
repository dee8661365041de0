"""Gaussian noise, with one level per output."""

from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._backend import Array, Floats, moved_to, namespace
from skbayesbp._data import Rows
from skbayesbp._interfaces import TrainingMoments
from skbayesbp._quadrature import log_width

# One round may not cut the noise variance further: the linearisation would not hold.
_LARGEST_STEP = 10.0


@dataclass(frozen=True)
class Gaussian:
    """Independent Gaussian noise, added in variance to any known measurement error.

    Parameters
    ----------
    variance : ndarray of shape (n_outputs,)
        The variance of the noise.
    variance_range : ndarray of shape (n_outputs, 2) or None
        The ends of a log-uniform hyperprior on the variance. None holds it fixed.
    """

    variance: Floats
    variance_range: Floats | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.variance)

    def energy_and_gradient(self, outputs: Array, rows: Rows) -> tuple[float, Array]:
        xp = namespace(outputs)
        variance = self._row_variance(rows)
        errors = outputs - rows.targets
        gradient = errors * (rows.counts / variance)
        energy = xp.sum(errors * gradient + rows.counts * xp.log(2 * np.pi * variance)) / 2
        return float(energy), gradient

    def fisher_factor(self, outputs: Array, rows: Rows) -> Array:
        root = namespace(outputs).sqrt(rows.counts / self._row_variance(rows))
        return root[:, :, None] * moved_to(outputs, np.eye(self.n_outputs))

    def updated(self, moments: TrainingMoments, rows: Rows) -> "Gaussian":
        if self.variance_range is None:
            return self
        # Without known errors this is MacKay's variance = SSE / (N - gamma).
        squares, freedom = self._squares_and_freedom(moments, rows)
        total = self._row_variance(rows)
        factor = (squares / total**2).sum(axis=0) / (freedom / total).sum(axis=0)
        variance = self.variance * np.maximum(factor, 1 / _LARGEST_STEP)
        return replace(self, variance=np.clip(variance, *self.variance_range.T))

    def sharpened(self, factor: float, rows: Rows) -> "Gaussian | None":
        if self.variance_range is None or rows.known_variance is not None:
            return None
        variance, (low, high) = self.variance / factor, self.variance_range.T
        allowed = ((low <= variance) & (variance <= high)).all()
        return replace(self, variance=variance) if allowed else None

    def log_hyperprior(self) -> float:
        if self.variance_range is None:
            return 0.0
        return -float(np.log(np.diff(np.log(self.variance_range))).sum())

    def log_hyperparameter_volume(self, moments: TrainingMoments, rows: Rows) -> float:
        if self.variance_range is None:
            return 0.0
        squares, freedom = self._squares_and_freedom(moments, rows)
        known = np.zeros_like(squares) if rows.known_variance is None else rows.known_variance
        columns = zip(
            self.variance, self.variance_range, squares.T, freedom.T, known.T, strict=True
        )
        return sum(_log_noise_width(*column) for column in columns)

    def calibrated(self, mean: Floats, covariance: Floats, rows: Rows) -> "Gaussian":
        return self

    def log_predictive_density(self, mean: Floats, covariance: Floats, rows: Rows) -> Floats:
        total = covariance + self._row_variance(rows)[..., None] * np.eye(self.n_outputs)
        return log_normal_density(rows.targets - mean, total)

    def _row_variance(self, rows: Rows) -> Array:
        variance = moved_to(rows.targets, self.variance)
        return variance if rows.known_variance is None else variance + rows.known_variance

    def _squares_and_freedom(self, moments: TrainingMoments, rows: Rows) -> tuple[Floats, Floats]:
        """Return each row's share of the squared error, and of N - gamma."""
        mean, covariance = moments()
        leverage = np.diagonal(covariance, axis1=1, axis2=2) / self._row_variance(rows)
        # Counts below 1 can make gamma exceed N.
        freedom = rows.counts * np.maximum(1 - leverage, 1e-6)
        return rows.counts * (rows.targets - mean) ** 2, freedom


def log_normal_density(errors: Floats, covariance: Floats) -> Floats:
    """Return the log density of (n, m) `errors` under (n, m, m) covariances."""
    lower = np.linalg.cholesky(covariance)
    scores = np.linalg.solve(lower, errors[..., None])[..., 0]
    scales = np.diagonal(lower, axis1=1, axis2=2)
    return np.asarray(-(scores**2 / 2 + np.log(np.sqrt(2 * np.pi) * scales)).sum(axis=1))


def _log_noise_width(
    variance: float, variance_range: Floats, squares: Floats, freedom: Floats, known: Floats
) -> float:
    known, level = np.unique(known, return_inverse=True)
    squares, freedom = (np.bincount(level, part).astype(float) for part in (squares, freedom))

    def log_evidence(log_variances: Floats) -> Floats:
        totals = (known + candidate for candidate in np.exp(log_variances))
        return np.array([-(freedom @ np.log(t) + squares @ (1 / t)) / 2 for t in totals])

    n_determined = float(freedom @ (variance / (variance + known)) ** 2)
    return log_width(log_evidence, np.log(variance), n_determined, tuple(np.log(variance_range)))
