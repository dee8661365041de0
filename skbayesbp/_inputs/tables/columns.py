"""One view of the columns of any data frame that narwhals knows, and of arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from numbers import Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_dataframe, is_polars_lazyframe
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.validation import is_missing

Table: TypeAlias = Any  # the user's own data frame, a 2-D array or a CSR matrix

_FEW_ROWS = 16
_WIDER_THAN_NUMPY = (nw.Int128, nw.UInt128)


def is_frame(table: Table) -> bool:
    return is_pandas_dataframe(table) or is_into_dataframe(table)  # the first is quicker


def is_partitioned(values: Any) -> bool:
    """Whether it is an array, a frame or a series of Dask's."""
    return hasattr(values, "to_delayed") and import_module("dask").is_dask_collection(values)


def as_table(X: Any, *, sparse: bool = True, names: Iterable[Any] = ()) -> Table:
    """Return a frame as it is, dictionaries as a frame, and the rest as a 2-D or a CSR array.

    Dictionaries have no order and may leave keys out, so they go by any known columns' `names`.
    """
    X = X.compute() if is_partitioned(X) else X
    if isinstance(X, Mapping) and not issparse(X):
        raise TypeError("X is one dictionary. Pass a list with one for each row, such as [row].")
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        X = _frame_of(X, names)
    if is_polars_lazyframe(X):
        raise TypeError("X is a lazy frame, whose rows are not there yet. Pass X.collect().")
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "column_names") and not is_frame(X):
        X = nw.from_arrow(X, backend="pyarrow").to_native()  # a record batch
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(
                f"X has shape {X.shape}; it needs at least one row and one column. If it came "
                "from a file, check the separator and the header row that it was read with."
            )
        return X
    if isinstance(X, np.ma.MaskedArray):  # scikit-learn would read the values under the mask
        X = cells_of(X)
    if isinstance(X, list | tuple):
        cells = np.asarray(X)  # which makes text of numbers among text, and rounds long integers
        is_altered = cells.dtype.kind in "US" or (
            cells.dtype.kind == "f" and (abs(cells) >= 2**53).any()
        )
        X = np.array(X, dtype=object) if is_altered else cells
    return check_array(
        X, "csr" if sparse else False, dtype=None, ensure_all_finite=False, input_name="X"
    )


def _frame_of(rows: Sequence[Any], names: Iterable[Any]) -> Table:
    """A key that a row lacks is a gap."""
    if strays := [i for i, row in enumerate(rows) if not isinstance(row, Mapping)]:
        raise TypeError(f"Row {strays[0]} of X is no dictionary, as row 0 is. Keep to one kind.")
    backend: Any = next(filter(find_spec, ("pandas", "polars", "pyarrow")), None)
    if backend is None:
        raise ImportError("Rows that are dictionaries need pandas, polars or pyarrow. Install one.")
    columns = {key: [row.get(key) for row in rows] for key in dict.fromkeys(chain(names, *rows))}
    return nw.from_dict(columns, backend=backend).to_native()


def is_numeric_array(table: Table) -> bool:
    return issparse(table) or (isinstance(table, np.ndarray) and table.dtype.kind in "iuf")


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)


@dataclass(frozen=True)
class Column:
    name: str | int
    data: Any  # a narwhals Series, or a 1-D array

    def __str__(self) -> str:
        return f"Column {self.name!r}"

    @property
    def has_numeric_dtype(self) -> bool:
        """Whether NumPy can hold its numbers as they are."""
        dtype = self.data.dtype
        if isinstance(dtype, np.dtype):
            return dtype.kind in "iuf"
        return bool((dtype.is_integer() or dtype.is_float()) and dtype not in _WIDER_THAN_NUMPY)

    @property
    def holds_plain_numbers(self) -> bool:
        """Whether it is a short array of Python's own floats and integers."""
        is_short = isinstance(self.data, np.ndarray) and len(self.data) <= _FEW_ROWS
        return (
            is_short
            and self.data.dtype == object
            and all(type(cell) in (float, int) for cell in self.data.tolist())
        )

    @property
    def has_time_dtype(self) -> bool:
        dtype = self.data.dtype
        return bool(dtype.kind in "mM" if isinstance(dtype, np.dtype) else dtype.is_temporal())

    @property
    def has_category_dtype(self) -> bool:
        return isinstance(self.data.dtype, nw.Categorical | nw.Enum)

    @property
    def declared_order(self) -> list[Any] | None:
        """The levels of an ordered category, whether or not a row has them."""
        if isinstance(self.data.dtype, nw.Enum):
            return list(self.data.dtype.categories)
        is_dictionary = self.has_category_dtype and self.data.implementation.is_pyarrow()
        if is_dictionary and nw.is_ordered_categorical(self.data):
            return list(self.data.cat.get_categories().to_list())
        return None

    def numbers(self) -> Floats:
        """Return the cells of a column that holds nothing but gaps and what `float` reads."""
        if not self.has_numeric_dtype:
            values, codes = self.distinct
            return np.array([*map(float, values), np.nan])[codes]
        cells = self.data if isinstance(self.data, np.ndarray) else self.data.to_numpy()
        return np.asarray(cells, dtype=np.float64)

    def gaps(self) -> NDArray[np.bool_]:
        return np.isnan(self.numbers()) if self.has_numeric_dtype else self.distinct[1] < 0

    def objects(self) -> list[Any]:
        if not isinstance(self.data, np.ndarray):
            return list(self.data.to_list())
        # `tolist` would turn fine-grained dates into integers.
        return list(self.data if self.has_time_dtype else self.data.tolist())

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


def names_of(table: Table) -> list[Any]:
    if is_pandas_dataframe(table):
        return list(table.columns.tolist())
    return nw.from_native(table).columns if is_frame(table) else list(range(table.shape[1]))


def columns_of(table: Table) -> list[Column]:
    if issparse(table):
        raise ValueError(
            "A sparse X cannot have categorical columns. Encode them as dummies first."
        )
    names = names_of(table)
    if is_pandas_dataframe(table):  # which alone allows names that narwhals does not
        table = table.set_axis(list(map(str, range(len(names)))), axis=1)
    data = nw.from_native(table, eager_only=True).iter_columns() if is_frame(table) else table.T
    return [Column(*pair) for pair in zip(names, data, strict=True)]


def cells_of(values: Any) -> NDArray[Any]:
    """Return labels as an array. NumPy alone would round long integers that have a gap."""
    values = values.compute() if is_partitioned(values) else values
    if is_frame(values):
        return np.column_stack([np.fromiter(each.objects(), object) for each in columns_of(values)])
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values if values.dtype.kind == "f" else values.astype(object), np.nan)
    if isinstance(values, np.ndarray) or not np.iterable(values):
        return np.asarray(values)
    cells = list(values.to_pylist() if hasattr(values, "to_pylist") else values)
    return (
        np.array(cells, object)
        if cells and isinstance(cells[0], list)
        else np.fromiter(cells, object)
    )


def columns_to_read(table: Table) -> list[Column]:
    """Like `columns_of`, which costs more than a network does on a small pandas frame."""
    if not is_pandas_dataframe(table):
        return columns_of(table)
    if len(table) <= _FEW_ROWS:
        cells = table.to_numpy(object)
        # Long integers among categories have just been rounded to floats, if there was a gap.
        if not any(type(cell) is float and abs(cell) >= 2**53 for cell in cells.flat):
            return list(map(Column, names_of(table), cells.T))
    if all(isinstance(dtype, np.dtype) for dtype in table.dtypes):
        return [Column(name, each.to_numpy()) for name, each in table.items()]
    return columns_of(table)


def row_name(table: Table, position: int) -> str:
    """Name a row by its position from 0, and by its label in an index if that differs."""
    label = table.index[position] if is_pandas_dataframe(table) else position
    return f"row {position}" + ("" if str(label) == str(position) else f" (index {label})")
