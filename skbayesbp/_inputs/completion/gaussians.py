"""Condition several Gaussians on the observed entries of points, pattern by pattern."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers


@dataclass(frozen=True)
class GapGroup:
    """Points that each lack q entries, so that their linear algebra can be batched."""

    rows: Integers  # (n,)
    patterns: Integers  # (n_patterns, q): the entries that are missing
    pattern_of_row: Integers  # (n,)

    @classmethod
    def of(cls, rows: Integers, gaps: NDArray[np.bool_]) -> "GapGroup":
        """Group `rows` of `gaps`, which must all have the same number of them."""
        missing = np.nonzero(gaps[rows])[1].reshape(len(rows), -1)
        patterns, pattern_of_row = np.unique(missing, axis=0, return_inverse=True)
        return cls(rows, patterns, pattern_of_row.ravel())

    @property
    def missing(self) -> Integers:
        return self.patterns[self.pattern_of_row]


def rows_by_key(keys: NDArray[np.integer]) -> Iterator[Integers]:
    """Yield the rows that share each distinct row of `keys`."""
    group = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    yield from np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def gap_groups(points: Floats) -> list[GapGroup]:
    gaps = np.isnan(points)
    return [GapGroup.of(rows, gaps) for rows in rows_by_key(gaps.sum(axis=1))]


@dataclass(frozen=True)
class Conditional:
    """What each of K Gaussians says about a `GapGroup`."""

    log_density: Floats  # (K, n), of the observed entries
    means: Floats  # (K, n, q), of the missing ones
    covariances: Floats  # (K, n_patterns, q, q)


@dataclass(frozen=True)
class Gaussians:
    """K Gaussians in D dimensions."""

    means: Floats  # (K, D)
    covariances: Floats  # (K, D, D)

    def marginal(self, dimensions: slice) -> "Gaussians":
        return Gaussians(self.means[:, dimensions], self.covariances[:, dimensions, dimensions])

    def inverted(self) -> "Conditioner":
        return Conditioner(self)


@dataclass(frozen=True)
class Conditioner:
    """Works with precisions, so that a pattern costs q^3 and not D^3."""

    gaussians: Gaussians

    @cached_property
    def _precisions(self) -> Floats:
        return np.asarray(np.linalg.inv(self.gaussians.covariances))

    @cached_property
    def _log_determinants(self) -> Floats:
        return np.asarray(np.linalg.slogdet(self.gaussians.covariances)[1])

    def __call__(self, points: Floats, group: GapGroup) -> Conditional:
        means, patterns, missing = self.gaussians.means, group.patterns, group.missing
        offsets = points[group.rows] - means[:, None, :]
        by_row = np.arange(len(missing))[:, None]
        offsets[:, by_row, missing] = 0.0
        pulls = offsets @ self._precisions
        gap_pulls = pulls[:, by_row, missing]

        blocks = self._precisions[:, patterns[:, :, None], patterns[:, None, :]]
        covariances = np.asarray(np.linalg.inv(blocks), float)
        shifts = np.einsum("knij,knj->kni", covariances[:, group.pattern_of_row], gap_pulls)
        log_determinants = self._log_determinants[:, None] + np.linalg.slogdet(blocks)[1]
        energy = np.vecdot(offsets, pulls) - np.vecdot(shifts, gap_pulls)
        energy += log_determinants[:, group.pattern_of_row]
        energy += (points.shape[1] - missing.shape[1]) * np.log(2 * np.pi)
        return Conditional(-energy / 2, means[:, missing] - shifts, covariances)
