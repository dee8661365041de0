"""What a network's posterior would be under a weak prior.

A prior that is tuned for prediction shrinks each weight by a part of its standard error. That
helps predictions, but the interval of any one effect then covers too seldom.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from skbayesbp._core.backend import Floats
from skbayesbp._model.fitted import FittedModel, SampledModel

# A weak precision is that many times less, and lets one weight explain all of a standardised y.
_WEAKENING, _WEAK_PRECISION = 10.0, 1.0
_MOST_WEIGHTS = 3000  # of a matrix that is decomposed
# A pool keeps a large curvature to few digits, and taking the prior out of it cancels more.
_MANY_WEIGHTS, _MOST_WEAKENING = 500, 100.0


def can_weaken(model: Any) -> bool:
    """That needs a free minimum, and a curvature that knows how the weights stand in for others."""
    if not isinstance(model, FittedModel) or isinstance(model, SampledModel):
        return False
    network = model.posterior.network
    is_rough = model.posterior.curvature.is_layerwise and network.has_hidden_layers
    return not is_rough and network.directions is None and network.n_weights <= _MOST_WEIGHTS


def weakened(model: FittedModel, slopes: Floats) -> tuple[Floats, Floats]:
    """Return how far a weak prior would move some quantities, and their slopes under it.

    `slopes` has a row for each quantity, along the axes in which the posterior of the layers'
    weights is standard normal. The new ones have the new covariances as their inner products.

    No rows are needed. At the minimum w, the slope of the log likelihood equals the prior's pull
    P w, and its curvature H is the posterior's less P. Under a precision Q, one Newton step is
    (H + Q)^-1 (P - Q) w. Under relative weights, whose slopes have a covariance J, the weights
    then have the sandwich (H + Q)^-1 (J + Q) (H + Q)^-1 as theirs.
    """
    size = model.posterior.network.n_weights
    strong = model.prior_precision[:size]
    least = strong / _MOST_WEAKENING * (size >= _MANY_WEIGHTS)
    weak = np.clip(_WEAK_PRECISION, least, strong / _WEAKENING)
    root = model.posterior.curvature.of_layers.displace(np.eye(size))
    of_rows, axes = np.linalg.eigh(np.eye(size) - (root * strong) @ root.T)
    of_prior = root * weak**0.5
    factor = np.linalg.qr(np.hstack([axes * of_rows.clip(0) ** 0.5, of_prior]).T, "r")
    pull = root @ ((strong - weak) * model.posterior.weights[:size])
    solved = solve_triangular(factor, np.vstack([pull, slopes]).T, trans="T").T
    shifts, slopes = solved[1:] @ solved[0], solved[1:]
    if model.score_root is not None:
        filling = np.linalg.qr(np.vstack([model.score_root @ root.T, of_prior.T]), "r")
        slopes = (filling @ solve_triangular(factor, slopes.T)).T
    return shifts, slopes
