"""Turn a table's cells into a network's inputs: scaled numbers, dummies, ramps and waves."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.layouts import Affine, InputLayout
from skbayesbp._inputs.cycles import Cycles
from skbayesbp._inputs.knots import Bends, ColumnSample, Ramps, Ranks, n_pieces_for
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling, Squash
from skbayesbp._inputs.shared import Fingerprinted
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.cells import Cells, ColumnStatistics
from skbayesbp._inputs.tables.levels import MOST_DUMMIES

INPUT_ENCODINGS = ("linear", "quantile", "tempered", "piecewise")
# In place of a level. A column that is looked up keeps one input, which is always zero.
_NUMBER, _INDICATOR, _LOOKED_UP = -1, -2, -3
# Indicators start nearly switched off, since most gaps say nothing about the target.
_INDICATOR_GAIN = 0.1
_REACH = 0.03  # of the range, which is about how far beyond it a number that levels off can go


@dataclass(frozen=True)
class Encoding(Fingerprinted):
    """The columns in their order, each as a number or as dummies; indicators; ramps; waves.

    The dictionaries go by column. An ordered category is its level's position, with ramps.
    """

    schema: Schema
    column: Integers  # of each input but the ramps and the waves, like the next two
    level: Integers
    scaling: Scaling
    kind: str
    ranks: dict[int, Ranks]  # in place of the number
    ramps: dict[int, Ramps]  # besides the number
    cycles: dict[int, Cycles]  # likewise
    squashes: dict[int, Squash]  # before all but the cycles
    # How many effects a column has: one for each level, and then one for each training row
    # that lacks its level. The position of a row's effect follows the inputs.
    lookups: dict[int, int]
    directions: dict[int, int]  # 1 or -1, of the columns that predictions are monotone in

    @classmethod
    def learn(
        cls,
        schema: Schema,
        values: Cells,
        merged: MergedRows,
        *,
        standardize: bool,
        indicators: bool,
        all_dummies: bool,
        squashes: bool,
        directions: dict[int, int],
    ) -> "Encoding":
        """With `squashes`, wild cells are drawn in, and have no say in the scaling."""
        assert schema.ranges is not None
        statistics = ColumnStatistics.of(values, merged.counts, merged.index, schema.n_levels)
        missing, fences = statistics.missing_share, schema.ranges.fences
        ordinary, squashed = schema.ranges.without_wild_cells(values), {}
        if squashes and standardize and ordinary is not values:
            statistics = ColumnStatistics.of(ordinary, merged.counts, merged.index, schema.n_levels)
            wild = [j for j in schema.ranges.wild_columns if statistics.std[j] > 0]
            squashed = {j: Squash(fences[0, j], fences[1, j], statistics.std[j]) for j in wild}

        ordered = [] if all_dummies else list(schema.ordered)
        inputs, gaps, lookups = [], [], {}  # the first two hold (column, level, offset, scale)
        for j, n_levels in enumerate(schema.n_levels.tolist()):
            if not n_levels or j in ordered:
                # A constant column has no unit to go by, so it always maps to zero.
                inputs.append((j, _NUMBER, statistics.mean[j], statistics.std[j] or np.inf))
            elif n_levels > MOST_DUMMIES and not all_dummies:
                inputs.append((j, _LOOKED_UP, 0.0, 1.0))
                lookups[j] = n_levels + int(np.isnan(values[:, j][merged.index]).sum())
            else:
                shares = statistics.level_shares[j]
                # Any two levels lie 2 apart, as in a balanced binary column once standardised.
                # Standardising each dummy would let the rarest levels have the largest effects.
                levels, scale = ([1], 0.5) if n_levels == 2 else (range(n_levels), 0.5**0.5)
                inputs += [(j, level, shares[level], scale) for level in levels]
            if indicators and 0 < missing[j] < 1:
                gaps.append((j, _INDICATOR, missing[j], 0.5))
        column, level, offset, scales = map(np.array, zip(*inputs, *gaps, strict=True))
        scaling = Scaling(offset, scales) if standardize else Scaling.identity(len(column))

        samples = ColumnSample.of_columns(ordinary, merged, [*ordered, *schema.clocks])
        ramps, cycles = {}, {}
        for j, sample in samples.items():
            if j in ordered:
                ramps[j] = Ramps.of(sample, sample.knots_of_levels())
            elif j not in directions and (own := Cycles.of(sample.cells, schema.clocks[j])):
                cycles[j] = own
        by_column = ramps, cycles, squashed, lookups, directions
        return cls(schema, column, level, scaling, "linear", {}, *by_column)

    def with_knots(self, kind: str, values: Cells, merged: MergedRows) -> "Encoding":
        """Return this linear encoding as one of `INPUT_ENCODINGS`."""
        if kind == "linear":
            return self
        assert self.schema.ranges is not None
        values = self.schema.ranges.without_wild_cells(values)
        stds = ColumnStatistics.of(values, merged.counts, merged.index).std
        varying = [j for j in self._numbers if stds[j] and j not in self.schema.levels]
        samples = ColumnSample.of_columns(values, merged, varying)
        if kind != "piecewise":
            of = partial(Ranks.of, is_tempered=kind == "tempered")
            ranks = {j: of(sample, stds[j]) for j, sample in samples.items()}
            return self._transformed(kind, ranks, self.ramps)
        n_pieces = n_pieces_for(len(merged.index))
        ramps = {j: Ramps.of(sample, sample.knots(n_pieces)) for j, sample in samples.items()}
        return self._transformed(kind, {}, self.ramps | ramps)

    def levelling_off(self) -> "Encoding":
        """Let the numbers, times aside, hardly grow beyond their ordinary range."""
        assert self.schema.ranges is not None
        low, high = self.schema.ranges.ordinary
        numbers = (
            j for j in self._numbers if j not in self.schema.levels and j not in self.schema.clocks
        )
        own = {
            j: Squash(low[j], high[j], _REACH * (high[j] - low[j]))
            for j in numbers
            if np.isfinite(high[j] - low[j])
        }
        return replace(self, squashes=self.squashes | own)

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
        return np.concatenate([self.column, *([j] * len(own) for j, own in self._expansions)])

    @property
    def input_directions(self) -> Floats | None:
        """Every input that reads such a column rises with it; whether it is missing does not."""
        if not self.directions:
            return None
        directions = np.array([self.directions.get(j, 0.0) for j in self.input_columns.tolist()])
        directions[np.flatnonzero(self.level == _INDICATOR)] = 0.0
        return directions

    @property
    def n_inputs(self) -> int:
        return len(self.input_columns)

    @property
    def is_numeric(self) -> NDArray[np.bool_]:
        return np.asarray(self.level == _NUMBER)

    @property
    def is_continuous(self) -> NDArray[np.bool_]:
        """Which of all the inputs a basis should expand."""
        is_number = self.is_numeric & ~np.isin(self.column, list(self.schema.levels))
        return np.pad(is_number, (0, self.n_inputs - len(self.column)))

    @property
    def is_trend(self) -> NDArray[np.bool_]:
        """Which of all the inputs are times that go on, and not round."""
        going_on = [j for j, clock in self.schema.clocks.items() if clock.kind == "dates"]
        return self.is_continuous & np.isin(self.input_columns, going_on)

    def layout(self) -> InputLayout:
        columns = [name if isinstance(name, str) else f"x{name}" for name in self.schema.names]
        suffixes = {_NUMBER: "", _INDICATOR: " is missing", _LOOKED_UP: " (looked up)"}
        names = [
            columns[j] + (suffixes[level] if level < 0 else f"={self.schema.levels[j][level]}")
            for j, level in zip(self.column, self.level, strict=True)
        ]
        for j, ramps in self.ramps.items():
            ends = [self._knot_name(j, knot) for knot in ramps.knots]
            names += [f"{columns[j]} from {a} to {b}" for a, b in pairwise(ends)]
        first_wave = len(names)
        for j, cycles in self.cycles.items():
            names += [f"{columns[j]} {label}" for label in cycles.labels]

        plain = InputLayout.plain(names)
        block, column = plain.block.copy(), self.input_columns.copy()
        for j in self.schema.clocks:
            block[column == j] = f"{columns[j]} trend"
        # Waves and indicators keep their groups under any prior.
        column[first_wave:] = -1
        block[first_wave:] = [
            f"{columns[j]} {name}" for j, own in self.cycles.items() for name in own.names * 2
        ]
        is_indicator = np.pad(self.level == _INDICATOR, (0, self.n_inputs - len(self.column)))
        return replace(
            plain,
            block=np.where(is_indicator, "missing_indicators", block),
            column=np.where(is_indicator, -1, column),
            # All of a column's ramps together vary as much as one input does.
            typical_variance=np.full(self.n_inputs, 1 / len(self.column)),
            initial_gain=np.where(is_indicator, _INDICATOR_GAIN, 1.0),
            column_names=tuple(columns),
        )

    def apply(self, completed: Floats, gaps: NDArray[np.bool_] | None = None) -> Floats:
        """Encode cells with no NaN; `gaps` says which of them were filled in."""
        inputs = tamed = self._squashed(completed)
        ranked, dummies, indicators, looked_up = self._places
        if any(map(len, self._places)):
            inputs = tamed[:, self.column].astype(np.float64, copy=False)
            inputs[:, dummies] = inputs[:, dummies] == self.level[dummies]
            inputs[:, indicators] = 0.0 if gaps is None else gaps[:, self.column[indicators]]
            inputs[:, looked_up] = 0.0
            if self.ranks:
                inputs[:, ranked] = self._bends.scores(tamed)
        parts = [
            self.scaling.apply(inputs),
            *([self._bends.rises(completed)] if self.ramps else ()),
        ]
        parts += [cycles(completed[:, j]) for j, cycles in self.cycles.items()]
        for j in self.lookups:
            is_new = completed[:, [j]] >= len(self.schema.levels[j])
            is_unknown = is_new if gaps is None else is_new | gaps[:, [j]]
            parts.append(np.where(is_unknown, -1.0, completed[:, [j]]))
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def column_slopes(self, slopes: Floats, inputs: Floats, completed: Floats) -> Floats:
        """Turn (n, m, n_inputs) slopes at `inputs` into slopes in the numeric columns."""
        result = np.full((*slopes.shape[:-1], len(self.schema.names)), np.nan)
        for j, position in self._numbers.items():
            if j in self.schema.levels:
                continue
            result[..., j] = slopes[..., position] / self.scaling.scale[position]
            if j in self.ranks:
                result[..., j] *= self.ranks[j].slopes_at(inputs[:, position])[:, None]
            if j in self.squashes:
                result[..., j] *= self.squashes[j].slopes_at(completed[:, j])[:, None]
        for (j, expansion), span in zip(self._expansions, self._spans, strict=True):
            rises = expansion.slopes_at(completed[:, j])
            result[..., j] += np.vecdot(slopes[..., span], rises[:, None])
        return result

    def map_to(self, other: "Encoding") -> Affine:
        """Return the map from these inputs to `other`'s; those that it alone has become zero.

        Any knots must be `other`'s.
        """
        matrix, shift = np.zeros((self.n_inputs, other.n_inputs)), np.zeros(other.n_inputs)
        scale = np.nan_to_num(self.scaling.scale, posinf=0.0)
        for key in self._positions.keys() & other._positions.keys():
            own, theirs = self._positions[key], other._positions[key]
            if own >= len(self.column):
                matrix[own, theirs] = 1.0
                continue
            unit = other.scaling.scale[theirs]
            matrix[own, theirs] = scale[own] / unit
            shift[theirs] = (self.scaling.offset[own] - other.scaling.offset[theirs]) / unit
        return matrix, shift

    def _squashed(self, cells: Floats) -> Floats:
        if not self.squashes:
            return cells
        cells = cells.astype(np.float64)
        for j, squash in self.squashes.items():
            cells[:, j] = squash(cells[:, j])
        return cells

    def _knot_name(self, j: int, knot: float) -> str:
        is_level = j in self.schema.levels
        return str(self.schema.levels[j][int(knot)]) if is_level else self.schema.shown(j, knot, 6)

    @cached_property
    def _bends(self) -> Bends:
        return Bends(self.ranks, self.ramps)

    @cached_property
    def _places(self) -> list[Integers]:
        """The inputs that are ranks, dummies, indicators, and stand-ins for looked-up columns."""
        kinds = self.level >= 0, self.level == _INDICATOR, self.level == _LOOKED_UP
        ranked = np.array([self._numbers[j] for j in self.ranks], np.intp)
        return [ranked, *map(np.flatnonzero, kinds)]

    @property
    def _expansions(self) -> list[tuple[int, Ramps | Cycles]]:
        return [*self.ramps.items(), *self.cycles.items()]

    @property
    def _spans(self) -> list[slice]:
        """Where the inputs of each of those stand."""
        ends = np.cumsum([len(self.column), *(len(own) for _, own in self._expansions)])
        return [slice(*pair) for pair in pairwise(ends.tolist())]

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

        keys = list(map(meaning, self.column.tolist(), self.level.tolist()))
        keys += [(j, "ramp", i) for j, ramps in self.ramps.items() for i in range(len(ramps))]
        keys += [(j, "wave", label) for j, own in self.cycles.items() for label in own.labels]
        return {key: position for position, key in enumerate(keys)}
