"""A table's cells as numbers, and statistics of them that are gathered a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices

Cells: TypeAlias = Any  # an array or a `LazyCells`; indexing by rows gives an array


@dataclass(frozen=True)
class LazyCells:
    """A sparse matrix, a numeric array or other cells, read without a dense copy of the whole."""

    source: Any
    empty: tuple[int, ...] = ()  # columns that read as zero
    fences: Floats | None = None  # (2, n_columns): cells beyond them read as gaps

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.source.shape[0]), int(self.source.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Integers | slice) -> Floats:
        chunk = self.source[rows]
        cells = np.array(chunk.toarray() if hasattr(chunk, "toarray") else chunk, dtype=np.float64)
        cells[:, self.empty] = 0.0
        if self.fences is not None:
            cells[(cells < self.fences[0]) | (cells > self.fences[1])] = np.nan
        return cells


def is_held_densely(values: Cells) -> bool:
    """Whether the cells already lie in memory, so that one more copy is in proportion."""
    array = values.source if isinstance(values, LazyCells) else values
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        if not isinstance(array.base, np.ndarray):
            return True
        array = array.base
    return False


def is_finite(values: Cells) -> bool:
    """Return False if a cell may be NaN or infinite; one sum is far quicker than a search."""
    if isinstance(values, LazyCells):
        return values.fences is None and is_finite(values.source)
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(values.sum()))


def columns_with(test: Callable[[Floats], Any], values: Cells) -> NDArray[np.bool_]:
    """Return whether each column has a cell that passes `test`."""
    found = np.zeros(values.shape[1], dtype=bool)
    for cells, _ in chunks_of(values, None):
        found |= test(cells).any(axis=0)
    return found


def extremes(values: Cells, rows: Integers | None) -> Floats:
    """Return the least and the greatest observed cell of each column, or NaN."""
    low, high = np.full((2, values.shape[1]), np.nan)
    for cells, _ in chunks_of(values, rows):
        low, high = np.fmin(low, np.fmin.reduce(cells)), np.fmax(high, np.fmax.reduce(cells))
    return np.array([low, high])


def chunks_of(
    values: Cells, rows: Integers | None, width: int = 0
) -> Iterator[tuple[Floats, slice]]:
    """Yield the cells of `rows`, by default all, with each chunk's place among them."""
    for part in row_slices(len(values if rows is None else rows), width or values.shape[1]):
        yield values[part if rows is None else rows[part]], part


@dataclass(frozen=True)
class ColumnStatistics:
    """Weighted, over the observed cells. A spread of mere rounding is zero."""

    mean: Floats
    std: Floats
    missing_share: Floats
    level_shares: dict[int, Floats]  # of each categorical column

    @classmethod
    def of(
        cls,
        values: Cells,
        counts: Floats,
        rows: Integers | None = None,
        n_levels: Integers | None = None,
    ) -> "ColumnStatistics":
        missing = np.zeros(values.shape[1])
        totals = {j: np.zeros(n) for j, n in enumerate(() if n_levels is None else n_levels) if n}
        for cells, part in chunks_of(values, rows):
            gaps = np.isnan(cells)
            missing += counts[part] @ gaps if gaps.any() else 0.0
            for j, total in totals.items():
                seen = ~gaps[:, j]
                total[:] += np.bincount(cells[seen, j].astype(int), counts[part][seen], len(total))
        low, high = np.nan_to_num(extremes(values, rows))
        span = np.where(high - low > 4 * np.spacing(np.maximum(abs(low), abs(high))), high - low, 0)

        def moment(centre: Floats | float, power: int) -> Floats:
            """Working relative to the range keeps squares finite, and large offsets harmless."""
            total = np.zeros(values.shape[1])
            for cells, part in chunks_of(values, rows):
                relative = ((cells - low) / np.where(span > 0, span, np.inf) - centre) ** power
                total += counts[part] @ (np.nan_to_num(relative) if missing.any() else relative)
            return np.asarray(total / np.maximum(counts.sum() - missing, 1e-300))

        centre = moment(0.0, 1)
        shares = {j: total / (total.sum() or 1.0) for j, total in totals.items()}
        return cls(
            low + centre * span, np.sqrt(moment(centre, 2)) * span, missing / counts.sum(), shares
        )
