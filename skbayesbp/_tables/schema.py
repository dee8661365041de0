"""What each column of the training table holds, and how to read other tables like it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skbayesbp._backend import Floats, Integers
from skbayesbp._data import row_slices
from skbayesbp._tables import mistakes
from skbayesbp._tables.columns import Column, Table, columns_of, is_numeric_array

CategoricalFeatures: TypeAlias = str | Sequence[str] | ArrayLike


@dataclass(frozen=True)
class Schema:
    """Reads a table as one float per cell: a number, a level's position, or NaN."""

    names: tuple[str | int, ...]
    levels: dict[int, tuple[Any, ...]]  # of each categorical column
    empty: tuple[int, ...]  # columns that had no value in training; they read as zero

    @classmethod
    def learn(cls, table: Table, categorical: CategoricalFeatures, weights: Floats) -> "Schema":
        """Look at the rows of positive weight, and refuse columns that would be misread."""
        columns = columns_of(table)
        named = _named_positions(categorical, [column.name for column in columns])
        used = weights > 0
        levels, empty = {}, []
        for j, column in enumerate(columns):
            if j in named or not _holds_numbers(column):
                levels[j] = _learn_levels(column, weights, trusted=j in named)
                if not levels[j]:
                    del levels[j]
                    empty.append(j)
            elif not is_numeric_array(table) or np.isnan(table[used.argmax(), j]):
                numbers = column.numbers()[used]
                numbers = numbers[np.isfinite(numbers)]
                mistakes.warn_of_row_numbers(column, numbers)
                if not len(numbers):
                    empty.append(j)
        if len(empty) == len(columns):
            raise ValueError("Every cell of X is missing, so there is nothing to learn from.")
        if empty:
            warnings.warn(
                f"The columns {[columns[j].name for j in empty]} have no values, and are ignored. "
                "Drop them to silence this warning.",
                UserWarning,
                stacklevel=2,
            )
        return cls(tuple(column.name for column in columns), levels, tuple(empty))

    @property
    def n_levels(self) -> Integers:
        """Of each column; zero for a numeric one."""
        return np.array([len(self.levels.get(j, ())) for j in range(len(self.names))])

    def read(self, table: Table, used: NDArray[np.bool_] | None = None) -> Floats:
        """Return the cells; a numeric array is not copied. Warns of new levels in `used` rows."""
        if is_numeric_array(table) and not self.levels and not self.empty:
            values: Floats = table
        else:
            values = np.zeros(table.shape)
            unseen: dict[str | int, list[Any]] = {}
            for j, column in enumerate(columns_of(table)):
                if j in self.levels:
                    values[:, j], unseen[column.name] = _codes(column, self.levels[j], used)
                elif j not in self.empty:
                    values[:, j] = _numbers(column)
            _warn_of_unseen(unseen)
        self._refuse_cells(values, np.isinf, "infinity", "Replace it with NaN, or with a number.")
        return values

    def refuse_gaps(self, values: Floats) -> None:
        advice = "Fill the gaps, or set completer='auto'. A level unseen in training is a gap."
        self._refuse_cells(values, np.isnan, "NaN", advice)

    def _refuse_cells(self, values: Floats, is_bad: Any, what: str, advice: str) -> None:
        if bad := [self.names[j] for j in np.flatnonzero(columns_with(is_bad, values))]:
            raise ValueError(f"Input X contains {what}, in the columns {bad[:10]}. {advice}")


def columns_with(test: Any, values: Floats) -> NDArray[np.bool_]:
    """Return whether each column has a cell that passes `test`."""
    found = np.zeros(values.shape[1], dtype=bool)
    for rows in row_slices(*values.shape):
        if (cells := test(values[rows])).any():
            found |= cells.any(axis=0)
    return found


def _holds_numbers(column: Column) -> bool:
    if column.has_numeric_dtype:
        return True
    return not column.has_category_dtype and all(map(mistakes.is_number, column.distinct[0]))


def _numbers(column: Column) -> Floats:
    if not column.has_numeric_dtype:
        values = column.distinct[0]
        if not all(mistakes.is_number(value) or isinstance(value, bool) for value in values):
            raise mistakes.text_among_numbers(column, values, "It held numbers in training.")
    return column.numbers()


def _learn_levels(column: Column, weights: Floats, *, trusted: bool) -> tuple[Any, ...]:
    values, codes = column.distinct
    # A weight below one is no reason to think that a level is rare.
    copies = np.where(weights > 0, np.maximum(weights, 1), 0)
    counts = np.bincount(codes + 1, copies, len(values) + 1)[1:].astype(float)
    order = sorted(np.flatnonzero(counts), key=lambda i: _sort_key(values[i]))
    levels = tuple(values[i] for i in order)
    if levels and not trusted:
        mistakes.check_levels(column, levels, counts[order])
    mistakes.warn_of_near_duplicates(column, levels)
    return levels


def _sort_key(level: Any) -> tuple[bool, Any]:
    return (False, level) if mistakes.is_number(level) else (True, str(level))


def _codes(
    column: Column, levels: tuple[Any, ...], used: NDArray[np.bool_] | None
) -> tuple[Floats, list[Any]]:
    """Return the cells' positions in `levels`, and the values that are not among them."""
    values, codes = column.distinct
    position = {level: code for code, level in enumerate(levels)}
    known = np.array([*(position.get(value, np.nan) for value in values), np.nan])
    present = np.unique(codes if used is None else codes[used])
    return known[codes], [values[i] for i in present if i >= 0 and np.isnan(known[i])]


def _warn_of_unseen(unseen: dict[str | int, list[Any]]) -> None:
    if found := [f"{values[:5]} in column {name!r}" for name, values in unseen.items() if values]:
        warnings.warn(
            f"Levels that were not seen in training count as missing: {'; '.join(found)}. Check "
            "their spelling, case and spaces, or refit with rows that have them.",
            UserWarning,
            stacklevel=3,
        )


def _named_positions(categorical: Any, names: list[str | int]) -> set[int]:
    if isinstance(categorical, str) and categorical == "from_dtype":
        return set()
    if isinstance(categorical, str) or not np.iterable(categorical):
        raise ValueError(
            "categorical_features must be 'from_dtype', or a list of column names, of positions "
            f"or of one boolean per column; got {categorical!r}."
        )
    keys = list(categorical)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(names):
            raise ValueError(
                f"categorical_features has {len(keys)} booleans, but X has {len(names)} columns."
            )
        return {j for j, flag in enumerate(keys) if flag}
    positions = set()
    for key in keys:
        if isinstance(key, Integral) and 0 <= int(key) < len(names):
            positions.add(int(key))
        elif isinstance(key, str) and key in names:
            positions.add(names.index(key))
        else:
            raise ValueError(f"categorical_features names {key!r}, but X has the columns {names}.")
    return positions
