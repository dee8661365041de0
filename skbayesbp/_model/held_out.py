"""Choose the rows that a fit is judged on, and score its predictions of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._inference.row_fits import HeldOut, log_densities
from skbayesbp._inputs.folds import Deal, HoldOut
from skbayesbp._model.grouping import merged_groups
from skbayesbp._targets.base import EncodedTargets, Observations
from skbayesbp._targets.held_out import HeldOutRows, Reading
from skbayesbp._targets.numbers import NumericTarget
from skbayesbp._targets.support import Support
from skbayesbp.distributions._law import Law, log_of_tail
from skbayesbp.distributions._mixtures import over_completions

_MOST_VALUES, _FEWEST_ROWS = 20_000, 500  # that are judged; the first is rows times outputs
_CELL = np.array([-0.5, 0.5])  # that a whole number stands for


@dataclass(frozen=True)
class Examination:
    """What a pool asked of one fit, in terms of that fit's merged rows."""

    targets: EncodedTargets
    deal: Deal
    number: int
    is_read: bool

    @classmethod
    def of(
        cls, hold_out: HoldOut, targets: EncodedTargets, observed: Observations
    ) -> "Examination":
        groups = merged_groups(observed.groups, targets.merged)
        deal = hold_out.folds.deal(targets.merged, observed.weights, targets.strata, groups)
        return cls(targets, deal, hold_out.number, hold_out.is_read)

    def fold_for(self, n_tuned: int) -> int | None:
        """Return the fold to hold out, or None if leave-one-out will do."""
        return (
            None if self.deal.trusts_leave_one_out(n_tuned) else self.number % len(self.deal.held)
        )

    def shares(self, fold: int | None) -> Floats:
        """Return the share of each row that its prediction stands for; zero beyond a sample."""
        shares = np.ones(len(self.deal.copies))
        if fold is not None:
            shares = self.deal.held[fold] / (1.0 if self.deal.is_given else self.deal.held.sum(0))
        numbers, size = self.targets.numbers, self.targets.likelihood.n_mean_outputs
        # Families that are compared have to be judged on the same rows.
        most = max(_MOST_VALUES // (size if numbers is None else numbers.y.shape[1]), _FEWEST_ROWS)
        # All folds draw on the same sample, so that members overlap as much as they can.
        sampled = self.deal.priority[self.deal.held[:, self.deal.priority].any(axis=0)][:most]
        shares[np.isin(np.arange(len(shares)), sampled, invert=True)] = 0.0
        return shares

    def record(
        self,
        rows: Integers,
        shares: Floats,
        likelihood: Any,
        blocks: list[HeldOut],
        *,
        fold: int | None = None,
        thinned: list[HeldOut] | None = None,
        own: Calibration = UNCALIBRATED,
    ) -> HeldOutRows:
        """`blocks` hold the outputs at the merged `rows`, and stand for those `shares`.

        `own` is the fit's calibration.
        """
        targets, merged = self.targets, self.targets.merged
        if own != UNCALIBRATED and targets.rescorer is not None:
            log_density = targets.rescorer(blocks, likelihood).log_densities(own).sum(axis=1)
        else:
            log_density = log_densities(likelihood, blocks) + targets.row_log_jacobians[rows]
        errors, reading = np.zeros((len(rows), 0)), None
        if targets.numbers is not None:
            with np.errstate(over="ignore", invalid="ignore"):  # a pool passes over such a member
                laws = list(laws_of(targets, likelihood, rows, blocks, own))
                if targets.numbers.censoring is None:
                    errors = np.concatenate([part.y - law.mean for part, law in laws])
                if self.is_read:
                    reading = _reading(targets.support, laws, log_density)
        # New groups hide the noise, which is most of the error within a known one.
        rescorer = None if self.deal.is_grouped else targets.rescorer
        return HeldOutRows(
            merged.index[rows],
            merged.counts[rows] * shares,
            self.deal.is_new[rows],
            targets.strata[rows],
            log_density,
            errors,
            rescorer and replace(rescorer(thinned or blocks, likelihood), own=own),
            fold or 0,
            1 if fold is None else self.deal.n_needed,
            reading,
        )


def laws_of(
    targets: EncodedTargets,
    likelihood: Any,
    rows: Integers,
    blocks: list[HeldOut],
    calibration: Calibration = UNCALIBRATED,
) -> Iterator[tuple[Observations, Law]]:
    """Yield each block's share of the merged `rows`, and their law in the user's units."""
    assert targets.numbers is not None
    target = cast(NumericTarget, targets.target)
    ends = np.cumsum([len(b.log_weights) for b in blocks])
    for block, part in zip(blocks, np.split(rows, ends[:-1]), strict=True):
        own = targets.numbers.at(part, targets.merged.counts[part])
        sizes = np.full(len(part), block.log_weights.shape[1])
        segments = Segments(sizes, np.exp(block.log_weights).ravel())
        exposure = None if own.exposure is None else segments.repeat(own.exposure)
        law = target.law(likelihood, block.moments[:2], calibration, exposure)
        yield own, over_completions(law, segments)


def _reading(
    support: Support | None, laws: list[tuple[Observations, Law]], logs: Floats
) -> Reading:
    residuals = np.concatenate(
        [(own.y - law.mean) / sum(law.variances) ** 0.5 for own, law in laws]
    )
    if support is None:
        return Reading(None, logs, residuals)
    y = np.concatenate([own.y[:, 0] for own, _ in laws])
    if not support.is_whole:
        is_at_bound = np.isin(y, (0.0, 1.0)) & ~np.isin(y, support.heaps)
        return Reading(support, np.where(is_at_bound, np.nan, logs), residuals)
    if not laws[0][1].is_discrete:
        masses = [law.masses_between(own.y + _CELL, np.arange(len(own.y))) for own, law in laws]
        logs = log_of_tail(np.concatenate(masses)[:, 0], logs)
    return Reading(support, logs, residuals)
