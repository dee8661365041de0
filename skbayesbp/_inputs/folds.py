"""Deal a table's rows into folds, for fits to hold out."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.merging import MergedRows, hashes_of

_N_FOLDS = 5
ENOUGH_ROWS = 400  # held out, to weigh and calibrate a pool on
_ENOUGH_OF_A_CLASS = 50
_FEWEST_ROWS = 8
# Equal rows are often one record, reweighted, so they are held out together. With more copies
# than this on average, they are independent observations of a few discrete values, and holding
# out all of them would make a good fit look hopeless.
MOST_MEAN_COPIES = 4.0
_MOST_OF_TABLE = 0.005  # the share that one row may hold out; one with more is such a value too


def held_out_share(counts: Floats) -> float:
    """Return the share of a distinct row's copies that are held out together."""
    return min(1.0, MOST_MEAN_COPIES / float(counts.mean()))


def _shares_held_together(copies: Floats) -> Floats:
    most = max(MOST_MEAN_COPIES, _MOST_OF_TABLE * copies.sum())
    return np.minimum(most / copies, held_out_share(copies))


@dataclass(frozen=True)
class Deal:
    """The folds of n merged rows, as shares of each row's copies."""

    trained: Floats  # (n_folds, n)
    held: Floats  # (n_folds, n)
    copies: Floats  # (n,)
    repeats_recur: bool  # whether new rows will repeat old ones, as these repeat each other
    priority: Integers  # the order in which rows are sampled, the same for every member
    is_given: bool  # by the user, whose rows may then not be exchangeable
    wanted_share: float  # of the rows, that have to be held out to judge a pool by

    @property
    def left_out(self) -> Floats:
        """The share of each row that leave-one-out holds out."""
        return 1 / self.copies if self.repeats_recur else _shares_held_together(self.copies)

    @property
    def is_new(self) -> NDArray[np.bool_]:
        """Which rows stand for those that a model has not seen."""
        return np.asarray((self.copies == 1) | (not self.repeats_recur))

    @property
    def n_needed(self) -> int:
        """How many of the folds hold enough rows."""
        n_folds = len(self.held)
        return n_folds if self.is_given else min(ceil(self.wanted_share * n_folds), n_folds)

    @property
    def can_spare_a_fold(self) -> bool:
        return len(self.copies) >= _FEWEST_ROWS


@dataclass(frozen=True)
class Folds:
    """A way to deal rows, which each member of a pool applies to its own merged rows."""

    splits: tuple[tuple[Integers, Integers], ...] | None = None  # the user's (train, test) rows
    # Members that transform the table differently agree on nothing but the rows' positions.
    by_position: bool = False

    def deal(self, merged: MergedRows, weights: Floats, strata: Integers) -> Deal:
        """`weights` are the user's. Each of the merged rows' `strata` is spread over the folds."""
        n_rows = len(merged.index)

        def copies_among(rows: Integers | slice) -> Floats:
            places = merged.position[rows] + 1  # rows of no weight go to place 0
            return np.bincount(places, weights[rows], n_rows + 1)[1:].astype(np.float64)

        copies = copies_among(slice(None))
        priority, first = np.arange(n_rows), strata.argsort(kind="stable").argsort()
        if self.by_position:
            scrambled = hashes_of(np.arange(len(weights), dtype=np.uint64)[:, None])
            first = scrambled.argsort().argsort()[merged.index]
            priority = first.argsort()
        rarest = np.unique(strata, return_counts=True)[1].min()
        common: dict[str, Any] = {
            "copies": copies,
            "repeats_recur": _repeats_recur(copies),
            "priority": priority,
            "wanted_share": max(ENOUGH_ROWS / n_rows, _ENOUGH_OF_A_CLASS / rarest),
        }
        if self.splits is not None:
            trained, held = np.array(
                [[*map(copies_among, split)] for split in self.splits]
            ).swapaxes(0, 1)
            if not (trained.any(axis=1) & held.any(axis=1)).all():
                raise ValueError(
                    "Every split of cv needs training rows and test rows of positive weight."
                )
            return Deal(trained / copies, held / copies, **common, is_given=True)

        n_folds = min(_N_FOLDS, n_rows)
        turn = (np.arange(n_folds)[:, None] - first) % n_folds
        if common["repeats_recur"]:  # each copy goes to the next fold
            held = (copies // n_folds + (turn < copies % n_folds)) / copies
        else:
            held = (turn == 0) * _shares_held_together(copies)
        return Deal(1 - held, held, **common, is_given=False)


@dataclass(frozen=True)
class HoldOut:
    """What a pool asks of one fit."""

    folds: Folds
    number: int  # of the fit among its copies, which take the folds in turn
    is_read: bool = False  # whether a search is choosing a family, and wants a `Reading`


def _repeats_recur(copies: Floats) -> bool:
    """Tell rows that recur by chance, mostly once and next most often twice, from weights."""
    values, frequencies = np.unique(copies, return_counts=True)
    commonest = values[np.argsort(-frequencies, kind="stable")[:2]]
    return commonest.tolist() == [1, 2] and bool((values % 1 == 0).all())
