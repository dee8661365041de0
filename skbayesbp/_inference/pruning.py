"""Prune in steps: a test proposes weights, and the rest are retrained and rescored."""

from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.interfaces import CollapseError
from skbayesbp._inference.evidence_loop import (
    NUMERICAL_FAILURES,
    Schedule,
    Training,
    score_of,
    train,
)
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.pruning_tests import TESTS
from skbayesbp._terms.networks.surgery import single_weights, whole_units, without

TARGETS = {
    "both": (whole_units, single_weights),
    "units": (whole_units,),
    "weights": (single_weights,),
}
_SMALLEST_STEP = 0.04  # of the sets that are left; less is not worth a retraining


@dataclass(frozen=True)
class Pruning:
    test: str
    by: str
    confidence: float

    def apply(self, training: Training, schedule: Schedule) -> Training:
        """Go on while the test finds something, and the score stays near its best.

        The tests trust a quadratic far from its minimum, and the chi-squared limits are
        lenient. So a step that costs too much is tried again at half the size.
        """
        best_score = score_of(training.minimum)
        for sets_of in TARGETS[self.by]:
            most = np.iinfo(np.intp).max
            while most and not schedule.monitor.is_stopped:
                minimum = training.minimum
                sets = sets_of(minimum.objective.network)
                covariance, test = minimum.curvature.of_layers.dense_inverse(), TESTS[self.test]
                weights = minimum.weights[: len(covariance)]
                proposed = test(weights, covariance, sets, self.confidence)[:most]
                if not proposed:
                    break
                trial = _try_without(minimum, covariance, np.concatenate(proposed), schedule)
                if (
                    trial is not None
                    and (score := score_of(trial.minimum)) > best_score - schedule.tol
                ):
                    training, best_score = trial, max(score, best_score)
                else:
                    is_large = len(proposed) > 2 * _SMALLEST_STEP * len(sets)
                    most = len(proposed) // 2 if is_large else 0
        return training


def _try_without(
    minimum: Minimum, covariance: Floats, removed: Integers, schedule: Schedule
) -> Training | None:
    """Retrain from the weights as they are, or as the posterior would adjust them."""
    objective, weights = minimum.objective, minimum.weights
    try:
        pull = np.linalg.solve(covariance[np.ix_(removed, removed)], weights[removed])
        network, zeroed, kept = without(objective.network, weights, removed)
        shift = np.pad(covariance[:, removed] @ pull, (0, network.n_effects))
        _, adjusted, _ = without(objective.network, weights - shift, removed)
        smaller = replace(objective, network=network, prior=objective.prior.restricted(kept))
        return train(smaller, min(zeroed, adjusted, key=smaller.cost), schedule)
    except (*NUMERICAL_FAILURES, CollapseError):
        return None  # the larger network stands
