"""Gaussian noise, with one level per output, and a correlation between outputs."""

from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.quadrature import log_width
from skbayesbp._families.continuous import ContinuousNoise
from skbayesbp._families.correlation import log_occam_factor, noise_correlation
from skbayesbp._families.noise import LARGEST_STEP, ConstantNoise, enough_rows
from skbayesbp.distributions._noise_mixture import NoiseMixture


@dataclass(frozen=True)
class Gaussian(ContinuousNoise):
    """Gaussian noise, with one level per output.

    Parameters
    ----------
    integrate_scale : bool, default=False
        Whether to integrate the noise level out before training the weights, as Buntine and
        Weigend do, and not after. The variance is then SSE / (N - 2), which makes no
        allowance for the fitted weights: use it only with far more rows than weights.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Gaussian
    >>> model = BayesianMLPRegressor((), noise=Gaussian(integrate_scale=True))
    """

    integrate_scale: bool = False

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.NO_NOISE_LEVEL} if self.integrate_scale else set()

    def _start(
        self, variance: Floats, variance_range: Floats | None, n_rows: float
    ) -> "GaussianLikelihood":
        inflation = enough_rows(n_rows, 2) / (n_rows - 2) if self.integrate_scale else None
        return GaussianLikelihood(variance, variance_range, inflation)


@dataclass(frozen=True)
class GaussianLikelihood(ConstantNoise):
    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        xp = namespace(outputs)
        variance = self._row_variance(targets)
        errors = outputs - targets.values
        if self.correlation is not None:
            whitener = self._whitener(targets)
            scores = whitener @ errors[:, :, None]
            logs = xp.log(xp.linalg.diagonal(whitener) / (2 * np.pi) ** 0.5)
            return row_sums(scores[:, :, 0] ** 2 / 2 - logs), (whitener.mT @ scores)[:, :, 0]
        gradient = errors / variance
        return row_sums(errors * gradient + xp.log(2 * np.pi * variance)) / 2, gradient

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        if self.correlation is not None:
            return namespace(outputs).ones_like(outputs)[:, :, None] * self._whitener(targets)
        root = namespace(outputs).ones_like(outputs) * self._row_variance(targets) ** -0.5
        return root[:, :, None] * moved_to(outputs, np.eye(self.n_outputs))

    def updated(self, fit: OutputMoments) -> "GaussianLikelihood":
        if self.variance_range is None:
            return self
        # Without known errors this is MacKay's variance = SSE / (N - gamma).
        squares, freedom = self._squares_and_freedom(fit)
        total = self._row_variance(fit.targets)
        factor = (squares / total**2).sum(axis=0) / (freedom / total).sum(axis=0)
        variance = self.variance * np.maximum(factor, 0 if self.is_integrated else 1 / LARGEST_STEP)
        variance, correlation = np.clip(variance, *self.variance_range.T), None
        if self.n_outputs > 1 and not self.is_integrated:
            correlation = noise_correlation(fit, variance, is_held_out=False)
        return replace(self, variance=variance, correlation=correlation)

    def sharpened(self, factor: float, targets: Targets) -> "GaussianLikelihood | None":
        if self.variance_range is None or self.is_integrated or targets.known_variance is not None:
            return None
        variance, (low, high) = self.variance / factor, self.variance_range.T
        allowed = ((low <= variance) & (variance <= high)).all()
        return replace(self, variance=variance) if allowed else None

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        if self.variance_range is None:
            return 0.0
        squares, freedom = self._squares_and_freedom(fit)
        known = fit.targets.known_variance
        known = np.zeros_like(squares) if known is None else known
        columns = zip(
            self.variance, self.variance_range, squares.T, freedom.T, known.T, strict=True
        )
        n_correlated = 1 if self.correlation is None else self.n_outputs
        of_correlation = log_occam_factor(n_correlated, float(fit.targets.counts.sum()))
        return sum(_log_noise_width(*column) for column in columns) + of_correlation

    def noise(self, mean: Floats, covariance: Floats) -> NoiseMixture:
        variances = self._predictive_variance[:, None]
        return NoiseMixture.constant(np.zeros(1), np.zeros(1), variances, len(mean))

    def _row_variance(self, targets: Targets) -> Array:
        variance = moved_to(targets.values, self.variance)
        return variance if targets.known_variance is None else variance + targets.known_variance

    def _whitener(self, targets: Targets) -> Array:
        """Return the inverse of a lower root of the rows' covariance, or of each one's."""
        xp, stds = namespace(targets.values), np.sqrt(self.variance)
        covariance = np.outer(stds, stds) * self.correlation
        if targets.known_variance is None:
            return moved_to(targets.values, np.linalg.inv(np.linalg.cholesky(covariance)))
        known = targets.known_variance[:, :, None] * moved_to(targets.values, np.eye(len(stds)))
        return xp.linalg.inv(xp.linalg.cholesky(known + moved_to(known, covariance)))

    def _squares_and_freedom(self, fit: OutputMoments) -> tuple[Floats, Floats]:
        """Return each row's share of the squared error, and of N - gamma."""
        mean, _, targets = fit
        leverage = self._function_variance(fit) / self._row_variance(targets)
        # Counts below 1 can make gamma exceed N.
        freedom = targets.counts * np.maximum(1 - leverage, 1e-6)
        return targets.counts * (targets.values - mean) ** 2, freedom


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
