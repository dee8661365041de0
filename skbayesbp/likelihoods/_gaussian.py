"""Gaussian noise, with one level per output."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._backend import Array, Floats, moved_to, namespace, row_sums
from skbayesbp._data import Targets
from skbayesbp._interfaces import Likelihood, OutputMoments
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

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        xp = namespace(outputs)
        variance = self._row_variance(targets)
        errors = outputs - targets.values
        gradient = errors / variance
        return row_sums(errors * gradient + xp.log(2 * np.pi * variance)) / 2, gradient

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        root = namespace(outputs).ones_like(outputs) * self._row_variance(targets) ** -0.5
        return root[:, :, None] * moved_to(outputs, np.eye(self.n_outputs))

    def updated(self, fit: OutputMoments) -> "Gaussian":
        if self.variance_range is None:
            return self
        # Without known errors this is MacKay's variance = SSE / (N - gamma).
        squares, freedom = self._squares_and_freedom(fit)
        total = self._row_variance(fit.targets)
        factor = (squares / total**2).sum(axis=0) / (freedom / total).sum(axis=0)
        variance = self.variance * np.maximum(factor, 1 / _LARGEST_STEP)
        return replace(self, variance=np.clip(variance, *self.variance_range.T))

    def sharpened(self, factor: float, targets: Targets) -> "Gaussian | None":
        if self.variance_range is None or targets.known_variance is not None:
            return None
        variance, (low, high) = self.variance / factor, self.variance_range.T
        allowed = ((low <= variance) & (variance <= high)).all()
        return replace(self, variance=variance) if allowed else None

    def log_hyperprior(self) -> float:
        if self.variance_range is None:
            return 0.0
        return -float(np.log(np.diff(np.log(self.variance_range))).sum())

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        if self.variance_range is None:
            return 0.0
        squares, freedom = self._squares_and_freedom(fit)
        known = fit.targets.known_variance
        known = np.zeros_like(squares) if known is None else known
        columns = zip(
            self.variance, self.variance_range, squares.T, freedom.T, known.T, strict=True
        )
        return sum(_log_noise_width(*column) for column in columns)

    def calibrated(self, held_out_score: Callable[[Likelihood], float]) -> "Gaussian":
        return self

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        noise = self._row_variance(fit.targets)[..., None] * np.eye(self.n_outputs)
        return log_normal_density(fit.targets.values - fit.mean, fit.covariance + noise)

    def _row_variance(self, targets: Targets) -> Array:
        variance = moved_to(targets.values, self.variance)
        return variance if targets.known_variance is None else variance + targets.known_variance

    def _squares_and_freedom(self, fit: OutputMoments) -> tuple[Floats, Floats]:
        """Return each row's share of the squared error, and of N - gamma."""
        mean, covariance, targets = fit
        leverage = np.diagonal(covariance, axis1=1, axis2=2) / self._row_variance(targets)
        # Counts below 1 can make gamma exceed N.
        freedom = targets.counts * np.maximum(1 - leverage, 1e-6)
        return targets.counts * (targets.values - mean) ** 2, freedom


def log_normal_density(errors: Floats, covariance: Floats) -> Floats:
    """Return the log density of (n, m) `errors` under (n, m, m) covariances."""
    if errors.shape[1] == 1:  # LAPACK is slow on many tiny matrices
        variance = covariance[:, 0, 0]
        return np.asarray(-(errors[:, 0] ** 2 / variance + np.log(2 * np.pi * variance)) / 2)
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
