"""Save a large array without loss, and without its lower triangle, repeats or absent digits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FIELDS = ("values", "codes", "shape", "order", "is_upper")

_FEWEST_VALUES = 256
_PROBED = 2**14  # values, which tell whether there may be few distinct ones


def packed(array: NDArray[Any]) -> dict[str, Any] | None:
    """Return None if nothing would be gained."""
    if array.dtype != np.float64 or array.size < _FEWEST_VALUES or not array.flags.forc:
        return None
    is_square = array.ndim == 2 and array.shape[0] == array.shape[1]
    is_upper = is_square and not np.tril(array, -1).any()
    whole = array[_upper(len(array))] if is_upper else array.ravel()
    values, codes = _shortest(whole)
    if values is whole and not is_upper:
        return None
    # BLAS rounds by the layout, which predictions must keep to the last bit.
    order = "C" if array.flags.c_contiguous else "F"
    return dict(zip(FIELDS, (values, codes, array.shape, order, is_upper), strict=True))


def unpacked(
    values: NDArray[Any],
    codes: NDArray[Any] | None,
    shape: tuple[int, ...],
    order: Any,
    is_upper: bool,
) -> NDArray[Any]:
    values = values if codes is None else values[codes]
    if not is_upper:
        return values.reshape(shape).astype(np.float64, order)
    array = np.zeros(shape, order=order)
    array[_upper(shape[0])] = values
    return array


def _shortest(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return them in the shortest float that holds them; or the distinct ones, and codes."""
    for dtype in (np.float16, np.float32):
        with np.errstate(over="ignore"):
            if np.array_equal(short := values.astype(dtype), values):
                return short, None
    if len(np.unique(probe := values[:_PROBED])) < len(probe) / 2:
        distinct, codes = np.unique(values, return_inverse=True)
        codes = codes.astype(np.min_scalar_type(len(distinct)))
        if distinct.nbytes + codes.nbytes < values.nbytes:
            return distinct, codes
    return values, None


def _upper(size: int) -> NDArray[np.bool_]:
    return ~np.tri(size, k=-1, dtype=bool)
