"""Ask a model about rows that are pieced together from the cells of the user's tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.utils import Bunch, check_scalar

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.user_warnings import ExpectingFarRows
from skbayesbp._core.validation import Seed, random_state_of
from skbayesbp._estimators.base import predictions
from skbayesbp._inputs.tables import Table, as_table
from skbayesbp._inputs.tables.columns import Column, columns_of
from skbayesbp._inputs.tables.filling import table_like
from skbayesbp._meta_estimators.outputs import output_label, output_position
from skbayesbp._meta_estimators.wrappers import through_pipelines
from skbayesbp.inspection._axes import label_of

N_DRAWS = 400
_MOST_PROBED_ROWS = 5_000_000
_VALUES_PER_BATCH = 2**23


class Attributed(Bunch):  # type: ignore[misc]
    """A `Bunch` whose `values` is its entry of that name, and not the method of a dict."""

    @property
    def values(self) -> Any:
        return self["values"]


def values_of(at_rows: Any) -> Floats:
    """Return the (n, m) means, or the class probabilities."""
    return np.asarray(at_rows.mean() if hasattr(at_rows, "mean") else np.exp(at_rows.log_proba()))


def objects(cells: list[Any]) -> NDArray[Any]:
    return np.fromiter(cells, dtype=object, count=len(cells))


@dataclass(frozen=True)
class Probe:
    """Its answers have a last axis that holds the prediction, and then `N_DRAWS` draws of it."""

    estimator: Any
    table: Table
    columns: list[Column]
    predicted: Floats  # (n, m), at the table's own rows
    random: np.random.RandomState
    seed: int  # of the functions, which are the same in every batch
    call: ExpectingFarRows

    @classmethod
    def of(cls, estimator: Any, X: ArrayLike, random_state: Seed) -> "Probe":
        table, random = as_table(X, sparse=False), random_state_of(random_state)
        # Messages about cells should name the user's own rows, and not those made from them.
        call = ExpectingFarRows()
        predicted = values_of(predictions(*through_pipelines(estimator, table), call=call.strict()))
        return cls(
            estimator, table, columns_of(table), predicted, random, random.randint(2**31), call
        )

    @property
    def names(self) -> NDArray[Any]:
        return np.array([*map(label_of, self.columns)], dtype=object)

    @property
    def is_of_classes(self) -> bool:
        return bool(is_classifier(self.estimator))

    def output(self, asked: int | str) -> int:
        return output_position(self.estimator, asked, self.predicted.shape[1])

    def label(self, output: int) -> str:
        return output_label(self.estimator, output, self.predicted.shape[1], "Prediction")

    def cells(self) -> list[NDArray[Any]]:
        return [objects(column.objects()) for column in self.columns]

    def some_rows(self, max_samples: int, among: Integers | None = None) -> Integers:
        check_scalar(max_samples, "max_samples", Integral, min_val=2)
        return self.random.permutation(len(self.predicted) if among is None else among)[
            :max_samples
        ]

    def over(
        self, cells: list[Any], n_items: int, sources: Callable[[Integers], Integers], advice: str
    ) -> Iterator[Floats]:
        """Yield the answers for runs of items, with `sources` as in `at`, or refuse too many."""
        items = np.arange(n_items)
        rows_per_item = sources(items[:1]).size // len(cells)
        if (total := n_items * rows_per_item) > _MOST_PROBED_ROWS:
            raise ValueError(
                f"This needs predictions at {total:,} rows, and the limit is "
                f"{_MOST_PROBED_ROWS:,}. {advice}"
            )
        width = N_DRAWS * self.predicted.shape[1] + len(cells)
        for own in row_slices(n_items, rows_per_item * width, _VALUES_PER_BATCH):
            yield self.at(cells, sources(items[own]))

    def predictions(
        self, columns: list[NDArray[Any]], *, warns: bool = False, network: Any = None
    ) -> Any:
        """`warns` says that the user chose these cells, and should hear if they lie far out.

        Another `network` may answer in place of the final estimator.
        """
        table = table_like(self.table, [own.tolist() for own in columns])
        call = self.call.strict() if warns else self.call
        final, table = through_pipelines(self.estimator, table)
        return predictions(final if network is None else network, table, call=call)

    def at(self, cells: list[NDArray[Any]], sources: Integers) -> Floats:
        """Take (..., n_columns) positions in each column's `cells`; return (..., m, 1 + s)."""
        flat = sources.reshape(-1, len(cells))
        distinct, places = np.unique(flat, axis=0, return_inverse=True)
        at_rows = self.predictions([own[each] for own, each in zip(cells, distinct.T, strict=True)])
        mean = values_of(at_rows)[..., None]
        draws = at_rows.functions(N_DRAWS, np.random.RandomState(self.seed))
        draws += mean - draws.mean(axis=2, keepdims=True)
        answers = np.concatenate([mean, draws], axis=2)
        return answers[places.reshape(sources.shape[:-1])]
