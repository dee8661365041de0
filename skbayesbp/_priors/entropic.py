"""A prior that favours confident predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.layouts import WeightLayout
from skbayesbp._priors.family import PriorFamily
from skbayesbp._priors.grouped import GroupedGaussian
from skbayesbp._priors.smoothness import Smoothness
from skbayesbp._priors.weight_decay import WeightDecay


def check_gaussian(base: object) -> None:
    if not isinstance(base, WeightDecay | Smoothness):
        raise TypeError(f"base must be a WeightDecay or a Smoothness; got {base!r}.")


@dataclass(frozen=True)
class Entropic(PriorFamily):
    """Add the mean entropy of the predictions at the training inputs to a prior's energy.

    It applies to classes and to input-dependent noise. The result is not normalised, so
    its evidence compares only fits of one structure, and `EvidenceSearch` refuses it.

    Parameters
    ----------
    strength : float, default=1.0
        Multiplies the mean entropy, in nats. It weighs about as much as that many rows.
    base : WeightDecay or Smoothness, default=WeightDecay()
        What keeps the weights finite, which the entropy alone does not.

    Examples
    --------
    >>> from skbayesbp.priors import Entropic
    >>> Entropic(strength=5).is_normalized
    False
    """

    strength: float = 1.0
    base: WeightDecay | Smoothness = field(default_factory=WeightDecay)

    def __post_init__(self) -> None:
        check_gaussian(self.base)
        if not np.isfinite(self.strength):
            raise ValueError(f"strength must be finite; got {self.strength}.")

    @property
    def is_normalized(self) -> bool:
        return False

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.ENTROPIC_PRIOR} | self.base._traits

    def _start(
        self, layout: WeightLayout, strength: float, fixed_precision: Floats | None = None
    ) -> GroupedGaussian:
        base = self.base._start(layout, strength, fixed_precision)
        return replace(base, entropy_weight=self.strength)

    def _penalty_matrix(self, roughness: Callable[[], Floats]) -> Floats | None:
        return self.base._penalty_matrix(roughness)
