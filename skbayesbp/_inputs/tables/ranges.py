"""Where each numeric column's values lie, and which cells lie far from the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.tables.cells import Cells, LazyCells, chunks_of

# At most one in so many distinct values can be wild at either end. A code for a gap counts
# once, however many rows have it.
_VALUES_PER_WILD_ONE = 20
# Among fewer distinct values, a far one is more likely meant, unless few rows have it.
_MANY_VALUES, _RARE = 10, 0.1
_UNSEEN_VALUES = 30  # with this many distinct values, new ones may stray twice as far
_STRETCH = 1.5  # at which under one log-normal column in a hundred seems to have a wild cell
# Rounding leaves errors that are small, and that use few of a float's 53 bits.
_LARGEST_ROUNDING, _BITS_OF_ROUNDING, _SPACINGS_OF_ROUNDING = 1e-6, 16, 64


@dataclass(frozen=True)
class Ranges:
    """Each field is (2, n_columns), lower ends first. Levels and constants are unbounded."""

    ordinary: Floats  # the ends of the training cells that are not wild
    fences: Floats  # those ends where wild cells lie beyond them, and elsewhere infinite
    limits: Floats  # a new cell beyond these is far from all the training cells

    @classmethod
    def of(cls, values: Cells, weights: Floats, columns: list[int]) -> "Ranges":
        fields = np.tile([[-np.inf], [np.inf]], (3, 1, values.shape[1]))
        for j, (distinct, counts) in zip(columns, _tallies(values, weights, columns), strict=True):
            if len(distinct) > 1 and not _is_rounding(distinct):
                fields[:, :, j] = _ends(distinct, counts)
        return cls(*fields)

    @property
    def wild_columns(self) -> list[int]:
        return list(np.flatnonzero(np.isfinite(self.fences).any(axis=0)).tolist())

    def wild_rows(self, values: Cells, weights: Floats) -> dict[int, Integers]:
        """Return, by column, the rows of positive weight whose cells are wild."""
        beyond = rows_beyond(values, self.fences) if self.wild_columns else {}
        return {j: used for j, rows in beyond.items() if len(used := rows[weights[rows] > 0])}

    def without_wild_cells(self, values: Cells) -> Cells:
        return LazyCells(values, (), self.fences) if self.wild_columns else values


def _ends(distinct: Floats, counts: Floats) -> Floats:
    """Most of the rows cannot be wild on both sides: the rest are then an imputer's values."""
    ends = np.column_stack(
        [-_upper_ends(-distinct[::-1], counts[::-1]), _upper_ends(distinct, counts)]
    )
    (low, high), span = ends[1], distinct[[0, -1]]
    if (
        np.isfinite(ends[1]).all()
        and counts[(low <= distinct) & (distinct <= high)].sum() < counts.sum() / 2
    ):
        return np.array([span, [-np.inf, np.inf], 2 * span - span[::-1]])
    return ends


def _upper_ends(distinct: Floats, counts: Floats) -> Floats:
    """Return a column's `ordinary` end, its fence and its limit.

    The next value is wild if the gap to it is wider than the whole range below. That reach
    grows with the skew and with the length of the tail so far, so that a long tail is ordinary.
    """
    size = len(distinct)
    n_suspects = min(max(2, size // _VALUES_PER_WILD_ONE), size - 2)
    tops, median = distinct[-1 - n_suspects :], distinct[(size - 1) // 2]
    # The other end may be wild too, but few values cannot spare it.
    floor = distinct[n_suspects if size >= _UNSEEN_VALUES else 0]
    with np.errstate(over="ignore"):
        # Both of these are near 1 for a Gaussian.
        skew = (tops[0] - floor) / 2 / (median - floor if median > floor else np.inf)
        tails = (tops - tops[0]) / (tops[0] - median if tops[0] > median else np.inf)
        stretch = np.maximum(np.maximum(tails, skew), 1) ** _STRETCH
        reaches = (tops - floor) * stretch * (1 + _UNSEEN_VALUES / size)
        limits = tops + reaches
    shares = counts[::-1][:n_suspects].cumsum()[::-1] / counts.sum()
    is_wild = (tops[1:] > limits[:-1]) & ((size >= _MANY_VALUES) | (shares <= _RARE))
    last = np.append(is_wild, True).argmax()
    fence = tops[last] if is_wild.any() else np.inf
    return np.array([tops[last], fence, max(limits[last], tops[-1])])


def _is_rounding(distinct: Floats) -> bool:
    """Whether the values are one number, such as the 0 of a - b - c, but for rounding errors."""
    largest = np.abs(distinct).max()
    if distinct[-1] <= distinct[0] + _SPACINGS_OF_ROUNDING * np.spacing(largest):
        return True
    leading = np.frexp(distinct[distinct != 0])[0] * 2**_BITS_OF_ROUNDING
    # A file may have kept only some of the digits.
    is_short = np.abs(leading - leading.round()) < 1e-4
    return bool(largest < _LARGEST_ROUNDING and is_short.mean() > 0.5)


def _tallies(values: Cells, weights: Floats, columns: list[int]) -> Iterator[tuple[Floats, Floats]]:
    """Yield each column's distinct finite values, and their weights."""
    source = values.source if isinstance(values, LazyCells) else values
    source = source.tocsc() if issparse(source) else source
    for j in columns:
        cells = source[:, [j]].toarray()[:, 0] if issparse(source) else source[:, j]
        used = (weights > 0) & np.isfinite(cells)
        distinct, position = np.unique(cells[used].astype(np.float64), return_inverse=True)
        yield distinct, np.asarray(np.bincount(position, weights[used]), float)


def rows_beyond(values: Cells, ends: Floats) -> dict[int, Integers]:
    """Return, by column, the rows whose cells lie beyond the (2, n_columns) `ends`."""
    found: dict[int, list[Integers]] = {}
    for cells, part in chunks_of(values, None):
        if (is_beyond := (cells < ends[0]) | (cells > ends[1])).any():
            for j in np.flatnonzero(is_beyond.any(axis=0)).tolist():
                found.setdefault(j, []).append(part.start + np.flatnonzero(is_beyond[:, j]))
    return {j: np.concatenate(found[j]) for j in sorted(found)}
