"""Sums over the completions of each row, which are stored one row after another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers


@dataclass(frozen=True)
class Segments:
    """Methods reduce arrays with one entry per completion, along their first axis."""

    sizes: Integers  # of each row
    weights: Floats  # of each completion; they sum to one in each row

    @classmethod
    def single(cls, n_rows: int) -> "Segments":
        return cls(np.ones(n_rows, dtype=np.intp), np.ones(n_rows))

    @classmethod
    def concatenate(cls, parts: Sequence["Segments"]) -> "Segments":
        sizes, weights = zip(*((part.sizes, part.weights) for part in parts), strict=True)
        return cls(np.concatenate(sizes), np.concatenate(weights))

    @property
    def is_trivial(self) -> bool:
        return len(self.sizes) == len(self.weights)

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    def repeat(self, per_row: NDArray[Any]) -> NDArray[Any]:
        return per_row if self.is_trivial else np.repeat(per_row, self.sizes, axis=0)

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        return values if self.is_trivial else np.asarray(operation.reduceat(values, self.starts))

    def mean(self, values: Floats) -> Floats:
        return values if self.is_trivial else self.reduce(np.add, (values.T * self.weights).T)

    def variance(self, values: Floats) -> Floats:
        return self.mean((values - self.repeat(self.mean(values))) ** 2)

    def log_mean(self, logs: Floats) -> Floats:
        """Return the log of the `mean` of the exponentials."""
        if self.is_trivial:
            return logs
        with np.errstate(divide="ignore"):  # a completion may be impossible
            return self.reduce(np.logaddexp, (logs.T + np.log(self.weights)).T)

    def select(self, rows: Integers) -> tuple["Segments", Integers]:
        """Return the segments of `rows`, and the positions of their completions."""
        sizes = self.sizes[rows]
        shifts = self.starts[rows] - (np.cumsum(sizes) - sizes)
        positions = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        return Segments(sizes, self.weights[positions]), positions

    def choose(self, rows: Integers, uniforms: Floats) -> Integers:
        """Draw a completion of `rows` by weight, for each of the `uniforms` they broadcast to."""
        chosen = np.searchsorted(np.cumsum(self.weights), rows + uniforms)
        return np.clip(chosen, self.starts[rows], (self.starts + self.sizes - 1)[rows])
