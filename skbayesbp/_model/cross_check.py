"""Fit a network with some rows held out, to score it for a pool or to check its prior.

A row is held out by a weight of zero. The evidence can be right to prefer a fit that explains a few
odd rows and is unsure near them, and its mean may still be far worse than a smoother one's. A
layerwise curvature of many weights cannot even tell what a row has taught. Both need the check.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._inference.evidence_loop import Schedule, retrained
from skbayesbp._inference.laplace import LaplaceInference, Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._model.curvature_choice import misjudges_rows
from skbayesbp._model.sampling import Sampled
from skbayesbp._model.setting import Setting
from skbayesbp._model.validation import Lead, Unseen, Validation

_MOST_DETERMINED, _FEWEST_ROWS = 0.25, 200  # the first is in weights for each target value
_MOST_FOLDS = 2
_COARSENING = 4.0  # of tol; a fold is too small to show what finer training gains
_FACTORS = [4.0**n for n in range(6)]

Judged = dict[int | None, Unseen]  # by fold; None stands for leave-one-out


class _Choice(NamedTuple):
    factor: float  # on the prior's precisions
    fits: dict[int, Minimum]
    unseen: Judged


@dataclass(frozen=True)
class CrossCheck:
    setting: Setting
    validation: Validation
    inference: LaplaceInference
    sampled: Callable[[Minimum], Sampled] | None  # if chains predict

    def fit(self, objective: Objective, start: Floats) -> tuple[Result, Judged]:
        """Return the fit of all the rows, and the predictions of any that were held out."""
        inference, network = self.inference, objective.network
        # Chains have no leave-one-out at all.
        n_tuned = (
            len(objective.data) if self.sampled else network.learns_features * network.n_weights
        )
        fold = self.validation.fold_for(n_tuned, len(objective.prior.group_precisions(start)))
        is_blind = misjudges_rows(objective.form, network, len(objective.data))
        if is_blind and self._can_tighten(objective):
            return self._fit_blind(objective, start, fold or 0)
        if fold is not None:
            result = inference.fit(self._without(fold, objective), start)
            unseen = self._judged(fold, result.minimum)
            return inference.on_all_rows(result, objective.data), {fold: unseen}
        result = inference.fit(objective, start)
        if self.validation.asked:
            return result, {None: self._judged(None, result.minimum)}
        if self._may_have_fitted_noise(result.minimum):
            return self._checked(result, start)
        return result, {}

    def _fit_blind(self, objective: Objective, start: Floats, fold: int) -> tuple[Result, Judged]:
        """Let the fold choose the round, and then the prior at which training may run to its end.

        A round that stops early can predict well under a prior that is far too weak. Its scores say
        nothing of a fit that goes on from there, with all the rows.
        """

        def score(minimum: Minimum) -> float:
            unseen = self._judged(fold, minimum)
            return float(np.average(unseen.log_density(), weights=unseen.counts))

        schedule = replace(self.inference.schedule, score=score)
        result = replace(self.inference, schedule=schedule).fit(
            self._without(fold, objective), start
        )
        last = self._tightened({fold: result.minimum}, schedule).fits[fold]
        whole = replace(last.objective, data=objective.data)
        # Calibration must scale the error bars that all the rows give, which are narrower.
        curvature = whole.curvature(last.weights)
        unseen = self._judged(fold, Minimum(last.objective, last.weights, curvature))
        kept = retrained(whole, last.weights, schedule, curvature=curvature)
        return result.at(kept), {fold: unseen}

    def _checked(self, result: Result, start: Floats) -> tuple[Result, Judged]:
        """The folds' fits begin at weights that no row has touched."""
        whole, schedule = result.minimum, self.inference.schedule
        coarse = replace(schedule, tol=_COARSENING * schedule.tol)
        folds = range(min(self.validation.deal.n_needed, _MOST_FOLDS))
        fits = {n: retrained(self._without(n, whole.objective), start, coarse) for n in folds}
        factor, _, unseen = self._tightened(fits, coarse)
        if factor > 1:  # the evidence stays that of its own choice
            result = replace(result, terms_at_peak=whole.evidence_terms())
            result = result.at(retrained(whole.objective, whole.weights, schedule, factor))
        return result, unseen

    def _tightened(self, fits: dict[int, Minimum], schedule: Schedule) -> _Choice:
        """Return the tightest prior that the folds hardly tell from the best."""
        objectives = {fold: fit.objective for fold, fit in fits.items()}
        for factor in _FACTORS:
            if factor > 1:
                fits = {
                    fold: retrained(objectives[fold], fit.weights, schedule, factor, fit.curvature)
                    for fold, fit in fits.items()
                }
            unseen: Judged = {fold: self._judged(fold, fit) for fold, fit in fits.items()}
            scores = _scores([*unseen.values()])
            counts = np.concatenate([each.counts for each in unseen.values()])
            if factor == 1:
                best, choice = scores, _Choice(factor, fits, unseen)
            elif (lead := Lead.of(scores - best, counts)).size < -2 * lead.standard_error:
                break
            elif lead.size >= -lead.standard_error / 2:
                best, choice = scores if lead.size > 0 else best, _Choice(factor, fits, unseen)
            if schedule.monitor.is_stopped:
                break
        return choice

    def _without(self, fold: int, objective: Objective) -> Objective:
        shares = self.validation.deal.trained[fold, self.setting.order]
        return replace(objective, data=objective.data.thinned(shares))

    def _judged(self, fold: int | None, minimum: Minimum) -> Unseen:
        order, targets = self.setting.order, self.setting.targets
        shares = self.validation.shares(fold)[order]
        rows = np.flatnonzero(shares * minimum.is_scored)
        if self.sampled and fold is not None:
            chains = self.sampled(minimum)
            blocks = chains.held_out(rows)
            return Unseen.of(targets, order[rows], chains.likelihood, blocks, shares[rows])
        blocks = minimum.held_out(rows, self.validation.deal.left_out[order][rows] * (fold is None))
        own = Unseen.of(targets, order[rows], minimum.predictive_likelihood, blocks, shares[rows])
        return replace(own, calibration=self.setting.calibration(minimum))

    def _can_tighten(self, objective: Objective) -> bool:
        """Precisions that the user has fixed ask for their own minimum, and get it."""
        is_free = objective.network.learns_features and objective.prior.has_free_scale
        return is_free and not self.sampled and len(objective.data) >= _FEWEST_ROWS

    def _may_have_fitted_noise(self, minimum: Minimum) -> bool:
        objective, network = minimum.objective, minimum.objective.network
        n_values = len(objective.data) * network.n_mean_outputs
        is_many = minimum.n_determined_in_layers > _MOST_DETERMINED * n_values
        is_plain = network.kept is None and not network.n_noise_outputs  # and so as it started
        is_stopped = self.inference.schedule.monitor.is_stopped
        return is_many and is_plain and self._can_tighten(objective) and not is_stopped


def _scores(folds: list[Unseen]) -> Floats:
    """Return each row's log probability of its class, or minus its squared errors."""
    if folds[0].numbers is None:
        return np.concatenate([each.log_density() for each in folds])
    y = np.concatenate([each.numbers.y for each in folds if each.numbers])
    errors = np.concatenate([each.errors() for each in folds]) / (y.std(axis=0) + 1e-300)
    return np.asarray(-np.sum(errors**2, axis=1))
