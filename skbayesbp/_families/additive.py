"""Noise of any fixed shape, whose scale the evidence sets."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums, to_numpy
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.quadrature import log_width
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.continuous import ContinuousNoise
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.noise import LARGEST_STEP, ConstantNoise
from skbayesbp._families.shaped_density import ShapedDensity
from skbayesbp._families.shapes import Shape, error_grid, fitted_shape
from skbayesbp.distributions._noise_mixture import NoiseMixture
from skbayesbp.distributions._noisy_function import NoisyFunction

_MOST_DIVERGENCE = 2e-3  # nats, between a density and the mixture that stands in for it


class AdditiveNoise(ContinuousNoise):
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

    def _start(
        self, variance: Floats, variance_range: Floats | None, n_rows: float
    ) -> "AdditiveLikelihood":
        return AdditiveLikelihood(variance, variance_range, family=self, shape=self._shape())

    def _density(self) -> ShapedDensity:
        return ShapedDensity.of(self)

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


@dataclass(frozen=True)
class AdditiveLikelihood(ConstantNoise):
    family: AdditiveNoise = field(kw_only=True)
    shape: Shape = field(kw_only=True)

    def warm_up(self) -> GaussianLikelihood:
        return GaussianLikelihood(self.variance, self.variance_range)

    def after(self, warm_up: GaussianLikelihood) -> tuple["AdditiveLikelihood", Floats]:
        return replace(self, variance=warm_up.variance), np.zeros(0)

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        scale = moved_to(outputs, self._scale(self.variance))
        energies, gradient = self._energies(targets.values - outputs, scale, targets.known_variance)
        return row_sums(energies), gradient

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        scale = moved_to(outputs, self._scale(self.variance))
        root = (
            namespace(outputs).ones_like(outputs)
            * self._inverse_information(scale, targets) ** -0.5
        )
        return root[:, :, None] * moved_to(outputs, np.eye(self.n_outputs))

    def noise(self, mean: Floats, covariance: Floats) -> NoiseMixture:
        scale, shape = self._scale(self._predictive_variance)[:, None], self.shape
        shifts, variances = scale * shape.shifts, scale**2 * shape.variances
        return NoiseMixture.constant(shape.log_weights, shifts, variances, len(mean))

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> NoisyFunction:
        shape = self.shape
        if shape.shifts.any() or len(calibration.noise_scales) == 1:
            return super().predictive(mean, covariance, calibration)
        # Two mixtures of scales make one, in which most components can be merged.
        own = Calibration(1.0, tuple(shape.variances**0.5), tuple(np.exp(shape.log_weights)))
        gaussian = GaussianLikelihood(self._predictive_variance / shape.variance)
        return gaussian.predictive(mean, covariance, calibration.then(own))

    def updated(self, fit: OutputMoments) -> "AdditiveLikelihood":
        if self.variance_range is None:
            return self
        bounds = np.log(self.variance_range)
        if not self.is_integrated:
            bounds[:, 0] = np.maximum(bounds[:, 0], np.log(self.variance / LARGEST_STEP))
        best = [
            optimize.minimize_scalar(
                lambda t, j=j: -self._log_evidence(fit, j, t), bounds=own, options={"xatol": 1e-8}
            ).x
            for j, own in enumerate(bounds)
        ]
        return replace(self, variance=np.exp(best))

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        if self.variance_range is None:
            return 0.0
        return sum(
            log_width(
                np.vectorize(lambda t, j=j: self._log_evidence(fit, j, t)),
                np.log(self.variance[j]),
                float(fit.targets.counts.sum()) / 2,
                tuple(np.log(self.variance_range[j])),
            )
            for j in range(self.n_outputs)
        )

    def _log_evidence(self, fit: OutputMoments, output: int, log_variance: float) -> float:
        """Return the part of the log evidence that moves with one noise level."""
        own = slice(output, output + 1)
        targets = replace(fit.targets.map(lambda a: a[:, own]), counts=fit.targets.counts)
        scale, present = self._scale(np.exp([log_variance])), self._scale(self.variance[own])
        energies, _ = self._energies(
            targets.values - fit.mean[:, own], scale, targets.known_variance
        )
        leverage = self._function_variance(fit)[:, own] / self._inverse_information(
            present, targets
        )
        logs = (
            np.minimum(leverage, 1 - 1e-6) * np.log(self._inverse_information(scale, targets)) / 2
            - energies
        )
        return float(targets.counts[:, 0] @ logs[:, 0])

    def _scale(self, variance: Floats) -> Floats:
        return np.sqrt(variance / self.shape.variance)

    def _inverse_information(self, scale: Array, targets: Targets) -> Array:
        """Return 1 / Fisher information."""
        if targets.known_variance is None:
            return scale**2 / self.shape.information
        return self.shape.blurred_inverse_information(scale, targets.known_variance)

    def _energies(self, errors: Array, scale: Array, known: Array | None) -> tuple[Array, Array]:
        xp = namespace(errors)
        if known is None:
            scores = errors / scale
            own = scores if xp is np or self.family._takes_any_array else to_numpy(scores)
            logs, slopes = self.family.log_density(own), self.family.slope(own)
            if own is not scores:
                logs, slopes = moved_to(scores, logs), moved_to(scores, slopes)
            return xp.log(scale) - logs, slopes / scale
        return self.shape.blurred(errors, scale, known)
