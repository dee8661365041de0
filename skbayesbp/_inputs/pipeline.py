"""The way from a user's table to the rows that a network sees: read, complete, encode."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Dataset, LazyInputs, Rows, Targets, row_slices
from skbayesbp._core.memory import require_memory, working_memory
from skbayesbp._core.segments import Segments
from skbayesbp._core.user_warnings import Warn
from skbayesbp._inputs.completion.input_model import InputModel
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.groups import Groups
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.region import Region
from skbayesbp._inputs.tables import Schema, Table
from skbayesbp._inputs.tables.cells import Cells, chunks_of, is_finite, is_held_densely
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._inputs.tables.levels import MOST_DUMMIES
from skbayesbp._inputs.tables.oddities import check_new_cells

_MOST_WILD = 2  # cells at one end of a column
_SMALL_COPY = 2**24  # bytes
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 10_000, 64, 2**19  # that a region is made from


@dataclass(frozen=True)
class TrainingTable:
    """A table once it is read, with the model that completes its gaps."""

    schema: Schema
    cells: Cells
    model: InputModel | None  # None refuses gaps
    groups: Groups | None = None


class Completed(NamedTuple):
    """The completions of some rows, one row after another."""

    cells: Floats
    gaps: NDArray[np.bool_] | None  # which of them were filled in, if any
    segments: Segments


@dataclass(frozen=True)
class InputPipeline:
    """Works on cells that the encoding's schema has read, a chunk of rows at a time."""

    encoding: Encoding
    model: InputModel | None
    region: Region | None  # None in a model from format 1
    groups: Groups | None = None
    # While it works on some rows: the positions of each one's groups, or -1. None is -1 for all.
    group_codes: Integers | None = None

    fills: ClassVar[bool] = False  # whether a row has one completion, its expected one

    @classmethod
    def of(cls, encoding: Encoding, table: TrainingTable, merged: MergedRows) -> "InputPipeline":
        schema, plain = table.schema, cls(encoding, table.model, None)
        assert schema.ranges is not None
        width = np.where(schema.n_levels > MOST_DUMMIES, 1, schema.n_levels).clip(1).sum()
        few = slice(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
        cells, counts = table.cells[merged.index[few]], merged.counts[few]
        # Wild cells are drawn in, unless so many are that new rows will have them too.
        low, high = schema.ranges.fences
        third = min(_MOST_WILD, len(cells) - 1)
        low = np.fmin(low, np.partition(cells, third, axis=0)[third])
        high = np.fmax(high, -np.partition(-cells, third, axis=0)[third])
        filled = plain.filled(cells.clip(low, high))
        return cls(encoding, table.model, Region.of(filled, counts, schema.n_levels))

    def read(self, table: Table, warn: Warn) -> Cells:
        schema, findings = self.encoding.schema, Findings()
        values = schema.read(table, findings, open_columns=self.encoding.lookups)
        if self.model is None:
            schema.refuse_gaps(values, findings)
        findings.report(warn)
        check_new_cells(schema, table, values, warn)
        return values

    def filled(self, cells: Floats) -> Floats:
        """Return the cells with their expected values in their gaps."""
        return cells if self.model is None or is_finite(cells) else self.model.expected(cells)

    def completed(
        self, values: Cells, rows: Integers | None, *, fills: bool
    ) -> Iterator[Completed]:
        """Yield chunks whose sizes do not depend on the encoding, so that a pool can share them."""
        model = None if is_finite(values) else self.model
        n_each = 1 if model is None or fills else self.usual_completions
        for cells, _ in chunks_of(values, rows, n_each * values.shape[1]):
            if model is None:
                yield Completed(cells, None, Segments.single(len(cells)))
            elif fills:
                yield Completed(model.expected(cells), np.isnan(cells), Segments.single(len(cells)))
            else:
                completed, segments = model.complete(cells, unseen=list(self.encoding.directions))
                yield Completed(completed, segments.repeat(np.isnan(cells)), segments)

    @property
    def usual_completions(self) -> int:
        """Of a row in a table that has gaps."""
        return 1 if self.model is None or self.fills else max(len(self.model.uniforms) // 4, 1)

    def encoded(self, completed: Iterable[Completed]) -> Iterator[tuple[Floats, Completed]]:
        """Yield chunks of inputs, with no groups yet, and what they encode."""
        for whole in completed:
            parts = row_slices(len(whole.cells), self.encoding.n_inputs)
            for part in _cut(whole, parts) if len(parts) > 1 else [whole]:
                yield self.encoding.apply(part.cells, part.gaps), part

    def chunks(
        self, values: Cells, rows: Integers | None = None
    ) -> Iterator[tuple[Floats, Segments]]:
        """Yield the inputs at every completion of `rows`, by default all."""
        places = np.arange(len(values)) if rows is None else rows
        for inputs, (_, _, segments) in self.encoded(
            self.completed(values, rows, fills=self.fills)
        ):
            own, places = np.split(places, [len(segments.sizes)])
            yield self.with_groups(inputs, segments.repeat(own)), segments

    @property
    def n_levels(self) -> tuple[int, ...]:
        """How many effects each looked-up column has, and then each factor of the groups."""
        return *self.encoding.lookups.values(), *(self.groups.n_effects if self.groups else ())

    @property
    def n_factors(self) -> int:
        return self.groups.n_factors if self.groups else 0

    @property
    def level_terms(self) -> dict[str, int]:
        """Name the terms that have a variance of their own, and count their looked-up columns."""
        layout = self.encoding.layout()
        terms = {f"{layout.column_names[j]} levels": 1 for j in self.encoding.lookups}
        return terms | (self.groups.terms(layout.names) if self.groups else {})

    def with_groups(self, inputs: Floats, rows: Integers) -> Floats:
        if self.groups is None:
            return inputs
        new = np.full((len(rows), len(self.groups.groupings)), -1)
        codes = new if self.group_codes is None else self.group_codes[rows]
        return self.groups.appended(inputs, codes)

    def average(self, values: Cells, function: Callable[[Floats], Floats]) -> Floats:
        """Return the mean of `function` over each row's completions."""
        return np.concatenate([part.mean(function(x)) for x, part in self.chunks(values)])

    def dataset(self, values: Cells, rows: Integers, targets: Targets) -> tuple[Dataset, Integers]:
        """Return `rows` in blocks by their number of completions, and the order that makes."""
        has_gaps = np.zeros(len(rows), dtype=bool)
        if not is_finite(values):
            for cells, part in chunks_of(values, rows):
                has_gaps[part] = np.isnan(cells).any(axis=1)
        blocks, order = [], []
        if len(members := np.flatnonzero(~has_gaps)):
            inputs = self._complete_inputs(values, rows[members])
            blocks.append(Rows(inputs, targets.map(itemgetter(members))))
            order.append(members)
        if len(incomplete := np.flatnonzero(has_gaps)):
            inputs, segments = self._completions(values, rows[incomplete])
            for size in np.unique(segments.sizes):
                alike = np.flatnonzero(segments.sizes == size)
                own, positions = segments.select(alike)
                log_weights = np.log(np.maximum(own.weights, 1e-300)).reshape(-1, size)
                own_targets = targets.map(itemgetter(incomplete[alike]))
                blocks.append(
                    Rows(inputs[positions], own_targets, log_weights if size > 1 else None)
                )
                order.append(incomplete[alike])
        return Dataset(tuple(blocks)), np.concatenate(order)

    def _complete_inputs(self, values: Cells, rows: Integers) -> Floats | LazyInputs:
        """Encode the rows once if a copy is affordable, and otherwise on every pass."""
        lazy = LazyInputs(
            lambda part: self.with_groups(self.encoding.apply(values[rows[part]]), rows[part])
        )
        room = working_memory() / 2
        room = room if is_held_densely(values) else min(room, _SMALL_COPY)
        return lazy.held_if_within(
            (len(rows), self.encoding.n_inputs + len(self.n_levels) + self.n_factors), room
        )

    def _completions(self, values: Cells, rows: Integers) -> tuple[Floats, Segments]:
        assert self.model is not None
        require_memory(
            len(rows) * len(self.model.uniforms) * (2 * self.encoding.n_inputs + 20),
            f"Completing {len(rows):,} rows with gaps",
            "Pass a MissingValueCompleter with fewer n_completions, or with method='mean'.",
        )
        chunks, parts = zip(*self.chunks(values, rows), strict=True)
        inputs, segments = np.concatenate(chunks), Segments.concatenate(parts)
        # A training row that lacks a level to look up has an effect of its own.
        for position, j in enumerate(self.encoding.lookups, self.encoding.n_inputs):
            is_gap, n_levels = np.isnan(values[:, j][rows]), len(self.encoding.schema.levels[j])
            own = segments.repeat(n_levels + np.cumsum(is_gap) - 1)
            inputs[:, position] = np.where(segments.repeat(is_gap), own, inputs[:, position])
        return inputs, segments


class FilledPipeline(InputPipeline):
    """Gives each row one completion, its expected one, for models that pay dearly for each."""

    fills = True


def _cut(whole: Completed, parts: list[slice]) -> Iterator[Completed]:
    """Cut at about the ends of `parts`, but between rows."""
    cells, gaps, segments = whole
    ends = np.searchsorted(segments.starts, [0, *(part.stop for part in parts)])
    for first, last in pairwise(np.unique(ends)):
        own, places = segments.select(np.arange(first, last))
        part = slice(places[0], places[-1] + 1)
        yield Completed(cells[part], None if gaps is None else gaps[part], own)
