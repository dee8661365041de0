"""Make up rows that look like real ones, to ask a teacher about."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers

MARGIN = 1.0  # beyond the range, in standard deviations
_SHARE_OF_FORECASTS = 0.2


@dataclass(frozen=True)
class Variations:
    """The arrays after `neighbours` describe the leading entries of a row. The rest are copied."""

    sites: Floats
    neighbours: Integers  # of each site
    columns: Integers  # that the entries belong to; a column changes as a whole
    is_continuous: NDArray[np.bool_]
    trends: Integers  # the entries that are dates
    random: np.random.Generator

    def near(self, sources: Integers) -> Floats:
        """Take some of a row's cells from a neighbour's, and some numbers only part of the way."""
        n_rows, size, random = len(sources), len(self.columns), self.random
        rows = self.sites[sources]
        others = self.sites[
            self.neighbours[sources, random.integers(self.neighbours.shape[1], size=n_rows)]
        ]
        is_partial = self.is_continuous & (random.random((n_rows, 1)) < 0.5)
        shares = self._some_columns(n_rows) * np.where(is_partial, random.random((n_rows, size)), 1)
        rows[:, :size] += shares * (others - rows)[:, :size]
        return rows

    def near_and_far(self, sources: Integers) -> Floats:
        """Most lie near their source. Some take cells from any row, or leave the range."""
        rows, n_rows, size, random = (
            self.near(sources),
            len(sources),
            len(self.columns),
            self.random,
        )
        kinds = random.random((n_rows, 1))
        is_taken = (kinds < 0.15) & self._some_columns(n_rows)
        rows[:, :size][is_taken] = self.sites[random.integers(len(self.sites), size=n_rows), :size][
            is_taken
        ]
        is_moved = (kinds > 0.95) & self._some_columns(n_rows) & self.is_continuous
        rows[:, :size][is_moved] += random.normal(0, MARGIN, is_moved.sum())
        if len(self.trends):  # many questions are about the future
            later = np.flatnonzero(abs(kinds[:, 0] - 0.5) < _SHARE_OF_FORECASTS / 2)[:, None]
            ends = self.sites[:, self.trends].max(axis=0)
            rows[later, self.trends] = ends + MARGIN * random.random(later.shape) ** 2
        return rows

    def _some_columns(self, n_rows: int) -> NDArray[np.bool_]:
        shares = self.random.uniform(0, 0.5, (n_rows, 1))
        return (self.random.random((n_rows, self.columns.max() + 1)) < shares)[:, self.columns]
