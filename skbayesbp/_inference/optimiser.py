"""BFGS in coordinates where the last known curvature is the identity.

A descent is short, so it can remember all its steps. SciPy's L-BFGS-B forgets them, stops at a
cost that overflows, and takes as long over a step as a small network takes over its gradient.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.curvature import Curvature

_LEAST_FALL, _MOST_SLOPE = 1e-4, 0.9  # Wolfe's conditions, as shares of the first slope
_MOST_TRIALS = 20


class Cost(Protocol):
    def cost_and_gradient(self, weights: Floats, /) -> tuple[float, Floats]: ...


class _Point(NamedTuple):
    weights: Floats
    cost: float
    slope: Floats  # in the curvature's coordinates


@np.errstate(over="ignore", invalid="ignore")  # as a wild trial step can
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

    def at(trial: Floats) -> _Point:
        cost, gradient = objective.cost_and_gradient(trial)
        return _Point(trial, cost, curvature.project(mask * gradient))

    start = point = at(weights)
    if not (np.isfinite(start.cost) and np.isfinite(start.slope).all()):
        raise FloatingPointError("the cost or its slope is not finite")
    memory = _Memory(max_steps, len(weights))
    for _ in range(max_steps):
        direction, last = -memory.solve(point.slope), point
        length, point = _line_search(at, last, direction, mask * curvature.displace(direction))
        if last.cost - point.cost <= ftol * max(start.cost - point.cost, 1) or is_late():
            break
        memory.add(length * direction, point.slope - last.slope)
    return point.weights, start.cost - point.cost


def _line_search(
    at: Callable[[Floats], _Point], start: _Point, direction: Floats, in_weights: Floats
) -> tuple[float, _Point]:
    """Return a length that meets Wolfe's conditions, or else the longest that gains enough."""
    fall = -float(start.slope @ direction)
    low, length, high, best = 0.0, 1.0, np.inf, start
    for _ in range(_MOST_TRIALS):
        trial = at(start.weights + length * in_weights)
        rise, slope = trial.cost - start.cost, float(trial.slope @ direction)
        if np.isfinite(rise + slope) and rise <= -_LEAST_FALL * length * fall:
            low, best = length, trial
            if slope >= -_MOST_SLOPE * fall:
                break
            length = min(4 * low, (low + high) / 2)
        elif low or not start.cost - length * fall < start.cost:
            break
        else:  # to the minimum of a parabola, within limits
            share = length * fall / (rise + length * fall) / 2 if 0 <= rise < np.inf else 0.0
            high, length = length, length * max(share, 0.1)
    return low, best


class _Memory:
    """The inverse Hessian, in the compact form of Byrd, Nocedal and Schnabel (1994)."""

    def __init__(self, n_steps: int, size: int) -> None:
        self.steps, self.changes = np.empty((2, n_steps, size))  # S, and Y of the slope
        self.inverse = np.zeros((n_steps, n_steps))  # of the upper triangle of SY'
        self.n, self.scale = 0, 1.0

    def add(self, step: Floats, change: Floats) -> None:
        n, bend = self.n, float(step @ change)
        if bend > 0:
            self.inverse[:n, n] = self.inverse[:n, :n] @ (self.steps[:n] @ change) / -bend
            self.steps[n], self.changes[n], self.inverse[n, n] = step, change, 1 / bend
            self.n, self.scale = n + 1, bend / float(change @ change)

    def solve(self, slope: Floats) -> Floats:
        n = self.n
        steps, changes, inverse = self.steps[:n], self.changes[:n], self.inverse[:n, :n]
        shares = inverse @ (steps @ slope)
        rest = self.scale * (slope - shares @ changes)
        return np.asarray(rest + (shares / inverse.diagonal() - changes @ rest) @ inverse @ steps)
