"""Merge copies of the same minimum, and weigh the rest by what their own fits say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skbayesbp._core.backend import Floats
from skbayesbp._pooling.pool import Member

# Minima are the same if they differ by less than these: in log evidence, and in the root
# mean square of the leave-one-out log densities.
_SAME_EVIDENCE = 1.0
_SAME_DENSITIES = 0.01
_NEGLIGIBLE_WEIGHT = 0.02  # relative to the largest
_STACKING_STEPS = 200
# Leave-one-out is noisy, so this share of rows more is dealt out to the members evenly.
_EVEN_SHARE = 0.04
# A member this many nats per row behind could only lend its tails, and would spoil the mean.
_HOPELESS_GAP = 0.4


@dataclass(frozen=True)
class Scores:
    """What the members say of themselves, over the training rows that all have scored.

    Leave-one-out flatters a flexible fit, so it compares only fits of one structure.
    """

    log_evidence: Floats  # (n_members,)
    loo_log_density: Floats  # (n_members, n_rows)
    counts: Floats  # (n_rows,)

    @classmethod
    def of(cls, members: Sequence[Member]) -> "Scores":
        logs = np.array([member.scores.log_density for member in members])
        is_scored = ~np.isnan(logs).any(axis=0)
        evidences = np.array([member.log_evidence for member in members])
        return cls(evidences, logs[:, is_scored], members[0].scores.counts[is_scored])

    @property
    def mean_loo_log_density(self) -> Floats:
        return np.asarray(np.average(self.loo_log_density, axis=1, weights=self.counts))


def distinct_minima(members: Sequence[Member]) -> list[int]:
    """Return the position of the best copy of each minimum, by falling evidence.

    Minima are compared by what they predict, which no symmetry of the weights can change.
    """
    scores = Scores.of(members)
    kept: list[int] = []
    for member in np.argsort(-scores.log_evidence, kind="stable").tolist():
        squares = (scores.loo_log_density[kept] - scores.loo_log_density[member]) ** 2
        alike = np.average(squares, axis=1, weights=scores.counts) < _SAME_DENSITIES**2
        alike &= scores.log_evidence[kept] <= scores.log_evidence[member] + _SAME_EVIDENCE
        if not alike.any():
            kept.append(member)
    return kept


def mixture_weights(log_densities: Floats, counts: Floats, prior_counts: Floats) -> Floats:
    """Return the most probable weights of (n_components, n_rows) densities.

    This is expectation-maximisation, with `prior_counts` further rows given to each component.
    """
    densities = np.exp(log_densities - log_densities.max(axis=0))
    weights = np.full(len(densities), 1 / len(densities))
    for _ in range(_STACKING_STEPS):
        weights = weights * (densities @ (counts / (weights @ densities))) + prior_counts
        weights /= weights.sum()
    return weights


def _stacking(scores: Scores) -> Floats:
    """Maximise the mixture's leave-one-out log density."""
    is_in = scores.mean_loo_log_density > scores.mean_loo_log_density.max() - _HOPELESS_GAP
    logs = scores.loo_log_density[is_in]
    even = np.full(len(logs), _EVEN_SHARE * scores.counts.sum() / len(logs))
    weights = np.zeros(len(is_in))
    weights[is_in] = mixture_weights(logs, scores.counts, even)
    return weights


def _uniform(scores: Scores) -> Floats:
    return np.full(len(scores.log_evidence), 1 / len(scores.log_evidence))


def _evidence(scores: Scores) -> Floats:
    return np.asarray(softmax(np.nan_to_num(scores.log_evidence)))  # some kinds have -inf


def _best(scores: Scores) -> Floats:
    weights = np.zeros_like(scores.log_evidence)
    weights[scores.log_evidence.argmax()] = 1.0
    return weights


WEIGHTINGS: dict[str, Callable[[Scores], Floats]] = {
    "stacking": _stacking,
    "uniform": _uniform,
    "evidence": _evidence,
    "best": _best,
}


def pool_weights(scores: Scores, weighting: str) -> Floats:
    return without_negligible(WEIGHTINGS[weighting](scores))


def without_negligible(weights: Floats) -> Floats:
    """Return weights that sum to one, with zeros for those that are too small to matter."""
    kept = np.where(weights < _NEGLIGIBLE_WEIGHT * weights.max(), 0.0, weights)
    return np.asarray(kept / kept.sum())
