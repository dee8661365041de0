"""L-BFGS in coordinates where the last known curvature is the identity."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.optimize import minimize

from skbayesbp._core.backend import Floats, ignoring_false_alarms
from skbayesbp._core.curvature import Curvature


class Cost(Protocol):
    def cost_and_gradient(self, weights: Floats, /) -> tuple[float, Floats]: ...


@ignoring_false_alarms()
def descend(
    objective: Cost,
    weights: Floats,
    curvature: Curvature,
    max_steps: int,
    ftol: float,
    movable: Floats | None = None,
    is_late: Callable[[], bool] = bool,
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

    best = (0.0, np.zeros_like(weights), unit * start_slope)  # cost, position and slope
    has_overflowed = False

    def cost_and_gradient(position: Floats) -> tuple[float, Floats]:
        nonlocal best, has_overflowed
        if not position.any():
            return 0.0, unit * start_slope
        with np.errstate(over="ignore", invalid="ignore"):  # as a wild trial step can
            trial = weights + unit * mask * curvature.displace(position)
            cost, gradient = objective.cost_and_gradient(trial)
            cost, slope = cost - start_cost, unit * curvature.project(mask * gradient)
        best_cost, best_position, best_slope = best
        if not (np.isfinite(cost) and np.isfinite(slope).all()):
            # L-BFGS-B stops at an infinite or a huge cost, and does not step back. So it is shown
            # the parabola whose minimum lies a tenth of the way here from the best point.
            has_overflowed = True
            return best_cost + 4 * abs(best_slope @ (position - best_position)), -9 * best_slope
        if cost <= best_cost:
            best = (cost, position.copy(), slope)
        return cost, slope

    def stop_if_late(_: Floats) -> None:
        if is_late():
            raise StopIteration

    result = minimize(
        cost_and_gradient,
        np.zeros_like(weights),
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_late,
        options={"maxiter": max_steps, "ftol": ftol, "gtol": 0.0},
    )
    cost, position = best[:2] if has_overflowed else (result.fun, result.x)  # a true cost
    return weights + unit * mask * curvature.displace(position), -float(cost)
