"""Place the rows of a table in a space where Gaussians can describe them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.tables.cells import ColumnStatistics


@dataclass(frozen=True)
class Embedding:
    """A dummy for each level but the first, then the standardised numeric columns.

    A column with only one value is left out: its gaps can only be that value. So is one with
    too many levels, whose gaps become its commonest.
    """

    typical: Floats  # each column's mean, or its most frequent level
    categorical: Integers  # columns
    frequencies: list[Floats]  # of the levels of each of those
    numeric: Integers  # columns
    spread: Floats  # of each of those

    @classmethod
    def of(
        cls, statistics: ColumnStatistics, n_levels: Integers, most_levels: float
    ) -> "Embedding":
        typical, spread = statistics.mean.copy(), statistics.std
        for j, shares in statistics.level_shares.items():
            typical[j] = shares.argmax()
        categorical = np.flatnonzero((n_levels > 1) & (n_levels <= most_levels))
        frequencies = [_all_possible(statistics.level_shares[j]) for j in categorical.tolist()]
        numeric = np.flatnonzero((n_levels == 0) & (spread > 0))
        return cls(typical, categorical, frequencies, numeric, spread[numeric])

    @cached_property
    def n_levels(self) -> Integers:
        """Of each of the categorical columns."""
        return np.array([*map(len, self.frequencies)], dtype=np.intp)

    @cached_property
    def blocks(self) -> list[slice]:
        """The dimensions of each categorical column."""
        return [slice(*pair) for pair in pairwise([0, *np.cumsum(self.n_levels - 1).tolist()])]

    @cached_property
    def columns(self) -> Integers:
        """The column of each dimension."""
        return np.append(self.categorical.repeat(self.n_levels - 1), self.numeric)

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def n_dummies(self) -> int:
        return self.size - len(self.numeric)

    @cached_property
    def _levels(self) -> Integers:
        """The level of each dummy."""
        return np.array([level for size in self.n_levels for level in range(1, size)])

    def points(self, values: Floats) -> Floats:
        codes = values[:, self.columns[: self.n_dummies]]
        numbers = (values[:, self.numeric] - self.typical[self.numeric]) / self.spread
        return np.hstack([np.where(np.isnan(codes), np.nan, codes == self._levels), numbers])

    def numbers(self, coordinates: Floats, dimensions: Integers) -> Floats:
        """Return the values that coordinates in numeric dimensions stand for."""
        spread = self.spread[dimensions - self.n_dummies]
        return coordinates * spread + self.typical[self.columns[dimensions]]


def _all_possible(shares: Floats) -> Floats:
    """An ordered category may declare levels that no row has."""
    if shares.all():
        return shares
    shares = np.where(shares > 0, shares, shares[shares > 0].min() / 100)
    return np.asarray(shares / shares.sum())
