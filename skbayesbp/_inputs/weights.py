"""Tell sample weights that count observations from those that only say how much a row matters."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.folds import MOST_MEAN_COPIES
from skbayesbp._inputs.tables import Table
from skbayesbp._inputs.tables.columns import cells_of, columns_of

_FEWEST_SINGLES = 0.05  # the share of rows, seen once, that shows what one observation weighs
_LEAST_FILLED = 0.25  # of the grid of all inputs by all outcomes


def weight_of_one(table: Table, y: Any, weights: Floats) -> float:
    """Return the weight that stands for one observation.

    Relative weights add up to Kish's effective sample size in this unit, so that a weighted mean
    has the right standard error.
    """
    used = weights[weights > 0]
    if not (used % 1).any():
        are_few = used.mean() <= MOST_MEAN_COPIES or np.mean(used == 1) >= _FEWEST_SINGLES
        if are_few or _is_tabulated(
            _patterns(table), _patterns(cells_of(y).reshape(len(weights), -1))
        ):
            return 1.0
    shares = np.sort(used) / used.max()
    return float(used.max() * (shares @ shares) / shares.sum())


def _is_tabulated(inputs: Integers, outcomes: Integers) -> bool:
    """A table of trials or frequencies lists the same outcomes under most inputs, equally often.

    A survey has one outcome for each respondent, and like respondents recur by chance.
    """
    pairs, n_listed = np.unique([inputs, outcomes], axis=1, return_counts=True)
    sizes, n_outcomes = np.bincount(pairs[0]), outcomes.max() + 1
    is_even = (n_listed * sizes[pairs[0]] == np.bincount(inputs)[pairs[0]]).all()
    do_recur = len(n_listed) / n_outcomes >= max(_LEAST_FILLED * len(sizes), min(len(sizes), 1.5))
    return bool(is_even and do_recur and np.mean(sizes > 1) > 0.5)


def _patterns(table: Any) -> Integers:
    """Number the distinct rows."""
    if issparse(table):
        keys = [table @ np.random.default_rng(0).random(table.shape[1])]
    else:
        keys = [column.distinct[1] for column in columns_of(table)]
    return np.unique(keys, axis=1, return_inverse=True)[1].ravel()
