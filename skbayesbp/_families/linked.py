"""What the families of counts, amounts and shares have in common."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.validation import check_flag
from skbayesbp._families.base import (
    NoiseFamily,
    PlainTarget,
    Start,
    log_jacobians_of,
    per_exposure,
)
from skbayesbp._families.dispersed import DispersedLikelihood, NumericLikelihood
from skbayesbp._families.targets import Observations
from skbayesbp.distributions._densities import LinkedDensity


@dataclass(frozen=True, kw_only=True)
class LinkedFamily(NoiseFamily):
    """A family whose mean is a function of the outputs. A new one names its density and kind."""

    varying: bool = False
    _density: ClassVar[LinkedDensity]

    def __post_init__(self) -> None:
        check_flag(self.varying, "varying")

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.BOUNDED_TARGET} | ({Trait.NO_NOISE_LEVEL} if self.varying else set())

    def _likelihood(self, start: Start) -> NumericLikelihood:
        limits = np.tile(self._density.dispersion_range, (len(start.dispersion), 1))
        return DispersedLikelihood(
            *start.within(limits),
            density=self._density,
            base=start.base,
            variation=start.variation if self.varying else None,
        )


class Rescaled(PlainTarget):
    """The likelihood explains y after `scaling`."""

    largest = np.inf  # of those values

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        y, slopes = per_exposure(rows)
        values = ((y - self.scaling.offset) / self.scaling.scale).clip(0, self.largest)
        targets = Targets(values, rows.weights[:, None], censoring=rows.censoring)
        return targets, log_jacobians_of(slopes / self.scaling.scale, rows)
