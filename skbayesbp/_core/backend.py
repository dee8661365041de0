"""Array namespaces, and the few BLAS and LAPACK calls that have no array API twin.

Whatever grows with the rows or with the square of the weights stays in the namespace of
the inputs. Weight vectors, hyperparameters and per-row results are NumPy arrays.

Arrays with a few columns and many rows are kept column-major, so that elementwise loops
run along the long axis.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, lapack

Array: TypeAlias = Any  # of any array API namespace
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]

_PIVOT_MARGIN = 30  # rounding errors
_MOST_BATCHED = 16_000  # matrices; CUDA's solver is reported to fail on over 32,000
_ANGLES = np.linspace(0, 2 * np.pi, 2**12, endpoint=False)
_COSINES, _SINES = np.cos(_ANGLES), np.sin(_ANGLES)
_SYRK = {4: blas.ssyrk, 8: blas.dsyrk}
_TRMM = {4: blas.strmm, 8: blas.dtrmm}
_TRTRI = {4: lapack.strtri, 8: lapack.dtrtri}
_TRMV = {4: blas.strmv, 8: blas.dtrmv}


def _is_tensor(array: Array) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def namespace(array: Array) -> Any:
    """Return the array API namespace that `array` belongs to."""
    if isinstance(array, np.ndarray):
        return np
    return (
        import_module("array_api_compat.torch")
        if _is_tensor(array)
        else array.__array_namespace__()
    )


def to_numpy(array: Array) -> Floats:
    """Return `array` as a NumPy array of float64."""
    if not isinstance(array, np.ndarray):
        array = array.cpu().numpy() if _is_tensor(array) else np.from_dlpack(array)
    return np.asarray(array, float)


def moved_to(reference: Array, array: Array) -> Array:
    """Return `array` in the namespace, on the device and in the precision of `reference`."""
    if isinstance(reference, np.ndarray):
        return np.asarray(
            array if isinstance(array, np.ndarray) else to_numpy(array), reference.dtype
        )
    if isinstance(array, np.ndarray) and not (array.flags.writeable and array.flags.forc):
        array = array.copy()  # torch shares memory, and takes neither kind of view
    return namespace(reference).asarray(array, dtype=reference.dtype, device=reference.device)


def single(array: Array) -> Array:
    """Return `array` in float32, and a matrix in column-major order."""
    if isinstance(array, np.ndarray):
        return array.astype(np.float32, order="F", copy=False)
    xp = namespace(array)
    return xp.astype(array, xp.float32)


def ignoring_false_alarms() -> np.errstate:
    """Ignore the "invalid value" flag of float32 products; the caller must look for NaN itself.

    With AVX-512, OpenBLAS takes matrix-vector products of length 5 in registers whose spare
    lanes hold stale memory. The result is right, but those lanes can raise the flag.
    """
    return np.errstate(invalid="ignore")


def take(array: Array, indices: Integers, axis: int) -> Array:
    if isinstance(array, np.ndarray):
        return array.take(indices, axis)
    xp = namespace(array)
    return xp.take(array, xp.asarray(indices, device=array.device), axis=axis)


def contiguous(array: Array) -> Array:
    """Return `array` in row-major order."""
    return np.ascontiguousarray(array) if isinstance(array, np.ndarray) else array.contiguous()


def cosines(angles: Array) -> Array:
    """NumPy takes float64 cosines one by one. A table and a Taylor series are right to 1e-10."""
    if not isinstance(angles, np.ndarray) or angles.dtype != np.float64 or angles.size < 2**11:
        return namespace(angles).cos(angles)
    result = (angles / _ANGLES[1]).ravel()
    for steps in np.split(result, range(2**14, len(result), 2**14)):  # which stay in the cache
        whole = np.rint(steps)
        places, rest = whole.astype(np.intp) & (len(_ANGLES) - 1), (steps - whole) * _ANGLES[1]
        nearest = _COSINES.take(places)
        steps[:] = nearest - rest * (_SINES.take(places) + rest * nearest / 2)
    return result.reshape(angles.shape)


def add_at(total: Array, places: tuple[Array, ...], values: Array) -> None:
    """Add `values` to `total` at `places`, which may repeat."""
    if isinstance(total, np.ndarray):
        np.add.at(total, places, values)
    else:
        total.index_put_(places, values, accumulate=True)


def row_sums(values: Array) -> Array:
    """Return (n, 1) sums; BLAS adds a few columns far faster than `sum` does."""
    if values.shape[1] == 1:
        return values
    return values @ namespace(values).ones_like(values[:1, :]).T


def log_sum_and_softmax(logs: Array) -> tuple[Array, Array]:
    """Return each row's (n, 1) log-sum-exp, and its softmax, from one pass of `exp`.

    The array API has neither, and SciPy's take other namespaces only behind a global switch.
    """
    xp = namespace(logs)
    peak = xp.max(logs, axis=1, keepdims=True)
    relative = xp.exp(logs - peak)
    total = row_sums(relative)
    return peak + xp.log(total), relative / total


def weighted_sum(counts: Array, values: Array) -> float:
    """Sum the products of two (n, 1) columns, in float64 whatever they are held in."""
    xp = namespace(values)
    return float(xp.sum(counts * values, dtype=xp.float64))


def row_products(left: Array, right: Array) -> Array:
    """Return ``left @ right.mT`` for (n, m, k) arrays, of which BLAS is slow to take many."""
    if isinstance(left, np.ndarray) and left.shape[1] < 4:
        return np.einsum("nak,nbk->nab", left, right)
    return left @ right.mT


def column_squares(matrix: Array) -> Array:
    """Return each column's sum of squares; in NumPy, with no temporary matrix."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->j", matrix, matrix)
    return namespace(matrix).sum(matrix * matrix, axis=0)


def outer_products(pairs: Sequence[tuple[Array, Array]]) -> Array:
    """Return each row's flat outer product of every pair of (n, p), (n, q) arrays, side by side."""
    first = pairs[0][0]
    xp, n_rows = namespace(first), first.shape[0]
    if xp is not np:
        blocks = [xp.reshape(u[:, :, None] * v[:, None, :], (n_rows, -1)) for u, v in pairs]
        return xp.concat(blocks, axis=1)
    result = np.empty((sum(u.shape[1] * v.shape[1] for u, v in pairs), n_rows), first.dtype)
    start = 0
    for u, v in pairs:
        block = result[start : start + u.shape[1] * v.shape[1]].reshape(u.shape[1], -1, n_rows)
        np.multiply(np.ascontiguousarray(u.T)[:, None], np.ascontiguousarray(v.T), out=block)
        start += u.shape[1] * v.shape[1]
    return result.T


def add_gram(total: Array, rows: Array) -> Array:
    """Add ``rows.T @ rows`` to the upper triangle of `total`, which may be overwritten."""
    if not isinstance(total, np.ndarray):
        total += rows.T @ rows
        return total
    # Transposes hand BLAS the column-major layout it wants, without a copy.
    columns, trans = (rows, 1) if rows.flags.f_contiguous else (rows.T, 0)
    syrk = _SYRK[total.itemsize]
    return syrk(1.0, columns, beta=1.0, c=total.T, trans=trans, lower=1, overwrite_c=1).T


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
        upper = batched_cholesky(xp.triu(matrix) + xp.triu(matrix, k=1).T).T
    # LAPACK accepts any positive pivot, even one that is nothing but rounding error.
    if not xp.all(xp.linalg.diagonal(upper) ** 2 > rounding):
        raise np.linalg.LinAlgError("a pivot of the Cholesky factor is lost in rounding")
    return upper


def batched_cholesky(matrices: Array) -> Array:
    """Return lower factors, and fail with NumPy's error in every namespace."""
    if not _is_tensor(matrices):
        return namespace(matrices).linalg.cholesky(matrices)
    lower, failures = sys.modules["torch"].linalg.cholesky_ex(matrices)
    if failures.any():
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return lower


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Decompose one symmetric matrix or a stack, and fail with NumPy's error in every namespace."""
    if not _is_tensor(matrices):
        sizes, axes = namespace(matrices).linalg.eigh(matrices)
        return sizes, axes
    torch = sys.modules["torch"]
    try:
        runs = matrices.split(_MOST_BATCHED) if matrices.ndim > 2 else [matrices]
        sizes, axes = zip(*map(torch.linalg.eigh, runs), strict=True)
    except torch.linalg.LinAlgError as error:
        raise np.linalg.LinAlgError(str(error)) from error
    return torch.cat(sizes), torch.cat(axes)


def has_true_single(reference: Array) -> bool:
    """Whether float32 products keep their digits; a program may have switched a GPU to TF32."""
    if isinstance(reference, np.ndarray):
        return True
    matrix = single(moved_to(reference, np.full((64, 64), 1 + 2.0**-14)))
    return bool(abs(float((matrix @ matrix)[0, 0]) / 64 - 1 - 2.0**-13) < 2.0**-15)


def invert_upper(upper: Array) -> Array:
    """Invert upper triangular matrices with a positive diagonal; may overwrite them."""
    if isinstance(upper, np.ndarray):
        if upper.ndim > 2:
            return np.stack([invert_upper(each) for each in upper])
        return _TRTRI[upper.itemsize](upper.T, lower=1, overwrite_c=1)[0].T
    if not _is_tensor(upper):
        return namespace(upper).linalg.inv(upper)
    identity = namespace(upper).eye(upper.shape[-1], dtype=upper.dtype, device=upper.device)
    return sys.modules["torch"].linalg.solve_triangular(upper, identity, upper=True)


def upper_times_transpose(upper: Array) -> Array:
    """Return the upper triangle of ``upper @ upper.T``, with zeros below it."""
    if not isinstance(upper, np.ndarray):
        return namespace(upper).triu(upper @ upper.T)
    return lapack.dlauum(upper.T, lower=1)[0].T


def times_upper(
    rows: Array, upper: Array, *, transpose: bool = False, overwrite: bool = False
) -> Array:
    """Return ``rows @ upper``, or ``rows @ upper.T``, for a vector or a matrix of rows."""
    if not isinstance(upper, np.ndarray):
        return rows @ (upper.T if transpose else upper)
    if rows.ndim == 1:
        return _TRMV[upper.itemsize](upper.T, rows, lower=1, trans=transpose)
    if len(rows) == 1:  # trmm would first copy the whole triangle
        return times_upper(rows[0], upper, transpose=transpose)[None]
    trmm = _TRMM[upper.itemsize]
    if rows.flags.f_contiguous:
        return trmm(1.0, upper.T, rows, 1, lower=1, trans_a=not transpose, overwrite_b=overwrite)
    return trmm(1.0, upper.T, rows.T, lower=1, trans_a=transpose, overwrite_b=overwrite).T
