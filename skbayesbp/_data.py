"""The plain values that the parts hand to each other."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skbayesbp._backend import Array, Floats, Integers, namespace

Affine = tuple[Floats, Floats]  # a slope and a shift for each column

# Large enough for BLAS to run at full speed, and small beside any machine's memory.
_VALUES_PER_CHUNK = 2**20


def row_slices(n_rows: int, values_per_row: int, budget: int = _VALUES_PER_CHUNK) -> list[slice]:
    """Cut `n_rows` into slices that hold about `budget` values each."""
    step = max(1, budget // values_per_row)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


@dataclass(frozen=True)
class Rows:
    """Training rows, encoded and scaled."""

    inputs: Array  # (n, n_inputs)
    targets: Array  # (n, n_outputs), or one column per class
    counts: Array  # (n, 1): how many times each row was seen
    known_variance: Array | None = None  # (n, n_outputs): squared measurement errors

    def __len__(self) -> int:
        return int(self.inputs.shape[0])

    @property
    def total_count(self) -> float:
        return float(namespace(self.counts).sum(self.counts))

    def map(self, function: Callable[[Array], Array]) -> "Rows":
        """Apply `function` to each array."""
        known = None if self.known_variance is None else function(self.known_variance)
        return Rows(function(self.inputs), function(self.targets), function(self.counts), known)

    def __getitem__(self, rows: slice) -> "Rows":
        return self.map(lambda array: array[rows, :])

    def chunks(self, values_per_row: int, budget: int = _VALUES_PER_CHUNK) -> Iterator["Rows"]:
        """Yield views of consecutive rows; see `row_slices`."""
        return (self[rows] for rows in row_slices(len(self), values_per_row, budget))


@dataclass(frozen=True)
class WeightLayout:
    """What a prior may know about a network: one entry per weight."""

    layer: Integers  # 0 for the weights that read the inputs
    source: Integers  # the input or unit that the weight reads
    is_bias: NDArray[np.bool_]
    fan_in: Integers
    initial_gain: Floats  # how far above its typical size the weight starts
    input_names: tuple[str, ...]
