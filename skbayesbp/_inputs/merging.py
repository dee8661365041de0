"""Put rows in an order that depends on their values alone, and merge the duplicates.

Training is chaotic, so this is what makes a fit independent of the order of its rows, and
a weight of 2 exactly the same as a repeated row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices


@dataclass(frozen=True)
class MergedRows:
    """An index into a table; the table itself is not copied."""

    index: Integers  # one original row for each merged row
    counts: Floats  # the total weight of each merged row
    position: Integers  # the merged row of each original row; -1 at zero weight

    def spread(self, values: Floats) -> Floats:
        """Return one value per original row, NaN at zero weight."""
        return np.append(values, np.nan)[self.position]

    def reordered(self, order: Integers) -> "MergedRows":
        position = np.append(np.argsort(order), -1)[self.position]
        return MergedRows(self.index[order], self.counts[order], position)

    def squared_shares(self, weights: Floats) -> Floats:
        """Return the sum of the squares of the original rows' shares in each merged row."""
        position, used = self.position[self.position >= 0], weights[self.position >= 0]
        return np.asarray(np.bincount(position, used**2) / np.bincount(position, used) ** 2)

    def shares(self) -> Floats:
        """Return each original row's equal share of its merged row's count."""
        n_copies = np.bincount(self.position[self.position >= 0])
        return np.nan_to_num(self.spread(self.counts / n_copies))


def merge_rows(columns: Sequence[Any], weights: Floats) -> MergedRows:
    """Merge the rows that agree in all of `columns`, which give 2-D arrays when indexed by row."""

    def bits(rows: Integers) -> NDArray[np.uint64]:
        values = np.hstack([block[rows] for block in columns], dtype=np.float64)
        values[np.isnan(values)] = np.nan  # there are many bit patterns for it
        return (values + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0

    width = sum(block.shape[1] for block in columns)
    kept = np.flatnonzero(weights > 0)
    hashes = np.concatenate([hashes_of(bits(kept[part])) for part in row_slices(len(kept), width)])
    by_hash = np.lexsort((weights[kept], hashes))
    order, hashes = kept[by_hash], hashes[by_hash]

    # Equal hashes only nominate duplicates: a collision must not lose a row.
    is_first = np.ones(len(order), dtype=bool)
    nominated = 1 + np.flatnonzero(hashes[1:] == hashes[:-1])
    for part in row_slices(len(nominated), width):
        later = nominated[part]
        is_first[later] = (bits(order[later]) != bits(order[later - 1])).any(axis=1)

    position = np.full(len(weights), -1)
    position[order] = np.cumsum(is_first) - 1
    counts = np.add.reduceat(weights[order], np.flatnonzero(is_first))
    return MergedRows(order[is_first], counts, position)


def hashes_of(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Sum a scramble of each value and its column; the multipliers are SplitMix64's."""
    mixed = bits + np.arange(1, bits.shape[1] + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> shift)) * multiplier
    return np.asarray(mixed.sum(axis=1))
