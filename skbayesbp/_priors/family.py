"""What an estimator asks of the value of its `prior` parameter."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.interfaces import Prior
from skbayesbp._core.layouts import WeightLayout


class PriorFamily(ABC):
    """A kind of prior, before it meets a network."""

    @property
    def is_normalized(self) -> bool:
        """Whether the prior integrates to one, as ranking structures by evidence needs."""
        return True

    @property
    def _traits(self) -> set[Trait]:
        """What the table of compatible parts has to know of this prior."""
        return set()

    @abstractmethod
    def _start(
        self, layout: WeightLayout, strength: float, fixed_precision: Floats | None = None
    ) -> Prior:
        """Return the prior of one network, at `strength` times its typical precisions."""

    def _penalty_matrix(self, roughness: Callable[[], Floats]) -> Floats | None:
        """Return R, if the prior is weight decay only on a basis that is whitened by R."""
        return None
