"""Training rows that stay on the workers, which sum their costs, gradients and curvature."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skbayesbp._core.backend import Array, Floats, Integers, single, to_numpy
from skbayesbp._core.data import Dataset, LazyInputs, Rows, Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.user_warnings import Warn, located
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._partitions.blocks import (
    Block,
    Blocks,
    computed,
    lazily,
    persisted,
    reduced,
)
from skbayesbp._solvers.weight_space import gauss_newton_matrix

# Reads a block, and returns its encoded rows, and the sum of their targets' log Jacobians.
Encoder = Callable[[Block, Warn], tuple[Dataset, float]]
# A block's rows as plain arrays, whose size Dask can see; then their count, that sum, and warnings.
Held = tuple[list[tuple[Any, ...]], tuple[float, float, list[Warning]]]

_MOST_WARNINGS = 3  # since most blocks have the same to say


@dataclass(frozen=True)
class PartitionedRows:
    """`OtherRows`. They are held in float32, and computed with as the rows at hand are."""

    parts: list[Any]  # each gives a `Held`
    total_count: float
    log_jacobian: float
    is_exact: bool = False  # if not, the rows at hand stand for them in the curvature

    is_summary = False

    @classmethod
    def of(
        cls, blocks: Blocks, at_hand: list[Integers], encode: Encoder, warn: Warn
    ) -> "PartitionedRows":
        """The rows `at_hand` in each block are left out."""
        starts = np.cumsum([0, *blocks.lengths]).tolist()
        given = zip(blocks.tasks, at_hand, starts, strict=False)
        parts = persisted([lazily(partial(_held, encode), *each) for each in given])
        counts, logs, warnings = zip(*computed([part[1] for part in parts]), strict=True)
        for warning in [each for own in warnings for each in own][:_MOST_WARNINGS]:
            warn(warning)
        return cls(parts, sum(counts), sum(logs))

    def cost_and_gradient(self, objective: Objective, weights: Floats) -> tuple[float, Floats]:
        total = np.zeros(1 + len(weights)) + self._sum(_cost_and_gradient, objective, weights)
        return float(total[0]) - self.log_jacobian, total[1:]

    def information(self, objective: Objective, weights: Floats, at_hand: Array) -> Array:
        if self.is_exact:
            return self._sum(_information, objective, weights)
        return at_hand * (self.total_count / objective.data.total_count)

    def next_likelihood(self, minimum: Minimum) -> Likelihood:
        """The rows at hand are plenty to set a few constants by."""
        return minimum.objective.likelihood.updated(minimum.output_moments())

    def _sum(
        self, function: Callable[..., Floats], objective: Objective, weights: Floats
    ) -> Floats:
        is_single = "32" in str(objective.data.first_input.dtype)
        bare = Objective(objective.network, objective.likelihood, objective.prior, Dataset(()))
        of_part = partial(_on_part, function, bare, weights, is_single)
        return np.asarray(reduced(sum, [lazily(of_part, part) for part in self.parts]))


def _held(encode: Encoder, block: Block, at_hand: Integers, start: int) -> Held:
    weights, given = np.ones(block["X"].shape[0]), block["sample_weight"]
    weights[at_hand] = 0.0
    weights *= 1.0 if given is None else np.asarray(given, float)
    if not weights.any():
        return [], (0.0, 0.0, [])
    warnings = list[Warning]()
    with located(f"In the partition that starts at row {start:,}", warnings.append) as warn:
        data, log_jacobian = encode(block | {"sample_weight": weights}, warn)
    whole = (rows[0 : len(rows)].map(single) for rows in data.blocks)
    arrays = [(rows.inputs, rows.log_weights, *vars(rows.targets).values()) for rows in whole]
    return arrays, (data.total_count, log_jacobian, warnings)


def _on_part(
    function: Callable[..., Floats], bare: Objective, weights: Floats, is_single: bool, held: Held
) -> Floats | float:
    if not held[0]:
        return 0.0
    data = Dataset(tuple(Rows(inputs, Targets(*rest), logs) for inputs, logs, *rest in held[0]))
    if not is_single:  # a chunk at a time
        lazy = (replace(rows, inputs=LazyInputs(rows.inputs.__getitem__)) for rows in data.blocks)
        data = Dataset(tuple(lazy)).map(to_numpy)
    with np.errstate(over="ignore", invalid="ignore"):  # as a wild trial step can; the sum shows it
        return function(replace(bare, data=data), weights)


def _cost_and_gradient(objective: Objective, weights: Floats) -> Floats:
    return np.append(*objective.with_rows_at_hand(weights, 0.0, np.zeros(len(weights))))


def _information(objective: Objective, weights: Floats) -> Floats:
    return np.asarray(gauss_newton_matrix(objective.fisher_jacobians(weights), 0 * weights))
