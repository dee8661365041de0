"""What a fit asks of y, whatever its kind."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.layouts import Affine
from skbayesbp._families.support import Support
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.tables.cells import Cells

_VAST = 1e6  # times the largest y


class Target:
    """A kind of y, as it was fitted: all that turns raw outputs into the user's terms."""

    def caveats(
        self, likelihood: Likelihood, fit: OutputMoments, determined_per_row: float
    ) -> list[str]:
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
    groups: Integers | None = None  # (n, n_groupings) positions; -1 is none
    gaps: NDArray[np.bool_] | None = None  # like y, if it lacks any cells
    has_relative_weights: bool = field(default=False, kw_only=True)

    def lacking(self, gaps: NDArray[np.bool_]) -> "Observations":
        """A cell that is missing is one that was measured with a vast error."""
        vast = _VAST * (np.abs(self.y).max(axis=0) + 1e-100)
        errors = np.where(gaps, vast, 0.0 if self.y_std is None else self.y_std)
        sides = None if self.censoring is None else self.censoring * ~gaps
        return replace(self, y_std=errors, censoring=sides, gaps=gaps)

    @property
    def log_gap_widths(self) -> Floats:
        """What takes the density of those errors out of each row's again."""
        if self.gaps is None or self.y_std is None:
            return np.zeros(len(self.y))
        return np.asarray(
            np.log(np.where(self.gaps, np.sqrt(2 * np.pi) * self.y_std, 1.0)).sum(axis=1)
        )

    def at(self, rows: Integers, weights: Floats) -> "Observations":
        own: tuple[Any, ...] = (self.y_std, self.censoring, self.exposure, self.groups, self.gaps)
        return Observations(self.y[rows], weights, *(a if a is None else a[rows] for a in own))

    @property
    def is_censored(self) -> NDArray[np.bool_]:
        return np.zeros(self.y.shape, bool) if self.censoring is None else self.censoring != 0

    @property
    def traits(self) -> set[Trait]:
        has_errors = self.y_std is not None and self.y_std.any()
        given = {
            Trait.Y_STD: has_errors,
            Trait.CENSORING: self.censoring is not None,
            Trait.EXPOSURE: self.exposure is not None,
        }
        return {trait for trait, is_given in given.items() if is_given}


@dataclass(frozen=True)
class EncodedTargets:
    """The distinct rows' targets, as `likelihood` explains them."""

    target: Target
    merged: MergedRows
    values: Targets
    likelihood: Likelihood
    log_jacobians: Floats | float = 0.0  # turn each row's log density into the user's units
    output_change: Affine | None = None  # takes a warm start's outputs to the present scaling
    calibration_kind: str | None = None  # see `fitted_calibration`; None if the user has set it
    numbers: Observations | None = None  # of the merged rows, if y holds numbers
    support: Support | None = None  # if it holds one column of them
    log_cells: float = 0.0  # puts the evidence under the measure that all families share
    squared_shares: Floats | None = None  # of relative weights; see `score_root`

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
        self, cells: Cells, observed: Observations, last: tuple[Any, Likelihood | None] | None
    ) -> EncodedTargets:
        """Merge equal rows, and encode y. A warm start has the `last` target, and its likelihood
        if there are weights worth keeping.
        """

    def encode_like(
        self, cells: Cells, observed: Observations, target: Any, likelihood: Any
    ) -> EncodedTargets:
        """Do the same for further rows, under the target and the likelihood of a fitted model."""
