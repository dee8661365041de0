"""A column of numbers, levels or times as the axis of a plot."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.columns import Column, is_number
from skbayesbp._inputs.tables.filling import column_like
from skbayesbp._inputs.tables.levels import MOST_DUMMIES
from skbayesbp._inputs.tables.times import Clock

_N_POINTS, _MOST_TIMES = 200, 4000  # cycles need far more points than a curve


@dataclass(frozen=True)
class NumberAxis:
    column: Column

    def typical(self) -> Any:
        return float(np.nanmedian(self.column.numbers())) if self.column.distinct[0] else np.nan

    def default_grid(self) -> list[Any]:
        low, high = np.nanmin(self.column.numbers()), np.nanmax(self.column.numbers())
        return list(np.linspace(low - (high - low) / 10, high + (high - low) / 10, _N_POINTS))

    def shown(self, values: list[Any]) -> NDArray[Any]:
        return np.array(values, dtype=float)

    def are_drawn(self, grid: list[Any]) -> NDArray[np.bool_]:
        """Say which of the column's cells have a place on the axis."""
        return ~self.column.gaps()


class LevelAxis(NumberAxis):
    def typical(self) -> Any:
        return next(iter(self._commonest()), np.nan)

    def default_grid(self) -> list[Any]:
        order = self.column.declared_order
        return sorted(self._commonest()[:MOST_DUMMIES], key=order.index if order else str)

    def shown(self, values: list[Any]) -> NDArray[Any]:
        return np.array(values, dtype=str)

    def are_drawn(self, grid: list[Any]) -> NDArray[np.bool_]:
        values, codes = self.column.distinct
        return np.array([*(value in grid for value in values), False])[codes]

    def _commonest(self) -> list[Any]:
        values, codes = self.column.distinct
        return [values[i] for i in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")]


@dataclass(frozen=True)
class TimeAxis(NumberAxis):
    clock: Clock

    def typical(self) -> Any:
        times = self.default_grid()
        return times[len(times) // 2] if times else np.nan

    def default_grid(self) -> list[Any]:
        values = self.column.distinct[0]
        order = np.argsort(self.shown(values))
        return [values[i] for i in order[:: 1 + len(order) // _MOST_TIMES]]

    def shown(self, values: list[Any]) -> NDArray[Any]:
        days = self.clock.read(column_like(self.column, values))
        if self.clock.kind == "dates":
            return self.clock.values(days).astype("M8[s]")
        return days if self.clock.kind == "durations" else 24 * days


def axis_of(column: Column, position: int, schema: Schema | None) -> NumberAxis:
    """`schema` is None if transformers stand between the column and the network."""
    if schema is None:
        are_numbers = not column.has_category_dtype and all(map(is_number, column.distinct[0]))
        return NumberAxis(column) if are_numbers else LevelAxis(column)
    if position in schema.clocks:
        return TimeAxis(column, schema.clocks[position])
    is_idle_text = position in schema.empty and not column.has_numeric_dtype
    return LevelAxis(column) if position in schema.levels or is_idle_text else NumberAxis(column)
