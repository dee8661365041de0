"""Let a method that predicts rows take a Dask table, and answer with a Dask array."""

import inspect
from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbayesbp._partitions.blocks import Block, Blocks, computed, is_partitioned, lazily, rows_of

Method = TypeVar("Method", bound=Callable[..., Any])

_PER_ROW = ("y", "y_std", "exposure", "censored", "groups")


def by_partition(method: Method) -> Method:
    @wraps(method)
    def predict(estimator: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_partitioned(X):
            return method(estimator, X, *args, **kwargs)
        check_is_fitted(estimator)
        _, _, *given = (
            inspect.signature(method).bind(estimator, X, *args, **kwargs).arguments.items()
        )
        options = dict(given)
        blocks = Blocks.of(X, {name: options.pop(name) for name in _PER_ROW if name in options})
        if options.get("return_cov"):
            return method(estimator, **blocks.gathered("Use return_std."), **options)
        # A copy, so that a later fit does not change what has yet to be computed.
        return _partitioned(partial(method, copy(estimator), **options), blocks)

    return cast(Method, predict)


def _partitioned(predict: Callable[..., Any], blocks: Blocks) -> Any:
    # One row shows the shape of the result, and any mistake in the arguments.
    example = predict(**computed([lazily(rows_of, blocks.tasks[0], [0])])[0])
    shared = import_module("dask").delayed(predict, traverse=False, pure=False)
    results = [lazily(_called, shared, task) for task in blocks.tasks]

    def stacked(tasks: list[Any], like: Any) -> Any:
        array = import_module("dask.array")
        pairs = zip(tasks, blocks.lengths, strict=True)
        meta = np.empty((0, *like.shape[1:]), like.dtype)
        return array.concatenate(
            [array.from_delayed(t, (n, *like.shape[1:]), meta=meta) for t, n in pairs]
        )

    if isinstance(example, tuple):
        return tuple(stacked([each[i] for each in results], like) for i, like in enumerate(example))
    return stacked(results, example)


def _called(predict: Callable[..., Any], block: Block) -> Any:
    return predict(**block)
