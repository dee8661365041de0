"""The levels of a category."""

from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.tables.columns import Column

# Up to here each level is an input, and can interact with the others. More would multiply a
# network's weights, so each gets one effect instead, which is looked up.
MOST_DUMMIES = 64


def level_counts(column: Column, weights: Floats) -> dict[Any, float]:
    """Count the rows of each value. A weight below one is no reason to think a level rare."""
    values, codes = column.distinct
    copies = np.where(weights > 0, np.maximum(weights, 1), 0)
    counts = np.bincount(codes + 1, copies, len(values) + 1)[1:]
    return {value: count for value, count in zip(values, counts.tolist(), strict=True) if count}
