"""Choose the family of y. A challenger must lead as an additive model, and then as a kernel."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from skbayesbp._meta_estimators.candidates import Candidate, fit_other_folds
from skbayesbp._meta_estimators.families import (
    MODES,
    ORDINAL,
    OUTLIERS,
    REAL,
    Family,
    description_of,
    families_for,
    suggested_by,
)
from skbayesbp._meta_estimators.members import Size
from skbayesbp._meta_estimators.trials import Settings, Trials
from skbayesbp._model.validation import OFTEN_CENSORED, Lead
from skbayesbp._pooling.comparison import lead_of

_CLEAR_LEAD, _CLEAR_ERRORS = 0.05, 2.0  # in nats per row, and in standard errors
_CLEAR_NATS = 3.0  # for a further parameter within a family
_OF_REALS = REAL, OUTLIERS, MODES  # an additive model's errors say little of their noise
_MOST_ROWS, _FEW_STEPS = 2000, 30  # that families are compared on


class Choice(NamedTuple):
    constant: Settings  # the family's variant with a constant dispersion
    noise: Settings  # that, or its twin
    reason: str | None = None  # None if there was no family to choose


def choose_family(whole: Trials, size: Size) -> Choice:
    """`whole` has fitted the linear model."""
    record, given = whole.candidates[0].best_fit.held_out, whole.fitter.fit_params
    if record is None:
        return Choice({}, {})
    sample = whole.on_rows(record, _MOST_ROWS)
    # A fit to a sample will be no member, and only has to show which family leads.
    contest = _Contest(sample, size, {} if sample is whole else {"max_iter": _FEW_STEPS})
    if record.reading is None:
        is_ordinal = getattr(whole.network, "output", None) == "ordinal"
        return (contest.variant(ORDINAL) if is_ordinal else None) or Choice({}, {})
    if whole.network.target_transform is not None:
        return Choice({}, {})
    if "y_std" in given or whole.allowed({"noise": "gamma", "target_transform": None}) is None:
        return contest.variant(REAL) or Choice({}, {})

    share_censored = np.mean(np.asarray(given.get("censored", 0)) != 0)
    support, is_censored = record.reading.support, share_censored > OFTEN_CENSORED
    families = families_for(support, has_exposure="exposure" in given, is_censored=is_censored)
    remaining = iter(families)
    champion = next(filter(contest.variant, remaining), REAL)
    for challenger in remaining:
        champion = contest.winner(champion, challenger)
    if champion is REAL and not share_censored:
        strong = replace(contest, trials=whole, haste={}).strong(contest.variant(REAL))
        may_collapse = support is not None and support.is_tied and not support.is_whole
        for each in (fit.held_out for candidate in strong for fit in candidate.fits[:1]):
            assert each is not None
            assert each.reading is not None
            for challenger in suggested_by(each.reading.residuals, each.counts):
                if not (may_collapse and challenger is MODES):
                    champion = contest.winner(champion, challenger)
    reason = f"{description_of(support)}. It is modelled as {champion.name}."
    choice = contest.variant(champion) or Choice({}, {})
    return choice._replace(reason=" ".join([reason, *contest.findings]))


@dataclass
class _Contest:
    trials: Trials
    size: Size
    haste: Settings
    findings: list[str] = field(default_factory=list)

    def variant(self, family: Family) -> Choice | None:
        """Return the plainest that none clearly leads, or None if the family cannot be fitted."""
        if family in _OF_REALS:
            constant, twin = family.variants[0]
            allowed = [each for each in (twin, constant) if self.trials.allowed(each) is not None]
            return Choice(constant, allowed[0]) if allowed else None
        if (best := self._plainest([pair[0] for pair in family.variants])) is None:
            return None
        twin = next(pair[1] for pair in family.variants if pair[0] == best)
        return Choice(best, self._plainest([best, twin]) or best)

    def winner(self, champion: Family, challenger: Family) -> Family:
        """One additive fit of the challenger shows whether its variants are worth trying."""
        lead, held = Lead(np.inf, 0.0), self.variant(champion)
        if challenger not in _OF_REALS:
            if not (held and (first := self._additive(challenger.variants[0][1]))):
                return champion
            lead = _lead(first, self._additive(held.noise))
        if lead.size > _CLEAR_LEAD:
            if not (own := self.variant(challenger)):
                return champion
            lead = _lead(self.strong(own), self.strong(held))
        self.findings.append(
            f"On held-out rows, {challenger.name} scored {lead.size:+.2f} ± "
            f"{lead.standard_error:.2f} nats per row against {champion.name}."
        )
        is_clear = lead.size > max(_CLEAR_LEAD, _CLEAR_ERRORS * lead.standard_error)
        return challenger if is_clear else champion

    def strong(self, choice: Choice | None) -> list[Candidate]:
        """Fit a flexible model."""
        for kind in [*self.size.kernels, self.size.small_network]:
            if choice and (
                fitted := self.trials.fit([kind | self.haste | choice.noise], "Families")
            ):
                fit_other_folds(fitted, self.trials.fitter, self.trials.seed)
                return fitted
        return []

    def _additive(self, noise: Settings) -> list[Candidate]:
        return self.trials.fit([self.size.additive | noise], "Families")

    def _plainest(self, variants: list[Settings]) -> Settings | None:
        self.trials.fit([self.size.additive | each for each in variants], "Families")
        fitted = [(each, found[0]) for each in variants if (found := self._additive(each))]
        scores = [c.combined_score * c.best_fit.member.scores.counts.sum() for _, c in fitted]
        good = (
            each
            for (each, _), s in zip(fitted, scores, strict=True)
            if s >= max(scores) - _CLEAR_NATS
        )
        return next(good, None)


def _lead(ours: list[Candidate], theirs: list[Candidate]) -> Lead:
    if not (ours and theirs):
        return Lead(np.inf if ours else -np.inf, 0.0)
    return lead_of(
        *([fit.held_out for fit in side[0].fits if fit.held_out] for side in (ours, theirs))
    )
