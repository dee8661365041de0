"""L-BFGS in coordinates where the last known curvature is the identity."""

import numpy as np
from scipy.optimize import minimize

from skbayesbp._backend import Floats
from skbayesbp._inference.objective import Objective
from skbayesbp._interfaces import Curvature


def descend(
    objective: Objective,
    weights: Floats,
    curvature: Curvature,
    max_steps: int,
    ftol: float,
    movable: Floats | None = None,
) -> tuple[Floats, float]:
    """Return weights of lower cost, and how much lower it is.

    Stops early at a step that gains less than `ftol` nats, or than that share of the gain
    so far. Weights stay where `movable` is zero.
    """
    mask = 1.0 if movable is None else movable
    start_cost, start_gradient = objective.cost_and_gradient(weights)
    # SciPy's first trial step has length 1. In these units, that is Newton's step.
    start_slope = curvature.project(mask * start_gradient)
    unit = float(np.linalg.norm(start_slope))

    def cost_and_gradient(position: Floats) -> tuple[float, Floats]:
        if not position.any():
            return 0.0, unit * start_slope
        cost, gradient = objective.cost_and_gradient(
            weights + unit * mask * curvature.displace(position)
        )
        return cost - start_cost, unit * curvature.project(mask * gradient)

    result = minimize(
        cost_and_gradient,
        np.zeros_like(weights),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": max_steps, "ftol": ftol, "gtol": 0.0},
    )
    if not np.isfinite(result.fun):
        raise FloatingPointError("the cost is not finite")
    return weights + unit * mask * curvature.displace(result.x), -float(result.fun)
