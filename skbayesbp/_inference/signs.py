"""Train weights that have signs to keep, as those of a monotone network do."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr

from skbayesbp._core.backend import Floats
from skbayesbp._core.curvature import Curvature
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.optimiser import descend

_LEAST_SIZE = 1e-6  # of a weight at the start, in standard deviations given all the others
_STEPS_PER_FOLD = 10  # after which the weights near zero are no longer the same ones


@dataclass(frozen=True)
class _Folded:
    """The cost in the square roots of such weights, scaled to have a slope of 1 at `start`."""

    objective: Objective
    start: Floats

    def unfolded(self, position: Floats) -> tuple[Floats, Floats]:
        """Return the weights, and their slopes in `position`."""
        is_signed = np.abs(self.objective.network.signs) == 1
        slopes = np.ones(len(position))
        slopes[is_signed] = (1 + position[is_signed] / self.start[is_signed]) / 2
        return np.where(is_signed, self.start * slopes**2, position), slopes

    def cost_and_gradient(self, position: Floats) -> tuple[float, Floats]:
        weights, slopes = self.unfolded(position)
        cost, gradient = self.objective.cost_and_gradient(weights)
        return cost, gradient * slopes


def descend_within_signs(
    exact: Objective,
    objective: Objective,
    weights: Floats,
    curvature: Curvature,
    max_steps: int,
    ftol: float,
    movable: Floats | None,
    is_late: Callable[[], bool],
) -> tuple[Floats, float]:
    """Like `descend`, with the scaling of Coleman and Li (1996) near the bounds.

    `exact` is the objective in float64, as a curvature needs it.
    """
    signs, diagonal, gain = objective.network.signs, curvature.diagonal, 0.0
    is_signed, free = np.abs(signs) == 1, (signs != 0) * (1.0 if movable is None else movable)
    for _ in range(max(max_steps // _STEPS_PER_FOLD, 1)):
        cost, gradient = objective.cost_and_gradient(weights)
        # At zero, a root has no slope. So a weight that would leave it takes a safe step first.
        least = np.fmax(
            -free * signs * gradient / diagonal / len(signs), _LEAST_SIZE / diagonal**0.5
        )
        weights = np.where(np.isnan(signs), weights, signs * np.fmax(signs * weights, least))
        stiffness = np.where(signs == 0, diagonal / _LEAST_SIZE, 0.0)
        stiffness[is_signed] = np.abs(gradient[is_signed] / (2 * weights[is_signed]))
        folded = _Folded(objective, weights)
        scaled = replace(exact, is_mild=False).curvature(weights, stiffness=stiffness)
        position, _ = descend(folded, weights, scaled, _STEPS_PER_FOLD, ftol, free, is_late)
        weights = folded.unfolded(position)[0]
        gain += (latest := cost - objective.cost(weights))
        if latest < ftol * max(gain, 1) or is_late():
            break
    return weights, gain


def log_share_within_signs(signs: Floats, weights: Floats, variances: Floats) -> float:
    """Return the log of the posterior's share that has those signs, over the prior's share.

    The weights are taken as independent.
    """
    own = np.abs(signs) == 1
    return float(np.sum(np.log(2) + log_ndtr(np.abs(weights[own]) / np.sqrt(variances[own]))))
