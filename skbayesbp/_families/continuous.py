"""Noise that adds to a real target, and has a level."""

from abc import ABC, abstractmethod

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._families.base import NoiseFamily, NoiseStart
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.shaped_density import ShapedDensity


class ContinuousNoise(NoiseFamily, ABC):
    @abstractmethod
    def _start(self, variance: Floats, variance_range: Floats | None, n_rows: float) -> Likelihood:
        """Return the likelihood of values that are all observed."""

    def _density(self) -> "ShapedDensity":
        """Return the same noise with the tails that censored values need."""
        return ShapedDensity.of(None)

    def _likelihood(self, start: NoiseStart) -> Likelihood:
        if start.targets.censoring is None:
            return self._start(start.variance, start.limits, float(start.targets.counts.sum()))
        return DispersedLikelihood(
            self._density(), 0 * start.variance, *start.levels, is_varying=False
        )
