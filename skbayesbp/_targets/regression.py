"""Choose the kind of target that a regressor's parameters ask for."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.compatibility import Trait
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._targets.base import EncodedTargets, Observations
from skbayesbp._targets.counts import Counts
from skbayesbp._targets.numbers import NumericSettings, NumericTarget, Positives, Reals

# The first trait that a model has decides; with none of them, its targets are `Reals`.
_KINDS: dict[Trait, type[NumericTarget]] = {Trait.COUNTS: Counts, Trait.LOG_TARGET: Positives}


@dataclass(frozen=True)
class Regression:
    """A `Task`."""

    settings: NumericSettings
    target_transform: str | None

    @property
    def traits(self) -> set[Trait]:
        own = {Trait.LOG_TARGET: self.target_transform, Trait.FIXED_NOISE: self.settings.noise_std}
        given = {trait for trait, value in own.items() if value is not None}
        return self.settings.noise._traits | given

    def encode(
        self, cells: Cells, observed: Observations, last: tuple[NumericTarget, Checkpoint] | None
    ) -> EncodedTargets:
        y = observed.y
        errors = np.zeros_like(y) if observed.y_std is None else observed.y_std
        kind = next((kind for trait, kind in _KINDS.items() if trait in self.traits), Reals)
        if last is not None:
            is_alike = type(last[0]) is kind and len(last[0].scaling.scale) == y.shape[1]
            last = last if is_alike and last[1].is_alive else None
        merged = merge_rows([cells, y, errors], observed.weights)
        return kind.encode(self.settings, merged, y[merged.index], errors[merged.index], last)
