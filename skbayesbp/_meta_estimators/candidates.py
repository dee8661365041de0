"""The settings that a pool tries, and what their fits have shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from skbayesbp._meta_estimators.fitting import Attempt, Fitter
from skbayesbp._meta_estimators.restarts import restart_of
from skbayesbp._meta_estimators.wrappers import has_one_minimum
from skbayesbp._pooling.stacking import HeldOutTable
from skbayesbp._pooling.weighting import Scores

_FAVOURITES = 2  # by evidence, and as many again by combined score
# A candidate whose score trails by this many nats per row will not catch up by restarting.
_HOPELESS_GAP = 0.1


@dataclass(eq=False)
class Candidate:
    """One setting of the estimator's parameters. Its fits are a bag, and take the folds in turn."""

    params: dict[str, Any]
    estimator: Any
    attempts: list[Attempt] = field(default_factory=list)

    @classmethod
    def of(cls, estimator: Any, params: dict[str, Any]) -> "Candidate":
        return cls(params, clone(estimator).set_params(**clone(params, safe=False)))

    @property
    def fits(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.error is None]

    @property
    def best_fit(self) -> Attempt:
        return max(self.fits, key=lambda attempt: attempt.member.log_evidence)

    @property
    def log_evidence(self) -> float:
        return float(self.best_fit.member.log_evidence) if self.fits else -np.inf

    @property
    def combined_score(self) -> float:
        """The best fit's mean of evidence and leave-one-out density, in nats per row.

        The evidence favours networks smaller than those that predict best.
        """
        if not self.fits:
            return -np.inf
        scores = Scores.of([fit.member for fit in self.fits])
        per_row = scores.log_evidence / scores.counts.sum()
        return float((per_row + scores.mean_loo_log_density).max() / 2)

    @property
    def n_folds_needed(self) -> int:
        """How many fits will have held out enough rows; the first one tells."""
        return max((fit.held_out.n_folds_needed for fit in self.fits if fit.held_out), default=1)


def held_out_table(candidates: Sequence[Candidate]) -> HeldOutTable:
    return HeldOutTable.of([[f.held_out for f in each.fits if f.held_out] for each in candidates])


def fit_candidates(
    candidates: Sequence[Candidate], n_restarts: int, fitter: Fitter, seed: int, label: str
) -> None:
    """Bring each candidate up to `n_restarts` attempts; one that has a single minimum, to one."""
    wanted = {each: 1 if has_one_minimum(each.estimator) else n_restarts for each in candidates}
    bring_up(wanted, fitter, seed, label)


def fit_other_folds(candidates: Sequence[Candidate], fitter: Fitter, seed: int) -> None:
    bring_up({each: each.n_folds_needed for each in candidates}, fitter, seed, "Folds")


def bring_up(wanted: dict[Candidate, int], fitter: Fitter, seed: int, label: str) -> None:
    """Give each candidate that many attempts in all, and give all their earlier ones first."""
    planned = [
        (candidate, number)
        for number in range(max(wanted.values(), default=0))
        for candidate, n_wanted in wanted.items()
        if len(candidate.attempts) <= number < n_wanted
    ]
    if planned:
        models = [(restart_of(each.estimator, number, seed), number) for each, number in planned]
        for (candidate, _), attempt in zip(planned, fitter.fit(models, label), strict=True):
            candidate.attempts.append(attempt)


def favourites(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the best few, led by the one of highest evidence."""
    fitted = [candidate for candidate in candidates if candidate.fits]
    by_evidence = sorted(fitted, key=lambda candidate: -candidate.log_evidence)[:_FAVOURITES]
    by_score = sorted(fitted, key=lambda candidate: -candidate.combined_score)[:_FAVOURITES]
    return [
        candidate
        for candidate in dict.fromkeys(by_evidence + by_score)
        if candidate is by_evidence[0]
        or candidate.combined_score >= by_score[0].combined_score - _HOPELESS_GAP
    ]
