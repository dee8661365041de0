"""The way from a user's table to the rows that a network sees: read, complete, encode."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skbayesbp._backend import Floats, Integers
from skbayesbp._data import Dataset, Rows, Targets, row_slices
from skbayesbp._encoding import Encoding
from skbayesbp._segments import Segments
from skbayesbp._tables import CategoricalFeatures, Schema, Table
from skbayesbp._tables.schema import columns_with
from skbayesbp.completion import MissingValueCompleter
from skbayesbp.completion._input_model import InputModel

Completer: TypeAlias = str | MissingValueCompleter | FrozenEstimator | None


def read_training_table(
    table: Table, weights: Floats, completer: Completer, categorical: CategoricalFeatures
) -> tuple[MissingValueCompleter | None, Schema, Floats]:
    """Return the fitted completer that an estimator's parameters ask for, and the cells."""
    if completer is None:
        schema = Schema.learn(table, categorical, weights)
        values = schema.read(table, weights > 0)
        schema.refuse_gaps(values)
        return None, schema, values
    if isinstance(completer, FrozenEstimator):
        fitted = _checked(completer.estimator)
        return fitted, fitted._schema, fitted._read(table, weights > 0)[1]

    is_auto = isinstance(completer, str) and completer == "auto"
    fitted = MissingValueCompleter() if is_auto else clone(_checked(completer))
    if not (isinstance(categorical, str) and categorical == "from_dtype"):
        fitted.set_params(categorical_features=categorical)
    # Fits that differ in their seed must explain the same completions, to be comparable.
    if fitted.random_state is None:
        fitted.set_params(random_state=0)
    values = fitted._fit_table(table, weights)
    return fitted, fitted._schema, values


def _checked(completer: Any) -> MissingValueCompleter:
    if not isinstance(completer, MissingValueCompleter):
        raise ValueError(
            "completer must be 'auto', None, a MissingValueCompleter, or a fitted one in a "
            f"FrozenEstimator; got {completer!r}. Put other imputers in a Pipeline."
        )
    return completer


@dataclass(frozen=True)
class Intake:
    """Works on cells that the encoding's schema has read, a chunk of rows at a time."""

    encoding: Encoding
    model: InputModel | None

    def read(self, table: Table) -> Floats:
        values = self.encoding.schema.read(table)
        if self.model is None:
            self.encoding.schema.refuse_gaps(values)
        return values

    def chunks(
        self, values: Floats, rows: Integers | None = None
    ) -> Iterator[tuple[Floats, Segments]]:
        """Yield the inputs at every completion of `rows`, by default all."""
        model, width = self.model, self.encoding.n_inputs
        if model is not None and columns_with(np.isnan, values).any():
            width *= len(model.uniforms)
        else:
            model = None
        for part in row_slices(len(values if rows is None else rows), width, budget=2**22):
            cells = values[part if rows is None else rows[part]]
            if model is None:
                yield self.encoding.apply(cells), Segments.single(len(cells))
            else:
                completed, segments = model.complete(cells)
                yield self.encoding.apply(completed, segments.repeat(np.isnan(cells))), segments

    def evaluate(
        self, values: Floats, function: Callable[[Floats], tuple[Floats, ...]]
    ) -> tuple[list[Floats], Segments]:
        """Return the arrays that `function` gives for the inputs at every completion."""
        results, segments = zip(
            *((function(inputs), part) for inputs, part in self.chunks(values)), strict=True
        )
        arrays = [np.concatenate(parts) for parts in zip(*results, strict=True)]
        return arrays, Segments.concatenate(segments)

    def average(self, values: Floats, function: Callable[[Floats], Floats]) -> Floats:
        """Return the mean of `function` over each row's completions."""
        return np.concatenate([part.mean(function(x)) for x, part in self.chunks(values)])

    def dataset(self, values: Floats, rows: Integers, targets: Targets) -> tuple[Dataset, Integers]:
        """Return `rows` in blocks by their number of completions, and the order that makes."""
        chunks, parts = zip(*self.chunks(values, rows), strict=True)
        inputs, segments = np.concatenate(chunks), Segments.concatenate(parts)
        del chunks
        order = np.argsort(segments.sizes, kind="stable")
        if segments.is_trivial:
            return Dataset((Rows(inputs, targets),)), order

        def block(size: int) -> Rows:
            members = np.flatnonzero(segments.sizes == size)
            own, positions = segments.select(members)
            log_weights = np.log(np.maximum(own.weights, 1e-300)).reshape(-1, size)
            own_targets = targets.map(lambda array: array[members])
            return Rows(inputs[positions], own_targets, log_weights if size > 1 else None)

        return Dataset(tuple(map(block, np.unique(segments.sizes)))), order
