"""One Hamiltonian move of the weights, in coordinates where the curvature is the identity."""

from dataclasses import dataclass, replace
from math import ceil, exp, log

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.curvature import Curvature
from skbayesbp._inference.objective import Objective
from skbayesbp._solvers import LAYERWISE

_WANTED_CHANCE = 0.75
_DAMPING = 100.0  # on the prior, in the metric alone
_HARMLESS = 0.01  # nats
_MOST_AVERAGED_WEIGHTS = 3000  # beyond which more states would outgrow the memory that was checked


@dataclass(frozen=True)
class Metric:
    curvature: Curvature
    precisions: Floats  # of the prior that it was made under
    may_round: bool  # whether gradients in float32 will do

    @classmethod
    def of(cls, objective: Objective, states: list[Floats]) -> "Metric":
        is_small = len(states[0]) <= _MOST_AVERAGED_WEIGHTS or objective.form in LAYERWISE
        curvature = objective.curvature(
            *(states if is_small else states[:1]), damping=_damping(objective)
        )
        precisions = objective.prior.precision_diagonal(states[0])
        if not objective.may_round:
            return cls(curvature, precisions, may_round=False)
        return cls(curvature.rounded(), precisions, objective.rounding_error(states[0]) < _HARMLESS)

    def stretch(self, objective: Objective, weights: Floats) -> Floats:
        """Follow the prior's precisions, in each weight as far as they decide its variance."""
        if not objective.prior.is_gaussian:  # they would depend on the weights
            return np.ones(len(weights))
        change = _damping(objective) * (
            objective.prior.precision_diagonal(weights) - self.precisions
        )
        return np.asarray(np.maximum(1 + change * self.curvature.inverse_diagonal, 1e-4) ** -0.5)


def _damping(objective: Objective) -> float:
    """Where only the prior holds a network's weights, a long step soon meets a bend."""
    return 1.0 if objective.network.has_convex_cost else _DAMPING


def trajectory(
    objective: Objective,
    weights: Floats,
    metric: Metric,
    step_size: float,
    max_steps: int,
    random: np.random.Generator,
) -> tuple[Floats, float]:
    """Return where leapfrog steps end, and the chance with which to accept that."""
    curvature, stretch = metric.curvature, metric.stretch(objective, weights)
    # A Gaussian forgets its start in a quarter of a period; a network takes far longer.
    duration = np.pi / 2 if objective.network.has_convex_cost else np.inf
    n_steps = ceil(min(duration / step_size, max_steps))
    step = step_size * random.uniform(0.5, 1.2)
    momentum = random.standard_normal(len(weights))
    start = objective.cost(weights) + momentum @ momentum / 2
    # Any force keeps the move valid, as long as its ends are judged exactly.
    quick = replace(objective, data=objective.data.rounded) if metric.may_round else objective
    with np.errstate(all="ignore"):  # a path that diverges is refused
        for number in range(n_steps + 1):
            cost, gradient = quick.cost_and_gradient(weights)
            if not cost - start < 1e3:
                return weights, 0.0
            is_end = number in (0, n_steps)
            momentum -= (step / 2 if is_end else step) * curvature.project(stretch * gradient)
            if number < n_steps:
                weights = weights + step * stretch * curvature.displace(momentum)
        change = float(objective.cost(weights) + momentum @ momentum / 2 - start)
    return weights, exp(-max(change, 0.0)) if change < np.inf else 0.0


class StepSize:
    """Dual averaging, with the constants of Hoffman and Gelman (2014)."""

    def __init__(self, start: float) -> None:
        self.trial = self.settled = start
        self._centre, self._shortfall, self._n_moves = log(2 * start), 0.0, 0

    def learn(self, chance: float) -> None:
        self._n_moves = n = self._n_moves + 1
        self._shortfall += (_WANTED_CHANCE - chance - self._shortfall) / (n + 10)
        self.trial = exp(self._centre - 20 * n**0.5 * self._shortfall)
        self.settled *= (self.trial / self.settled) ** (n**-0.75)
