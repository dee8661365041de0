"""Write values back into a table of the user's own kind."""

import datetime as dt
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from numpy.typing import NDArray

from skbayesbp._core.backend import Integers
from skbayesbp._inputs.tables.columns import (
    Column,
    Table,
    columns_of,
    is_frame,
    is_numeric_array,
    names_of,
)
from skbayesbp._inputs.tables.labels import plain_label
from skbayesbp._inputs.tables.time_text import parsed_times
from skbayesbp._inputs.tables.times import as_time


def with_cells(table: Table, rows: Integers, new_cells: dict[int, NDArray[Any]]) -> Table:
    """Return a copy of `rows` of `table`, with the gaps of some columns filled.

    `new_cells` holds, for each of those columns, a value for every gap in the copy.
    """
    if is_pandas_dataframe(table):  # narwhals would lose its index and its categories
        copy = table.iloc[rows].copy()
    else:
        copy = nw.from_native(table)[rows].to_native() if is_frame(table) else table[rows]
    if not is_frame(copy) and new_cells and copy.dtype.kind != "f":
        copy = copy.astype(object)
    columns = columns_of(copy)
    for j, new in new_cells.items():
        column = columns[j]
        cells = _in_own_types(column, new) if new.dtype == object else new
        if is_pandas_dataframe(copy):
            copy.isetitem(j, _pandas_series(_filled(column, cells), column))
        elif is_frame(copy):
            copy = nw.from_native(copy).with_columns(_series(cells, column)).to_native()
        else:
            copy[:, j] = _filled(column, cells)
    return copy


def table_like(table: Table, columns: list[list[Any]]) -> Table:
    """Return a table of the same kind and names, that holds `columns`."""
    if not is_frame(table):
        return np.array(columns, dtype=np.float64 if is_numeric_array(table) else object).T
    by_name = dict(zip(names_of(table), columns, strict=True))
    return nw.from_dict(by_name, backend=nw.get_native_namespace(table)).to_native()


def column_like(column: Column, values: list[Any]) -> Column:
    if isinstance(column.data, np.ndarray):
        return Column(column.name, np.fromiter(values, dtype=object))
    return Column(column.name, nw.new_series("values", values, backend=column.data.implementation))


def _in_own_types(column: Column, cells: NDArray[Any]) -> NDArray[Any]:
    """Turn plain labels back into the column's own values."""
    own = column.distinct[0]
    if column.has_category_dtype and column.data.implementation.is_pandas():
        own = list(column.data.to_native().cat.categories)
    by_label: dict[Any, Any] = {plain_label(value): value for value in own}
    if column.has_time_dtype or any(as_time(value) is not None for value in own[:1]):
        texts = [cell for cell in set(cells) if isinstance(cell, str) and cell not in by_label]
        by_label |= zip(texts, parsed_times(texts, None)[0], strict=True)
    if own and type(own[0]) is dt.date:
        by_label |= {cell: cell.date() for cell in set(cells) if isinstance(cell, dt.datetime)}
    return np.fromiter((by_label.get(cell, cell) for cell in cells), dtype=object)


def _filled(column: Column, cells: NDArray[Any]) -> NDArray[Any]:
    is_typed = isinstance(column.data, nw.Series) and column.data.dtype.is_numeric()
    if (is_typed or column.has_numeric_dtype) and cells.dtype.kind == "f":
        filled = column.numbers().copy()
    else:
        filled, values = np.fromiter(column.objects(), dtype=object), column.distinct[0]
        if values and all(isinstance(value, str) for value in values):
            cells = np.fromiter(map(str, cells.tolist()), dtype=object)
    filled[column.gaps()] = cells
    return filled


def _keeps_dtype(filled: NDArray[Any], column: Column) -> bool:
    """A mean does not fit among integers, nor a level in a column that held only NaN."""
    return bool(column.data.dtype.is_float() if filled.dtype.kind == "f" else column.distinct[0])


def _pandas_series(filled: NDArray[Any], column: Column) -> Any:
    old = column.data.to_native()
    series = type(old)(filled, index=old.index)
    if column.has_category_dtype:
        new = [level for level in series.unique() if level not in old.dtype.categories]
        return series.astype(old.cat.add_categories(new).dtype)
    return series.astype(old.dtype) if _keeps_dtype(filled, column) else series.infer_objects()


def _series(cells: NDArray[Any], column: Column) -> Any:
    dtype = column.data.dtype
    if column.has_time_dtype:  # Python's own times would drop the observed nanoseconds
        times = [each.astimezone(dt.UTC) if getattr(each, "tzinfo", 0) else each for each in cells]
        gaps = np.flatnonzero(column.gaps()).tolist()
        return column.data.scatter(gaps, column_like(column, times).data.cast(dtype))
    filled = _filled(column, cells)
    series = column_like(column, filled.tolist()).data.alias(column.name)
    return series.cast(dtype) if _keeps_dtype(filled, column) and dtype != nw.Unknown else series
