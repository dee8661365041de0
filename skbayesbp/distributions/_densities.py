"""What a family with a location f and a log dispersion d has to give. All is elementwise."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats

LARGEST_LOG = 200.0  # whose exponential can still be squared and multiplied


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


def poisson_draws(rates: Floats, random: np.random.RandomState) -> Floats:
    """Beyond NumPy's limit, a count is its rate to nine digits."""
    return np.where(rates < 1e18, random.poisson(np.minimum(rates, 1e18)), rates)


def safe_exp(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, LARGEST_LOG))


def safe_log(values: Floats) -> Floats:
    return np.log(np.maximum(values, 1e-300))  # float32 may have rounded a target to its bound


def log_shape_information(shape: Floats) -> Floats:
    """Return what a gamma variable of known mean tells of the logarithm of its shape."""
    return np.asarray(shape * (shape * special.zeta(2, shape) - 1))
