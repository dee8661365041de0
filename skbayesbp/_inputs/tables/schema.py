"""What each column of the training table holds, and how to read other tables like it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.shared import Fingerprinted
from skbayesbp._inputs.tables.cells import Cells, LazyCells, columns_with, is_finite
from skbayesbp._inputs.tables.columns import (
    Column,
    Table,
    columns_to_read,
    is_frame,
    is_numeric_array,
    names_of,
)
from skbayesbp._inputs.tables.findings import Findings, UnreadableError
from skbayesbp._inputs.tables.kinds import reads_as_number, text_among_numbers
from skbayesbp._inputs.tables.labels import Label, lookalikes, plain_label, positions_among
from skbayesbp._inputs.tables.ranges import Ranges
from skbayesbp._inputs.tables.times import Clock


@dataclass(frozen=True)
class Schema(Fingerprinted):
    """Reads a table as one float per cell: a number, a level's position, days, or NaN."""

    names: tuple[Label, ...]
    levels: dict[int, tuple[Label, ...]]  # of each categorical column
    empty: tuple[int, ...]  # columns that told nothing in training; they read as zero
    ordered: tuple[int, ...]  # the categorical columns whose levels have an order
    clocks: dict[int, Clock]  # of each column of times
    ranges: Ranges | None  # None in a model from format 1

    @cached_property
    def n_levels(self) -> Integers:
        """Of each column; zero for a numeric one."""
        return np.array([len(self.levels.get(j, ())) for j in range(len(self.names))])

    def with_ranges_of(self, cells: Cells, weights: Floats) -> "Schema":
        others = {*self.levels, *self.empty}
        numeric = [j for j in range(len(self.names)) if j not in others]
        return replace(self, ranges=Ranges.of(cells, weights, numeric))

    def read(
        self,
        table: Table,
        findings: Findings,
        used: NDArray[np.bool_] | None = None,
        open_columns: Collection[int] = (),
    ) -> Cells:
        """Return the cells; a numeric array is not copied.

        A new level in a `used` row is a gap. In `open_columns`, it gets a further position.
        """
        if is_frame(table) and (names := tuple(names_of(table))) != self.names:
            self._check_names(names, findings)
        if is_numeric_array(table) and not (self.levels or self.clocks):
            is_ready = isinstance(table, np.ndarray) and not self.empty
            values = table if is_ready else LazyCells(table, self.empty)
        else:
            values = np.zeros(table.shape)
            for j, column in enumerate(columns_to_read(table)):
                try:
                    if j in self.levels:
                        values[:, j] = self._codes(j, column, findings, used, j in open_columns)
                    elif j not in self.empty:
                        values[:, j] = (
                            self.clocks[j].read(column) if j in self.clocks else _numbers(column)
                        )
                except UnreadableError as error:
                    findings.refuse(*error.args)
        self._refuse(values, np.isinf, "infinity", "Replace it with NaN, or a number.", findings)
        return values

    def _check_names(self, names: tuple[Any, ...], findings: Findings) -> None:
        """scikit-learn checks only names that are text."""
        old, new = ([str(plain_label(name)) for name in each] for each in (self.names, names))
        problem = (
            f"X has the columns {list(names[:10])}, but had {list(self.names[:10])} in training."
        )
        fix = "Pass the same columns in the same order, or pass an array to match them by position."
        if old != new and set(old) == set(new):
            findings.refuse(problem, fix)
        elif old != new and not isinstance(names[0], str) and names != tuple(range(len(names))):
            findings.remark(f"{problem} They are matched by position.", fix)

    def refuse_gaps(self, values: Cells, findings: Findings) -> None:
        fix = "Fill the gaps, or set completer='auto'. A level unseen in training is a gap."
        self._refuse(values, np.isnan, "NaN", fix, findings)

    def shown(self, column: int, cell: float, digits: int = 12) -> str:
        """Write a cell of a column of numbers or times as the user knows it."""
        if column in self.clocks:
            return str(self.clocks[column].values(np.array([cell]))[0]).removesuffix(" 00:00:00")
        return f"{cell:.{digits}g}"

    def _refuse(self, values: Cells, is_bad: Any, what: str, fix: str, findings: Findings) -> None:
        if is_finite(values):
            return
        if bad := [self.names[j] for j in np.flatnonzero(columns_with(is_bad, values))]:
            findings.refuse(f"Input X contains {what}, in the columns {bad[:50]}.", fix)

    @cached_property
    def _positions(self) -> dict[int, dict[Label, int]]:
        return {j: {level: i for i, level in enumerate(own)} for j, own in self.levels.items()}

    def _codes(
        self,
        j: int,
        column: Column,
        findings: Findings,
        used: NDArray[np.bool_] | None,
        is_open: bool,
    ) -> Floats:
        (values, codes), levels = column.distinct, self.levels[j]
        if None not in (known := [self._positions[j].get(plain_label(each)) for each in values]):
            return np.array([*known, np.nan])[codes]
        positions = np.append(positions_among(levels, values), np.nan)
        new = np.flatnonzero(positions < 0)
        unseen = [values[i] for i in np.intersect1d(new, codes if used is None else codes[used])]
        fate = "count as missing"
        positions[new] = len(levels) + np.arange(len(new)) if is_open else np.nan
        if is_open and unseen:  # there, new levels are usual, unless they look like known ones
            unseen, fate = lookalikes(levels, unseen), "count as new"
        if unseen:
            findings.remark(
                f"Levels that were not seen in training {fate}: {unseen[:5]} in column "
                f"{column.name!r}.",
                "Check their spelling, case and spaces, or refit with rows that have them.",
            )
        return np.asarray(positions[codes])


def _numbers(column: Column) -> Floats:
    if column.holds_plain_numbers:
        return np.asarray(column.data, np.float64)
    if not (column.has_numeric_dtype or all(map(reads_as_number, column.distinct[0]))):
        raise text_among_numbers(column, "It held numbers in training.")
    return column.numbers()
