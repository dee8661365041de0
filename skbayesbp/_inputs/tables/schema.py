"""What each column of the training table holds, and how to read other tables like it."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.user_warnings import Warn, warn_user
from skbayesbp._inputs.tables import mistakes
from skbayesbp._inputs.tables.cells import Cells, LazyCells, columns_with, is_finite
from skbayesbp._inputs.tables.columns import Column, Table, columns_of, is_numeric_array

CategoricalFeatures: TypeAlias = str | Sequence[str] | ArrayLike


@dataclass(frozen=True)
class Schema:
    """Reads a table as one float per cell: a number, a level's position, or NaN."""

    names: tuple[str | int, ...]
    levels: dict[int, tuple[Any, ...]]  # of each categorical column
    empty: tuple[int, ...]  # columns that had no value in training; they read as zero

    @classmethod
    def learn(
        cls, table: Table, categorical: CategoricalFeatures, weights: Floats, warn: Warn
    ) -> "Schema":
        """Look at the rows of positive weight, and refuse columns that would be misread."""
        used, levels = weights > 0, {}
        is_plain = is_numeric_array(table)
        names: list[str | int] = (
            list(range(table.shape[1])) if is_plain else [c.name for c in columns_of(table)]
        )
        named = _named_positions(categorical, names)
        is_seen = np.ones(len(names), dtype=bool)
        if is_plain and not named:
            if not is_finite(table):
                is_seen = columns_with(
                    lambda cells: ~np.isnan(cells), LazyCells(table), np.flatnonzero(used)
                )
        else:
            for j, column in enumerate(columns_of(table)):
                if j in named or not holds_numbers(column):
                    levels[j] = _learn_levels(column, weights, trusted=j in named)
                    mistakes.warn_of_near_duplicates(column, levels[j], warn)
                    is_seen[j] = bool(levels[j])
                else:
                    numbers = column.numbers()[used]
                    is_seen[j] = not np.isnan(numbers).all()
                    mistakes.warn_of_row_numbers(column, numbers[np.isfinite(numbers)], warn)
        empty = np.flatnonzero(~is_seen).tolist()
        if not is_seen.any():
            raise ValueError("Every cell of X is missing, so there is nothing to learn from.")
        if empty:
            warn(
                UserWarning(
                    f"The columns {[names[j] for j in empty]} have no values, and are ignored. "
                    "Drop them to silence this warning."
                )
            )
        return cls(tuple(names), {j: own for j, own in levels.items() if own}, tuple(empty))

    @property
    def n_levels(self) -> Integers:
        """Of each column; zero for a numeric one."""
        return np.array([len(self.levels.get(j, ())) for j in range(len(self.names))])

    def read(
        self, table: Table, used: NDArray[np.bool_] | None = None, warn: Warn = warn_user
    ) -> Cells:
        """Return the cells; a numeric array is not copied. Warns of new levels in `used` rows."""
        if is_numeric_array(table) and not self.levels:
            is_ready = isinstance(table, np.ndarray) and not self.empty
            values = table if is_ready else LazyCells(table, self.empty)
        else:
            values = np.zeros(table.shape)
            unseen: dict[str | int, list[Any]] = {}
            for j, column in enumerate(columns_of(table)):
                if j in self.levels:
                    values[:, j], unseen[column.name] = _codes(column, self.levels[j], used)
                elif j not in self.empty:
                    values[:, j] = _numbers(column)
            _warn_of_unseen(unseen, warn)
        self._refuse_cells(values, np.isinf, "infinity", "Replace it with NaN, or with a number.")
        return values

    def refuse_gaps(self, values: Cells) -> None:
        advice = "Fill the gaps, or set completer='auto'. A level unseen in training is a gap."
        self._refuse_cells(values, np.isnan, "NaN", advice)

    def _refuse_cells(self, values: Cells, is_bad: Any, what: str, advice: str) -> None:
        if is_finite(values):
            return
        if bad := [self.names[j] for j in np.flatnonzero(columns_with(is_bad, values))]:
            raise ValueError(f"Input X contains {what}, in the columns {bad[:10]}. {advice}")


def holds_numbers(column: Column) -> bool:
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


def _warn_of_unseen(unseen: dict[str | int, list[Any]], warn: Warn) -> None:
    if found := [f"{values[:5]} in column {name!r}" for name, values in unseen.items() if values]:
        warn(
            UserWarning(
                f"Levels that were not seen in training count as missing: {'; '.join(found)}. "
                "Check their spelling, case and spaces, or refit with rows that have them."
            )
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
