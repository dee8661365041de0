"""Counts, whose log rates are the outputs, and the Poisson family."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums, to_numpy
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.base import Last, NoiseFamily, NumericSettings, PlainTarget, Violation
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.linked import LinkedFamily, dispersed_likelihood
from skbayesbp._families.noise import NumericLikelihood
from skbayesbp._families.targets import EncodedTargets, Observations
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._poisson import PoissonLogNormal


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
        return PoissonLogNormal(mean + self.log_base_rate, covariance)

    def log_rates(self, outputs: Array, targets: Targets) -> Array:
        log_rates = outputs + moved_to(outputs, self.log_base_rate)
        return log_rates if targets.log_exposure is None else log_rates + targets.log_exposure


# At this ratio of the errors' variance to the Poisson's, a 90% interval covers about 82%.
_OVERDISPERSED = 1.5


class Counts(PlainTarget):
    is_discrete = True

    @classmethod
    def encode(
        cls, settings: NumericSettings, merged: MergedRows, rows: Observations, last: Last
    ) -> EncodedTargets:
        exposure = np.ones((len(rows.y), 1)) if rows.exposure is None else rows.exposure
        # Outputs of zero mean the typical rate. With no events at all, half of one stands in.
        typical = np.maximum(rows.weights @ rows.y, 0.5) / (rows.weights @ exposure)
        scaling = Scaling(np.log(typical) * settings.standardize, np.ones(len(typical)))
        likelihood: Likelihood = PoissonLikelihood(scaling.offset)
        if isinstance(settings.noise, LinkedFamily):
            likelihood = dispersed_likelihood(settings, scaling.offset, np.ones(1), last)
        target = cls(scaling, rows.exposure is not None)
        change = None if last is None else last[0].scaling.map_to(scaling)
        return EncodedTargets(target, merged, target.encoded(rows)[0], likelihood, 0.0, change)

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        logs = None if rows.exposure is None else np.log(rows.exposure)
        return Targets(rows.y, rows.weights[:, None], log_exposure=logs), np.zeros(len(rows.y))

    def law(
        self,
        likelihood: Any,
        moments: tuple[Floats, Floats],
        calibration: Calibration = UNCALIBRATED,
        exposure: Floats | None = None,
    ) -> OutputLaw:
        """An exposure multiplies the rate, and not the count."""
        mean, covariance = moments
        if exposure is not None:
            mean = mean + np.log(exposure) * (np.arange(mean.shape[1]) < self.n_targets)
        return super().law(likelihood, (mean, covariance), calibration)

    def caveats(
        self, likelihood: Likelihood, fit: OutputMoments, determined_per_row: float
    ) -> list[str]:
        """Compare the errors with the Poisson's variance, by Pearson's statistic."""
        if not isinstance(likelihood, PoissonLikelihood):
            return []
        mean, _, targets = fit
        rates = np.exp(likelihood.log_rates(mean, targets))
        pearson = float(np.sum(targets.counts * (targets.values - rates) ** 2 / rates))
        freedom = targets.counts.sum() * (mean.shape[1] - determined_per_row)
        if not 0 < _OVERDISPERSED * freedom < pearson:
            return []
        return [
            f"The counts vary {pearson / freedom:.1f} times as much as Poisson counts would, so "
            "the intervals are too narrow. Use noise='negative_binomial'."
        ]


def violation_of_counts(observed: Observations) -> Violation:
    advice = "For a rate, pass the count as y and its denominator as exposure."
    return Violation(
        (observed.y < 0) | (observed.y % 1 != 0), "needs counts, 0, 1, 2 and so on", advice
    )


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

    @property
    def _kind(self) -> type[PlainTarget]:
        return Counts

    def _violation(self, observed: Observations) -> Violation:
        return violation_of_counts(observed)
