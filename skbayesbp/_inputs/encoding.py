"""Turn a table's cells into a network's inputs: dummies, gap indicators, ramps and scaling."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.layouts import Affine, InputLayout
from skbayesbp._inputs.knots import ColumnSample, Ramps, Ranks, n_pieces_for
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.cells import Cells, ColumnStatistics

INPUT_ENCODINGS = ("linear", "quantile", "piecewise")
_NUMBER, _INDICATOR = -1, -2  # in place of a level
# Indicators start nearly switched off, since most gaps say nothing about the target.
_INDICATOR_GAIN = 0.1


@dataclass(frozen=True)
class Encoding:
    """The columns in their order, each as a number or as dummies; the indicators; any ramps."""

    schema: Schema
    column: Integers  # of each input but the ramps, like the next two
    level: Integers
    scaling: Scaling
    kind: str = "linear"
    ranks: dict[int, Ranks] = field(default_factory=dict)  # by column, in place of its number
    ramps: dict[int, Ramps] = field(default_factory=dict)  # by column, besides its number

    @classmethod
    def learn(
        cls,
        schema: Schema,
        values: Cells,
        merged: MergedRows,
        *,
        standardize: bool,
        indicators: bool,
    ) -> "Encoding":
        statistics = ColumnStatistics.of(values, merged.counts, merged.index, schema.n_levels)
        inputs, gaps = [], []  # (column, level, offset, scale)
        for j, n_levels in enumerate(schema.n_levels):
            if n_levels:
                shares = statistics.level_shares[j]
                # Any two levels lie 2 apart, as in a balanced binary column once standardised.
                # Standardising each dummy would let the rarest levels have the largest effects.
                levels, scale = ([1], 0.5) if n_levels == 2 else (range(n_levels), 0.5**0.5)
                inputs += [(j, level, shares[level], scale) for level in levels]
            else:  # a constant column has no unit to go by, so it always maps to zero
                inputs.append((j, _NUMBER, statistics.mean[j], statistics.std[j] or np.inf))
            if indicators and 0 < statistics.missing_share[j] < 1:
                gaps.append((j, _INDICATOR, statistics.missing_share[j], 0.5))
        column, level, offset, scales = map(np.array, zip(*inputs, *gaps, strict=True))
        scaling = Scaling(offset, scales) if standardize else Scaling.identity(len(column))
        return cls(schema, column, level, scaling)

    def with_knots(self, kind: str, values: Cells, merged: MergedRows) -> "Encoding":
        """Return this linear encoding as one of `INPUT_ENCODINGS`."""
        if kind == "linear":
            return self
        stds = ColumnStatistics.of(values, merged.counts, merged.index).std
        varying = [j for j in self._numbers if stds[j]]
        samples = ColumnSample.of_columns(values, merged, varying)
        if kind == "quantile":
            ranks = {j: Ranks.of(sample, stds[j]) for j, sample in samples.items()}
            return self._transformed(kind, ranks, {})
        n_pieces = n_pieces_for(len(merged.index))
        return self._transformed(kind, {}, {j: Ramps.of(s, n_pieces) for j, s in samples.items()})

    def with_knots_of(self, other: "Encoding") -> "Encoding":
        """Return this linear encoding with `other`'s knots, so that its weights carry over."""
        scale = self.scaling.scale
        usable = {j for j, position in self._numbers.items() if np.isfinite(scale[position])}
        ranks = {j: each for j, each in other.ranks.items() if j in usable}
        ramps = {j: each for j, each in other.ramps.items() if j in usable}
        return self._transformed(other.kind, ranks, ramps)

    def _transformed(
        self, kind: str, ranks: dict[int, Ranks], ramps: dict[int, Ramps]
    ) -> "Encoding":
        is_ranked = self.is_numeric & np.isin(self.column, list(ranks))  # and so already scaled
        offset, scale = self.scaling.offset, self.scaling.scale
        scaling = Scaling(np.where(is_ranked, 0.0, offset), np.where(is_ranked, 1.0, scale))
        return replace(self, scaling=scaling, kind=kind, ranks=ranks, ramps=ramps)

    @cached_property
    def input_columns(self) -> Integers:
        """The column that each input reads."""
        return np.concatenate([self.column, *([j] * len(own) for j, own in self.ramps.items())])

    @property
    def n_inputs(self) -> int:
        return len(self.input_columns)

    @property
    def is_numeric(self) -> NDArray[np.bool_]:
        return np.asarray(self.level == _NUMBER)

    def layout(self) -> InputLayout:
        columns = [name if isinstance(name, str) else f"x{name}" for name in self.schema.names]
        suffixes = {_NUMBER: "", _INDICATOR: " is missing"}
        names = [
            columns[j] + (suffixes[level] if level < 0 else f"={self.schema.levels[j][level]}")
            for j, level in zip(self.column, self.level, strict=True)
        ]
        for j, own in self.ramps.items():
            names += [f"{columns[j]} from {a:.6g} to {b:.6g}" for a, b in pairwise(own.knots)]
        is_indicator = np.pad(self.level == _INDICATOR, (0, self.n_inputs - len(self.column)))
        plain = InputLayout.plain(names)
        return replace(
            plain,
            block=np.where(is_indicator, "missing_indicators", plain.block),
            column=np.where(is_indicator, -1, self.input_columns),
            # All of a column's ramps together vary as much as one input does.
            typical_variance=np.full(self.n_inputs, 1 / len(self.column)),
            initial_gain=np.where(is_indicator, _INDICATOR_GAIN, 1.0),
            column_names=tuple(columns),
        )

    def apply(self, completed: Floats, gaps: NDArray[np.bool_] | None = None) -> Floats:
        """Encode cells with no NaN; `gaps` says which of them were filled in."""
        inputs = completed
        if self.ranks or not self.is_numeric.all():
            inputs = completed[:, self.column].astype(np.float64)
            dummies, indicators = self.level >= 0, self.level == _INDICATOR
            inputs[:, dummies] = inputs[:, dummies] == self.level[dummies]
            inputs[:, indicators] = 0.0 if gaps is None else gaps[:, self.column[indicators]]
            for j, ranks in self.ranks.items():
                inputs[:, self._numbers[j]] = ranks(completed[:, j])
        inputs = self.scaling.apply(inputs)
        if not self.ramps:
            return inputs
        return np.hstack([inputs, *(own(completed[:, j]) for j, own in self.ramps.items())])

    def column_slopes(self, slopes: Floats, inputs: Floats) -> Floats:
        """Turn (n, m, n_inputs) slopes at `inputs` into slopes in the numeric columns."""
        result = np.full((*slopes.shape[:-1], len(self.schema.names)), np.nan)
        for j, position in self._numbers.items():
            offset, scale = self.scaling.offset[position], self.scaling.scale[position]
            number = inputs[:, position]
            result[..., j] = slopes[..., position] / scale
            if j in self.ranks:
                result[..., j] *= self.ranks[j].slopes_at(number)[:, None]
            if j in self.ramps:
                ramps = self.ramps[j]
                rises = ramps.slopes_at(number, Scaling(offset, scale).apply(ramps.knots))
                result[..., j] += np.vecdot(slopes[..., self._ramp_positions(j)], rises[:, None])
        return result

    def map_to(self, other: "Encoding") -> Affine:
        """Return the map from these inputs to `other`'s; those that it alone has become zero.

        Any knots must be `other`'s.
        """
        matrix, shift = np.zeros((self.n_inputs, other.n_inputs)), np.zeros(other.n_inputs)
        scale = np.nan_to_num(self.scaling.scale, posinf=0.0)
        for key in self._positions.keys() & other._positions.keys():
            own, theirs = self._positions[key], other._positions[key]
            unit = other.scaling.scale[theirs]
            matrix[own, theirs] = scale[own] / unit
            shift[theirs] = (self.scaling.offset[own] - other.scaling.offset[theirs]) / unit
        for j in self.ramps:
            matrix[self._ramp_positions(j), other._ramp_positions(j)] = 1.0
        return matrix, shift

    def _ramp_positions(self, column: int) -> Integers:
        first = len(self.column)
        return first + np.flatnonzero(self.input_columns[first:] == column)

    @cached_property
    def _numbers(self) -> dict[int, int]:
        """The position of each numeric column's own input."""
        return {int(self.column[i]): int(i) for i in np.flatnonzero(self.is_numeric)}

    @cached_property
    def _positions(self) -> dict[tuple[Any, ...], int]:
        """Key each input by what it means, which a level's code does not say."""

        def meaning(j: int, level: int) -> tuple[Any, ...]:
            if level >= 0:
                return j, "is", self.schema.levels[j][level]
            return j, level, level == _NUMBER and j in self.ranks

        pairs = zip(self.column.tolist(), self.level.tolist(), strict=True)
        return {meaning(*pair): position for position, pair in enumerate(pairs)}
