"""Shares between two bounds."""

from dataclasses import dataclass
from numbers import Real
from typing import cast

import numpy as np
from scipy import special
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._families.base import NumericSettings, PlainTarget, Violation
from skbayesbp._families.linked import LinkedFamily, Rescaled
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions._densities import (
    LARGEST_LOG,
    LinkedDensity,
    beta_cdf,
    log_shape_information,
    safe_log,
)


@dataclass(frozen=True)
class BetaDensity(LinkedDensity):
    """f is the logit of the mean, and exp(-2 d) the sum of the two shapes."""

    upper = 1.0
    dispersion_range = (1e-8, 100.0)

    def mean(self, f: Floats) -> Floats:
        return np.asarray(special.expit(f))

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        return np.asarray((a - 1) * safe_log(y) + (b - 1) * safe_log(1 - y) - special.betaln(a, b))

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        errors = safe_log(y) - safe_log(1 - y) - special.digamma(a) + special.digamma(b)
        return np.asarray(a * b / (a + b) * errors)

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        own = a * (safe_log(y) - special.digamma(a)) + b * (safe_log(1 - y) - special.digamma(b))
        return np.asarray(-2 * (own + (a + b) * special.digamma(a + b)))

    def location_information(self, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        return np.asarray((a * b / (a + b)) ** 2 * (special.zeta(2, a) + special.zeta(2, b)))

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        a, b = _shapes(f, d)
        of_a, of_b, of_both = map(log_shape_information, (a, b, a + b))
        return 2 * (a * of_b - b * of_a) / (a + b), 4 * (of_a + of_b - of_both)

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        (a, b), (x, rest) = _shapes(f, d)[::-side], (y, 1 - y)[::-side]
        return beta_cdf(a, b, x, rest)

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.asarray(special.expit(f) * special.expit(-f) * special.expit(2 * d))

    def precision(self, y: Floats, d: Floats) -> tuple[Floats, Floats]:
        return (precision := y * (1 - y) * np.exp(-2 * d)), -2 * precision

    def absorbing(self, f: Floats, d: Floats, variance: Floats) -> tuple[Floats, Floats]:
        mean, rest, spread = _logistic_moments(f, variance)
        share = np.minimum(spread / (mean * rest), 1 - 1e-9)
        return np.log(mean / rest), np.log((np.exp(2 * d) + share) / (1 - share)) / 2

    def variance_of_mean(self, f: Floats, variance: Floats) -> Floats:
        return _logistic_moments(f, variance)[2]

    def brackets(self, scores: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        mean, std = self.mean(f), np.sqrt(self.variance(f, d))
        root_odds = np.sqrt(special.ndtr(scores) / special.ndtr(-scores))
        return (mean - std / root_odds).clip(0), (mean + std * root_odds).clip(0, 1)

    def draw(self, f: Floats, d: Floats, random: np.random.RandomState) -> Floats:
        return np.clip(random.beta(*_shapes(f, d)), 1e-300, np.nextafter(1, 0))


def _shapes(f: Floats, d: Floats) -> tuple[Floats, Floats]:
    f, total = np.clip(f, -LARGEST_LOG, LARGEST_LOG), np.exp(-2 * d)
    return total * special.expit(f), total * special.expit(-f)


def _logistic_moments(f: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean of expit at a Gaussian, one less that, and its variance, by three nodes."""
    weights = np.array([1, 4, 1]) / 6
    nodes = np.clip(f, -LARGEST_LOG, LARGEST_LOG)[..., None]
    nodes = nodes + np.sqrt(3 * variance)[..., None] * [-1, 0, 1]
    means = special.expit(nodes)
    mean = means @ weights
    return mean, special.expit(-nodes) @ weights, (means - mean[..., None]) ** 2 @ weights


class Shares(Rescaled):
    """Targets between two bounds, which `scaling` takes to 0 and 1."""

    largest = np.nextafter(1, 0)

    @classmethod
    def _summary(
        cls, settings: NumericSettings, rows: Observations
    ) -> tuple[Scaling, Floats, Floats]:
        family, ones = cast(Beta, settings.noise), np.ones(rows.y.shape[1])
        scaling = Scaling(family.low * ones, (family.high - family.low) * ones)
        natural = Scaling.of_targets(cls(scaling, False).encoded(rows)[0].values, rows.weights)
        spread = natural.scale / np.sqrt(natural.offset * (1 - natural.offset))
        return scaling, special.logit(natural.offset) * settings.standardize, spread


@dataclass(frozen=True, kw_only=True)
class Beta(LinkedFamily):
    """Shares, with a mass at either bound if some rows lie on it. The network models the logit.

    Parameters
    ----------
    varying : bool, default=False
        Whether the dispersion, which is one over the sum of the two shapes, follows the inputs.
    low, high : float, default=0.0 and 1.0
        The bounds. For percentages, set ``high=100``.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Beta
    >>> model = BayesianMLPRegressor(noise=Beta(high=100))
    """

    low: float = 0.0
    high: float = 1.0
    _density = BetaDensity()

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = (check_scalar(getattr(self, name), name, Real) for name in ("low", "high"))
        if not -np.inf < low < high < np.inf:
            raise ValueError(f"Beta needs finite low < high; got {low}, {high}.")

    @property
    def _traits(self) -> set[Trait]:
        return super()._traits | {Trait.SEVERAL_PARTS, Trait.FIXED_BOUND}

    @property
    def _kind(self) -> type[PlainTarget]:
        return Shares

    def _violation(self, observed: Observations) -> Violation:
        y = observed.y
        is_bad = (
            (y < self.low)
            | (y > self.high)
            | np.isin(y, (self.low, self.high)) & observed.is_censored
        )
        need = f"needs y from {self.low:g} to {self.high:g}, and censored values inside that"
        return Violation(is_bad, need, "For other bounds, such as percentages, use Beta(high=100).")

    def _masses(self, y: Floats) -> list[float]:
        return [bound for bound in (self.low, self.high) if (y == bound).any()]
