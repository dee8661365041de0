"""What the families of counts, amounts and shares have in common."""

from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.validation import check_flag
from skbayesbp._families.base import (
    Last,
    NoiseFamily,
    NumericSettings,
    PlainTarget,
    log_jacobians_of,
    per_exposure,
)
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.targets import Observations
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._densities import LinkedDensity
from skbayesbp.distributions._law import OutputLaw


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


class Rescaled(PlainTarget):
    """The likelihood explains y after `scaling`."""

    largest = np.inf  # of those values

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        y, slopes = per_exposure(rows)
        values = ((y - self.scaling.offset) / self.scaling.scale).clip(0, self.largest)
        targets = Targets(values, rows.weights[:, None], censoring=rows.censoring)
        return targets, log_jacobians_of(slopes / self.scaling.scale, rows)

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        return _transforms.Affine(law, self.scaling.offset, self.scaling.scale)


def dispersed_likelihood(
    settings: NumericSettings,
    base: Floats,
    spread: Floats,
    last: Last,
) -> DispersedLikelihood:
    """`spread` is about the dispersion that a constant prediction would leave."""
    family = cast(LinkedFamily, settings.noise)
    density = family._density
    limits = np.tile(density.dispersion_range, (len(base), 1))
    levels = np.clip(np.log(settings.noise_init * spread), *limits.T)
    if last is not None and isinstance(last[1], DispersedLikelihood):
        levels = last[1].levels
    return DispersedLikelihood(density, base, levels, limits, family.varying)
