"""The search with no grid: choose a family, and fit one model of each kind under it."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skbayesbp._estimators.base import fitted_model
from skbayesbp._estimators.parameters import specification_of
from skbayesbp._inputs.folds import Folds
from skbayesbp._meta_estimators.candidates import (
    Candidate,
    fit_candidates,
    fit_other_folds,
    held_out_table,
)
from skbayesbp._meta_estimators.comparability import check_normalized
from skbayesbp._meta_estimators.family_choice import choose_family
from skbayesbp._meta_estimators.fitting import Fitter
from skbayesbp._meta_estimators.members import (
    LINEAR,
    Size,
    flexible_members,
    further_members,
    on_bases,
    plain_members,
)
from skbayesbp._meta_estimators.trials import Settings, Trials
from skbayesbp._meta_estimators.wrappers import best_network, is_of_weights

_WORTH_MORE_FOLDS = 0.2  # the weight that a network needs on its first one


class Searched(NamedTuple):
    candidates: list[Candidate]
    pooled: list[Candidate]
    family_params: Settings | None = None
    family_reason: str | None = None


def search_by_default(estimator: Any, n_restarts: int, fitter: Fitter, seed: int) -> Searched:
    check_normalized([estimator])
    trials, folds, was_reading = Trials(estimator, fitter, seed), fitter.folds, fitter.is_reading
    if trials.network.kernel is not None or trials.network.solver != "lbfgs":
        raise ValueError(
            "With no param_grid, the search chooses kernel and solver itself. Leave them at "
            "their defaults, or pass a param_grid."
        )
    # The choice of a family needs held-out rows, whatever the weighting.
    fitter.has_masses, fitter.is_reading, fitter.folds = True, True, folds or Folds()
    fitter.stages = "Linear model", "Families", "Models", "Further models", "Folds", "Restarts"
    simplest = trials.fit([LINEAR], "Linear model")
    fitter.raise_if_nothing_fitted()
    size = Size.of(fitted_model(best_network(simplest[0].best_fit.model)))
    trials.common = size.common
    choice = choose_family(trials, size)
    fitter.folds, fitter.is_reading = folds, was_reading

    def is_allowed(settings: Settings) -> bool:
        """Only held-out rows can weigh a model that has no evidence."""
        has_none = "solver" in settings or "inference" in settings
        return trials.allowed(settings) is not None and bool(folds or not has_none)

    tried = clone(trials.network).set_params(**trials.allowed(choice.constant) or {})
    has_link = specification_of(tried).has_link
    plain, flexible = [LINEAR], on_bases()
    if has_layers := hasattr(trials.network, "hidden_layer_sizes"):
        plain, flexible = plain_members(size, has_link=has_link), flexible_members(size, is_allowed)
    wanted = [each | choice.constant for each in plain] + [each | choice.noise for each in flexible]
    pooled = trials.fit(wanted, "Models") or simplest
    further = further_members(size, min(map(_unexplained, pooled)), has_link=has_link)
    further = [each | choice.noise for each in filter(is_allowed, further * has_layers)]
    wanted += further
    pooled = [*dict.fromkeys(pooled + trials.fit(further, "Further models"))]
    asked = [trials.prefixed(own) for own in map(trials.allowed, wanted) if own is not None]
    candidates = [each for each in trials.candidates if each in pooled or each.params in asked]
    if (inference := trials.network.inference) != "laplace":
        with_weights = [each for each in pooled if is_of_weights(each.estimator)]
        params = max(with_weights, key=lambda each: each.combined_score).params
        candidates.append(
            chains := Candidate.of(estimator, params | trials.prefixed({"inference": inference}))
        )
        fit_candidates([chains], 1, fitter, seed, "Chains")
        pooled += [chains] * bool(chains.fits)

    if folds and folds.splits is None:  # the user's first split may say little of the rest
        weights = held_out_table(pooled).weights()
        is_kept = weights >= min(_WORTH_MORE_FOLDS, weights.max())
        pooled = [
            c for c, kept in zip(pooled, is_kept, strict=True) if kept or c.n_folds_needed == 1
        ]
    fit_other_folds(pooled, fitter, seed)
    fit_candidates(
        [c for c in pooled if is_of_weights(c.estimator)], n_restarts, fitter, seed, "Restarts"
    )
    family = None if choice.reason is None else trials.prefixed(choice.noise)
    return Searched(candidates, pooled, family, choice.reason)


def _unexplained(candidate: Candidate) -> float:
    """Return the least share of a constant's squared error that is left on held-out rows."""
    skill = candidate.best_fit.member.scores.skill
    if skill is None:
        return 1.0
    return float(np.min(skill.squared_errors[0] / (skill.squared_errors[1] + 1e-300)))
