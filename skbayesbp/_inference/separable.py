"""Weaken the prior of a classifier that has enough inputs to separate any labels.

The posterior is then a cone, and its mode lies near the tip. The Laplace evidence misses the mass
further out, and asks for a prior under which every probability is timid. Leave-one-out does not.
"""

from dataclasses import replace

from skbayesbp._inference.evidence_loop import NUMERICAL_FAILURES, Schedule, Training, finish
from skbayesbp._inference.minimum import Minimum

_STEP, _MOST_STEPS = 0.2, 8  # on every precision
_LEAST_GAIN = 0.5  # nats


def loosened(training: Training, schedule: Schedule) -> Training:
    best = training.minimum
    if not best.objective.is_separable or schedule.monitor.is_stopped:
        return training
    least = max(_LEAST_GAIN / best.objective.data.total_count, schedule.tol)
    for _ in range(_MOST_STEPS):
        if (prior := best.objective.prior.sharpened(_STEP)) is None:
            break
        try:
            trial, _ = finish(Minimum(replace(best.objective, prior=prior), best.weights), schedule)
            gain = trial.mean_held_out_log_density - best.mean_held_out_log_density
        except NUMERICAL_FAILURES:  # a step that cannot be scored is not taken
            break
        if not gain > least:
            break
        best = trial
    return replace(training, minimum=best)
