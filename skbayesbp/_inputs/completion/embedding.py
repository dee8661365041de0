"""Place the rows of a table in a space where Gaussians can describe them."""

from dataclasses import dataclass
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

    @property
    def blocks(self) -> list[slice]:
        """The dimensions of each categorical column."""
        ends = np.cumsum([0, *(len(each) - 1 for each in self.frequencies)]).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def n_dummies(self) -> int:
        return sum(len(each) - 1 for each in self.frequencies)

    @property
    def size(self) -> int:
        return self.n_dummies + len(self.numeric)

    def points(self, values: Floats) -> Floats:
        parts = [
            np.where(np.isnan(codes), np.nan, codes == np.arange(1, len(frequencies)))
            for codes, frequencies in zip(
                values.T[self.categorical, :, None], self.frequencies, strict=True
            )
        ]
        parts.append((values[:, self.numeric] - self.typical[self.numeric]) / self.spread)
        return np.hstack(parts)

    def numbers(self, coordinates: Floats, dimensions: Integers) -> tuple[Floats, Integers]:
        """Return the values and the columns that coordinates in numeric dimensions stand for."""
        index = dimensions - self.n_dummies
        columns = self.numeric[index]
        return coordinates * self.spread[index] + self.typical[columns], columns


def _all_possible(shares: Floats) -> Floats:
    """An ordered category may declare levels that no row has."""
    if shares.all():
        return shares
    shares = np.where(shares > 0, shares, shares[shares > 0].min() / 100)
    return np.asarray(shares / shares.sum())
