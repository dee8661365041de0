"""Proper priors on a group's precision, used both to update it and to integrate it out.

Each is a density of log(precision * typical variance), where the typical variance is
1 / fan_in for weights and 1 for biases.
"""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from skbayesbp._core.backend import Floats


@runtime_checkable
class Hyperprior(Protocol):
    """What `WeightDecay` asks of a hyperprior."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the log precision that holds all but a negligible mass."""

    def log_density(self, log_precision: Floats) -> Floats:
        """Return the normalised log density, within `bounds`."""

    def best_precision(self, n_determined: Floats, sum_of_squares: Floats) -> Floats:
        """Maximise ``(n_determined log(a) - sum_of_squares a) / 2 + log_density(log(a))``."""


@dataclass(frozen=True)
class HalfCauchy:
    """A half-Cauchy prior on the weights' standard deviation, centred on its typical size.

    Its heavy tails let the data switch a group off or make it large, yet no precision
    runs away to infinity.

    Examples
    --------
    >>> from skbayesbp.priors import HalfCauchy, WeightDecay
    >>> WeightDecay().hyperprior == HalfCauchy()
    True
    """

    @property
    def bounds(self) -> tuple[float, float]:
        return -60.0, 60.0

    def log_density(self, log_precision: Floats) -> Floats:
        return np.asarray(log_precision / 2 - np.logaddexp(0, log_precision) - np.log(np.pi))

    def best_precision(self, n_determined: Floats, sum_of_squares: Floats) -> Floats:
        # The positive root of sum_of_squares a^2 + middle a - (n_determined + 1), in the
        # form that has no cancellation.
        middle = sum_of_squares + 1 - n_determined
        large = np.abs(middle) + np.sqrt(middle**2 + 4 * sum_of_squares * (n_determined + 1))
        best = np.where(middle > 0, 2 * (n_determined + 1) / large, large / (2 * sum_of_squares))
        return np.asarray(best)


@dataclass(frozen=True)
class LogUniform:
    """MacKay's flat prior on the log precision, which gives his updates as published.

    Parameters
    ----------
    low, high : float, default=-10 and 10
        The range of the natural log of the precision, relative to its typical size.

    Examples
    --------
    >>> from skbayesbp.priors import LogUniform
    >>> LogUniform(-5, 5).bounds
    (-5, 5)
    """

    low: float = -10.0
    high: float = 10.0

    def __post_init__(self) -> None:
        if not -np.inf < self.low < self.high < np.inf:
            raise ValueError(f"LogUniform needs finite low < high; got {self.low}, {self.high}.")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def log_density(self, log_precision: Floats) -> Floats:
        return np.full_like(log_precision, -np.log(self.high - self.low))

    def best_precision(self, n_determined: Floats, sum_of_squares: Floats) -> Floats:
        return np.asarray(np.clip(n_determined / sum_of_squares, *np.exp(self.bounds)))
