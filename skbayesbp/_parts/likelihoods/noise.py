"""What the likelihoods of real targets share, and what an estimator asks of its `noise`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Array, Floats, namespace
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp.distributions._noise_mixture import NoiseMixture

# One round may not cut the noise variance further: the linearisation would not hold.
LARGEST_STEP = 10.0


class NoiseLikelihood(Likelihood):
    """Each target is one of the first outputs, plus noise."""

    @property
    def n_targets(self) -> int:
        return self.n_outputs - self.n_noise_outputs

    @abstractmethod
    def noise(self, mean: Floats, covariance: Floats) -> NoiseMixture:
        """Return the noise to predict with, given the moments of the raw outputs."""

    def coarsened(self) -> "NoiseLikelihood":
        """Return the same noise in fewer components, to be blurred by a mixture of scales."""
        return self

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        mean, covariance, targets = fit
        own = slice(self.n_targets)
        return self.noise(mean, covariance).log_density(
            targets.values - mean[:, own], covariance[:, own, own], targets.known_variance
        )


@dataclass(frozen=True)
class ConstantNoise(NoiseLikelihood):
    """One noise level per target, added in variance to any known measurement error."""

    variance: Floats  # (n_targets,)
    variance_range: Floats | None = None  # (n_targets, 2) of a log-uniform prior; None is fixed
    # If the level is integrated out, `variance` is its mode, and this gives its mean.
    mean_over_mode: float | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.variance)

    @property
    def is_integrated(self) -> bool:
        return self.mean_over_mode is not None

    def log_hyperprior(self) -> float:
        if self.variance_range is None:
            return 0.0
        return -float(np.log(np.diff(np.log(self.variance_range))).sum())

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        zeros = namespace(outputs).zeros_like(outputs)  # a constant, which is left out
        return zeros[:, :1], zeros

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        return self._predictive_variance

    @property
    def _predictive_variance(self) -> Floats:
        return self.variance * (self.mean_over_mode or 1.0)

    def _function_variance(self, fit: OutputMoments) -> Floats:
        """Return what makes N into N - gamma; nothing, if the weights are taken as given."""
        variance = np.diagonal(fit.covariance, axis1=1, axis2=2)
        return np.zeros_like(variance) if self.is_integrated else variance


class NoiseFamily(ABC):
    """A kind of noise, before it meets data."""

    @property
    def _traits(self) -> set[str]:
        """The names by which the table of compatible parts knows this noise."""
        return set()

    @abstractmethod
    def _start(self, variance: Floats, variance_range: Floats | None, n_rows: float) -> Likelihood:
        """Return the likelihood; the arguments are `ConstantNoise`'s."""


def enough_rows(n_rows: float, fewest: int) -> float:
    if n_rows <= fewest:
        raise ValueError(
            f"integrate_scale=True needs more than {fewest} samples, or the noise has no mean; "
            f"got {n_rows:g} samples."
        )
    return n_rows
