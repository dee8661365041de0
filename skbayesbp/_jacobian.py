"""Derivatives of a network's outputs in its weights, kept in factored form."""

from dataclasses import dataclass

from skbayesbp._backend import Array, Integers, add_gram, namespace, times_upper
from skbayesbp._data import row_slices

# With fewer directions per row, one syrk over the dense Jacobian is faster.
_FEWEST_DIRECTIONS_TO_PAIR = 4
_COLUMNS_PER_BLOCK = 64


@dataclass(frozen=True)
class DenseJacobian:
    """Gradients of c directions in output space, at each of n rows."""

    values: Array  # (n * c, k)

    def dense(self) -> Array:
        return self.values

    def add_gram(self, total: Array) -> Array:
        return add_gram(total, self.values)

    def times_upper(self, upper: Array) -> Array:
        return times_upper(self.values, upper)


@dataclass(frozen=True)
class LayeredJacobian:
    """The same gradients, as the factors that back-propagation gives.

    In layer l, the gradient in the weight from unit i to unit j is
    ``inputs[l][row, i] * sensitivities[l][row, direction, j]``.
    """

    inputs: list[Array]  # (n, fan_in + 1) per layer
    sensitivities: list[Array]  # (n, c, fan_out) per layer
    kept: Integers | None = None  # the weights that are not pruned

    def dense(self) -> Array:
        """Return the (n * c, k) matrix."""
        xp = namespace(self.inputs[0])
        n_rows, n_directions, _ = self.sensitivities[0].shape
        blocks = [
            xp.reshape(a[:, None, :, None] * d[:, :, None, :], (n_rows * n_directions, -1))
            for a, d in zip(self.inputs, self.sensitivities, strict=True)
        ]
        return self._joined(blocks)

    def summed(self, n_together: int) -> "Jacobian":
        """Add up each run of `n_together` rows."""
        if n_together == 1:
            return self
        xp = namespace(self.inputs[0])
        blocks = []
        for a, d in zip(self.inputs, self.sensitivities, strict=True):
            runs = xp.reshape(a, (-1, 1, n_together, a.shape[1]))
            by_direction = xp.permute_dims(
                xp.reshape(d, (-1, n_together, *d.shape[1:])), (0, 2, 1, 3)
            )
            blocks.append(xp.reshape(runs.mT @ by_direction, (runs.shape[0] * d.shape[1], -1)))
        return DenseJacobian(self._joined(blocks))

    def values_per_row(self) -> int:
        """Return how many values `add_gram` holds in memory for each row."""
        n_directions = self.sensitivities[0].shape[1]
        if not self._pairs_directions:
            return int(n_directions * self._starts()[-1])
        widest = max(d.shape[2] for d in self.sensitivities)
        return int(widest * max(widest, n_directions) + max(a.shape[1] for a in self.inputs))

    def add_gram(self, total: Array) -> Array:
        """Add J'J to the upper triangle of `total`, which may be overwritten."""
        if not self._pairs_directions:
            return add_gram(total, self.dense())
        for first in range(len(self.inputs)):
            for second in range(first, len(self.inputs)):
                self._add_layer_pair(total, first, second)
        return total

    def times_upper(self, upper: Array) -> Array:
        """Return the (n * c, k) product with an upper triangular matrix."""
        if not self._pairs_directions:
            return times_upper(self.dense(), upper)
        xp = namespace(upper)
        blocks = row_slices(upper.shape[1], 1, _COLUMNS_PER_BLOCK)
        products = [self._times_top(upper[:, block], block.stop) for block in blocks]
        return xp.reshape(xp.concat(products, axis=2), (-1, upper.shape[1]))

    @property
    def _pairs_directions(self) -> bool:
        return self.kept is None and self.sensitivities[0].shape[1] >= _FEWEST_DIRECTIONS_TO_PAIR

    def _joined(self, blocks: list[Array]) -> Array:
        xp = namespace(blocks[0])
        dense = xp.concat(blocks, axis=1)
        if self.kept is None:
            return dense
        return xp.take(dense, xp.asarray(self.kept, device=dense.device), axis=1)

    def _times_top(self, columns: Array, n_nonzero: int) -> Array:
        """Multiply by (k, q) `columns` that are zero below their first `n_nonzero` rows."""
        # Summing over a layer's inputs comes first, because all directions share it.
        xp = namespace(columns)
        product = 0.0
        for start, a, d in zip(self._starts(), self.inputs, self.sensitivities, strict=False):
            fan_out = d.shape[2]
            n_inputs = min(a.shape[1], -((start - n_nonzero) // fan_out))
            if n_inputs > 0:
                by_input = xp.reshape(
                    columns[start : start + n_inputs * fan_out, :], (n_inputs, -1)
                )
                by_unit = xp.reshape(a[:, :n_inputs] @ by_input, (a.shape[0], fan_out, -1))
                product = product + d @ by_unit
        return product

    def _starts(self) -> list[int]:
        starts = [0]
        for a, d in zip(self.inputs, self.sensitivities, strict=True):
            starts.append(starts[-1] + a.shape[1] * d.shape[2])
        return starts

    def _add_layer_pair(self, total: Array, first: int, second: int) -> None:
        # Directions share a row's inputs, so they can be summed out before the costly
        # product: ten classes then cost the same as one.
        xp = namespace(total)
        starts = self._starts()
        left, right = self.inputs[first], self.inputs[second]
        pairs = self.sensitivities[first].mT @ self.sensitivities[second]
        n_rows, height, width = pairs.shape
        pairs = xp.reshape(pairs, (n_rows, -1))
        for unit in range(left.shape[1]):
            skipped = unit if first == second else 0  # below the diagonal
            sums = (right[:, skipped:] * left[:, unit : unit + 1]).T @ pairs
            block = xp.permute_dims(xp.reshape(sums, (-1, height, width)), (1, 0, 2))
            top = starts[first] + unit * height
            columns = slice(starts[second] + skipped * width, starts[second + 1])
            total[top : top + height, columns] += xp.reshape(block, (height, -1))


Jacobian = DenseJacobian | LayeredJacobian
