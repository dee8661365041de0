"""Choose the rows that a fit is judged on, and score its predictions of them.

These records hold the training targets, so they do not stay in a fitted model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp._families.calibration import UNCALIBRATED, Calibration, fitted_calibration
from skbayesbp._families.support import Support
from skbayesbp._families.targets import EncodedTargets, Observations
from skbayesbp._inference.row_fits import HeldOut, log_densities
from skbayesbp._inputs.folds import Deal, Folds, HoldOut
from skbayesbp.distributions._law import Law, log_of_tail
from skbayesbp.distributions._mixtures import over_completions

_MOST_VALUES, _FEWEST_ROWS = 10_000, 500  # that are judged; the first is rows times outputs
_ROWS_PER_WEIGHT, _ROWS_PER_SCALE, _FREE_SCALES = 50, 10, 3
OFTEN_CENSORED = 0.05  # the share of rows from which censoring shapes what is seen of y
_CELL = np.array([-0.5, 0.5])  # that a whole number stands for


class Lead(NamedTuple):
    """Of one fit's scores over another's, as a mean over held-out rows."""

    size: float
    standard_error: float

    @classmethod
    def of(cls, leads: Floats, counts: Floats) -> "Lead":
        size = float(np.average(leads, weights=counts))
        variance = np.average((leads - size) ** 2, weights=counts)
        return cls(size, float(np.sqrt(variance / min(len(leads), counts.sum()))))


@dataclass(frozen=True)
class Unseen:
    """A fit's outputs at rows that it did not see, and what turns them into predictions."""

    rows: Integers  # merged ones
    counts: Floats  # of the copies that each prediction stands for
    blocks: list[HeldOut]
    likelihood: Any
    target: Any
    numbers: Observations | None  # of those rows; None for classes
    calibration: Calibration = UNCALIBRATED  # the fit's own, to which a pool's adds

    @classmethod
    def of(
        cls,
        targets: EncodedTargets,
        rows: Integers,
        likelihood: Any,
        blocks: list[HeldOut],
        shares: Floats | float = 1.0,
    ) -> "Unseen":
        counts = targets.merged.counts[rows] * shares
        numbers = targets.numbers and targets.numbers.at(rows, counts)
        return cls(rows, counts, blocks, likelihood, targets.target, numbers)

    def laws(self, added: Calibration = UNCALIBRATED) -> Iterator[tuple[Observations, Law]]:
        """Yield each block's rows, and their distribution in the user's units."""
        assert self.numbers is not None
        start, calibration = 0, self.calibration.then(added)
        for block in self.blocks:
            n_rows, n_completions = block.log_weights.shape
            rows = np.arange(start, start := start + n_rows)
            own = self.numbers.at(rows, self.numbers.weights[rows])
            segments = Segments(np.full(n_rows, n_completions), np.exp(block.log_weights).ravel())
            exposure = None if own.exposure is None else segments.repeat(own.exposure)
            law = self.target.law(self.likelihood, block.moments[:2], calibration, exposure)
            yield own, over_completions(law, segments)

    def errors(self) -> Floats:
        """Return the (n, m) errors of the mean; m is 0 for classes."""
        if (numbers := self.numbers) is None:
            return np.zeros((len(self.rows), 0))
        with np.errstate(over="ignore", invalid="ignore"):
            errors = numbers.y - np.concatenate([law.mean for _, law in self.laws()])
        if numbers.censoring is not None:  # an error is known only where it crosses the limit
            errors = np.where(numbers.censoring * errors < 0, 0.0, errors)
        return np.asarray(errors if numbers.gaps is None else np.where(numbers.gaps, 0.0, errors))

    def log_density(self, added: Calibration = UNCALIBRATED) -> Floats:
        if self.numbers is None:
            return log_densities(self.likelihood.under(self.calibration.then(added)), self.blocks)
        with np.errstate(over="ignore", invalid="ignore"):  # a pool passes over such a member
            logs = [
                law.log_likelihood(
                    own.y, 0 * own.y if own.y_std is None else own.y_std, own.censoring
                )
                for own, law in self.laws(added)
            ]
        return np.concatenate(logs) + self.numbers.log_gap_widths


@dataclass(frozen=True)
class Reading:
    """What a search chooses a family by."""

    support: Support | None  # None for several targets
    # The log probability of each row's whole number, or else its log density. It is NaN at a
    # bound that is no heap, where only some families have a mass.
    log_scores: Floats
    residuals: Floats  # (n, m) errors, over their predicted standard deviations

    @classmethod
    def of(
        cls, support: Support | None, laws: list[tuple[Observations, Law]], logs: Floats
    ) -> "Reading":
        residuals = np.concatenate(
            [(own.y - law.mean) / sum(law.variances) ** 0.5 for own, law in laws]
        )
        if laws[0][0].gaps is not None:
            residuals[np.concatenate([own.gaps for own, _ in laws])] = np.nan
        y = np.concatenate([own.y[:, 0] for own, _ in laws])
        if support and not support.is_whole:
            logs = np.where(np.isin(y, (0.0, 1.0)) & ~np.isin(y, support.heaps), np.nan, logs)
        elif support and not laws[0][1].is_discrete:
            masses = [law.masses_between(own.y + _CELL, np.arange(len(own.y))) for own, law in laws]
            logs = log_of_tail(np.concatenate(masses)[:, 0], logs)
        return cls(support, logs, residuals)


@dataclass(frozen=True)
class HeldOutRows:
    """Some of the training rows. One that has copies in several folds may come several times."""

    rows: Integers  # of the user's table
    counts: Floats  # of the copies that each prediction stands for
    is_new: NDArray[np.bool_]  # False where the fit has seen a repeat of the row
    strata: Integers  # the rows' classes, or zeros
    log_density: Floats
    errors: Floats  # (n, m) of the predicted means; m is 0 for classes
    unseen: Unseen | None = None  # None for a pool, whose calibration stays
    calibration_kind: str | None = None
    fold: int = 0
    n_folds_needed: int = 1  # for this fit and its copies to have held out enough rows
    reading: Reading | None = None  # of numeric targets, if it was asked for
    has_trend: bool = False


@dataclass(frozen=True)
class Validation:
    """The folds of one fit's merged rows."""

    targets: EncodedTargets
    deal: Deal
    asked: HoldOut | None  # by a pool
    has_trend: bool  # so that new rows will lie beyond these, where error bars must not narrow

    @classmethod
    def of(
        cls, asked: HoldOut | None, targets: EncodedTargets, weights: Floats, *, has_trend: bool
    ) -> "Validation":
        folds = asked.folds if asked else Folds()
        return cls(targets, folds.deal(targets.merged, weights, targets.strata), asked, has_trend)

    def fold_for(self, n_weights: int, n_scales: int) -> int | None:
        """Return the fold that a pool needs held out, or None if leave-one-out will do.

        That flatters a fit that has few rows for the hidden weights, or the priors, that it tunes.
        """
        n_needed = max(_ROWS_PER_WEIGHT * n_weights, _ROWS_PER_SCALE * (n_scales - _FREE_SCALES))
        is_flexible = len(self.deal.copies) < n_needed
        if self.asked and (self.deal.is_given or (is_flexible and self.deal.can_spare_a_fold)):
            return self.asked.number % len(self.deal.held)
        return None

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

    def calibration(self, *parts: Unseen) -> Calibration:
        """Fit the model's own. A repeated number's error may be nil, and does not count."""
        kind = self.targets.calibration_kind
        counts = np.concatenate(
            [p.counts * (self.deal.is_new[p.rows] | (kind == "classes")) for p in parts]
        )
        if kind is None or not counts.any():
            return UNCALIBRATED
        return fitted_calibration(
            lambda trial: float(counts @ np.concatenate([p.log_density(trial) for p in parts])),
            kind,
            counts.sum(),
            may_narrow=not self.has_trend,
        )

    def record(self, unseen: Unseen, fold: int | None = None) -> HeldOutRows | None:
        """Answer the pool, if there is one."""
        if self.asked is None:
            return None
        targets, rows, log_density = self.targets, unseen.rows, unseen.log_density()
        errors, reading = unseen.errors(), None
        if targets.numbers and targets.numbers.is_censored.mean() > OFTEN_CENSORED:
            errors = errors[:, :0]  # the values that were seen are no fair sample of the means
        if unseen.numbers is not None and self.asked.is_read:
            with np.errstate(over="ignore", invalid="ignore"):
                reading = Reading.of(targets.support, list(unseen.laws()), log_density)
        return HeldOutRows(
            targets.merged.index[rows],
            unseen.counts,
            self.deal.is_new[rows],
            targets.strata[rows],
            log_density,
            errors,
            unseen,
            targets.calibration_kind,
            fold or 0,
            1 if fold is None else self.deal.n_needed,
            reading,
            self.has_trend,
        )
