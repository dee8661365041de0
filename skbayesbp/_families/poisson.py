"""Poisson counts, whose log rates are the outputs."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums, to_numpy
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.noise import NoiseFamily, NumericLikelihood
from skbayesbp.distributions._poisson import PoissonLogNormal


@dataclass(frozen=True)
class Poisson(NoiseFamily):
    """Counts whose variance is their mean. The network models the logarithm of that mean.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Poisson
    >>> model = BayesianMLPRegressor(noise=Poisson())
    """

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.COUNTS}


@dataclass(frozen=True)
class PoissonLikelihood(NumericLikelihood):
    log_base_rate: Floats  # (m,), to which the outputs add

    @property
    def n_outputs(self) -> int:
        return len(self.log_base_rate)

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        # As half the deviance plus its least value, large counts do not cancel float32's digits.
        xp, counts, exact = namespace(outputs), targets.values, to_numpy(targets.values)
        least = special.gammaln(exact + 1) + exact - special.xlogy(exact, exact)
        log_rates = self.log_rates(outputs, targets)
        gradient = xp.exp(log_rates) - counts
        deviances = gradient - counts * (log_rates - xp.log(xp.clip(counts, min=1.0)))
        return row_sums(deviances + moved_to(outputs, least)), gradient

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        root = namespace(outputs).exp(self.log_rates(outputs, targets) / 2)
        return root[:, :, None] * moved_to(outputs, np.eye(self.n_outputs))

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        law = PoissonLogNormal(self.log_rates(fit.mean, fit.targets), fit.covariance)
        return law.joint_log_density(fit.targets.values, np.zeros(1))

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        rates = np.exp(self.log_rates(fit.mean, fit.targets))
        return np.asarray(np.average(rates, axis=0, weights=fit.targets.counts[:, 0]))

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> PoissonLogNormal:
        log_rates = mean + self.log_base_rate
        return PoissonLogNormal(log_rates, calibration.function_scale**2 * covariance)

    def log_rates(self, outputs: Array, targets: Targets) -> Array:
        log_rates = outputs + moved_to(outputs, self.log_base_rate)
        return log_rates if targets.log_exposure is None else log_rates + targets.log_exposure
