"""Gaussian noise, with one level per output, and a correlation between outputs."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from skbayesbp._core.backend import Array, moved_to, namespace, row_sums
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._families.base import NoiseFamily, Start
from skbayesbp._families.correlation import log_occam_factor, noise_correlation
from skbayesbp._families.dispersed import LARGEST_STEP
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._families.shapes import Normal


@dataclass(frozen=True)
class Gaussian(NoiseFamily):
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

    def _likelihood(self, start: Start) -> "GaussianLikelihood":
        inflation = 1 + 2 / (start.n_rows_above(2) - 2) if self.integrate_scale else None
        return start.of_noise(GaussianLikelihood, mean_over_mode=inflation)


@dataclass(frozen=True)
class GaussianLikelihood(NoiseLikelihood):
    """Has closed forms, and trains with a correlation, if it is constant and fully observed."""

    density: Normal = field(default=Normal(), kw_only=True)

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        if not self._is_plain(targets):
            return super().energy_and_gradient(outputs, targets)
        xp, errors = namespace(outputs), outputs - targets.values
        if self.correlation is not None:
            whitener = self._whitener(targets)
            scores = whitener @ errors[:, :, None]
            logs = xp.log(xp.linalg.diagonal(whitener) / (2 * np.pi) ** 0.5)
            return row_sums(scores[:, :, 0] ** 2 / 2 - logs), (whitener.mT @ scores)[:, :, 0]
        gradient = errors / (variance := self._row_variance(targets))
        return row_sums(errors * gradient + xp.log(2 * np.pi * variance)) / 2, gradient

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        if self.correlation is None or not self._is_plain(targets):
            return super().fisher_factor(outputs, targets)
        return namespace(outputs).ones_like(outputs)[:, :, None] * self._whitener(targets)

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        if not self.variation:
            return super().entropy_and_gradient(outputs)
        xp, (d, slopes) = namespace(outputs), self._d(outputs[:, self.n_mean_outputs :])
        entropy = row_sums(d + math.log(2 * math.pi * math.e) / 2)
        return entropy, xp.concat([xp.zeros_like(slopes), slopes], axis=1)

    def updated(self, fit: OutputMoments) -> Self:
        if not (self._is_free and self._is_plain(fit.targets)):
            return super().updated(fit)
        # Without known errors this is MacKay's variance = SSE / (N - gamma).
        (mean, _, targets), total = fit, self._row_variance(fit.targets)
        squares, freedom = (
            ((targets.values - mean) / total) ** 2,
            (1 - self._leverages(fit)) / total,
        )
        factor = (targets.counts[:, 0] @ squares) / (targets.counts[:, 0] @ freedom)
        factor = np.maximum(factor, 0 if self.is_integrated else 1 / LARGEST_STEP)
        variance, correlation = np.clip(self.dispersion * factor, *self._limits.T), None
        if self.n_outputs > 1 and not self.is_integrated:
            correlation = noise_correlation(fit, variance, is_held_out=False)
        return replace(self, dispersion=variance, correlation=correlation)

    def sharpened(self, factor: float, targets: Targets) -> Self | None:
        if not self._is_free or self.is_integrated or targets.known_variance is not None:
            return None
        variance, (low, high) = self.dispersion / factor, self._limits.T
        allowed = ((low <= variance) & (variance <= high)).all()
        return replace(self, dispersion=variance) if allowed else None

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        n_correlated = self.n_outputs if self._is_free and self.correlation is not None else 1
        of_correlation = log_occam_factor(n_correlated, float(fit.targets.counts.sum()))
        return super().log_hyperparameter_volume(fit) + of_correlation

    def _is_plain(self, targets: Targets) -> bool:
        return self.variation is None and targets.censoring is None

    def _row_variance(self, targets: Targets) -> Array:
        variance = moved_to(targets.values, self.dispersion)
        return variance if targets.known_variance is None else variance + targets.known_variance

    def _whitener(self, targets: Targets) -> Array:
        """Return the inverse of a lower root of the rows' covariance, or of each one's."""
        xp, stds = namespace(targets.values), np.sqrt(self.dispersion)
        covariance = np.outer(stds, stds) * self.correlation
        if targets.known_variance is None:
            return moved_to(targets.values, np.linalg.inv(np.linalg.cholesky(covariance)))
        known = targets.known_variance[:, :, None] * moved_to(targets.values, np.eye(len(stds)))
        return xp.linalg.inv(xp.linalg.cholesky(known + moved_to(known, covariance)))
