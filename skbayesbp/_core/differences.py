"""Central differences, for smooth functions that are known only by their values."""

from collections.abc import Callable

import numpy as np

from skbayesbp._core.backend import Floats

_STEP = 1e-5  # balances truncation against rounding, for arguments of order one


def row_slopes(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """Differentiate a function of each of (n, d) `points`; the result's last axis has length d."""
    steps = _STEP * np.eye(points.shape[1])
    changes = [function(points + step) - function(points - step) for step in steps]
    return np.stack(changes, axis=-1) / (2 * _STEP)


def leading_slopes(function: Callable[[Floats], Floats], points: Floats, n_first: int) -> Floats:
    """Return the `row_slopes` in the first few coordinates alone."""
    rest = points[:, n_first:]
    return row_slopes(lambda first: function(np.hstack([first, rest])), points[:, :n_first])
