"""Merge copies of the same minimum, and weigh the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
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
# Measured against test rows: the nats by which leave-one-out flatters a classifier network whose
# evidence trails the linear model's by so many nats.
_OPTIMISM_PER_PARAMETER, _CLEAR_TRAIL = 0.7, 50.0


@dataclass(frozen=True)
class Scores:
    """What the members are judged by, over the training rows of positive weight."""

    log_evidence: Floats  # (n_members,)
    held_out_log_density: Floats  # (n_members, n_rows)
    counts: Floats  # (n_rows,)
    optimism: Floats  # (n_members,), of the held-out densities

    @classmethod
    def of(cls, members: Sequence[Member]) -> "Scores":
        counts = members[0].scores.counts
        scores = cls(
            np.array([member.log_evidence for member in members]),
            np.array([member.scores.log_density[counts > 0] for member in members]),
            counts[counts > 0],
            np.array([member.scores.optimism for member in members]),
        )
        learns_features = np.array([member.learns_features for member in members])
        n_params = np.array(
            [(m.effective_n_params - m.n_determined_effects) * m.is_classifier for m in members]
        )
        return scores.checked_by_evidence(learns_features, n_params)

    def checked_by_evidence(self, learns_features: NDArray[np.bool_], n_params: Floats) -> "Scores":
        """Revise the optimism by each member's lead in evidence over the plainest linear model.

        Leave-one-out also praises fits that have learnt the noise, and the evidence does not. A
        linear model that leads is credited with that lead, and a network that trails pays for
        each of its `n_params`.
        """
        if learns_features.all():
            return self
        plain, n_rows = np.where(learns_features, np.inf, self.optimism).argmin(), self.counts.sum()
        lead = self.log_evidence - self.log_evidence[plain]
        shortfall = self.expected_log_density[plain] + lead / n_rows - self.expected_log_density
        credit = np.clip(shortfall, 0, self.optimism) * (lead > 0)
        charge = _OPTIMISM_PER_PARAMETER * n_params / n_rows * np.clip(-lead / _CLEAR_TRAIL, 0, 1)
        return replace(self, optimism=self.optimism + np.where(learns_features, charge, -credit))

    @property
    def mean_held_out_log_density(self) -> Floats:
        return np.asarray(np.average(self.held_out_log_density, axis=1, weights=self.counts))

    @property
    def expected_log_density(self) -> Floats:
        """The mean log density that each member can be expected to give new rows."""
        return self.mean_held_out_log_density - self.optimism


def distinct_minima(members: Sequence[Member]) -> list[int]:
    """Return the position of the best copy of each minimum, by falling evidence.

    Minima are compared by what they predict, which no symmetry of the weights can change.
    """
    scores = Scores.of(members)
    kept: list[int] = []
    for member in np.argsort(-scores.log_evidence, kind="stable").tolist():
        squares = (scores.held_out_log_density[kept] - scores.held_out_log_density[member]) ** 2
        alike = np.average(squares, axis=1, weights=scores.counts) < _SAME_DENSITIES**2
        alike &= scores.log_evidence[kept] - scores.log_evidence[member] < _SAME_EVIDENCE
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
    """Maximise the pool's leave-one-out log density, less each member's optimism."""
    is_in = scores.expected_log_density > scores.expected_log_density.max() - _HOPELESS_GAP
    logs = (scores.held_out_log_density - scores.optimism[:, None])[is_in]
    even = np.full(len(logs), _EVEN_SHARE * scores.counts.sum() / len(logs))
    weights = np.zeros(len(is_in))
    weights[is_in] = mixture_weights(logs, scores.counts, even)
    return weights


def _uniform(scores: Scores) -> Floats:
    return np.full(len(scores.log_evidence), 1 / len(scores.log_evidence))


def _evidence(scores: Scores) -> Floats:
    return np.asarray(softmax(scores.log_evidence))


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
    """Return weights that sum to one; those too small to matter are zero."""
    weights = WEIGHTINGS[weighting](scores)
    weights[weights < _NEGLIGIBLE_WEIGHT * weights.max()] = 0.0
    weights /= weights.sum()
    return weights
