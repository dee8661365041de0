"""One view of the columns of pandas frames, polars frames and arrays, importing neither."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.validation import is_missing

Table: TypeAlias = Any  # a pandas or polars DataFrame, a 2-D array or a CSR matrix


def library_of(table: Table) -> str:
    for name in ("pandas", "polars"):
        if name in sys.modules and isinstance(table, sys.modules[name].DataFrame):
            return name
    return "numpy"


def as_table(X: Any, *, sparse: bool = True) -> Table:
    """Return a frame as it is, and anything else as a 2-D array or a CSR matrix."""
    if library_of(X) != "numpy":
        if 0 in X.shape:
            raise ValueError(
                f"X has shape {X.shape}; it needs at least one row and one column. If it came "
                "from a file, check the separator and the header row that it was read with."
            )
        return X
    if isinstance(X, np.ma.MaskedArray):  # scikit-learn would read the values under the mask
        X = np.ma.filled(X.astype(float if X.dtype.kind in "iuf" else object), np.nan)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # or the numbers among the text would become text
    return check_array(
        X, "csr" if sparse else False, dtype=None, ensure_all_finite=False, input_name="X"
    )


def is_numeric_array(table: Table) -> bool:
    return issparse(table) or (isinstance(table, np.ndarray) and table.dtype.kind in "iuf")


@dataclass(frozen=True)
class Column:
    """A pandas or polars Series, or a 1-D array."""

    name: str | int
    data: Any

    def __str__(self) -> str:
        return f"Column {self.name!r}"

    @property
    def has_numeric_dtype(self) -> bool:
        dtype = self.data.dtype
        return bool(dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "iuf")

    @property
    def has_category_dtype(self) -> bool:
        return str(self.data.dtype).lower().startswith(("categor", "enum", "dictionary"))

    def numbers(self) -> Floats:
        """Return the cells of a column that holds nothing but numbers and gaps."""
        if not self.has_numeric_dtype:
            values, codes = self.distinct
            return np.array([*values, np.nan], dtype=np.float64)[codes]
        if hasattr(self.data, "iloc"):
            return np.asarray(self.data.to_numpy(dtype=np.float64, na_value=np.nan))
        return np.asarray(self.data).astype(np.float64)

    def objects(self) -> list[Any]:
        if hasattr(self.data, "to_list"):
            return list(self.data.to_list())
        # `tolist` would turn fine-grained dates into integers.
        return list(self.data if self.data.dtype.kind in "mM" else self.data.tolist())

    @cached_property
    def distinct(self) -> tuple[list[Any], Integers]:
        """The distinct values, and each cell's position among them; -1 at a gap."""
        cells = self.objects()
        try:
            position = dict.fromkeys(cells, -1)
        except TypeError as error:
            raise TypeError(
                f"{self} holds an {error}. Each cell of the argument must be a string, a number "
                "or missing: spread such cells over several columns."
            ) from None
        values = [value for value in position if not is_missing(value)]
        position.update(zip(values, range(len(values)), strict=True))
        return values, np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))


def columns_of(table: Table) -> list[Column]:
    library = library_of(table)
    if library == "pandas":
        return [Column(name, table.iloc[:, j]) for j, name in enumerate(table.columns)]
    if library == "polars":
        return [Column(series.name, series) for series in table.get_columns()]
    if issparse(table):
        raise ValueError(
            "A sparse X cannot have categorical columns. Encode them as dummies first."
        )
    return [Column(j, column) for j, column in enumerate(table.T)]


def with_cells(table: Table, rows: Integers, new_cells: dict[int, NDArray[Any]]) -> Table:
    """Return a copy of `rows` of `table`, with the gaps of some columns filled.

    `new_cells` holds, for each of those columns, a value for every gap in the copy.
    """
    library = library_of(table)
    copy = table.iloc[rows].copy() if library == "pandas" else table[rows]
    if library == "numpy" and new_cells and copy.dtype.kind != "f":
        copy = copy.astype(object)
    columns = columns_of(copy)
    for j, cells in new_cells.items():
        filled = _filled(columns[j], cells)
        if library == "pandas":
            copy.isetitem(j, _pandas_series(filled, columns[j]))
        elif library == "polars":
            copy.replace_column(j, _polars_series(filled, columns[j]))
        else:
            copy[:, j] = filled
    return copy


def table_like(table: Table, columns: list[Any]) -> Table:
    """Return a table of the same kind and names, that holds `columns`."""
    if (library := library_of(table)) == "numpy":
        is_numeric = is_numeric_array(table)
        return np.array(columns, dtype=np.float64 if is_numeric else object).T
    return sys.modules[library].DataFrame(dict(zip(table.columns, columns, strict=True)))


def gaps_of(column: Column) -> NDArray[np.bool_]:
    return np.isnan(column.numbers()) if column.has_numeric_dtype else column.distinct[1] < 0


def _filled(column: Column, cells: NDArray[Any]) -> NDArray[Any]:
    if column.has_numeric_dtype and cells.dtype.kind == "f":
        filled = column.numbers().copy()
    else:
        filled = np.fromiter(column.objects(), dtype=object)
    filled[gaps_of(column)] = cells
    return filled


def _keeps_dtype(filled: NDArray[Any], column: Column) -> bool:
    """A mean does not fit among integers, nor a level in a column that held only NaN."""
    if filled.dtype.kind == "f":
        return any(word in str(column.data.dtype).lower() for word in ("float", "double"))
    return not gaps_of(column).all()


def _pandas_series(filled: NDArray[Any], column: Column) -> Any:
    pandas, dtype = sys.modules["pandas"], column.data.dtype
    series = pandas.Series(filled, index=column.data.index)
    if hasattr(dtype, "categories"):
        new = [level for level in series.unique() if level not in dtype.categories]
        return series.astype(column.data.cat.add_categories(new).dtype)
    return series.astype(dtype) if _keeps_dtype(filled, column) else series.infer_objects()


def _polars_series(filled: NDArray[Any], column: Column) -> Any:
    series = sys.modules["polars"].Series(column.name, filled.tolist(), strict=False)
    return series.cast(column.data.dtype) if _keeps_dtype(filled, column) else series
