"""What a fit asks of y, whatever its kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.layouts import Affine
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._targets.held_out import HeldOutRows


class Target:
    """A kind of y, as it was fitted: all that turns raw outputs into the user's terms."""

    def caveats(self, minimum: Minimum) -> list[str]:
        """Return what suggests that the training rows are not of this kind."""
        return []


@dataclass(frozen=True)
class Observations:
    """The checked arguments of `fit` that have an entry for each row of the table."""

    y: NDArray[Any]  # (n, m) numbers, or (n,) labels
    weights: Floats
    y_std: Floats | None = None  # like y


@dataclass(frozen=True)
class EncodedTargets:
    """The distinct rows' targets, as `likelihood` explains them."""

    target: Target
    merged: MergedRows
    values: Targets
    likelihood: Likelihood
    log_jacobians: Floats | float = 0.0  # turn each row's log density into the user's units
    output_change: Affine | None = None  # takes a warm start's outputs to the present scaling
    # Given some rows' positions and counts, returns what a pool may calibrate this fit on.
    held_out: Callable[[Minimum, Integers, Floats], HeldOutRows] | None = None


class Task(Protocol):
    """Regression or classification, with the parameters that only it has."""

    @property
    def traits(self) -> set[Trait]: ...

    def encode(
        self, cells: Cells, observed: Observations, last: tuple[Any, Checkpoint] | None
    ) -> EncodedTargets:
        """Merge equal rows, and encode y. `last` is the target and checkpoint of a warm start."""
