"""Gaussian noise whose level the network predicts from the inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import roots_hermitenorm

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.base import NoiseStart
from skbayesbp._families.continuous import ContinuousNoise
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp.distributions._noise_mixture import NoiseMixture

# Rules for averaging over a standard normal: nodes, and weights up to a factor.
_FINE_NODES = np.linspace(-4.5, 4.5, 19)
_FINE_RULE, _COARSE_RULE = (_FINE_NODES, np.exp(-(_FINE_NODES**2) / 2)), roots_hermitenorm(5)
# The most noise is 10 standard deviations of the target, so an output of 0 means about one.
_CEILING = float(np.log(10))
# The Gaussian posterior of a network is far too sure of the log noise level. Predictions add this
# multiple of its variance, up to a limit that keeps the noise finite far from the data.
_EXTRA_VARIANCE, _MOST_EXTRA_VARIANCE = 7.0, 0.35**2


@dataclass(frozen=True)
class Heteroscedastic(ContinuousNoise):
    """Gaussian noise that depends on the inputs: each target has a second output, its log sd.

    Training starts from a fit with constant noise.

    Parameters
    ----------
    floor : float, default=0.02
        The least noise, as a share of that fit's. Without one, rows that repeat exactly
        could earn an unbounded density.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Heteroscedastic
    >>> model = BayesianMLPRegressor(noise=Heteroscedastic(floor=0.1))
    """

    floor: float = 0.02

    def __post_init__(self) -> None:
        if not 0 < self.floor < 1:
            raise ValueError(f"floor must lie between 0 and 1; got {self.floor}.")

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.NO_NOISE_LEVEL, Trait.VARYING_ENTROPY}

    def _start(
        self, variance: Floats, variance_range: Floats | None, n_rows: float
    ) -> "VaryingNoise":
        return VaryingNoise(GaussianLikelihood(variance, variance_range), self.floor)

    def _likelihood(self, start: NoiseStart) -> Likelihood:
        if isinstance(plain := super()._likelihood(start), DispersedLikelihood):
            return replace(plain, is_varying=True, most_fall=-np.log(self.floor))
        return plain


@dataclass(frozen=True)
class VaryingNoise(NoiseLikelihood):
    """The outputs are the means, then log standard deviations that level off at both ends."""

    constant: GaussianLikelihood  # which sets those ends
    floor: float
    is_cautious: bool = False
    is_coarse: bool = False
    most_rise: float | None = None  # of the log standard deviation, over that of `constant`

    @property
    def n_outputs(self) -> int:
        return 2 * self.n_noise_outputs

    @property
    def n_noise_outputs(self) -> int:
        return self.constant.n_outputs

    @property
    def correlation(self) -> Floats | None:
        return self.constant.correlation

    def with_correlation(self, correlation: Floats | None) -> "VaryingNoise":
        return replace(self, constant=replace(self.constant, correlation=correlation))

    def warm_up(self) -> GaussianLikelihood:
        return self.constant

    def after(self, warm_up: GaussianLikelihood) -> tuple["VaryingNoise", Floats]:
        starts = np.log(warm_up.variance / self._most_variance) / 2 + _CEILING
        return replace(self, constant=warm_up).with_correlation(None), starts

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        xp, own = namespace(outputs), self.n_mean_outputs
        variance, slope = self._variance(outputs[:, own:], targets.known_variance)
        errors = outputs[:, :own] - targets.values
        squares = errors * errors
        if targets.output_variance is not None:
            # What the posterior's volume asks of the noise. Without it, the noise would
            # collapse wherever the mean can pass through a point.
            squares = squares + targets.output_variance[:, :own]
        energies = row_sums(squares / variance + xp.log(2 * np.pi * variance)) / 2
        return energies, xp.concat([errors / variance, slope * (1 - squares / variance)], axis=1)

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        variance, slope = self._variance(outputs[:, self.n_mean_outputs :], targets.known_variance)
        root = namespace(outputs).concat([variance**-0.5, 2**0.5 * slope], axis=1)
        return root[:, :, None] * moved_to(outputs, np.eye(self.n_outputs))

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        xp = namespace(outputs)
        variance, slope = self._variance(outputs[:, self.n_mean_outputs :])
        entropy = row_sums(xp.log(2 * np.pi * math.e * variance)) / 2
        return entropy, xp.concat([xp.zeros_like(slope), slope], axis=1)

    def calibrated(self, held_out_score: Callable[["VaryingNoise"], float]) -> "VaryingNoise":
        return replace(self, is_cautious=self.most_rise is None)

    def coarsened(self) -> "VaryingNoise":
        return replace(self, is_coarse=True)

    def noise(self, mean: Floats, covariance: Floats) -> NoiseMixture:
        own = self.n_mean_outputs
        spread = np.diagonal(covariance, axis1=1, axis2=2)[:, None, own:]
        if self.is_cautious:
            spread = spread + np.minimum(_EXTRA_VARIANCE * spread, _MOST_EXTRA_VARIANCE)
        nodes, weights = _COARSE_RULE if self.is_coarse else _FINE_RULE
        variances = self._variance(mean[:, None, own:] + np.sqrt(spread) * nodes[:, None])[0].mT
        shifts = np.broadcast_to(0.0, variances.shape)
        return NoiseMixture(np.log(weights / weights.sum()), shifts, variances)

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        variance, _ = self._variance(fit.mean[:, self.n_mean_outputs :])
        return np.asarray(np.average(variance, axis=0, weights=fit.targets.counts[:, 0]))

    def gain_over_constant(self, fit: OutputMoments) -> float:
        constant = replace(self.constant, variance=self.mean_noise_variance(fit))
        gains, _ = constant.energy_and_gradient(fit.mean[:, : self.n_mean_outputs], fit.targets)
        gains -= self.energy_and_gradient(fit.mean, fit.targets)[0]
        return float(fit.targets.counts[:, 0] @ gains[:, 0])

    @property
    def _least_variance(self) -> Floats:
        assert self.constant.variance_range is not None
        return np.maximum(
            self.floor**2 * self.constant.variance, self.constant.variance_range[:, 0]
        )

    @property
    def _most_variance(self) -> Floats:
        assert self.constant.variance_range is not None
        return self.constant.variance_range[:, 1]

    def _variance(self, outputs: Array, known: Array | None = None) -> tuple[Array, Array]:
        """Return the total variance, and the slope of its log root in the outputs."""
        xp = namespace(outputs)
        most = self._most_variance
        if self.most_rise is not None:
            most = np.minimum(most, np.exp(2 * self.most_rise) * self.constant.variance)
        ceiling = moved_to(outputs, _CEILING + np.log(most / self._most_variance) / 2)
        share = 1 / (1 + xp.exp(xp.clip(2 * (ceiling - outputs), max=80.0)))
        own = share * moved_to(outputs, most)
        total = own + moved_to(outputs, self._least_variance)
        total = total if known is None else total + known
        return total, own * (1 - share) / total
