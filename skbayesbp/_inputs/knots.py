"""The quantiles of numeric columns, at which their encodings bend."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.tables.cells import Cells

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 500, 2**22
_FEWEST_PIECES, _MOST_PIECES = 6, 32
_TEMPERED_REACH = 3.0  # in standard deviations


def n_pieces_for(n_rows: int) -> int:
    return int(np.clip(round(n_rows**0.5 / 5), _FEWEST_PIECES, _MOST_PIECES))


@dataclass(frozen=True)
class ColumnSample:
    """Observed cells of one column, with shares that sum to one."""

    cells: Floats
    shares: Floats

    @classmethod
    def of_columns(
        cls, values: Cells, merged: MergedRows, columns: list[int]
    ) -> "dict[int, ColumnSample]":
        """Leave out the columns with under three values, which no bend could change."""
        if not columns:
            return {}
        # The order of merged rows is as good as random.
        n_rows = int(np.clip(_MOST_CELLS // values.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        rows, counts = values[merged.index[:n_rows]], merged.counts[:n_rows]
        samples = {}
        for j in columns:
            seen = ~np.isnan(rows[:, j])
            cells, position = np.unique(rows[seen, j], return_inverse=True)
            if len(cells) > 2:
                totals = np.bincount(position, counts[seen])
                samples[j] = cls(cells, totals / totals.sum())
        return samples

    def knots(self, n_pieces: int) -> Floats:
        """Return the extremes and the distinct quantiles between, all of them observed values."""
        # The margin keeps rounding from deciding on which side of a cell a quantile falls.
        inner = np.searchsorted(self.shares.cumsum(), np.arange(1, n_pieces) / n_pieces - 1e-9)
        return np.unique(self.cells[[0, *inner, -1]])

    def knots_of_levels(self) -> Floats:
        """Give each level of an ordered category a knot of its own, while they are few."""
        return self.cells if len(self.cells) <= _MOST_PIECES else self.knots(_MOST_PIECES)

    def mean_and_std(self, per_cell: Floats) -> tuple[float, float]:
        mean = float(self.shares @ per_cell)
        return mean, float(np.sqrt(self.shares @ (per_cell - mean) ** 2))


@dataclass(frozen=True)
class Ranks:
    """A rising, piecewise-linear map from a column to its standardised rank.

    Beyond the training range it goes on rising, so that error bars grow there.
    """

    knots: Floats
    scores: Floats
    outer_slope: float

    @classmethod
    def of(cls, sample: ColumnSample, column_std: float, *, is_tempered: bool = False) -> "Ranks":
        """A tempered rank is added to the value itself, with its tails drawn in."""
        knots = sample.knots(_MOST_PIECES)
        middles = sample.shares.cumsum() - sample.shares / 2  # ties share their mean rank
        ranks = middles[np.searchsorted(sample.cells, knots)]

        def standardised(scores: Floats) -> Floats:
            mean, std = sample.mean_and_std(np.interp(sample.cells, knots, scores))
            return (scores - mean) / std

        if is_tempered:
            values = standardised(knots)
            ranks = standardised(ranks) + values / np.hypot(1, values / _TEMPERED_REACH)
        return cls(knots, standardised(ranks), 1 / column_std)

    def slopes_at(self, scores: Floats) -> Floats:
        """At a knot, this is the mean of the slopes on either side."""
        inner = np.diff(self.scores) / np.diff(self.knots)
        slopes = np.concatenate([[self.outer_slope], inner, [self.outer_slope]])
        left, right = (np.searchsorted(self.scores, scores, side) for side in ("left", "right"))
        return np.asarray((slopes[left] + slopes[right]) / 2)


@dataclass(frozen=True)
class Ramps:
    """Inputs that each rise between two neighbouring knots of a column, and are flat elsewhere.

    Independent weights on them give a column the prior of a random walk through its quantiles.
    """

    knots: Floats
    offsets: Floats  # of each ramp, which rises from 0 to 1 before it is centred and scaled
    scale: float

    @classmethod
    def of(cls, sample: ColumnSample, knots: Floats) -> "Ramps":
        """Centre the ramps, and give them a total variance of one."""
        unit = ((sample.cells[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
        offsets, stds = np.array([sample.mean_and_std(ramp) for ramp in unit.T]).T
        return cls(knots, offsets, float(np.linalg.norm(stds)))

    def __len__(self) -> int:
        return len(self.offsets)

    def slopes_at(self, cells: Floats) -> Floats:
        """At a knot, this is the mean of the slopes on either side."""
        passed = np.heaviside(cells[:, None] - self.knots, 0.5)
        return np.asarray(-np.diff(passed) / (np.diff(self.knots) * self.scale))


class Bends:
    """Applies the ranks and the ramps of all the columns at once, as a single row needs."""

    def __init__(self, ranks: dict[int, Ranks], ramps: dict[int, Ramps]) -> None:
        self.ranks, self.ranked = [*ranks.values()], np.array([*ranks], np.intp)
        ends = [(*each.knots[[0, -1]], each.outer_slope) for each in self.ranks]
        self.firsts, self.lasts, self.outer_slopes = np.reshape(ends, (-1, 3)).T[..., None]
        self.sources = np.array([j for j, own in ramps.items() for _ in own.offsets], np.intp)
        table = [
            (low, high - low, offset, own.scale)
            for own in ramps.values()
            for (low, high), offset in zip(pairwise(own.knots), own.offsets, strict=True)
        ]
        self.lows, self.widths, self.offsets, self.scales = np.reshape(table, (-1, 4)).T

    def scores(self, cells: Floats) -> Floats:
        columns = cells.T[self.ranked]
        scores = self.outer_slopes * (columns - columns.clip(self.firsts, self.lasts))
        for total, column, own in zip(scores, columns, self.ranks, strict=True):
            total[:] += np.interp(column, own.knots, own.scores)
        return np.asarray(scores.T)

    def rises(self, cells: Floats) -> Floats:
        rises = (cells[:, self.sources] - self.lows) / self.widths
        return np.asarray((rises.clip(0, 1, out=rises) - self.offsets) / self.scales)
