"""What the values of one target allow: whole numbers, bounds, and values that many rows share."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats

# A heap holds this share of the rows, and this many times as many as either neighbouring value.
_LEAST_SHARE, _LEAST_PROMINENCE = 0.1, 4.0
_FEWEST_ROWS, _MOST_HEAPS = 10, 4


@dataclass(frozen=True)
class Support:
    low: float
    high: float
    n_values: int
    is_whole: bool
    heaps: tuple[float, ...]
    is_tied: bool  # whether some value is as common as a heap, whatever its neighbours are

    @classmethod
    def of(cls, y: Floats, counts: Floats, is_observed: np.ndarray) -> "Support":
        """A censored value counts only as a bound on the range."""
        values, position = np.unique(y + 0.0, return_inverse=True)  # -0.0 becomes 0.0
        counts, heaviest = counts * is_observed, np.zeros(len(values))
        np.maximum.at(heaviest, position, counts)
        totals = np.bincount(position, counts)
        shared = totals - heaviest  # one row of great weight makes no heap
        is_tied = shared >= max(_LEAST_SHARE * totals.sum(), _FEWEST_ROWS)
        padded = np.pad(totals, 1)
        is_heap = is_tied & (shared >= _LEAST_PROMINENCE * np.maximum(padded[:-2], padded[2:]))
        # Robust noise would shrink onto any value that holds most of the other rows.
        for commonest in np.argsort(-totals, kind="stable")[:_MOST_HEAPS]:
            is_heap[commonest] |= shared[commonest] > max(totals[~is_heap].sum() / 2, _FEWEST_ROWS)
        heaps = np.flatnonzero(is_heap)
        most = min(_MOST_HEAPS, np.count_nonzero(totals) - 1)
        heaps = np.sort(heaps[np.argsort(-totals[heaps], kind="stable")[:most]])
        is_whole = bool(is_observed.all() and not (values % 1).any())
        low, high = values[[0, -1]].tolist()
        return cls(
            low, high, len(values), is_whole, tuple(values[heaps].tolist()), bool(is_tied.any())
        )

    @property
    def is_count(self) -> bool:
        return self.is_whole and self.low >= 0

    def log_cells(self, atoms: tuple[float, ...], y: Floats) -> dict[float, float]:
        """Return what puts a model with masses at `atoms` under the measure of every evidence.

        That has a probability at each heap, and a density elsewhere. One becomes the other over a
        cell as wide as the gap to the next value, which follows the unit of y.
        """
        return {
            value: float(np.log(np.abs(y[y != value] - value).min()))
            * (-1 if value in atoms else 1)
            for value in sorted({*atoms} ^ {*self.heaps})
        }
