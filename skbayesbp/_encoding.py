"""Turn a table's cells into a network's inputs: dummies, gap indicators and scaling."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._backend import Floats, Integers
from skbayesbp._layouts import Affine, InputLayout
from skbayesbp._merging import MergedRows
from skbayesbp._scaling import Scaling
from skbayesbp._tables import Schema
from skbayesbp._tables.cells import Cells, ColumnStatistics

_NUMBER, _INDICATOR = -1, -2  # in place of a level
# Indicators start nearly switched off, since most gaps say nothing about the target.
_INDICATOR_GAIN = 0.1


@dataclass(frozen=True)
class Encoding:
    """The columns in their order, each as a number or as dummies; then the indicators."""

    schema: Schema
    column: Integers  # of each input
    level: Integers  # of each input
    scaling: Scaling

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

    @property
    def n_inputs(self) -> int:
        return len(self.column)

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
        plain, is_indicator = InputLayout.plain(names), self.level == _INDICATOR
        return replace(
            plain,
            block=np.where(is_indicator, "missing_indicators", plain.block),
            column=np.where(is_indicator, -1, self.column),
            initial_gain=np.where(is_indicator, _INDICATOR_GAIN, 1.0),
            column_names=tuple(columns),
        )

    def apply(self, completed: Floats, gaps: NDArray[np.bool_] | None = None) -> Floats:
        """Encode cells with no NaN; `gaps` says which of them were filled in."""
        if self.is_numeric.all():
            return self.scaling.apply(completed)
        inputs = completed[:, self.column].astype(np.float64)
        dummies, indicators = self.level >= 0, self.level == _INDICATOR
        inputs[:, dummies] = inputs[:, dummies] == self.level[dummies]
        inputs[:, indicators] = 0.0 if gaps is None else gaps[:, self.column[indicators]]
        return self.scaling.apply(inputs)

    def column_slopes(self, slopes: Floats) -> Floats:
        """Turn slopes in the inputs, on the last axis, into slopes in the numeric columns."""
        numeric = self.is_numeric
        result = np.full((*slopes.shape[:-1], len(self.schema.names)), np.nan)
        result[..., self.column[numeric]] = slopes[..., numeric] / self.scaling.scale[numeric]
        return result

    def map_to(self, other: "Encoding") -> Affine:
        """Return the map from these inputs to `other`'s; those that it alone has become zero."""
        matrix, shift = np.zeros((self.n_inputs, other.n_inputs)), np.zeros(other.n_inputs)
        scale = np.nan_to_num(self.scaling.scale, posinf=0.0)
        for key in self._positions.keys() & other._positions.keys():
            own, theirs = self._positions[key], other._positions[key]
            matrix[own, theirs] = scale[own] / other.scaling.scale[theirs]
            shift[theirs] = self.scaling.offset[own] - other.scaling.offset[theirs]
        return matrix, shift / other.scaling.scale

    @cached_property
    def _positions(self) -> dict[tuple[Any, ...], int]:
        """Key each input by what it means, which a level's code does not say."""
        levels = self.schema.levels
        pairs = enumerate(zip(self.column.tolist(), self.level.tolist(), strict=True))
        return {
            (j, level) if level < 0 else (j, "is", levels[j][level]): position
            for position, (j, level) in pairs
        }
