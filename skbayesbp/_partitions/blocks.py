"""Cut a Dask table, and the arguments that go with its rows, into matching blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from scipy import sparse
from sklearn.utils import _safe_indexing

from skbayesbp._core.memory import require_memory
from skbayesbp._inputs.tables.columns import cells_of, is_partitioned

Block = dict[str, Any]  # "X", and the other arguments by name

_FAN_IN = 8  # results that one task joins
# These tasks leave a partition's rows in the order in which they happened to arrive.
_SHUFFLES = ("diskshuffle-", "shuffle-transfer-", "hash-join-transfer-")


def lazily(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the task. Dask does not look inside a `partial`, which keeps our values whole."""
    return import_module("dask").delayed(partial(function), pure=False)(*arguments)


def computed(tasks: Any) -> Any:
    return import_module("dask").compute(tasks)[0]


def persisted(tasks: Any) -> Any:
    """The scheduler remembers how they were made, and makes them again if a worker is lost."""
    return import_module("dask").persist(tasks)[0]


def reduced(join: Callable[[list[Any]], Any], tasks: Sequence[Any]) -> Any:
    """Join the results on the workers, a few at a time, and fetch the last."""
    while len(tasks) > 1:
        tasks = [lazily(join, tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
    return computed(tasks[0])


@dataclass(frozen=True)
class Blocks:
    tasks: list[Any]  # each gives a `Block`
    lengths: list[int]
    n_columns: int

    @classmethod
    def of(cls, arguments: Block, *, keep: bool = False) -> "Blocks":
        """There is a block for each partition of X. With `keep`, each is computed only once."""
        if (X := arguments["X"]).ndim != 2:
            raise ValueError(f"X must be a table of rows and columns, but has {X.ndim} dimensions.")
        of_rows = {name: each for name, each in arguments.items() if _has_rows(each)}
        parts = {name: _parts_of(each) for name, each in of_rows.items()}
        _check_order(parts)
        parts = persisted(parts) if keep else parts
        sizes = computed({name: _sizes(of_rows[name], own) for name, own in parts.items()})
        if not any(lengths := sizes["X"]):
            raise ValueError("X has no rows.")
        for name, own in sizes.items():
            if sum(own) != sum(lengths):
                raise ValueError(f"X has {sum(lengths):,} rows, but {name} has {sum(own):,}.")
            if own != lengths:
                parts[name] = _cut(parts[name], own, lengths)
        named = partial(_named, {n: v for n, v in arguments.items() if n not in parts}, [*parts])
        tasks = [lazily(named, *own) for own in zip(*parts.values(), strict=True)]
        return cls(tasks, lengths, X.shape[1])

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    def without_empty(self) -> "Blocks":
        kept = np.flatnonzero(self.lengths)
        return Blocks(
            [self.tasks[i] for i in kept], [self.lengths[i] for i in kept], self.n_columns
        )

    def gathered(self, why: str) -> Block:
        what = f"Gathering {self.n_rows:,} rows in one process"
        require_memory(4 * self.n_rows * self.n_columns, what, why)
        return joined(computed(self.without_empty().tasks))


def _has_rows(values: Any) -> bool:
    return values is not None and not np.isscalar(values)


def _parts_of(values: Any) -> list[Any]:
    """Return a task for each run of whole rows; or what is in memory, as the only run."""
    if not is_partitioned(values):
        values = values.to_pandas() if hasattr(values, "to_pandas") else values
        if hasattr(values, "categories"):  # whose order NumPy would drop
            values = import_module("pandas").Series(values)
        return [
            values if is_pandas_series(values) or is_pandas_dataframe(values) else cells_of(values)
        ]
    if hasattr(values, "chunks") and values.ndim == 2:
        values = values.rechunk({1: -1})
    # Optimised one by one, the columns of a frame would get shuffles and partitions of their own.
    return list(np.ravel(np.asarray(values.to_delayed(optimize_graph=False), dtype=object)))


def check_paired(arguments: Block) -> None:
    """X is in memory, perhaps after a Pipeline's transformers, and the others may not be."""
    lazy = {name: _parts_of(each) for name, each in arguments.items() if is_partitioned(each)}
    _check_order({"X": [None]} | lazy)


def _check_order(parts: dict[str, list[Any]]) -> None:
    def shuffles(part: Any) -> set[str]:
        names = {
            str(key[0] if isinstance(key, tuple) else key) for key in getattr(part, "dask", ())
        }
        return {name for name in names if name.startswith(_SHUFFLES)}

    of_table = shuffles(parts["X"][0])
    if others := [name for name, own in parts.items() if shuffles(own[0]) != of_table]:
        raise ValueError(
            f"The rows of X and of {others[0]} cannot be paired. One has been through a merge, a "
            "sort or a shuffle, which leaves rows in another order each time that it is computed. "
            "Call frame = frame.persist() on the whole frame, and take both from that."
        )


def _sizes(values: Any, parts: list[Any]) -> list[Any]:
    if not is_partitioned(values):
        return [len(values)]
    if hasattr(values, "chunks") and not np.isnan(values.shape[0]):
        return list(values.chunks[0])
    return [part.shape[0] for part in parts]


def _cut(parts: list[Any], sizes: list[int], lengths: list[int]) -> list[Any]:
    """Return the same rows in runs of these `lengths`."""
    starts, runs = [*accumulate(sizes, initial=0)], []
    for low, high in pairwise(accumulate(lengths, initial=0)):
        pieces = []
        for part, (start, stop) in zip(parts, pairwise(starts), strict=True):
            if start < high and low < stop:
                rows = partial(_safe_indexing, indices=slice(max(low - start, 0), high - start))
                pieces.append(lazily(rows, part) if hasattr(part, "dask") else rows(part))
        runs.append(lazily(_stacked, pieces or [None]))
    return runs


def _named(constants: Block, names: list[str], *values: Any) -> Block:
    return constants | dict(zip(names, values, strict=True))


def rows_of(block: Block, rows: Any) -> Block:
    return {name: _safe_indexing(v, rows) if _has_rows(v) else v for name, v in block.items()}


def joined(blocks: list[Block]) -> Block:
    return {name: _stacked([block[name] for block in blocks]) for name in blocks[0]}


def _stacked(parts: list[Any]) -> Any:
    if not _has_rows(first := parts[0]) or len(parts) == 1:
        return first
    if is_pandas_dataframe(first) or is_pandas_series(first):  # pandas' own would drop categories
        return import_module("dask.dataframe.dispatch").concat(parts)
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts)
