"""Save a large array without loss, and without its lower triangle or the digits that it lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FIELDS = ("values", "shape", "order", "is_upper")

_FEWEST_VALUES = 256


def packed(array: NDArray[Any]) -> dict[str, Any] | None:
    """Return None if nothing would be gained."""
    if array.dtype != np.float64 or array.size < _FEWEST_VALUES or not array.flags.forc:
        return None
    is_square = array.ndim == 2 and array.shape[0] == array.shape[1]
    is_upper = is_square and not np.tril(array, -1).any()
    values = array[_upper(len(array))] if is_upper else array.ravel()
    with np.errstate(over="ignore"):
        short = values.astype(np.float32)
    if not (is_short := np.array_equal(short, values)) and not is_upper:
        return None
    # BLAS rounds by the layout, which predictions must keep to the last bit.
    order = "C" if array.flags.c_contiguous else "F"
    return dict(
        zip(FIELDS, (short if is_short else values, array.shape, order, is_upper), strict=True)
    )


def unpacked(
    values: NDArray[Any], shape: tuple[int, ...], order: Any, is_upper: bool
) -> NDArray[Any]:
    if not is_upper:
        return values.reshape(shape).astype(np.float64, order)
    array = np.zeros(shape, order=order)
    array[_upper(shape[0])] = values
    return array


def _upper(size: int) -> NDArray[np.bool_]:
    return ~np.tri(size, k=-1, dtype=bool)
