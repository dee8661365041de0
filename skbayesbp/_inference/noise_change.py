"""Go on from a fit under constant Gaussian noise, to another kind of noise.

A network's evidence differs more between minima than between kinds of noise that fit about
equally well. So unless the new noise clearly matters, the fit stays at the Gaussian minimum,
where the two evidences differ by the noise alone.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import Prior
from skbayesbp._inference.evidence_loop import Schedule, Training, train
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._terms.networks import MLP

_CLEAR_GAIN = 10.0  # nats of likelihood


def change_noise(
    gaussian: Training,
    objective: Objective,
    start: Floats,
    schedule: Schedule,
    prior_for: Callable[[MLP], Prior],
) -> Training:
    """Train under the noise of `objective`; `gaussian` was trained on its network from `start`."""
    last = Checkpoint.of(gaussian)
    likelihood, levels = objective.likelihood.after(last.likelihood)
    sizes = (*last.network.sizes[:-1], likelihood.n_outputs)
    network = replace(last.network, sizes=sizes, n_noise_outputs=len(levels))
    fresh = replace(objective, network=network, likelihood=likelihood, prior=prior_for(network))
    continued = replace(fresh, prior=fresh.prior.inheriting(last.precisions))

    def widened(weights: Floats, constants: Floats) -> Floats:
        n_old = last.network.n_outputs
        change = np.eye(n_old, likelihood.n_outputs), np.append(np.zeros(n_old), constants)
        return last.network.rescaled(weights, None, change)

    weights = widened(last.weights, levels)
    if network.has_convex_cost or schedule.monitor.is_stopped:
        return train(continued, weights, schedule)

    onward = replace(schedule, tightens=False)

    def at_same_minimum(movable: Floats | None, *, ends_rough: bool = False) -> Training:
        held = replace(continued, prior=continued.prior.holding(last.precisions))
        training = train(held, weights, replace(onward, movable=movable, ends_rough=ends_rough))
        minimum = training.minimum
        freed = replace(minimum.objective, prior=minimum.objective.prior.holding(()))
        return replace(
            training,
            minimum=Minimum(freed, minimum.weights, minimum.curvature, minimum.cost, minimum.rows),
        )

    if len(levels):
        if last.is_alive:
            free = train(continued, weights, onward)
        else:
            free = train(fresh, widened(start, levels), schedule)
        if free.minimum.gain_of_varying_noise() > _CLEAR_GAIN or schedule.monitor.is_stopped:
            return free
        return at_same_minimum(movable=1 - widened(np.ones_like(start), 0 * levels))

    # Evidences are compared under one kind of curvature, which is the rounds'.
    paired = at_same_minimum(movable=None, ends_rough=True)
    if _log_evidence(paired) <= _log_evidence(gaussian) or schedule.monitor.is_stopped:
        return paired
    # Outliers may have spoiled the Gaussian fit.
    afresh = train(objective, start, replace(schedule, ends_rough=True))
    return max(paired, afresh, key=_log_evidence)


def _log_evidence(training: Training) -> float:
    return sum(training.minimum.evidence_terms().values())
