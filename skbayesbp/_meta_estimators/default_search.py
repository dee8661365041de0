"""The search with no grid: choose a family, climb its ladder, and restart what promises most."""

from math import inf
from typing import Any, NamedTuple

from skbayesbp._inputs.folds import Folds
from skbayesbp._meta_estimators.candidates import (
    Candidate,
    fit_candidates,
    fit_other_folds,
    race_over_folds,
)
from skbayesbp._meta_estimators.comparability import check_normalized
from skbayesbp._meta_estimators.families import Settings
from skbayesbp._meta_estimators.family_choice import choose_family
from skbayesbp._meta_estimators.fitting import Fitter
from skbayesbp._meta_estimators.ladder import Ladder
from skbayesbp._meta_estimators.wrappers import has_one_minimum


class Searched(NamedTuple):
    candidates: list[Candidate]
    pooled: list[Candidate]
    family_params: Settings | None = None
    family_reason: str | None = None


def search_by_default(estimator: Any, n_restarts: int, fitter: Fitter, seed: int) -> Searched:
    check_normalized([estimator])
    ladder, reason, folds = Ladder(estimator, fitter, seed), None, fitter.folds
    if ladder.network.kernel is not None or ladder.network.solver != "lbfgs":
        raise ValueError(
            "With no param_grid, the search chooses kernel and solver itself. Leave them at "
            "their defaults, or pass a param_grid."
        )
    was_reading, is_choosing = fitter.is_reading, ladder.may_choose_family
    fitter.has_masses, fitter.is_reading = True, was_reading or is_choosing
    if is_choosing:  # which needs held-out rows, whatever the weighting
        fitter.folds = folds or Folds()
    ladder.fit_simplest()
    if ladder.fitted and is_choosing:
        ladder, reason = choose_family(ladder)
    fitter.raise_if_nothing_fitted()
    fitter.folds, fitter.is_reading = folds, was_reading
    ladder.climb()
    ladder.sample_the_best()

    # One of the user's splits, such as the earliest, may say little of the others.
    if fitter.folds is None or fitter.folds.splits is not None:
        fit_other_folds(pooled := ladder.fitted, fitter, seed)
    else:
        weighty = [each for each, weight in ladder.weights().items() if weight]
        pooled = race_over_folds(weighty, fitter, seed)
    if ranked := [
        each for each in pooled if not has_one_minimum(each.estimator) and each.log_evidence > -inf
    ]:
        scores = ladder.scores()
        leader = max(ranked, key=lambda candidate: scores[candidate])
        n_more = len(ladder.budget.affordable([leader] * (n_restarts - len(leader.attempts))))
        fit_candidates([leader], len(leader.attempts) + n_more, fitter, seed, "Restarts")
    params = None if reason is None else {ladder.prefix + n: v for n, v in ladder.noise.items()}
    return Searched(ladder.candidates, pooled, params, reason)
