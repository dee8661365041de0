"""Count the copies of a minimum that permuting and flipping hidden units make."""

from itertools import pairwise
from math import lgamma, log

import numpy as np

from skbayesbp._backend import Floats

_SEPARATION = 3.0  # posterior standard deviations


def log_equivalent_minima(
    matrices: list[Floats], variances: list[Floats], has_sign_symmetry: bool
) -> float:
    """Return the log of m! 2^m, summed over the hidden layers.

    Only the m units that are well determined and unlike each other count: the copies that
    any other unit makes lie inside the Gaussian that has already been integrated. The
    full count would let a wide network beat a linear model on linear data.
    """
    total = 0.0
    layers = zip(matrices, variances, strict=True)
    for (incoming, incoming_variance), (outgoing, outgoing_variance) in pairwise(layers):
        alive = _differs(incoming.T, incoming_variance.T)
        alive &= _differs(outgoing[:-1], outgoing_variance[:-1])
        units, unit_variances = incoming.T[alive], incoming_variance.T[alive]
        distinct: list[int] = []
        for index, (unit, variance) in enumerate(zip(units, unit_variances, strict=True)):
            copies = (unit, -unit) if has_sign_symmetry else (unit,)
            gap_variance = unit_variances[distinct] + variance
            if all(_differs(units[distinct] - copy, gap_variance).all() for copy in copies):
                distinct.append(index)
        total += lgamma(len(distinct) + 1) + has_sign_symmetry * len(distinct) * log(2)
    return total


def _differs(gaps: Floats, variances: Floats) -> np.ndarray:
    return np.asarray((gaps**2 > _SEPARATION**2 * variances).any(axis=1))
