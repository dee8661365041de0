"""A column of numbers, levels or times as the axis of a curve."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from skbayesbp._estimators.base import fitted_model
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.columns import Column, is_number
from skbayesbp._inputs.tables.filling import column_like
from skbayesbp._inputs.tables.levels import MOST_DUMMIES
from skbayesbp._inputs.tables.times import Clock
from skbayesbp._meta_estimators.wrappers import best_network, preprocessing_steps, unwrapped

_N_POINTS, _MOST_TIMES = 200, 4000  # cycles need far more points than a curve


@dataclass(frozen=True)
class NumberAxis:
    column: Column

    def typical(self) -> Any:
        return float(np.nanmedian(self.column.numbers())) if self.column.distinct[0] else np.nan

    def default_grid(self, n_points: int | None = None) -> list[Any]:
        if not self.column.distinct[0]:
            return []
        low, high = np.nanmin(self.column.numbers()), np.nanmax(self.column.numbers())
        if low == high or np.isin(self.column.distinct[0], (low, high)).all():
            return list(np.unique([low, high]))
        return list(np.linspace(low, high, n_points or _N_POINTS))

    def shown(self, values: list[Any]) -> NDArray[Any]:
        return np.array(values, dtype=float)

    def grid(self, asked: ArrayLike | None, n_points: int | None = None) -> list[Any]:
        points = self.default_grid(n_points) if asked is None else list(np.array(asked, object))
        if not points:
            raise ValueError(f"{self.column} has no values to vary over. Pass some as grid.")
        return points

    def cells(self) -> NDArray[Any]:
        """Return what the column shows in each row; anything at a gap."""
        values, codes = self.column.distinct
        return self.shown(values)[codes] if values else np.zeros(len(codes))

    def are_drawn(self, grid: list[Any]) -> NDArray[np.bool_]:
        """Say which of the column's cells have a place on the axis."""
        return ~self.column.gaps()


class LevelAxis(NumberAxis):
    def typical(self) -> Any:
        return next(iter(self._commonest()), np.nan)

    def default_grid(self, n_points: int | None = None) -> list[Any]:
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

    def default_grid(self, n_points: int | None = None) -> list[Any]:
        values = self.column.distinct[0]
        order = np.argsort(self.shown(values))
        places = np.linspace(0, len(order) - 1, min(len(order), n_points or _MOST_TIMES))
        return [values[i] for i in order[places.round().astype(int)]]

    def shown(self, values: list[Any]) -> NDArray[Any]:
        days = self.clock.read(column_like(self.column, values))
        if self.clock.kind == "dates":
            return self.clock.values(days).astype("M8[s]")
        return days if self.clock.kind == "durations" else 24 * days


def axes_of(estimator: Any, columns: list[Column]) -> list[NumberAxis]:
    final, steps = unwrapped(estimator)
    schema = fitted_model(best_network(estimator)).inputs.encoding.schema
    known = None if steps or preprocessing_steps(final) else schema
    return [_axis_of(column, j, known) for j, column in enumerate(columns)]


def position_of(feature: int | str, columns: list[Column], what: str = "feature") -> int:
    names = [column.name for column in columns]
    if isinstance(feature, str) and feature not in names:
        raise ValueError(f"{what}={feature!r} is not among the columns {names}.")
    position = names.index(feature) if isinstance(feature, str) else feature
    return int(check_scalar(position, what, Integral, min_val=0, max_val=len(names) - 1))


def label_of(column: Column) -> str:
    return column.name if isinstance(column.name, str) else f"x{column.name}"


def _axis_of(column: Column, position: int, schema: Schema | None) -> NumberAxis:
    """`schema` is None if transformers stand between the column and the network."""
    if schema is None:
        are_numbers = not column.has_category_dtype and all(map(is_number, column.distinct[0]))
        return NumberAxis(column) if are_numbers else LevelAxis(column)
    if position in schema.clocks:
        return TimeAxis(column, schema.clocks[position])
    is_idle_text = position in schema.empty and not column.has_numeric_dtype
    return LevelAxis(column) if position in schema.levels or is_idle_text else NumberAxis(column)
