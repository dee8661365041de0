"""Cut a Dask table, and the arguments that go with its rows, into matching blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from narwhals import get_native_namespace
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from scipy import sparse
from sklearn.utils import _safe_indexing

from skbayesbp._core.memory import require_memory

Block = dict[str, Any]  # "X", and the other arguments by name

_FAN_IN = 8  # results that one task joins


def is_partitioned(values: object) -> bool:
    return type(values).__module__.startswith("dask")


def lazily(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the task. Dask does not look inside a `partial`, which keeps our values whole."""
    return import_module("dask").delayed(partial(function), pure=False)(*arguments)


def computed(tasks: Sequence[Any]) -> list[Any]:
    return list(import_module("dask").compute(*tasks))


def persisted(tasks: Sequence[Any]) -> list[Any]:
    """The scheduler remembers how they were made, and makes them again if a worker is lost."""
    return list(import_module("dask").persist(*tasks))


def reduced(join: Callable[[list[Any]], Any], tasks: Sequence[Any]) -> Any:
    """Join the results on the workers, a few at a time, and fetch the last."""
    while len(tasks) > 1:
        tasks = [lazily(join, tasks[i : i + _FAN_IN]) for i in range(0, len(tasks), _FAN_IN)]
    return computed(tasks)[0]


def parts_of(values: Any) -> list[Any]:
    """Return a task for each run of whole rows."""
    if hasattr(values, "chunks") and values.numblocks[1:] not in ((), (1,)):
        values = values.rechunk({1: -1})
    return list(np.ravel(np.asarray(values.to_delayed(), dtype=object)))


def lengths_of(values: Any) -> list[int]:
    if hasattr(values, "chunks") and not np.isnan(values.shape[0]):
        return list(values.chunks[0])
    return computed([lazily(_length, part) for part in parts_of(values)])


def _length(part: Any) -> int:
    return int(part.shape[0])


@dataclass(frozen=True)
class Blocks:
    tasks: list[Any]  # each gives a `Block`
    lengths: list[int]
    n_columns: int

    @classmethod
    def of(cls, X: Any, per_row: dict[str, Any]) -> "Blocks":
        """Empty partitions are left out."""
        if X.ndim != 2:
            raise ValueError(f"X must be a table of rows and columns, but has {X.ndim} dimensions.")
        if not any(lengths := lengths_of(X)):
            raise ValueError("X has no rows.")
        columns = {"X": parts_of(X)} | {n: _cut(n, each, lengths) for n, each in per_row.items()}
        tasks = [
            lazily(partial(_named, [*columns]), *own) for own in zip(*columns.values(), strict=True)
        ]
        kept = np.flatnonzero(lengths)
        return cls([tasks[i] for i in kept], [lengths[i] for i in kept], X.shape[1])

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    def gathered(self, why: str) -> Block:
        what = f"Gathering {self.n_rows:,} rows in one process"
        require_memory(4 * self.n_rows * self.n_columns, what, why)
        return joined(computed(self.tasks))


def _named(names: list[str], *values: Any) -> Block:
    return dict(zip(names, values, strict=True))


def _cut(name: str, values: Any, lengths: list[int]) -> list[Any]:
    if values is None or np.isscalar(values):
        return [values] * len(lengths)
    own = lengths_of(values) if is_partitioned(values) else [len(values)]
    if sum(own) != sum(lengths):
        raise ValueError(f"X has {sum(lengths):,} rows, but {name} has {sum(own):,}.")
    spans = [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
    if not is_partitioned(values):
        held = values if is_pandas_series(values) else np.asarray(values)
        return [_safe_indexing(held, span) for span in spans]
    if own == lengths:
        return parts_of(values)
    if not hasattr(values, "chunks"):
        raise ValueError(
            f"X and {name} are partitioned differently. Take them from one DataFrame, or pass "
            f"{name}.to_dask_array(lengths=True)."
        )
    known = values.copy().compute_chunk_sizes() if np.isnan(values.shape[0]) else values
    return parts_of(known.rechunk({0: tuple(lengths)}))


def rows_of(block: Block, rows: Any) -> Block:
    return {
        n: v if v is None or np.isscalar(v) else _safe_indexing(v, rows) for n, v in block.items()
    }


def joined(blocks: list[Block]) -> Block:
    return {name: _stacked([block[name] for block in blocks]) for name in blocks[0]}


def _stacked(parts: list[Any]) -> Any:
    if (first := parts[0]) is None or np.isscalar(first):
        return first
    if is_pandas_dataframe(first) or is_pandas_series(first):
        return get_native_namespace(first).concat(parts)
    return sparse.vstack(parts, format="csr") if sparse.issparse(first) else np.concatenate(parts)
