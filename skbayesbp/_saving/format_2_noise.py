"""The varying Gaussian noise of formats 1 and 2, which levelled off in another way."""

from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, namespace
from skbayesbp._core.quadrature import hermite_rule
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp.distributions._noisy_function import NoisyFunction


@dataclass(frozen=True)
class SigmoidNoise(GaussianLikelihood):
    """The variance is a floor plus a logistic function of the output."""

    is_cautious: bool = False
    is_coarse: bool = False

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> NoisyFunction:
        if len(calibration.noise_scales) > 1 and not self.is_coarse:
            return replace(self, is_coarse=True).predictive(mean, covariance, calibration)
        return super().predictive(mean, covariance, calibration)

    def _d(self, outputs: Array) -> tuple[Array, Array]:
        if not self.variation:
            return super()._d(outputs)
        xp, (low, high) = namespace(outputs), self._limits.T
        least = np.maximum(np.exp(-2 * self.variation.most_fall) * self.dispersion, low)
        most = np.minimum(np.exp(2 * self.variation.most_rise) * self.dispersion, high)
        ceiling = moved_to(outputs, np.log(100 * most / high) / 2)
        share = 1 / (1 + xp.exp(xp.clip(2 * (ceiling - outputs), max=80.0)))
        total = (own := share * moved_to(outputs, most)) + moved_to(outputs, least)
        return xp.log(total) / 2, own * (1 - share) / total

    def _d_at_nodes(self, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        if not self.variation:
            return super()._d_at_nodes(mean, covariance)
        own, fine = slice(self.n_mean_outputs, None), np.linspace(-4.5, 4.5, 19)
        nodes, weights = hermite_rule(5) if self.is_coarse else (fine, np.exp(-(fine**2) / 2))
        spread = np.linalg.diagonal(covariance)[:, None, own]
        spread = spread + self.is_cautious * np.minimum(7 * spread, 0.35**2)
        d, _ = self._d(mean[:, None, own] + np.sqrt(spread) * nodes[:, None])
        return d.mT, weights / weights.sum()
