"""Choose the family of y. A challenger must lead clearly: as a linear model, then as a network."""

from dataclasses import dataclass, field

from skbayesbp._meta_estimators.candidates import Candidate, fit_other_folds
from skbayesbp._meta_estimators.families import (
    MODES,
    REAL,
    description_of,
    families_for,
    have_several_modes,
)
from skbayesbp._meta_estimators.ladder import Ladder
from skbayesbp._pooling.comparison import Lead, lead_of
from skbayesbp._targets.held_out import HeldOutRows

# In nats per row. Real numbers alone have every kind of member, and a pool's calibration.
_CLEAR_LEAD, _CLEAR_ERRORS = 0.05, 2.0


def choose_family(real: Ladder) -> tuple[Ladder, str]:
    """Return the ladder to go on with, and why. `real` has fitted its simplest model."""
    reading = _records(real.candidates[0])[0].reading
    assert reading is not None
    support, given = reading.support, real.fitter.fit_params
    is_censored = not _records(real.candidates[0])[0].errors.shape[1]
    families = families_for(support, has_exposure="exposure" in given, is_censored=is_censored)
    families = real.allowed(families)
    first, *challengers = (real if each is REAL else real.for_family(each) for each in families)
    contest = _Contest(first)
    for challenger in challengers:
        # Errors that a linear model leaves say little of a sharp noise, which only reals can have.
        contest.challenge(challenger, is_screened=challenger is not real)
    may_collapse = is_censored or (support is not None and support.is_tied and not support.is_whole)
    if contest.champion is real and not may_collapse and real.allowed([MODES]):
        real.probe()
        (record, *_) = _records(max(real.fitted, key=lambda each: each.combined_score))
        if record.reading and have_several_modes(record.reading.residuals, record.counts):
            contest.challenge(real.for_family(MODES), is_screened=False)
    reason = f"{description_of(support)}. It is modelled as {contest.champion.family.name}."
    return contest.champion, " ".join([reason, *contest.findings])


@dataclass
class _Contest:
    champion: Ladder
    findings: list[str] = field(default_factory=list)

    def challenge(self, challenger: Ladder, *, is_screened: bool) -> None:
        sides = challenger, self.champion
        for side in sides:
            side.fit_simplest()
        if unfitted := [side for side in sides if not side.fitted]:
            error = unfitted[0].candidates[0].attempts[0].error
            self.findings.append(f"It could not be fitted as {unfitted[0].family.name}: {error!r}.")
            self.champion = self.champion if challenger in unfitted else challenger
            return
        lead = _lead(*(side.simplest for side in sides))
        if not is_screened or lead.size > _CLEAR_LEAD:
            for side in sides:
                side.probe()
            lead = _lead(*(side.fitted for side in sides))
            if lead.size > _CLEAR_LEAD and self.champion.family is REAL:
                # Small networks can be far behind the kernels, which most families would give up.
                for side in sides:
                    side.try_other_kinds(is_probe=True)
                lead = _lead(*(side.fitted for side in sides))
            if abs(lead.size - _CLEAR_LEAD) < _CLEAR_ERRORS * lead.standard_error:
                finalists = [side.fitted[i] for side, i in zip(sides, lead.bests, strict=True)]
                fit_other_folds(finalists, challenger.fitter, challenger.seed)
                lead = _lead(finalists[:1], finalists[1:])
            if lead.size > max(_CLEAR_LEAD, _CLEAR_ERRORS * lead.standard_error):
                self.champion = challenger
        names = [side.family.name for side in sides]
        self.findings.append(
            f"On held-out rows, {names[0]} scored {lead.size:+.2f} ± {lead.standard_error:.2f} "
            f"nats per row against {names[1]}."
        )


def _records(candidate: Candidate) -> list[HeldOutRows]:
    return [fit.held_out for fit in candidate.fits if fit.held_out]


def _lead(ours: list[Candidate], theirs: list[Candidate]) -> Lead:
    return lead_of([*map(_records, ours)], [*map(_records, theirs)])
