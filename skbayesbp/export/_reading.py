"""How a distilled network reads a table. It completes no gaps: it has learnt what they mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.user_warnings import Warn
from skbayesbp._inputs.cycles import Cycles
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._inputs.tables import Schema, Table
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._inputs.tables.oddities import check_new_cells


@dataclass(frozen=True)
class Reading:
    schema: Schema
    numbers: Integers  # the columns of numbers and of times
    scaling: Scaling  # of those, like the box
    box: Floats  # (2, n_numbers): the range that was taught, beyond which predictions are flat
    cycles: dict[int, Cycles]
    complete: Integers  # the columns in which no gap was taught

    @classmethod
    def of(cls, schema: Schema, cells: Floats, margin: float, *, takes_gaps: bool) -> "Reading":
        """The box reaches `margin` beyond the cells, in the units of the inputs."""
        is_used = ~np.isin(np.arange(cells.shape[1]), schema.empty)
        numbers = np.flatnonzero(is_used & (schema.n_levels == 0))
        own = cells[:, numbers]
        centres = np.nanmedian(own, axis=0)
        # Neither wild cells nor a value that most rows share can spoil this spread.
        spreads = [np.median(d[d > 0]) if (d > 0).any() else 1.0 for d in np.abs(own - centres).T]
        scaling = Scaling(centres, 1.5 * np.array(spreads))
        ends = np.arcsinh(scaling.apply(np.array([np.nanmin(own, axis=0), np.nanmax(own, axis=0)])))
        # Times are taught only where X has them.
        margins = np.outer([-margin, margin], ~np.isin(numbers, list(schema.clocks)))
        cycles = {
            j: found
            for j, clock in schema.clocks.items()
            if is_used[j] and (found := Cycles.of(cells[~np.isnan(cells[:, j]), j], clock))
        }
        complete = np.flatnonzero(~(takes_gaps | np.isnan(cells).any(axis=0)))
        return cls(
            schema, numbers, scaling, scaling.undo(np.sinh(ends + margins)), cycles, complete
        )

    def read(self, table: Table, warn: Warn) -> Floats:
        findings = Findings()
        cells = np.asarray(self.schema.read(table, findings)[:], np.float64)
        if len(lacking := self.complete[np.isnan(cells[:, self.complete]).any(axis=0)]):
            findings.refuse(
                f"The columns {[self.schema.names[j] for j in lacking]} have gaps or new levels, "
                "of which the distilled model was taught nothing.",
                "Fill them, or distill on rows that have gaps there.",
            )
        findings.report(warn)
        check_new_cells(self.schema, table, cells, warn)
        return cells

    def inputs(self, cells: Any) -> Any:
        """Return float32 numbers, flags of gaps and waves; then levels' positions, or -1."""
        parts = []
        if len(self.numbers):
            numbers = cells[:, self.numbers]
            gaps, boxed = (
                np.isnan(numbers),
                np.minimum(np.maximum(numbers, self.box[0]), self.box[1]),
            )
            scaled = ((boxed - self.scaling.offset) / self.scaling.scale).astype(np.float32)
            parts += [np.where(gaps, 0.0, np.arcsinh(scaled)), gaps]
        for j, cycles in self.cycles.items():
            parts.append(np.where(np.isnan(cells[:, [j]]), 0.0, cycles(cells[:, j])))
        if self.schema.levels:
            codes = cells[:, list(self.schema.levels)]
            parts.append(np.where(np.isnan(codes), -1.0, codes))
        return np.hstack([part.astype(np.float32) for part in parts])
