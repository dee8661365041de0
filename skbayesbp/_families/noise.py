"""What the likelihoods of numeric targets share, and what an estimator asks of its `noise`."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.base import NOISE_RANGE
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.correlation import noise_correlation
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._noise_mixture import NoiseMixture
from skbayesbp.distributions._noisy_function import NoisyFunction

# One round may not cut the noise variance further: the linearisation would not hold.
LARGEST_STEP = 10.0


def log_prior_of_noise(log_ratios: Floats) -> Floats:
    """Return the density of log(r), for r the noise's variance over y's, if r / (1 + r) is uniform.

    With a flat one, weights that can pass through every row would leave the noise to collapse.
    """
    return np.asarray(log_ratios - 2 * np.logaddexp(0, log_ratios))


class NumericLikelihood(Likelihood):
    """Explains columns of numbers."""

    @abstractmethod
    def predictive(self, mean: Floats, covariance: Floats, calibration: Calibration) -> OutputLaw:
        """Return the law of the scaled targets; the moments are already under `calibration`."""


class NoiseLikelihood(NumericLikelihood):
    """Each target is one of the first outputs, plus noise."""

    @abstractmethod
    def noise(self, mean: Floats, covariance: Floats) -> NoiseMixture:
        """Return the noise to predict with, given the moments of the raw outputs."""

    @property
    @abstractmethod
    def correlation(self) -> Floats | None:
        """Between the targets' noises; None if they are independent."""

    @abstractmethod
    def with_correlation(self, correlation: Floats | None) -> "NoiseLikelihood": ...

    def correlated(self, held_out: OutputMoments) -> "NoiseLikelihood":
        """Give noise that was trained as independent the correlation that its errors show."""
        if self.n_mean_outputs == 1 or self.correlation is not None or not self.has_free_level:
            return self
        variances = self.noise(held_out.mean, held_out.covariance).variance
        return self.with_correlation(noise_correlation(held_out, variances, is_held_out=True))

    @property
    def has_free_level(self) -> bool:
        return True

    def joint_noise(self, mean: Floats, covariance: Floats) -> NoiseMixture:
        return replace(self.noise(mean, covariance), correlation=self.correlation)

    def coarsened(self) -> "NoiseLikelihood":
        """Return the same noise in fewer components, to be blurred by a mixture of scales."""
        return self

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> NoisyFunction:
        own = slice(self.n_mean_outputs)
        # The components of the noise and of the calibration multiply.
        likelihood = self.coarsened() if len(calibration.noise_scales) > 1 else self
        return NoisyFunction(
            mean[:, own],
            covariance[:, own, own],
            calibration.of_noise(likelihood.joint_noise(mean, covariance)),
        )

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        mean, covariance, targets = fit
        own = slice(self.n_mean_outputs)
        return self.joint_noise(mean, covariance).log_density(
            targets.values - mean[:, own], covariance[:, own, own], targets.known_variance
        )


@dataclass(frozen=True)
class ConstantNoise(NoiseLikelihood):
    """One noise level per target, added in variance to any known measurement error."""

    variance: Floats  # (n_targets,)
    variance_range: Floats | None = None  # (n_targets, 2) of a log-uniform prior; None is fixed
    # If the level is integrated out, `variance` is its mode, and this gives its mean.
    mean_over_mode: float | None = None
    correlation: Floats | None = field(default=None, kw_only=True)

    def with_correlation(self, correlation: Floats | None) -> "ConstantNoise":
        return replace(self, correlation=correlation)

    @property
    def has_free_level(self) -> bool:
        return self.variance_range is not None

    @property
    def n_outputs(self) -> int:
        return len(self.variance)

    @property
    def is_integrated(self) -> bool:
        return self.mean_over_mode is not None

    @property
    def constants(self) -> Floats:
        return np.log(self.variance) if self.is_integrated else np.zeros(0)

    def with_constants(self, constants: Floats) -> "ConstantNoise":
        return replace(self, variance=np.exp(constants))

    @property
    def drawn_constants(self) -> Floats:
        return np.zeros(0) if self.variance_range is None else np.log(self.variance)

    def given(self, drawn: Floats) -> "ConstantNoise":
        return replace(self, variance=np.exp(drawn), mean_over_mode=None) if len(drawn) else self

    def log_prior_of_drawn(self) -> float:
        assert self.variance_range is not None
        low, high = self.variance_range.T
        if not ((low * (1 - 1e-9) <= self.variance) & (self.variance <= high * (1 + 1e-9))).all():
            return -np.inf
        return float(log_prior_of_noise(np.log(self.variance / high * NOISE_RANGE[1] ** 2)).sum())

    def log_hyperprior(self) -> float:
        if self.variance_range is None:
            return 0.0
        return -float(np.log(np.diff(np.log(self.variance_range))).sum())

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        return self._predictive_variance

    @property
    def _predictive_variance(self) -> Floats:
        return self.variance * (self.mean_over_mode or 1.0)

    def _function_variance(self, fit: OutputMoments) -> Floats:
        """Return what makes N into N - gamma; nothing, if the weights are taken as given."""
        variance = np.diagonal(fit.covariance, axis1=1, axis2=2)
        return np.zeros_like(variance) if self.is_integrated else variance


def enough_rows(n_rows: float, fewest: int) -> float:
    if n_rows <= fewest:
        raise ValueError(
            f"integrate_scale=True needs more than {fewest} samples, or the noise has no mean; "
            f"got {n_rows:g} samples."
        )
    return n_rows
