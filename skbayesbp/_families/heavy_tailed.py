"""Laplace and Student-t noise. Each is exactly a Gaussian whose variance is random."""

from dataclasses import dataclass, replace
from math import lgamma, log, pi

import numpy as np
from scipy.special import log_softmax

from skbayesbp._core.backend import Array, Floats, namespace
from skbayesbp._core.compatibility import Trait
from skbayesbp._families.additive import AdditiveLikelihood, AdditiveNoise
from skbayesbp._families.base import Start
from skbayesbp._families.shapes import Shape

_STEP = 0.6  # in the log variance; the trapezoid rule is then good to about 1e-6


@dataclass(frozen=True)
class Laplace(AdditiveNoise):
    """Double exponential noise, which makes the fit a conditional median.

    Parameters
    ----------
    integrate_scale : bool, default=False
        Whether to integrate the scale out before training the weights; see `Gaussian`. The
        mean absolute error is then SAE / (N - 1).

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Laplace
    >>> model = BayesianMLPRegressor(noise=Laplace())
    """

    _takes_any_array = True

    integrate_scale: bool = False

    def log_density(self, errors: Array) -> Array:
        return -abs(errors) - log(2)

    def slope(self, errors: Array) -> Array:
        return -namespace(errors).sign(errors)

    @property
    def _traits(self) -> set[Trait]:
        integrated = {Trait.NO_NOISE_LEVEL} if self.integrate_scale else set()
        return super()._traits | {Trait.LAPLACE_NOISE} | integrated

    def _likelihood(self, start: Start) -> AdditiveLikelihood:
        inflation = (1 + 1 / (start.n_rows_above(1) - 1)) ** 2 if self.integrate_scale else None
        return replace(super()._likelihood(start), mean_over_mode=inflation)

    def _shape(self) -> Shape:
        logs = np.arange(-16, 7, _STEP)
        return _scale_mixture(1.0, logs, logs - np.exp(logs) / 2)


@dataclass(frozen=True)
class StudentT(AdditiveNoise):
    """Noise with heavy tails, under which gross outliers barely move the fit.

    Parameters
    ----------
    df : float, default=4.0
        The degrees of freedom, above 2 so that the noise has a variance. Fewer make heavier
        tails. `EvidenceSearch` can choose among several.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import StudentT
    >>> model = BayesianMLPRegressor(noise=StudentT(df=3))
    """

    df: float = 4.0

    _takes_any_array = True

    def __post_init__(self) -> None:
        if not 2 < self.df < np.inf:
            raise ValueError(f"df must be finite and above 2; got {self.df}.")

    def log_density(self, errors: Array) -> Array:
        df = self.df
        peak = lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * pi) / 2
        return peak - (df + 1) / 2 * namespace(errors).log1p(errors * errors / df)

    def slope(self, errors: Array) -> Array:
        return -(self.df + 1) * errors / (self.df + errors * errors)

    def _shape(self) -> Shape:
        half = self.df / 2
        # The nodes reach errors of a million scales, or a density of exp(-100).
        width = min(1.0, 1.2 / np.sqrt(half))
        logs = np.arange(-7 * width, min(28.0, 100 / half + 7 * width), _STEP * width)
        log_density = -half * (logs + np.exp(-logs))
        is_needed = (log_density > -100 - half) | (logs > 0)
        information = (self.df + 1) / (self.df + 3)
        return _scale_mixture(information, logs[is_needed], log_density[is_needed])


def _scale_mixture(information: float, log_variances: Floats, log_density: Floats) -> Shape:
    shifts = np.zeros_like(log_variances)
    return Shape(information, log_softmax(log_density), shifts, np.exp(log_variances))
