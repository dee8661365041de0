"""The way from a user's table to the rows that a network sees: read, complete, encode."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Dataset, LazyInputs, Rows, Targets
from skbayesbp._core.memory import require_memory, working_memory
from skbayesbp._core.segments import Segments
from skbayesbp._inputs.completion.input_model import InputModel
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.tables import Schema, Table
from skbayesbp._inputs.tables.cells import Cells, chunks_of, is_finite, is_held_densely

_SMALL_COPY = 2**24  # bytes


@dataclass(frozen=True)
class TrainingTable:
    """A table once it is read, with the model that completes its gaps."""

    schema: Schema
    cells: Cells
    model: InputModel | None  # None refuses gaps


@dataclass(frozen=True)
class InputPipeline:
    """Works on cells that the encoding's schema has read, a chunk of rows at a time."""

    encoding: Encoding
    model: InputModel | None

    def read(self, table: Table) -> Cells:
        values = self.encoding.schema.read(table)
        if self.model is None:
            self.encoding.schema.refuse_gaps(values)
        return values

    def chunks(
        self, values: Cells, rows: Integers | None = None
    ) -> Iterator[tuple[Floats, Segments]]:
        """Yield the inputs at every completion of `rows`, by default all."""
        model, width = self.model, self.encoding.n_inputs
        if model is not None and not is_finite(values):
            width *= max(len(model.uniforms) // 4, 1)
        else:
            model = None
        for cells, _ in chunks_of(values, rows, width):
            if model is None:
                yield self.encoding.apply(cells), Segments.single(len(cells))
            else:
                completed, segments = model.complete(cells)
                yield self.encoding.apply(completed, segments.repeat(np.isnan(cells))), segments

    def evaluate(
        self, values: Cells, function: Callable[[Floats], tuple[Floats, ...]]
    ) -> tuple[list[Floats], Segments]:
        """Return the arrays that `function` gives for the inputs at every completion."""
        results, segments = zip(
            *((function(inputs), part) for inputs, part in self.chunks(values)), strict=True
        )
        arrays = [np.concatenate(parts) for parts in zip(*results, strict=True)]
        return arrays, Segments.concatenate(segments)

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
        lazy = LazyInputs(lambda part: self.encoding.apply(values[rows[part]]))
        room = working_memory() / 2
        room = room if is_held_densely(values) else min(room, _SMALL_COPY)
        return lazy.held_if_within((len(rows), self.encoding.n_inputs), room)

    def _completions(self, values: Cells, rows: Integers) -> tuple[Floats, Segments]:
        assert self.model is not None
        require_memory(
            len(rows) * len(self.model.uniforms) * (2 * self.encoding.n_inputs + 20),
            f"Completing {len(rows):,} rows with gaps",
            "Pass a MissingValueCompleter with fewer n_completions, or with method='mean'.",
        )
        chunks, parts = zip(*self.chunks(values, rows), strict=True)
        return np.concatenate(chunks), Segments.concatenate(parts)
