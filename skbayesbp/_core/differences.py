"""Central differences, for smooth functions that are known only by their values."""

from collections.abc import Callable

import numpy as np

from skbayesbp._core.backend import Floats

_STEP = 1e-5  # balances truncation against rounding, for arguments of order one
_SECOND_STEP = 5e-4


def row_slopes(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """Differentiate a function of each of (n, d) `points`; the result's last axis has length d."""
    steps = _STEP * np.eye(points.shape[1])
    changes = [function(points + step) - function(points - step) for step in steps]
    return np.stack(changes, axis=-1) / (2 * _STEP)


def hessian_of(function: Callable[[Floats], float], point: Floats) -> Floats:
    steps, hessian = _SECOND_STEP * np.eye(len(point)), np.empty((len(point), len(point)))
    for i, j in zip(*np.triu_indices(len(point)), strict=True):
        along, across = steps[i] + steps[j], steps[i] - steps[j]
        ends = [function(point + step) for step in (along, -along, across, -across)]
        hessian[i, j] = hessian[j, i] = np.dot(ends, [1, 1, -1, -1]) / (2 * _SECOND_STEP) ** 2
    return hessian


def leading_slopes(function: Callable[[Floats], Floats], points: Floats, n_first: int) -> Floats:
    """Return the `row_slopes` in the first few coordinates alone."""
    rest = points[:, n_first:]
    return row_slopes(lambda first: function(np.hstack([first, rest])), points[:, :n_first])
