"""Count the copies of a minimum that permuting and flipping hidden units make."""

from itertools import product
from math import lgamma, log

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._terms.networks.mlp import MLP

_SEPARATION = 3.0  # posterior standard deviations


def log_equivalent_minima(network: MLP, weights: Floats, variances: Floats) -> float:
    """Return the log of m! 2^m, summed over the hidden layers.

    Only the m units that are well determined and unlike each other count: the copies that
    any other unit makes lie inside the Gaussian that has already been integrated. The
    full count would let a wide network beat a linear model on linear data.
    """
    total = 0.0
    both = network.matrices(weights), network.matrices(variances)
    for layer, activation in enumerate(network.activations):
        units, unit_variances = (matrices[layer].T for matrices in both)
        leaving = (network.leaving(matrices, layer + 1) for matrices in both)
        alive = _differs(units, unit_variances) & _differs(*leaving)
        is_free = network.directions is None
        sides = np.zeros(len(units)) if is_free else network.orientations[layer + 1]
        # Only like units can swap places, and one whose weights have signs to keep cannot flip.
        for (kind, members), side in product(activation.kinds(len(units)), np.unique(sides)):
            own = members[(alive & (sides == side))[members]]
            may_flip = kind.has_sign_symmetry and not side
            n_distinct = _n_distinct(units[own], unit_variances[own], may_flip)
            total += lgamma(n_distinct + 1) + may_flip * n_distinct * log(2)
    return total


def _n_distinct(units: Floats, variances: Floats, has_sign_symmetry: bool) -> int:
    distinct: list[int] = []
    for index, (unit, variance) in enumerate(zip(units, variances, strict=True)):
        copies = (unit, -unit) if has_sign_symmetry else (unit,)
        gap_variance = variances[distinct] + variance
        if all(_differs(units[distinct] - copy, gap_variance).all() for copy in copies):
            distinct.append(index)
    return len(distinct)


def _differs(gaps: Floats, variances: Floats) -> np.ndarray:
    return np.asarray((gaps**2 > _SEPARATION**2 * variances).any(axis=1))
