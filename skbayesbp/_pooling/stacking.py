"""Weigh bags of fits by how well they predict rows that they held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._families.calibration import UNCALIBRATED, Calibration, fitted_calibration
from skbayesbp._inputs.folds import ENOUGH_ROWS
from skbayesbp._model.skill import Skill
from skbayesbp._model.validation import HeldOutRows, Reading
from skbayesbp._pooling.weighting import without_negligible
from skbayesbp.distributions._mixtures import blend, blend_logs

# The prior: each bag has so many more rows, which it alone explains.
_ROWS_OF_ITS_OWN = 0.5
# The evidence deals out more of them, so many for each that is lacking from enough held-out rows.
_ROWS_BY_EVIDENCE = 0.04
_ROUNDING = 1e-12  # of a mean squared error, which members can cancel on very few rows
_LARGEST_ERROR, _LOGIT_RANGE = 1e100, 200.0  # which keep the sums within float64


@dataclass(frozen=True)
class _Placed:
    """One fit's record, and the part that it plays in its bag's predictions of the shared rows."""

    record: HeldOutRows
    entries: Integers  # of the record
    places: Integers  # of those entries among the shared rows
    shares: Floats


@dataclass(frozen=True)
class HeldOutTable:
    """The rows that every bag has held out. A bag predicts a row by the fits that held it out."""

    rows: Integers
    counts: Floats
    is_new: NDArray[np.bool_]
    strata: Integers
    bags: list[list[_Placed]]

    @classmethod
    def of(cls, bags: Sequence[Sequence[HeldOutRows]]) -> "HeldOutTable":
        # The first bag's order depends on the values alone, and so then does the rounding.
        listed = [np.concatenate([record.rows for record in bag]) for bag in bags]
        firsts = np.sort(np.unique(listed[0], return_index=True)[1])
        rows = reduce(lambda a, b: a[np.isin(a, b)], listed, listed[0][firsts])
        order, is_new = rows.argsort(), np.ones(len(rows), dtype=bool)
        placed, counts, strata = [], [], np.zeros(len(rows), dtype=np.intp)
        for bag in bags:
            found, by_fold = [], {}
            for record in bag:
                entries = np.flatnonzero(np.isin(record.rows, rows))
                places = order[np.searchsorted(rows[order], record.rows[entries])]
                found.append(_Placed(record, entries, places, record.counts[entries]))
                is_new[places] &= record.is_new[entries]
                strata[places] = record.strata[entries]
                by_fold[record.fold] = np.bincount(places, record.counts[entries], len(rows))
            totals = sum(np.bincount(each.places, each.shares, len(rows)) for each in found)
            placed.append([replace(e, shares=e.shares / totals[e.places]) for e in found])  # type: ignore[index]
            counts.append(np.sum([*by_fold.values()], axis=0))
        return cls(rows, np.min(counts, axis=0), is_new, strata, placed)

    def only(self, kept: NDArray[np.bool_]) -> "HeldOutTable":
        """Return the table of some of the bags, which may have more rows in common."""
        bags = (bag for bag, is_kept in zip(self.bags, kept, strict=True) if is_kept)
        return self.of([[each.record for each in bag] for bag in bags])

    def calibration(self, weights: Floats) -> Calibration:
        """A mixture is too unsure: each member's variance holds part of their disagreement."""
        kinds = {each.record.calibration_kind for bag in self.bags for each in bag}
        counts = self.counts * (self.is_new | ("classes" in kinds))  # a repeat's error may be nil
        if None in kinds or not counts.any():
            return UNCALIBRATED

        def log_likelihood(trial: Calibration) -> float:
            return float(counts @ blend_logs(weights, self.log_densities(trial)))

        has_trend = self.bags[0][0].record.has_trend
        return fitted_calibration(
            log_likelihood, min(map(str, kinds)), counts.sum(), may_narrow=not has_trend
        )

    def log_densities(self, calibration: Calibration = UNCALIBRATED) -> Floats:
        """Return an (n_bags, n_rows) array."""
        totals = np.full((len(self.bags), len(self.rows)), -np.inf)
        for total, bag in zip(totals, self.bags, strict=True):
            for each in bag:
                logs, unseen = each.record.log_density, each.record.unseen
                if unseen is not None and calibration != UNCALIBRATED:
                    logs = unseen.log_density(calibration)
                np.logaddexp.at(total, each.places, logs[each.entries] + np.log(each.shares))
        return totals

    def errors(self) -> Iterator[Floats]:
        """Yield each bag's (n_rows, m) errors of the mean."""
        for bag in self.bags:
            total = np.zeros((len(self.rows), bag[0].record.errors.shape[1]))
            for each in bag:
                np.add.at(
                    total, each.places, each.record.errors[each.entries] * each.shares[:, None]
                )
            yield np.where(np.isfinite(total), total, _LARGEST_ERROR**2)

    def skill(self, weights: Floats, calibration: Calibration, own: Skill | None) -> Skill | None:
        """Return the pool's, given its heaviest member's `own`, if all its fits show their rows."""
        parts = [
            (each.record.unseen, each.entries, each.places, weight * each.shares)
            for weight, bag in zip(weights, self.bags, strict=True)
            for each in bag
            if each.record.unseen is not None
        ]
        is_whole = len(parts) == sum(map(len, self.bags))
        return own.pooled(parts, self.counts, calibration) if own and is_whole else None

    def pooled(self, weights: Floats) -> HeldOutRows:
        """Return the record of the whole pool, for one that holds it in turn."""
        log_density = blend_logs(weights, self.log_densities())
        errors = blend(weights, self.errors())
        own = self.rows, self.counts, self.is_new, self.strata, log_density, errors
        return HeldOutRows(*own, reading=self._pooled_reading(weights))

    def _pooled_reading(self, weights: Floats) -> Reading | None:
        def read(each: _Placed) -> _Placed:
            own = each.record.reading
            assert own is not None
            record = replace(each.record, log_density=own.log_scores, errors=own.residuals)
            return replace(each, record=record)

        if (first := self.bags[0][0].record.reading) is None:
            return None
        table = replace(self, bags=[[*map(read, bag)] for bag in self.bags])
        with np.errstate(invalid="ignore"):  # a score that is NaN stays so
            scores = blend_logs(weights, table.log_densities())
        return Reading(first.support, scores, blend(weights, table.errors()))

    def weights(self, log_evidences: Sequence[float] | None = None) -> Floats:
        """Where the rows are few, `log_evidences` help to choose among the bags that they keep."""
        if len(self.bags) == 1 or not len(self.rows):
            return np.full(len(self.bags), 1 / len(self.bags))
        given = self.log_densities(), np.array([*self.errors()]), self.counts
        prior_counts = np.full(len(self.bags), _ROWS_OF_ITS_OWN)
        weights = without_negligible(stacked_weights(*given, prior_counts))
        if log_evidences is None or (n_lacking := ENOUGH_ROWS - self.counts.sum()) <= 0:
            return weights
        kept = weights > 0
        shares = special.softmax(np.nan_to_num(log_evidences)[kept])  # some kinds have -inf
        prior_counts[kept] += _ROWS_BY_EVIDENCE * n_lacking * shares
        return without_negligible(stacked_weights(*given, prior_counts))


def stacked_weights(
    log_densities: Floats, errors: Floats, counts: Floats, prior_counts: Floats
) -> Floats:
    """Return the most probable weights, given (k, n) densities and (k, n, m) errors of the mean.

    A density alone would ignore the mean wherever the noise is large, and reward a member that
    only lends its tails. So the mean's own Gaussian log likelihood is added to it.
    """
    log_densities = np.maximum(log_densities, -_LARGEST_ERROR)
    densities = np.exp(log_densities - log_densities.max(axis=0))
    unit = np.abs(errors).max(axis=1, initial=0).min(axis=0)
    unit = np.where(unit > 0, unit, 1.0)
    errors = errors.clip(-_LARGEST_ERROR * unit, _LARGEST_ERROR * unit) / unit
    products = np.einsum("inm,jnm,n->mij", errors, errors, counts / counts.sum())

    def cost_and_gradient(logits: Floats) -> tuple[float, Floats]:
        weights = special.softmax(logits)
        mixed, squares = weights @ densities, products @ weights @ weights + _ROUNDING
        gain = counts @ np.log(mixed) - counts.sum() * np.log(squares).sum() / 2
        slopes = densities @ (counts / mixed) - counts.sum() * (1 / squares) @ (products @ weights)
        gain += prior_counts @ np.log(weights)
        slopes = weights * slopes + prior_counts
        return -float(gain), weights * slopes.sum() - slopes

    start = np.zeros(len(densities))
    bounds = [(-_LOGIT_RANGE, _LOGIT_RANGE)] * len(start)
    best = optimize.minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return np.asarray(special.softmax(best.x))
