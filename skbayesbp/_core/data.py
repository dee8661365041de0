"""Training rows, and the chunks that they are worked on in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, single, to_numpy

# Large enough for BLAS to run at full speed, and small beside any machine's memory.
_VALUES_PER_CHUNK = 2**20
# A GPU has no cache to stay in, and pays for every launch.
_VALUES_PER_DEVICE_CHUNK = 2**25


def row_slices(n_rows: int, values_per_row: int, budget: int = _VALUES_PER_CHUNK) -> list[slice]:
    """Cut `n_rows` into slices that hold about `budget` values each."""
    step = max(1, budget // values_per_row)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def chunk_budget(reference: Array, on_host: int) -> int:
    return on_host if isinstance(reference, np.ndarray) else _VALUES_PER_DEVICE_CHUNK


class LazyInputs:
    """Stands in for an array of inputs that is too large to hold, and makes them by the chunk."""

    def __init__(self, make: Callable[[slice], Array]) -> None:
        self.make = make

    def __getitem__(self, index: tuple[slice, slice]) -> Array:
        return self.make(index[0])

    def held_if_within(self, shape: tuple[int, int], n_bytes: float) -> "Floats | LazyInputs":
        """Make all the inputs now, if they take no more than `n_bytes`."""
        if 8 * shape[0] * shape[1] > n_bytes:
            return self
        inputs = np.empty(shape, order="F")
        for rows in row_slices(*shape):
            inputs[rows] = self.make(rows)
        return inputs

    def map(self, function: Callable[[Array], Array]) -> "LazyInputs":
        return LazyInputs(lambda rows: function(self.make(rows)))


@dataclass(frozen=True)
class Targets:
    """What a likelihood explains."""

    values: Array  # (n, n_targets), or one column per class
    counts: Array  # (n, 1): how many times each row was seen
    known_variance: Array | None = None  # (n, n_targets): squared measurement errors
    # (n, n_outputs): the posterior variance of the outputs, held fixed during a descent.
    output_variance: Array | None = None
    censoring: Array | None = None  # like `values`: 1 if the truth is above, and -1 if below
    log_exposure: Array | None = None  # (n, 1), which adds to the log of a count's mean
    # (n, 1 + n_masses): 1 where the inner family, or a point mass, could have given the row.
    sources: Array | None = None
    # (n, n_outputs): the variance that level effects add, over which the energy is averaged.
    effect_variance: Array | None = None

    def map(self, function: Callable[[Array], Array]) -> "Targets":
        """Apply `function` to each array."""
        return Targets(*(None if array is None else function(array) for array in self._arrays))

    def repeat(self, times: int) -> "Targets":
        if times == 1:
            return self
        return self.map(lambda array: namespace(array).repeat(array, times, axis=0))

    @classmethod
    def concatenate(cls, parts: Sequence["Targets"]) -> "Targets":
        columns = zip(*(part._arrays for part in parts), strict=True)
        return cls(*(None if each[0] is None else np.concatenate(each) for each in columns))

    @property
    def _arrays(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]


@dataclass(frozen=True)
class Rows:
    """Training rows, encoded and scaled, that each have the same number c of completions."""

    inputs: Array  # (n * c, n_inputs), one row's completions after another's
    targets: Targets
    log_weights: Array | None = None  # (n, c), of the completions; None if c is 1

    def __len__(self) -> int:
        return int(self.targets.counts.shape[0])

    @property
    def n_completions(self) -> int:
        return 1 if self.log_weights is None else int(self.log_weights.shape[1])

    def blurred_by(self, variance: Floats | None) -> "Rows":
        own = None if variance is None else moved_to(self.targets.counts, variance)
        return replace(self, targets=replace(self.targets, effect_variance=own))

    @cached_property
    def repeated_targets(self) -> Targets:
        """The targets, once for each completion."""
        return self.targets.repeat(self.n_completions)

    @property
    def completion_counts(self) -> Array:
        """The rows' counts, shared out among their completions by weight."""
        if self.log_weights is None:
            return self.targets.counts
        xp = namespace(self.log_weights)
        return xp.reshape(self.targets.counts * xp.exp(self.log_weights), (-1, 1))

    def map(self, function: Callable[[Array], Array]) -> "Rows":
        """Apply `function` to each array."""
        log_weights = None if self.log_weights is None else function(self.log_weights)
        is_lazy = isinstance(self.inputs, LazyInputs)
        inputs = self.inputs.map(function) if is_lazy else function(self.inputs)
        return Rows(inputs, self.targets.map(function), log_weights)

    def __getitem__(self, rows: slice) -> "Rows":
        c = self.n_completions
        return Rows(
            self.inputs[rows.start * c : rows.stop * c, :],
            self.targets.map(lambda array: array[rows, :]),
            None if self.log_weights is None else self.log_weights[rows, :],
        )


@dataclass(frozen=True)
class Dataset:
    """All the training rows. Results with one entry per row follow the order of the blocks."""

    blocks: tuple[Rows, ...]

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    @cached_property
    def counts(self) -> Floats:
        return np.concatenate([to_numpy(rows.targets.counts)[:, 0] for rows in self.blocks])

    @cached_property
    def total_count(self) -> float:
        return float(self.counts.sum())

    @property
    def is_lazy(self) -> bool:
        return any(isinstance(rows.inputs, LazyInputs) for rows in self.blocks)

    @cached_property
    def first_input(self) -> Array:
        """One row, which shows the namespace and the device."""
        return self.blocks[0].inputs[:1, :]

    def map(self, function: Callable[[Array], Array]) -> "Dataset":
        return Dataset(tuple(rows.map(function) for rows in self.blocks))

    def thinned(self, shares: Floats) -> "Dataset":
        """Return the same rows, each with that share of its count."""
        ends, blocks = np.cumsum([len(rows) for rows in self.blocks]), []
        for rows, own in zip(self.blocks, np.split(shares, ends[:-1]), strict=True):
            counts = rows.targets.counts * moved_to(rows.targets.counts, own[:, None])
            blocks.append(replace(rows, targets=replace(rows.targets, counts=counts)))
        return Dataset(tuple(blocks))

    @cached_property
    def rounded(self) -> "Dataset":
        return self.map(single)

    def head(self, share: float) -> "Dataset":
        """Return that share of each block, whose order is as good as random."""
        if share >= 1:
            return self

        def first_rows(rows: Rows) -> Rows:
            n_rows = ceil(share * len(rows))
            log_weights = None if rows.log_weights is None else rows.log_weights[:n_rows, :]
            inputs = rows.inputs
            if not isinstance(inputs, LazyInputs):
                inputs = inputs[: n_rows * rows.n_completions, :]
            return Rows(inputs, rows.targets.map(lambda array: array[:n_rows, :]), log_weights)

        return Dataset(tuple(map(first_rows, self.blocks)))

    def sample(self, n_rows: int) -> tuple[Floats, Floats]:
        """Return the inputs of about `n_rows` rows of each block, with weights that sum to one."""
        inputs, weights = [], []
        n_rows = max(min(n_rows, _VALUES_PER_CHUNK // self.first_input.shape[1]), 64)
        for block in self.blocks:  # whose order is as good as random
            rows = block[0 : min(len(block), max(n_rows // block.n_completions, n_rows // 16))]
            inputs.append(to_numpy(rows.inputs))
            weights.append(to_numpy(rows.completion_counts)[:, 0] * len(block) / len(rows))
        return np.concatenate(inputs), np.concatenate(weights) / sum(map(np.sum, weights))

    def chunks(self, values_per_input: int, budget: int = _VALUES_PER_CHUNK) -> Iterator[Rows]:
        """Yield views of consecutive rows; see `row_slices`."""
        budget = chunk_budget(self.first_input, budget)
        for rows in self.blocks:
            for part in row_slices(len(rows), values_per_input * rows.n_completions, budget):
                yield rows[part]
