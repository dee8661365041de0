"""Noise that adds to real targets: it may be correlated, and its law is a mixture of Gaussians."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._families.base import NOISE_RANGE
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.correlation import noise_correlation
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.shapes import Normal, ShapedDensity
from skbayesbp.distributions._noise_mixture import NoiseMixture
from skbayesbp.distributions._noisy_function import NoisyFunction


def log_prior_of_noise(log_ratios: Floats) -> Floats:
    """Return the density of log(r), for r the noise's variance over y's, if r / (1 + r) is uniform.

    With a flat one, weights that can pass through every row would leave the noise to collapse.
    """
    return np.asarray(log_ratios - 2 * np.logaddexp(0, log_ratios))


@dataclass(frozen=True)
class NoiseLikelihood(DispersedLikelihood):
    """The dispersion is the noise's variance, to which that of any known error adds."""

    _: KW_ONLY
    density: Normal | ShapedDensity
    # If the level is integrated out, the dispersion is its mode, and this gives its mean.
    mean_over_mode: float | None = None
    # Whether the weights depend on the level, as they do under censoring or with several modes.
    is_coupled: bool = False
    correlation: Floats | None = None  # between the targets' noises

    @property
    def is_integrated(self) -> bool:
        return self.mean_over_mode is not None

    @property
    def constants(self) -> Floats:
        return self.drawn_constants if self.is_integrated or self.is_coupled else np.zeros(0)

    def given(self, drawn: Floats) -> Self:
        return replace(self, dispersion=np.exp(drawn), mean_over_mode=None) if len(drawn) else self

    def log_prior_of_drawn(self) -> float:
        ratios = self.dispersion / self._limits[:, 1] * NOISE_RANGE[1] ** 2
        return super().log_prior_of_drawn() + float(log_prior_of_noise(np.log(ratios)).sum())

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        mode = super().mean_noise_variance(fit) if self.variation else self.dispersion
        return mode * (self.mean_over_mode or 1.0)

    def correlated(self, held_out: OutputMoments) -> Self:
        """Give noise that was trained as independent the correlation that its errors show."""
        is_open = self.correlation is None and self.dispersion_range is not None
        if self.n_mean_outputs == 1 or not is_open or held_out.targets.censoring is not None:
            return self
        variances = self.predictive(*held_out[:2], UNCALIBRATED).noise.variance
        return replace(self, correlation=noise_correlation(held_out, variances, is_held_out=True))

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> NoisyFunction:
        own, shape = slice(self.n_mean_outputs), self.density.shape
        d, weights = calibration.of_log_scales(*self._d_at_nodes(mean, covariance))
        unit = np.sqrt((self.mean_over_mode or 1.0) / shape.variance)
        scales = unit * np.exp(d)[..., None]
        # Skewed noise is stretched about its mean, so that no prediction moves.
        shifts = scales * (shape.shifts - shape.mean)
        shifts += (unit * np.sqrt(self.dispersion) * shape.mean)[:, None, None]
        noise = NoiseMixture(
            np.add.outer(np.log(weights), shape.log_weights).ravel(),
            shifts.reshape(*d.shape[:2], -1),
            (scales**2 * shape.variances).reshape(*d.shape[:2], -1),
            self.correlation,
        )
        return NoisyFunction(mean[:, own].copy(), covariance[:, own, own], noise)
