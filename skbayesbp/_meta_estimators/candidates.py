"""The settings that a search tries, and what their fits have shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from skbayesbp._meta_estimators.fitting import Attempt, Fitter
from skbayesbp._meta_estimators.restarts import restart_of
from skbayesbp._meta_estimators.wrappers import has_one_minimum
from skbayesbp._pooling.weighting import Scores

_FAVOURITES = 2  # by evidence, and as many again by combined score
# A candidate whose score trails by this many nats per row will not catch up by restarting.
_HOPELESS_GAP = 0.1


@dataclass(eq=False)
class Candidate:
    """One setting of the estimator's parameters."""

    params: dict[str, Any]
    estimator: Any
    attempts: list[Attempt] = field(default_factory=list)
    least_evidence: float = -np.inf  # a fit below it is not stacked, however well it scores

    @classmethod
    def of(cls, estimator: Any, params: dict[str, Any]) -> "Candidate":
        return cls(params, clone(estimator).set_params(**clone(params, safe=False)))

    @property
    def fits(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.error is None]

    @property
    def trusted_fits(self) -> list[Attempt]:
        return [fit for fit in self.fits if fit.member.log_evidence >= self.least_evidence]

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
        scores = _scores(self.fits)
        combined = (
            scores.log_evidence / scores.counts.sum() + scores.mean_held_out_log_density
        ) / 2
        return float(combined.max())

    @property
    def expected_log_density(self) -> float:
        fits = self.trusted_fits
        return float(_scores(fits).expected_log_density.max()) if fits else -np.inf


def _scores(fits: Sequence[Attempt]) -> Scores:
    return Scores.of([fit.member for fit in fits])


def fit_candidates(
    candidates: Sequence[Candidate], n_restarts: int, fitter: Fitter, seed: int, label: str
) -> None:
    """Bring each candidate up to `n_restarts` attempts, giving all their first one first."""
    planned = [
        (candidate, restart_of(candidate.estimator, number, seed))
        for number in range(n_restarts)
        for candidate in candidates
        if number >= len(candidate.attempts)
        and not (number and has_one_minimum(candidate.estimator))
    ]
    if planned:
        attempts = fitter.fit([model for _, model in planned], label)
        for (candidate, _), attempt in zip(planned, attempts, strict=True):
            candidate.attempts.append(attempt)


def best_predictor(candidates: Sequence[Candidate]) -> Candidate:
    """Judge the trusted fits side by side, as stacking will."""
    owners = [candidate for candidate in candidates for _ in candidate.trusted_fits]
    fits = [fit for candidate in candidates for fit in candidate.trusted_fits]
    return owners[_scores(fits).expected_log_density.argmax()]


def favourites(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the best few, led by the one of highest evidence."""
    fitted = [candidate for candidate in candidates if candidate.fits]
    by_evidence = sorted(fitted, key=lambda candidate: -candidate.log_evidence)[:_FAVOURITES]
    by_score = sorted(fitted, key=lambda candidate: -candidate.combined_score)[:_FAVOURITES]
    return [
        candidate
        for candidate in dict.fromkeys(by_evidence + by_score)
        if candidate is by_evidence[0]
        or candidate.combined_score > by_score[0].combined_score - _HOPELESS_GAP
    ]
