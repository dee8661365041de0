"""Keep a few of each row's completions, for the rounds of training."""

import numpy as np

from skbayesbp._core.backend import Array, to_numpy
from skbayesbp._core.data import Dataset, Rows
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._inference.completed import responsibilities_at
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.row_fits import redrawn_rows

REDRAWS_PER_ROW = 4  # over all rows, so a few incomplete ones get more; a curvature gets twice that


def with_fewer_completions(
    objective: Objective, outputs: list[tuple[Array, Rows]]
) -> Dataset | None:
    """Draw some of each row's completions, by how well their `outputs` explain y."""
    n_kept, chunks, blocks = 2 * n_redrawn(objective.data), iter(outputs), []
    if all(rows.n_completions <= n_kept for rows in objective.data.blocks):
        return None
    for rows in objective.data.blocks:
        own = [next(chunks)]
        while sum(len(chunk) for _, chunk in own) < len(rows):
            own.append(next(chunks))
        blocks.append(redrawn_at(objective.likelihood, rows, own, n_kept))
    return Dataset(tuple(blocks))


def n_redrawn(data: Dataset) -> int:
    n_incomplete = sum(len(rows) for rows in data.blocks if rows.n_completions > 1)
    return REDRAWS_PER_ROW * len(data) // max(n_incomplete, 1)


def redrawn_at(
    likelihood: Likelihood, rows: Rows, chunks: list[tuple[Array, Rows]], n_kept: int
) -> Rows:
    if rows.n_completions <= n_kept:
        return rows
    parts = [
        (to_numpy(each[0]), to_numpy(responsibilities_at(likelihood, *each))) for each in chunks
    ]
    outputs, responsibilities = map(np.concatenate, zip(*parts, strict=True))
    return redrawn_rows(
        rows, outputs.reshape(*responsibilities.shape, -1), responsibilities, n_kept
    )
