"""Noise of any fixed shape, whose scale the evidence sets."""

from abc import ABC, abstractmethod

import numpy as np

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.differences import row_slopes
from skbayesbp._families.base import NoiseFamily, Start
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._families.shapes import Shape, ShapedDensity, error_grid, fitted_shape
from skbayesbp.distributions._noisy_function import NoisyFunction

_MOST_DIVERGENCE = 2e-3  # nats, between a density and the mixture that stands in for it


class AdditiveNoise(NoiseFamily, ABC):
    """The base class for your own noise: a density of errors, whose scale is then fitted.

    Write `log_density` and `slope`, for NumPy arrays of errors at scale 1. The density must be
    normalised, positive and smooth everywhere, with its peak near zero and a width near 1.
    It may be skewed. Predictions use a mixture of Gaussians that is fitted to it.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import AdditiveNoise
    >>> class Logistic(AdditiveNoise):
    ...     def log_density(self, errors):
    ...         return -np.logaddexp(0, errors) - np.logaddexp(0, -errors)
    ...     def slope(self, errors):
    ...         return -np.tanh(errors / 2)
    >>> model = BayesianMLPRegressor(noise=Logistic())
    """

    _takes_any_array = False  # a user's own is given NumPy arrays on every device

    @abstractmethod
    def log_density(self, errors: Array) -> Array:
        """Return the log density of each error, which is a target less its prediction."""

    @abstractmethod
    def slope(self, errors: Array) -> Array:
        """Return the derivative of `log_density`."""

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.HEAVY_TAILS}

    def _likelihood(self, start: Start) -> "AdditiveLikelihood":
        return start.of_noise(AdditiveLikelihood, density=ShapedDensity(self, self._shape()))

    def _shape(self) -> Shape:
        errors, widths = error_grid()
        log_density = self.log_density(errors)
        masses = np.exp(log_density) * widths
        if not abs(masses.sum() - 1) < 1e-2:
            raise ValueError(f"The density of noise={self!r} integrates to {masses.sum():.3g}.")
        slopes = row_slopes(self.log_density, errors[:, None]).ravel()
        if not np.allclose(self.slope(errors), slopes, rtol=1e-3, atol=1e-5):
            raise ValueError(f"The slope of noise={self!r} is not its log density's derivative.")
        masses /= masses.sum()
        shape, log_mixture = fitted_shape(errors, masses, float(masses @ slopes**2))
        if not masses @ (log_density - log_mixture) < _MOST_DIVERGENCE:
            raise ValueError(f"noise={self!r} is too narrow, wide or rough to predict with.")
        return shape


class AdditiveLikelihood(NoiseLikelihood):
    def warm_up(self) -> GaussianLikelihood:
        return GaussianLikelihood(self.dispersion, self.dispersion_range)

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> NoisyFunction:
        shape = self.density.shape
        if shape.shifts.any() or len(calibration.noise_scales) == 1:
            return super().predictive(mean, covariance, calibration)
        # Two mixtures of scales make one, in which most components can be merged.
        own = Calibration(1.0, tuple(shape.variances**0.5), tuple(np.exp(shape.log_weights)))
        variance = self.dispersion * (self.mean_over_mode or 1.0) / shape.variance
        return GaussianLikelihood(variance).predictive(mean, covariance, calibration.then(own))
