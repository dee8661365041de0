"""Effects that rows look up by their levels, and that add to a network's outputs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from skbayesbp._core.backend import Array, Floats, Integers, to_numpy


@dataclass(frozen=True)
class Lookup:
    """Where n rows find their effects, in a (n_slots, width) table that all the columns share."""

    slots: Integers  # (n, n_columns); -1 for a level that the table lacks
    n_slots: int
    width: int  # the first outputs, which have effects
    factors: Floats  # (n, n_columns), on the effects; 1 unless an effect is a slope

    def __getitem__(self, rows: slice) -> "Lookup":
        return replace(self, slots=self.slots[rows], factors=self.factors[rows])

    def sums(self, gradient: Floats) -> Floats:
        """Turn an (n, n_outputs) gradient in the outputs into a flat one in the effects."""
        slots, repeated = 1 + self.slots.ravel(), gradient.repeat(self.slots.shape[1], axis=0)
        repeated = repeated * self.factors.reshape(-1, 1)
        sums = [np.bincount(slots, each, 1 + self.n_slots) for each in repeated.T[: self.width]]
        return np.asarray(np.column_stack(sums)[1:].ravel(), float)

    def matrix(self, directions: Floats) -> sparse.csr_array:
        """Return the (n * c, n_effects) gradients along (n, c, n_outputs) `directions`."""
        n_rows, n_directions, _ = directions.shape
        rows, columns, values, is_known = np.broadcast_arrays(
            np.arange(n_rows * n_directions).reshape(n_rows, -1, 1, 1),
            self.slots[:, None, :, None] * self.width + np.arange(self.width),
            directions[:, :, None, : self.width] * self.factors[:, None, :, None],
            self.slots[:, None, :, None] >= 0,
        )
        shape = n_rows * n_directions, self.n_slots * self.width
        return sparse.csr_array((values[is_known], (rows[is_known], columns[is_known])), shape)


@dataclass(frozen=True)
class Levels:
    """The columns that are looked up, whose positions and factors trail a row's inputs.

    Each has an input that holds the position of the row's level, or -1 for a new level. The
    effects of the last `n_factors` columns are slopes, which as many further inputs multiply.
    """

    sizes: tuple[int, ...] = ()
    n_factors: int = 0

    @property
    def n_trailing(self) -> int:
        return len(self.sizes) + self.n_factors

    @property
    def columns(self) -> Integers:
        """The column of each slot."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def lookup(self, inputs: Array, width: int = 1) -> Lookup:
        if not self.sizes:
            return Lookup(np.zeros((len(inputs), 0), np.intp), 0, width, np.ones((len(inputs), 0)))
        trailing, size = to_numpy(inputs[:, inputs.shape[1] - self.n_trailing :]), len(self.sizes)
        codes, factors = np.rint(trailing[:, :size]).astype(np.intp), np.ones((len(trailing), size))
        factors[:, size - self.n_factors :] = trailing[:, size:]
        starts = np.cumsum([0, *self.sizes])
        return Lookup(np.where(codes < 0, -1, codes + starts[:-1]), int(starts[-1]), width, factors)
