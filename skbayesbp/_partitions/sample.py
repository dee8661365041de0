"""Draw the rows of a partitioned table from which its encoding and a first fit are learnt."""

from functools import partial
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series
from scipy.sparse import issparse

from skbayesbp._core.backend import Integers
from skbayesbp._core.memory import working_memory
from skbayesbp._inputs.tables.columns import Column, cells_of, columns_of, is_frame
from skbayesbp._partitions.blocks import Block, Blocks, computed, joined, lazily, reduced, rows_of

_MOST_ROWS, _FEWEST_ROWS = 100_000, 100
_COPIES = 32  # of the sample's cells, that a fit may make
_MOST_VALUES = 1000  # in a column whose every value gets a row
_PLACE = "place"  # in the whole table


def sample_size(n_columns: int) -> int:
    return int(np.clip(working_memory() / (8 * _COPIES * n_columns), _FEWEST_ROWS, _MOST_ROWS))


def sample_of(blocks: Blocks) -> tuple[Block, list[Integers]]:
    """Return the rows, and their positions in each block.

    Most are random. A few more show every level, every class, and each column's gaps and extremes.
    """
    starts = np.cumsum([0, *blocks.lengths])
    size, random = sample_size(blocks.n_columns), np.random.default_rng(0)
    telling = [
        lazily(partial(_telling_in, start), task)
        for start, task in zip(starts, blocks.tasks, strict=False)
    ]
    places = reduced(_telling_among, telling)[_PLACE]
    places = np.union1d(places, random.choice(blocks.n_rows, size, replace=False))
    by_block = np.split(places, np.searchsorted(places, starts[1:-1]))
    positions = [own - start for own, start in zip(by_block, starts, strict=False)]
    pairs = zip(blocks.tasks, positions, strict=True)
    return joined(computed([lazily(rows_of, *pair) for pair in pairs])), positions


def _telling_in(start: int, block: Block) -> Block:
    return _telling_among([block | {_PLACE: start + np.arange(block["X"].shape[0])}])


def _telling_among(blocks: list[Block]) -> Block:
    block = joined(blocks)
    arguments = (each for name, each in block.items() if name != _PLACE)
    rows = [_telling_rows(column) for each in arguments for column in _columns(each)]
    return rows_of(block, np.unique(np.concatenate([[0], *rows])))


def _columns(values: Any) -> list[Column]:
    if values is None or np.isscalar(values):
        return []
    if issparse(values):
        values = values.toarray()
    if is_pandas_series(values):
        values = values.to_frame()
    if not is_frame(values):
        values = cells_of(values).reshape(len(values), -1)
    return columns_of(values)


def _telling_rows(column: Column) -> Integers:
    if not column.has_numeric_dtype:
        values, codes = column.distinct
        firsts = np.unique(codes, return_index=True)[1]
        if len(values) > _MOST_VALUES:  # such as dates
            order = np.argsort([str(each) for each in values]) + (codes < 0).any()
            return np.append(firsts[:_MOST_VALUES], firsts[order[[0, -1]]])
        return firsts
    cells = column.numbers()
    is_gap = np.isnan(cells)
    ends = np.where(is_gap, np.inf, cells).argmin(), np.where(is_gap, -np.inf, cells).argmax()
    rows = np.array([*ends, is_gap.argmax()])
    if len(np.unique(cells[: 2 * _MOST_VALUES])) > _MOST_VALUES // 10:  # which are no codes
        return rows
    return np.append(rows, np.unique(cells, return_index=True)[1][:_MOST_VALUES])
