"""Choose the rows that a fit is judged on, and score its predictions of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inference.row_fits import HeldOut, log_densities
from skbayesbp._inputs.folds import Deal, HoldOut
from skbayesbp._parts.likelihoods.calibration import UNCALIBRATED
from skbayesbp._targets.base import EncodedTargets, Observations
from skbayesbp._targets.held_out import HeldOutRows
from skbayesbp._targets.numbers import NumericTarget

_MOST_VALUES, _FEWEST_ROWS = 20_000, 500  # that are judged; the first is rows times outputs


@dataclass(frozen=True)
class Examination:
    """What a pool asked of one fit, in terms of that fit's merged rows."""

    targets: EncodedTargets
    observed: Observations
    deal: Deal
    number: int

    @classmethod
    def of(
        cls, hold_out: HoldOut, targets: EncodedTargets, observed: Observations
    ) -> "Examination":
        deal = hold_out.folds.deal(targets.merged, observed.weights, targets.strata)
        return cls(targets, observed, deal, hold_out.number)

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
        most = max(_MOST_VALUES // self.targets.likelihood.n_mean_outputs, _FEWEST_ROWS)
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
    ) -> HeldOutRows:
        """`blocks` hold the outputs at the merged `rows`, and stand for those `shares`."""
        targets, merged = self.targets, self.targets.merged
        errors = np.zeros((len(rows), 0))
        if isinstance(targets.target, NumericTarget):
            means = [_means(targets.target, likelihood, block) for block in blocks]
            errors = self.observed.y[merged.index[rows]] - np.concatenate(means)
        return HeldOutRows(
            merged.index[rows],
            merged.counts[rows] * shares,
            self.deal.is_new[rows],
            log_densities(likelihood, blocks) + targets.row_log_jacobians[rows],
            errors,
            targets.rescorer and targets.rescorer(thinned or blocks, likelihood),
            fold or 0,
            1 if fold is None else self.deal.n_needed,
        )


def _means(target: NumericTarget, likelihood: Any, block: HeldOut) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # the pool passes over such a member
        law = target.in_users_units(likelihood.predictive(*block.moments[:2], UNCALIBRATED))
        each = law.mean.reshape(*block.log_weights.shape, -1)
        return np.asarray((each * np.exp(block.log_weights)[..., None]).sum(axis=1))
