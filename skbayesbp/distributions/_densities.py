"""What a family with a location f and a log dispersion d has to give. All is elementwise."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp.distributions._law import log_of_tail

LARGEST_LOG = 200.0  # whose exponential can still be squared and multiplied


class Density(ABC):
    """What training asks of a family. Targets have to lie inside its support."""

    takes_any_array = False  # or only NumPy's, in float64

    @abstractmethod
    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats: ...

    @abstractmethod
    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats: ...

    @abstractmethod
    def location_information(self, f: Floats, d: Floats) -> Floats: ...

    def log_density_and_slope(self, y: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        return self.log_density(y, f, d), self.location_slope(y, f, d)

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(2 * d)

    def measured(self, known: Floats | None) -> "Density":
        """Return the density of targets that also have errors of `known` variances."""
        return self

    # The dispersion can vary only if a family gives these three.

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        raise NotImplementedError

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[Floats | float, Floats]:
        """Return Fisher's information across f and d, and that about d."""
        raise NotImplementedError

    def precision(self, y: Floats, d: Floats) -> tuple[Floats, Floats]:
        """Return about the `location_information` where the mean is `y`, and its slope in d."""
        raise NotImplementedError

    # Censoring needs one of these two.

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        """Return the probability of at most `y` if `side` is -1, and of more if it is 1."""
        raise NotImplementedError

    def log_tail(self, y: Floats, f: Floats, d: Floats, sides: Floats) -> Floats:
        y, f, d, sides = np.broadcast_arrays(y, f, d, sides)
        tails = np.empty(y.shape)
        for side in (-1, 1):
            if (own := sides == side).any():
                tails[own] = self.tail(y[own], f[own], d[own], side)
        return log_of_tail(tails, self.log_density(y, f, d))


class LinkedDensity(Density):
    """A family whose mean is a function of f. The defaults are those of the log link."""

    is_discrete = False
    upper = np.inf  # of the support, which starts at zero
    dispersion_range: tuple[float, float]  # of exp(2 d)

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


def poisson_draws(rates: Floats, random: np.random.RandomState) -> Floats:
    """Beyond NumPy's limit, a count is its rate to nine digits."""
    return np.where(rates < 1e18, random.poisson(np.minimum(rates, 1e18)), rates)


def safe_exp(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, LARGEST_LOG))


def safe_log(values: Floats) -> Floats:
    return np.log(np.maximum(values, 1e-300))  # float32 may have rounded a target to its bound


def beta_cdf(a: Floats, b: Floats, x: Floats, rest: Floats) -> Floats:
    """`rest` is 1 - x. SciPy's function of it is ten times slower, so it is the last resort."""
    a, b, x, rest = np.broadcast_arrays(a, b, x, rest)
    cdf, is_near_one = np.asarray(special.betainc(a, b, x)), rest < 1e-6
    cdf[is_near_one] = special.betaincc(b[is_near_one], a[is_near_one], rest[is_near_one])
    return cdf


def log_shape_information(shape: Floats) -> Floats:
    """Return what a gamma variable of known mean tells of the logarithm of its shape."""
    return np.asarray(shape * (shape * special.zeta(2, shape) - 1))
