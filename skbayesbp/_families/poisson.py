"""Counts, whose log rates are the outputs, and the Poisson family."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.base import (
    NoiseFamily,
    NumericSettings,
    PlainTarget,
    Start,
    Violation,
)
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions._densities import Density
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._poisson import PoissonLogNormal


@dataclass(frozen=True)
class PoissonDensity(Density):
    """f is the log of the mean, and d has no effect."""

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return np.asarray(y * f - np.exp(f) - special.gammaln(y + 1))

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return y - np.exp(f)

    def location_information(self, f: Floats, d: Floats) -> Floats:
        return np.exp(f)

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(f)


class PoissonLikelihood(DispersedLikelihood):
    """With no dispersion to absorb an error bar, the law has a quadrature of its own."""

    @classmethod
    def about(cls, base: Floats) -> "PoissonLikelihood":
        return cls(np.ones(len(base)), density=PoissonDensity(), base=base)

    def predictive(
        self, mean: Floats, covariance: Floats, calibration: Calibration
    ) -> PoissonLogNormal:
        return PoissonLogNormal(mean + self.base, covariance)


# At this ratio of the errors' variance to the Poisson's, a 90% interval covers about 82%.
_OVERDISPERSED = 1.5


class Counts(PlainTarget):
    is_discrete = True

    @classmethod
    def _summary(
        cls, settings: NumericSettings, rows: Observations
    ) -> tuple[Scaling, Floats, Floats]:
        exposure = np.ones((len(rows.y), 1)) if rows.exposure is None else rows.exposure
        # Outputs of zero mean the typical rate. With no events at all, half of one stands in.
        typical = np.maximum(rows.weights @ rows.y, 0.5) / (rows.weights @ exposure)
        base, ones = np.log(typical) * settings.standardize, np.ones(len(typical))
        return Scaling(base, ones), base, ones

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

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        return law

    def caveats(
        self, likelihood: Likelihood, fit: OutputMoments, determined_per_row: float
    ) -> list[str]:
        """Compare the errors with the Poisson's variance, by Pearson's statistic."""
        if not isinstance(likelihood, PoissonLikelihood):
            return []
        mean, _, targets = fit
        rates = likelihood.fisher_factor(mean, targets).sum(axis=1) ** 2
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

    def _likelihood(self, start: Start) -> PoissonLikelihood:
        return PoissonLikelihood.about(np.asarray(start.base))
