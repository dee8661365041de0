"""Let a call that takes X, and arguments for its rows, take them from Dask."""

import inspect
from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbayesbp._inputs.tables.columns import is_partitioned
from skbayesbp._partitions.blocks import Block, Blocks, computed, joined, lazily, rows_of

Method = TypeVar("Method", bound=Callable[..., Any])

_PER_ROW = ("X", "y", "sample_weight", "y_std", "exposure", "censored", "groups")


def _for_dask(function: Method, call: Callable[[Blocks, dict[str, Any]], Any]) -> Method:
    """If X is partitioned, give `call` its blocks and the other arguments by name."""
    signature = inspect.signature(function)
    position = list(signature.parameters).index("X")

    @wraps(function)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if not is_partitioned(args[position] if position < len(args) else kwargs.get("X")):
            return function(*args, **kwargs)
        signature.bind(*args, **kwargs)
        given = dict(zip(signature.parameters, args, strict=False)) | kwargs
        return call(Blocks.of({n: given.pop(n) for n in _PER_ROW if n in given}), given)

    return cast(Method, dispatch)


def on_gathered_rows(function: Method) -> Method:
    """For a call that needs all its rows at once. Computed apart, they might not be paired."""
    why = f"{function.__name__} needs them all at once, so pass fewer."
    return _for_dask(function, lambda blocks, rest: function(**blocks.gathered(why), **rest))


def by_partition(method: Method) -> Method:
    """For a method that answers each row by itself, and then does so with a Dask array."""

    def call(blocks: Blocks, options: dict[str, Any]) -> Any:
        check_is_fitted(estimator := options.pop("self"))
        if options.get("return_cov"):
            return method(estimator, **blocks.gathered("Use return_std."), **options)
        # A copy, so that a later fit does not change what has yet to be computed.
        return _partitioned(partial(method, copy(estimator), **options), blocks)

    return _for_dask(method, call)


def summarised(summary: Callable[..., Block], arguments: Block) -> Block:
    """Return the few columns that `summary` makes of the arguments, for all the rows."""
    if not is_partitioned(arguments["X"]):
        return summary(**arguments)
    return joined(computed(_results(summary, Blocks.of(arguments).without_empty().tasks)))


def _partitioned(predict: Callable[..., Any], blocks: Blocks) -> Any:
    # One row shows the shape of the result, and any mistake in the arguments.
    example = predict(**computed(lazily(rows_of, blocks.without_empty().tasks[0], [0])))
    results, array = _results(predict, blocks.tasks), import_module("dask.array")

    def stacked(tasks: list[Any], like: Any) -> Any:
        meta = np.empty((0, *like.shape[1:]), like.dtype)
        tasks = [
            t if n else lazily(np.copy, meta) for t, n in zip(tasks, blocks.lengths, strict=True)
        ]
        # Stacking drops arrays that have no rows, but keeps such chunks of one array.
        name, rest = f"predictions-{tasks[0].key}", (0,) * (like.ndim - 1)
        layer = {(name, i, *rest): task.key for i, task in enumerate(tasks)}
        graph = import_module("dask.highlevelgraph").HighLevelGraph.from_collections(
            name, layer, tasks
        )
        return array.Array(
            graph,
            name,
            (tuple(blocks.lengths), *like.shape[1:]),
            meta=meta,
            shape=(blocks.n_rows, *like.shape[1:]),
        )

    if isinstance(example, tuple):
        return tuple(stacked([each[i] for each in results], like) for i, like in enumerate(example))
    return stacked(results, example)


def _results(function: Callable[..., Any], tasks: list[Any]) -> list[Any]:
    shared = import_module("dask").delayed(function, traverse=False, pure=False)
    return [lazily(_called, shared, task) for task in tasks]


def _called(function: Callable[..., Any], block: Block) -> Any:
    return function(**block)
