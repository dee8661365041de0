"""Shrink the curvature of a pool's member, or a very large one, for saving and serving."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from skbayesbp._core.backend import Floats, invert_upper, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._solvers.dual import DualCurvature
from skbayesbp._solvers.effects import EffectsCurvature
from skbayesbp._solvers.weight_space import WeightSpaceCurvature

_FEWEST_WEIGHTS, _FEWEST_FOR_LOW_RANK = 500, 2000
_MANY_VALUES = 2**22
_WEIGHTS_PER_RANK = 5  # from which the dual form is both smaller and faster
# A direction in which the rows tell less than this share of what the prior does is dropped. That
# happens in two steps, so a variance grows by twice the share at most, and never shrinks.
_NEGLIGIBLE = 0.02
_MOST_HALF_ERROR = 3e-3  # the expected relative growth of variances, summed over all directions


def shortened_if_large(curvature: Curvature) -> Curvature:
    """Keep a dual curvature of many values to the fewest digits that no variance would show."""
    if not isinstance(curvature, DualCurvature) or curvature.whitened.size < _MANY_VALUES:
        return curvature
    # An error matters most in the direction that the rows have narrowed most.
    narrowing = (1 / (1 - curvature.mixing.diagonal().max()) - 1) ** 2
    for dtype in (np.float16, np.float32):
        if narrowing * np.finfo(dtype).eps.item() ** 2 < _MOST_HALF_ERROR:
            return replace(curvature, whitened=curvature.whitened.astype(dtype).astype(float))
    return curvature


def compacted(curvature: Curvature, precision: Floats) -> Curvature:
    """Return it in float64, with few enough digits or directions to be quick to save."""
    if isinstance(curvature, EffectsCurvature):
        layers = compacted(curvature.layers, precision[: len(curvature.layers.diagonal)])
        coupling = None if curvature.coupling is None else to_numpy(curvature.rounded().coupling)
        return replace(curvature, layers=layers, coupling=coupling)
    if isinstance(curvature, WeightSpaceCurvature) and len(precision) >= _FEWEST_WEIGHTS:
        if (smaller := _of_low_rank(curvature, precision)) is not None:
            curvature = smaller
        elif (halved := _in_half_precision(curvature)) is not None:
            return halved
    return curvature.rounded().map(to_numpy)


def _of_low_rank(curvature: WeightSpaceCurvature, precision: Floats) -> DualCurvature | None:
    size, std = len(precision), precision**-0.5
    shares = 1 - precision * curvature.inverse_diagonal
    # An exact Hessian can lie below the prior, and then has no such form.
    is_sparing = 2 * _WEIGHTS_PER_RANK * shares.sum() < size and shares.min() > -1e-9
    if size < _FEWEST_FOR_LOW_RANK or not is_sparing:
        return None
    upper = invert_upper(curvature.root.copy()) * std
    information = upper.T @ upper - np.eye(size)
    factor, order, rank, _ = lapack.dpstrf(information, tol=_NEGLIGIBLE / size)
    rows = np.triu(factor[:rank])[:, order.argsort()]
    sizes, axes = np.linalg.eigh(rows @ rows.T)
    is_kept = sizes > _NEGLIGIBLE
    is_whole = np.linalg.norm(information - rows.T @ rows) < _NEGLIGIBLE
    if not (is_whole and 0 < _WEIGHTS_PER_RANK * is_kept.sum() < size):
        return None
    pivots = np.sqrt(1 + sizes[is_kept])  # the rows are now orthogonal, so their kernel is diagonal
    whitened, mixing = (axes[:, is_kept] / pivots).T @ rows, np.diag(pivots / (1 + pivots))
    summaries = curvature.log_determinant, curvature.diagonal, curvature.inverse_diagonal
    return DualCurvature(std, whitened, mixing, *summaries)


def _in_half_precision(curvature: WeightSpaceCurvature) -> Curvature | None:
    with np.errstate(over="ignore"):
        halved = curvature.map(lambda root: root.astype(np.float16).astype(np.float64))
    errors = halved.root - curvature.root
    return halved if curvature.diagonal @ np.vecdot(errors, errors) < _MOST_HALF_ERROR else None
