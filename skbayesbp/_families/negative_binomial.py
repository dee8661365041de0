"""Counts that vary more than Poisson counts do."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.validation import check_flag
from skbayesbp._families.base import PlainTarget, Violation
from skbayesbp._families.gamma import GammaDensity
from skbayesbp._families.linked import LinkedFamily
from skbayesbp._families.poisson import Counts, violation_of_counts
from skbayesbp._families.targets import Observations
from skbayesbp.distributions._densities import (
    LARGEST_LOG,
    LinkedDensity,
    beta_cdf,
    log_shape_information,
    poisson_draws,
    safe_exp,
)

_N_TERMS = 16


@dataclass(frozen=True)
class NegativeBinomialDensity(LinkedDensity):
    """Poisson counts whose rate is a gamma variable, of coefficient of variation exp(d)."""

    is_discrete = True
    dispersion_range = (1e-6, 100.0)

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        shape, odds = np.exp(-2 * d), f + 2 * d
        ways = special.gammaln(y + shape) - special.gammaln(shape) - special.gammaln(y + 1)
        return np.asarray(ways + y * odds + (y + shape) * special.log_expit(-odds))

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return np.asarray(y - (y + np.exp(-2 * d)) * special.expit(f + 2 * d))

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        shape = np.exp(-2 * d)
        own = special.digamma(y + shape) - special.digamma(shape) + special.log_expit(-f - 2 * d)
        return np.asarray(2 * (self.location_slope(y, f, d) - shape * own))

    def location_information(self, f: Floats, d: Floats) -> Floats:
        return np.asarray(np.exp(-2 * d) * special.expit(f + 2 * d))

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[float, Floats]:
        # Fisher's power series. Its terms add up to the gamma's information as the mean grows.
        shape, share = np.exp(-2 * d), special.expit(f + 2 * d)
        total, rest, term = np.zeros_like(share), log_shape_information(shape), shape
        for power in range(2, _N_TERMS):
            term = term * (power - 1) / (shape + power - 1)
            total, rest = total + term / power * share**power, rest - term / power
        # The other terms fall as Pareto's density does, and a few of its quantiles stand for them.
        log_share, levels = special.log_expit(f + 2 * d), np.linspace(1, 15, 8) / 16
        powers = (
            np.exp(_N_TERMS * safe_exp(-np.log(level) / shape) * log_share) for level in levels
        )
        return 0.0, 4 * (total + np.maximum(rest, 0) * sum(powers) / len(levels))

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        (a, b), odds = (np.floor(y) + 1, np.exp(-2 * d))[::side], side * (f + 2 * d)
        return beta_cdf(a, b, special.expit(odds), special.expit(-odds))

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(f) + np.exp(2 * (f + d))

    def precision(self, y: Floats, d: Floats) -> tuple[Floats, Floats]:
        return (precision := y / (1 + y * np.exp(2 * d))), -2 * np.exp(2 * d) * precision**2

    def brackets(self, scores: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        f = np.minimum(f, LARGEST_LOG)
        mean, std = np.exp(f), np.sqrt(self.variance(f, d))
        root_odds = np.sqrt(special.ndtr(scores) / special.ndtr(-scores))  # Cantelli's inequality
        return np.floor((mean - std / root_odds).clip(0)), np.ceil(mean + std * root_odds)

    def draw(self, f: Floats, d: Floats, random: np.random.RandomState) -> Floats:
        return poisson_draws(GammaDensity().draw(f, d, random), random)


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(LinkedFamily):
    """Counts whose variance is ``mean + dispersion * mean**2``. The network models the log mean.

    Parameters
    ----------
    varying : bool, default=False
        Whether the dispersion follows the inputs. If not, the evidence sets one for all rows.
    inflated : bool, default=False
        Whether some rows are zero for a reason of their own, with a probability that follows the
        inputs. Any other heaped count gets such a mass too.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import NegativeBinomial
    >>> model = BayesianMLPRegressor(noise=NegativeBinomial(inflated=True))
    """

    inflated: bool = False
    _density = NegativeBinomialDensity()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag(self.inflated, "inflated")

    @property
    def _traits(self) -> set[Trait]:
        return super()._traits - {Trait.BOUNDED_TARGET} | {
            Trait.COUNTS,
            *[Trait.SEVERAL_PARTS] * self.inflated,
        }

    @property
    def _kind(self) -> type[PlainTarget]:
        return Counts

    def _violation(self, observed: Observations) -> Violation:
        return violation_of_counts(observed)

    def _masses(self, y: Floats) -> list[float]:
        return [0.0] * self.inflated
