"""Array namespaces, and the few BLAS and LAPACK calls that have no array API twin.

Whatever grows with the rows or with the square of the weights stays in the namespace of
the inputs. Weight vectors, hyperparameters and per-row results are NumPy arrays.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, lapack
from threadpoolctl import threadpool_limits

Array: TypeAlias = Any  # of any array API namespace
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]

_PIVOT_MARGIN = 30  # rounding errors
_FEWEST_WEIGHTS_FOR_THREADS = 3000


def namespace(array: Array) -> Any:
    """Return the array API namespace that `array` belongs to."""
    return np if isinstance(array, np.ndarray) else array.__array_namespace__()


def to_numpy(array: Array) -> Floats:
    """Return `array` as a NumPy array."""
    return np.asarray(array if isinstance(array, np.ndarray) else np.from_dlpack(array), float)


def moved_to(reference: Array, array: Array) -> Array:
    """Return `array` in the namespace and on the device of `reference`."""
    if isinstance(reference, np.ndarray):
        return to_numpy(array)
    return namespace(reference).asarray(array, device=reference.device)


def row_sums(values: Array) -> Array:
    """Return (n, 1) sums; BLAS adds a few columns far faster than `sum` does."""
    if values.shape[1] == 1:
        return values
    return values @ namespace(values).ones_like(values[:1, :]).T


def blas_threads_for(n_weights: int) -> AbstractContextManager[Any]:
    """Keep BLAS to one thread while a small network trains.

    NumPy and SciPy each bring a pool of threads. On small matrices the two pools spin
    against each other, which can make a fit several times slower.
    """
    if n_weights >= _FEWEST_WEIGHTS_FOR_THREADS:
        return nullcontext()
    limit: AbstractContextManager[Any] = threadpool_limits(1, user_api="blas")
    return limit


def add_gram(total: Array, rows: Array) -> Array:
    """Add ``rows.T @ rows`` to the upper triangle of `total`, which may be overwritten."""
    if isinstance(total, np.ndarray):
        # Transposes hand BLAS the column-major layout it wants, without a copy.
        return blas.dsyrk(1.0, rows.T, beta=1.0, c=total.T, lower=1, overwrite_c=1).T
    return total + rows.T @ rows


def add_diagonal(matrix: Array, diagonal: Array) -> Array:
    """Add `diagonal` to the diagonal of `matrix`, which may be overwritten."""
    if isinstance(matrix, np.ndarray):
        matrix[np.diag_indices_from(matrix)] += diagonal
        return matrix
    identity = namespace(matrix).eye(matrix.shape[0], dtype=matrix.dtype, device=matrix.device)
    return matrix + identity * diagonal


def upper_cholesky(matrix: Array) -> Array:
    """Return U with ``U.T @ U = matrix``. Reads the upper triangle, and may overwrite it."""
    xp = namespace(matrix)
    rounding = _PIVOT_MARGIN * xp.finfo(matrix.dtype).eps * xp.linalg.diagonal(matrix)
    if isinstance(matrix, np.ndarray):
        upper = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False).T
    else:
        upper = xp.linalg.cholesky(xp.triu(matrix) + xp.triu(matrix, k=1).T, upper=True)
    # LAPACK accepts any positive pivot, even one that is nothing but rounding error.
    if not xp.all(xp.linalg.diagonal(upper) ** 2 > rounding):
        raise np.linalg.LinAlgError("a pivot of the Cholesky factor is lost in rounding")
    return upper


def invert_upper(upper: Array) -> Array:
    """Invert an upper triangular matrix with a positive diagonal; may overwrite it."""
    if isinstance(upper, np.ndarray):
        return lapack.dtrtri(upper.T, lower=1, overwrite_c=1)[0].T
    return namespace(upper).linalg.inv(upper)


def times_upper(rows: Array, upper: Array, *, transpose: bool = False) -> Array:
    """Return ``rows @ upper``, or ``rows @ upper.T``, for a vector or a matrix of rows."""
    if not isinstance(upper, np.ndarray):
        return rows @ (upper.T if transpose else upper)
    if rows.ndim == 1:
        return blas.dtrmv(upper.T, rows, lower=1, trans=transpose)
    return blas.dtrmm(1.0, upper.T, rows.T, lower=1, trans_a=transpose).T
