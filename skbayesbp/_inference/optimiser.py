"""L-BFGS in coordinates where the last known curvature is the identity."""

import numpy as np
from scipy.optimize import minimize

from skbayesbp._core.backend import Floats, ignoring_false_alarms
from skbayesbp._core.interfaces import Curvature
from skbayesbp._inference.objective import Objective

_REJECTED = 1e30  # the line search cannot interpolate towards infinity


@ignoring_false_alarms()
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
    start_slope = curvature.project(mask * start_gradient)
    if not (np.isfinite(start_cost) and np.isfinite(start_slope).all()):
        raise FloatingPointError("the cost or its slope is not finite")
    # SciPy's first trial step has length 1. In these units, that is Newton's step.
    unit = float(np.linalg.norm(start_slope))

    def cost_and_gradient(position: Floats) -> tuple[float, Floats]:
        if not position.any():
            return 0.0, unit * start_slope
        # A wild trial step can overflow. It is then rejected, like any other that goes uphill.
        with np.errstate(over="ignore", invalid="ignore"):
            trial = weights + unit * mask * curvature.displace(position)
            cost, gradient = objective.cost_and_gradient(trial)
            slope = unit * curvature.project(mask * gradient)
        if np.isfinite(cost) and np.isfinite(slope).all():
            return cost - start_cost, slope
        return _REJECTED, np.zeros_like(position)

    result = minimize(
        cost_and_gradient,
        np.zeros_like(weights),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": max_steps, "ftol": ftol, "gtol": 0.0},
    )
    return weights + unit * mask * curvature.displace(result.x), -float(result.fun)
