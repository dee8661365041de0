"""Families with a location f on the scale of a link, and a log dispersion d. All is elementwise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats

_LARGEST_LOG = 200.0  # whose exponential can still be squared and multiplied
_N_TERMS = 16


class Density(ABC):
    """What training asks of a family. Targets have to lie inside its support."""

    @abstractmethod
    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats: ...

    @abstractmethod
    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats: ...

    @abstractmethod
    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats: ...

    @abstractmethod
    def location_information(self, f: Floats, d: Floats) -> Floats: ...

    @abstractmethod
    def dispersion_information(self, f: Floats, d: Floats) -> tuple[Floats | float, Floats]:
        """Return Fisher's information across f and d, and that about d."""

    @abstractmethod
    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        """Return the probability of at most `y` if `side` is -1, and of more if it is 1."""

    @abstractmethod
    def variance(self, f: Floats, d: Floats) -> Floats: ...

    def precision(self, y: Floats, d: Floats) -> Floats:
        """Return about the `location_information` where the mean is `y`."""
        return np.exp(-2 * d)


class LinkedDensity(Density):
    """A family whose mean is a function of f. The defaults are those of the log link."""

    is_discrete = False
    upper = np.inf  # of the support, which starts at zero
    dispersion_range: tuple[float, float]

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, f: Floats) -> Floats:
        return np.exp(f)

    def absorbing(self, f: Floats, d: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the member that has the mean and the variance of this one at a Gaussian f."""
        return f + variance / 2, np.log(np.expm1(variance + np.log1p(np.exp(2 * d)))) / 2

    def variance_of_mean(self, f: Floats, variance: Floats) -> Floats:
        return np.exp(2 * f + variance) * np.expm1(variance)

    @abstractmethod
    def brackets(self, scores: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        """Return values below and above the quantiles that have these normal scores."""

    @abstractmethod
    def draw(self, f: Floats, d: Floats, random: np.random.RandomState) -> Floats: ...


@dataclass(frozen=True)
class GammaDensity(LinkedDensity):
    """exp(d) is the coefficient of variation."""

    dispersion_range = (np.log(1e-4), np.log(10))

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        shape, log_y = np.exp(-2 * d), _log(y)
        per_shape = log_y - f - _exp(log_y - f) - 2 * d
        return np.asarray(shape * per_shape - special.gammaln(shape) - log_y)

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return np.exp(-2 * d) * (_exp(_log(y) - f) - 1)

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        shape, logs = np.exp(-2 * d), _log(y) - f
        return np.asarray(2 * shape * (special.digamma(shape) + 2 * d + _exp(logs) - 1 - logs))

    def location_information(self, f: Floats, d: Floats) -> Floats:
        return np.exp(-2 * d)

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[float, Floats]:
        return 0.0, 4 * _log_shape_information(np.exp(-2 * d))

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        tail = special.gammaincc if side > 0 else special.gammainc
        return np.asarray(tail(np.exp(-2 * d), y * _exp(-2 * d - f)))

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(2 * (f + d))

    def brackets(self, scores: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        quantiles = special.gammaincinv(np.exp(-2 * d), special.ndtr(scores)) * _exp(f + 2 * d)
        return quantiles * (1 - 1e-3), quantiles * (1 + 1e-3)  # for rounding in the upper tail

    def draw(self, f: Floats, d: Floats, random: np.random.RandomState) -> Floats:
        return np.maximum(random.gamma(np.exp(-2 * d), np.exp(f + 2 * d)), 1e-300)


@dataclass(frozen=True)
class NegativeBinomialDensity(LinkedDensity):
    """Poisson counts whose rate is a gamma variable, of coefficient of variation exp(d)."""

    is_discrete = True
    dispersion_range = (np.log(1e-3), np.log(10))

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
        total, rest, term = np.zeros_like(share), _log_shape_information(shape), shape
        for power in range(2, _N_TERMS):
            term = term * (power - 1) / (shape + power - 1)
            total, rest = total + term / power * share**power, rest - term / power
        # The other terms fall as Pareto's density does, and a few of its quantiles stand for them.
        log_share, levels = special.log_expit(f + 2 * d), np.linspace(1, 15, 8) / 16
        powers = (np.exp(_N_TERMS * _exp(-np.log(level) / shape) * log_share) for level in levels)
        return 0.0, 4 * (total + np.maximum(rest, 0) * sum(powers) / len(levels))

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        a, b, odds = np.broadcast_arrays(*(np.floor(y) + 1, np.exp(-2 * d))[::side], f + 2 * d)
        tails = np.asarray(special.betainc(a, b, special.expit(side * odds)))
        far = side * odds > 15  # where the argument is too near 1 to keep its digits
        tails[far] = special.betaincc(b[far], a[far], special.expit(-side * odds[far]))
        return tails

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(f) + np.exp(2 * (f + d))

    def precision(self, y: Floats, d: Floats) -> Floats:
        return y / (1 + y * np.exp(2 * d))

    def brackets(self, scores: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        f = np.minimum(f, _LARGEST_LOG)
        mean, std = np.exp(f), np.sqrt(self.variance(f, d))
        root_odds = np.sqrt(special.ndtr(scores) / special.ndtr(-scores))  # Cantelli's inequality
        return np.floor((mean - std / root_odds).clip(0)), np.ceil(mean + std * root_odds)

    def draw(self, f: Floats, d: Floats, random: np.random.RandomState) -> Floats:
        return poisson_draws(GammaDensity().draw(f, d, random), random)


@dataclass(frozen=True)
class BetaDensity(LinkedDensity):
    """f is the logit of the mean, and exp(-2 d) the sum of the two shapes."""

    upper = 1.0
    dispersion_range = (np.log(1e-4), np.log(10))

    def link(self, mean: Floats) -> Floats:
        return np.asarray(special.logit(mean))

    def mean(self, f: Floats) -> Floats:
        return np.asarray(special.expit(f))

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        return np.asarray((a - 1) * _log(y) + (b - 1) * _log(1 - y) - special.betaln(a, b))

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        errors = _log(y) - _log(1 - y) - special.digamma(a) + special.digamma(b)
        return np.asarray(a * b / (a + b) * errors)

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        own = a * (_log(y) - special.digamma(a)) + b * (_log(1 - y) - special.digamma(b))
        return np.asarray(-2 * (own + (a + b) * special.digamma(a + b)))

    def location_information(self, f: Floats, d: Floats) -> Floats:
        a, b = _shapes(f, d)
        return np.asarray((a * b / (a + b)) ** 2 * (special.zeta(2, a) + special.zeta(2, b)))

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        a, b = _shapes(f, d)
        of_a, of_b, of_both = map(_log_shape_information, (a, b, a + b))
        return 2 * (a * of_b - b * of_a) / (a + b), 4 * (of_a + of_b - of_both)

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        tail = special.betaincc if side > 0 else special.betainc
        return np.asarray(tail(*_shapes(f, d), y))

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.asarray(special.expit(f) * special.expit(-f) * special.expit(2 * d))

    def precision(self, y: Floats, d: Floats) -> Floats:
        return y * (1 - y) * np.exp(-2 * d)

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


def poisson_draws(rates: Floats, random: np.random.RandomState) -> Floats:
    """Beyond NumPy's limit, a count is its rate to nine digits."""
    return np.where(rates < 1e18, random.poisson(np.minimum(rates, 1e18)), rates)


def _exp(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, _LARGEST_LOG))


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, 1e-300))  # float32 may have rounded a target to its bound


def _shapes(f: Floats, d: Floats) -> tuple[Floats, Floats]:
    f, total = np.clip(f, -_LARGEST_LOG, _LARGEST_LOG), np.exp(-2 * d)
    return total * special.expit(f), total * special.expit(-f)


def _log_shape_information(shape: Floats) -> Floats:
    """Return what a gamma variable of known mean tells of the logarithm of its shape."""
    return np.asarray(shape * (shape * special.zeta(2, shape) - 1))


def _logistic_moments(f: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean of expit at a Gaussian, one less that, and its variance, by three nodes."""
    weights = np.array([1, 4, 1]) / 6
    nodes = np.clip(f, -_LARGEST_LOG, _LARGEST_LOG)[..., None]
    nodes = nodes + np.sqrt(3 * variance)[..., None] * [-1, 0, 1]
    means = special.expit(nodes)
    mean = means @ weights
    return mean, special.expit(-nodes) @ weights, (means - mean[..., None]) ** 2 @ weights
