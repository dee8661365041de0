"""What a fit asks of y, whatever its kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.layouts import Affine
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._targets.held_out import Rescorer
from skbayesbp._targets.support import Support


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
    censoring: Floats | None = None  # like y, if any cell is censored
    exposure: Floats | None = None  # (n, 1)
    groups: Integers | None = None  # (n, 1) positions; -1 is none

    def at(self, rows: Integers, weights: Floats) -> "Observations":
        own: tuple[Any, ...] = (self.y_std, self.censoring, self.exposure, self.groups)
        return Observations(self.y[rows], weights, *(a if a is None else a[rows] for a in own))


@dataclass(frozen=True)
class EncodedTargets:
    """The distinct rows' targets, as `likelihood` explains them."""

    target: Target
    merged: MergedRows
    values: Targets
    likelihood: Likelihood
    log_jacobians: Floats | float = 0.0  # turn each row's log density into the user's units
    output_change: Affine | None = None  # takes a warm start's outputs to the present scaling
    # Takes held-out outputs and the fitted likelihood; None if a pool may not calibrate the fit.
    rescorer: Callable[[list[HeldOut], Any], Rescorer] | None = None
    numbers: Observations | None = None  # of the merged rows, if y holds numbers
    support: Support | None = None  # if it holds one column of them
    log_cells: float = 0.0  # puts the evidence under the measure that all families share

    @property
    def row_log_jacobians(self) -> Floats:
        return self.log_jacobians * np.ones(len(self.merged.index))

    @property
    def strata(self) -> Integers:
        """The kinds of row that every fold should have its share of."""
        values = self.values.values
        is_class = self.likelihood.is_categorical
        return np.asarray(values.argmax(axis=1)) if is_class else np.zeros(len(values), np.intp)


class Task(Protocol):
    """Regression or classification, with the parameters that only it has."""

    @property
    def traits(self) -> set[Trait]: ...

    def encode(
        self, cells: Cells, observed: Observations, last: tuple[Any, Checkpoint] | None
    ) -> EncodedTargets:
        """Merge equal rows, and encode y. `last` is the target and checkpoint of a warm start."""

    def encode_like(
        self, cells: Cells, observed: Observations, target: Any, likelihood: Any
    ) -> EncodedTargets:
        """Do the same for further rows, under the target and the likelihood of a fitted model."""
