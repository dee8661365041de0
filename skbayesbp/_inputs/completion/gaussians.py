"""Condition several Gaussians on the observed entries of points, pattern by pattern."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers

_MOST_COPIED = 4000  # values for each pattern; beyond that, a loop over patterns is quicker


def rows_by_key(keys: NDArray[Any]) -> list[Integers]:
    """Return the rows that share each distinct row of `keys`."""
    return _members(_numbered(keys)[1])


def _numbered(keys: NDArray[Any]) -> tuple[Integers, Integers]:
    """Return a row of each kind, and each row's kind. NumPy is far slower along an axis."""
    whole = np.ascontiguousarray(keys).view(f"V{keys[0].nbytes}")[:, 0]
    return np.unique(whole, return_index=True, return_inverse=True)[1:]


def _members(kinds: Integers) -> list[Integers]:
    return np.split(kinds.argsort(kind="stable"), np.bincount(kinds).cumsum()[:-1])


@dataclass(frozen=True)
class GapGroup:
    """Points that each lack q entries, so that their linear algebra can be batched."""

    rows: Integers  # (n,)
    patterns: Integers  # (n_patterns, q): the entries that are missing
    pattern_of_row: Integers  # (n,)

    @classmethod
    def of(cls, rows: Integers, gaps: NDArray[np.bool_]) -> "GapGroup":
        """Group `rows` of `gaps`, which must all have the same number of them."""
        first, pattern_of_row = _numbered(np.packbits(gaps[rows], axis=1))
        return cls(rows, gaps[rows[first]].nonzero()[1].reshape(len(first), -1), pattern_of_row)

    @cached_property
    def missing(self) -> Integers:
        return self.patterns[self.pattern_of_row]

    def times(self, vectors: Floats, matrices: Floats) -> Floats:
        """Multiply (K, n, q) vectors by the (K, n_patterns, q, q) matrices of their patterns."""
        if len(self.rows) * matrices[:, 0].size < _MOST_COPIED * len(self.patterns):
            return np.asarray(np.einsum("kni,knij->knj", vectors, matrices[:, self.pattern_of_row]))
        products = np.empty_like(vectors)
        for pattern, own in enumerate(_members(self.pattern_of_row)):
            products[:, own] = vectors[:, own] @ matrices[:, pattern]
        return products


def gap_groups(points: Floats) -> list[GapGroup]:
    gaps = np.isnan(points)
    return [GapGroup.of(rows, gaps) for rows in rows_by_key(gaps.sum(axis=1, keepdims=True))]


@dataclass(frozen=True)
class Conditional:
    """What each of K Gaussians says about a `GapGroup`."""

    log_density: Floats  # (K, n), of the observed entries
    means: Floats  # (K, n, q), of the missing ones
    covariances: Floats  # (K, n_patterns, q, q)
    roots: Floats  # upper triangular, with U U' as the inverses of those


@dataclass(frozen=True)
class Gaussians:
    """K Gaussians in D dimensions."""

    means: Floats  # (K, D)
    covariances: Floats  # (K, D, D)

    def marginal(self, dimensions: slice) -> "Gaussians":
        return Gaussians(self.means[:, dimensions], self.covariances[:, dimensions, dimensions])

    @cached_property
    def precisions(self) -> Floats:
        return np.asarray(np.linalg.inv(self.covariances))

    @cached_property
    def _log_determinants(self) -> Floats:
        return np.asarray(np.linalg.slogdet(self.covariances)[1])

    def given(self, points: Floats, group: GapGroup) -> Conditional:
        """Work with precisions, so that a pattern costs q^3 and not D^3."""
        patterns, missing = group.patterns, group.missing
        offsets = points[group.rows] - self.means[:, None, :]
        by_row = np.arange(len(missing))[:, None]
        offsets[:, by_row, missing] = 0.0
        pulls = offsets @ self.precisions
        gap_pulls = pulls[:, by_row, missing]

        blocks = self.precisions[:, patterns[:, :, None], patterns[:, None, :]]
        roots = np.asarray(np.linalg.cholesky(blocks[..., ::-1, ::-1]), float)[..., ::-1, ::-1]
        covariances = np.asarray(np.linalg.inv(blocks), float)
        shifts = group.times(gap_pulls, covariances)
        of_blocks = 2 * np.log(np.linalg.diagonal(roots)).sum(axis=-1)
        energy = np.vecdot(offsets, pulls) - np.vecdot(shifts, gap_pulls)
        energy += (self._log_determinants[:, None] + of_blocks)[:, group.pattern_of_row]
        energy += (points.shape[1] - missing.shape[1]) * np.log(2 * np.pi)
        return Conditional(-energy / 2, self.means[:, missing] - shifts, covariances, roots)
