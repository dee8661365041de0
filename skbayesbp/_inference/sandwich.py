"""How far the slopes of the cost would vary between samples that have relative weights.

The curvature alone gives that only if the weights have nothing to do with X or y.
"""

import numpy as np

from skbayesbp._core.backend import Floats, to_numpy
from skbayesbp._inference.completed import RowQuadratic
from skbayesbp._inference.minimum import Minimum

_MOST_WEIGHTS = 500
_LEAST_SLACK = 0.1  # of one less a row's leverage, for a row that alone sets some weight


def score_root(minimum: Minimum, squares: Floats) -> Floats | None:
    """Return a triangle R, with R'R the covariance of those slopes, or None if rows are too few.

    `squares` sums the squared weights within each merged row, as a share of its squared count.
    Each residual is taken as if its row had been left out (MacKinnon and White's HC3).
    """
    objective, network, start = minimum.objective, minimum.objective.network, 0
    if network.n_levels or network.n_weights > min(_MOST_WEIGHTS, len(objective.data) / 2):
        return None
    root = np.zeros((network.n_weights,) * 2)
    for rows in objective.data.chunks(network.jacobian_size(factored=False)):
        forward = network.forward(minimum.weights, rows.inputs)
        at = RowQuadratic.at(objective.likelihood, forward.outputs, rows)
        own, counts = squares[start : (start := start + len(rows))], to_numpy(rows.targets.counts)
        reach = to_numpy(minimum.curvature.project(at.mean_jacobian(forward, at.factor).dense()))
        leverages = own * counts[:, 0] * (reach.reshape(len(rows), -1) ** 2).sum(axis=1)
        sizes = counts[:, 0] * np.sqrt(own) / np.maximum(1 - leverages, _LEAST_SLACK)
        slopes = to_numpy(at.mean_jacobian(forward, at.gradient[:, None, :]).dense())
        root[:] = np.linalg.qr(np.vstack([root, sizes[:, None] * slopes]), mode="r")
    return root
