"""Set some rows aside to judge the rounds by, where no curvature can tell what a row has taught.

A layerwise curvature misjudges that unless the rows far outnumber the weights, and the rows' own
kernel is too dear beyond a few thousand. Training would then go on to fit the noise.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from skbayesbp._core.backend import Floats, to_numpy
from skbayesbp._families.calibration import Calibration
from skbayesbp._inference.objective import Objective

_SHARE, _MOST_ROWS, _FEWEST_ROWS = 0.1, 1000, 50
_PLENTY_PER_WEIGHT = 10  # rows times outputs, beyond which every leverage is small
_LOG_SCALE_STD = 0.5  # of the prior on the two factors, which the rows can hardly tell apart


def with_watched_rows(objective: Objective) -> Objective:
    """Hyperparameters that the user has fixed ask for the minimum itself, and get it."""
    data, is_free = objective.data, objective.prior.sharpened(1.01) is not None
    is_blind = objective.misjudges_rows(_PLENTY_PER_WEIGHT) and not objective.needs_kernel
    share = min(_SHARE, _MOST_ROWS / len(data))
    if (
        not (is_blind and is_free and objective.network.learns_features)
        or share * len(data) < _FEWEST_ROWS
    ):
        return objective
    watched = tuple(to_numpy(rows.targets.counts)[:, 0] for rows in data.head(share).blocks)
    objective = replace(objective, watched=watched)
    return replace(objective, data=data.thinned(1.0 * (objective.watched_counts(data) == 0)))


def best_calibration(log_likelihood: Callable[[Calibration], float]) -> Calibration:
    """Scale the function's error bar and the noise, given the watched rows' `log_likelihood`."""

    def at(logs: Floats) -> Calibration:
        return Calibration(float(np.exp(logs[0])), (float(np.exp(logs[1])),))

    def cost(logs: Floats) -> float:
        return float(logs @ logs) / (2 * _LOG_SCALE_STD**2) - log_likelihood(at(logs))

    return at(minimize(cost, np.zeros(2), bounds=[(-5, 5)] * 2).x)
