"""A network evaluated at some rows, and its derivatives there."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Array, Floats, Integers, moved_to, namespace, to_numpy
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.lookup import Lookup
from skbayesbp._terms.networks.activations import Activation


@dataclass(frozen=True)
class ForwardPass:
    """Derivatives in the weights leave out those that are pruned."""

    activations: tuple[Activation, ...]
    spans: list[dict[int, slice]]  # see `MLP`
    kept: Integers | None
    matrices: list[Array]
    values: list[Array]  # what each layer reads
    preactivations: list[Array]  # what each layer sums
    slopes: list[Array]  # of each hidden layer's activation
    lookup: Lookup | None = None

    @property
    def outputs(self) -> Array:
        return self.preactivations[-1]

    def weight_gradient(self, output_gradient: Array) -> Floats:
        """Back-propagate an (n, n_outputs) gradient, and sum over the rows."""
        xp = namespace(output_gradient)
        ones = xp.ones_like(output_gradient[:, 0])  # BLAS sums columns faster than `sum`
        parts: list[Array] = []
        for value, delta in zip(self.values, self._deltas(output_gradient), strict=True):
            parts += [xp.reshape(value.T @ delta, (-1,)), ones @ delta]
        gradient = to_numpy(xp.concat(parts))
        gradient = gradient if self.kept is None else gradient[self.kept]
        if self.lookup is None:
            return gradient
        return np.concatenate([gradient, self.lookup.sums(to_numpy(output_gradient))])

    def jacobian(self, directions: Array | None = None) -> Jacobian:
        """Differentiate along (n, c, n_outputs) `directions`; by default, each output."""
        xp = namespace(self.outputs)
        ones = xp.ones_like(self.outputs[:, :1])
        inputs = [xp.concat([value.T, ones.T]).T for value in self.values]
        return Jacobian(inputs, self._sensitivities(directions), self.kept, lookup=self.lookup)

    def input_jacobian(self) -> Array:
        """Return the (n, n_outputs, n_inputs) slopes of the outputs in the inputs."""
        layers = zip(self._sensitivities(None), self.matrices, self.spans, strict=True)
        return sum(each @ matrix[spans[0], :].T for each, matrix, spans in layers if 0 in spans)

    def preactivation_jacobian(self) -> Floats:
        """Return P, the (n, hidden units, k) gradients of the hidden units' preactivations."""
        return self._free(self._preactivation_gradients())

    def hessian_factor(self, output_gradient: Floats) -> Floats:
        """Return Q such that P'Q + Q'P is each row's Hessian of the outputs along a gradient.

        Second derivatives arise only where a unit bends, and where its value meets a weight
        that leaves it. Each unit thus adds a term of rank two.
        """
        deltas, factors = self._deltas(output_gradient), self._preactivation_gradients()
        for layer, (factor, slope) in enumerate(zip(factors, self.slopes, strict=True)):
            units = np.arange(slope.shape[1])
            bend = self.activations[layer].second_derivative(
                self.preactivations[layer], self.values[layer + 1][:, : len(units)]
            )
            factor[:] *= (bend * self._in_units(layer + 1, [d.T for d in deltas]).T)[..., None] / 2
            for reader, (spans, delta) in enumerate(zip(self.spans, deltas, strict=True)):
                if layer + 1 in spans:
                    leaving = self._positions(reader)[spans[layer + 1]]
                    factor[:, units[:, None], leaving] += slope[..., None] * delta[:, None, :]
        return self._free(factors)

    def _preactivation_gradients(self) -> list[Floats]:
        gradients: list[Floats] = []
        for layer, slope in enumerate(self.slopes):
            n_rows, width = slope.shape
            gradient = np.zeros((n_rows, width, self._start(len(self.matrices))))
            for source, rows in self.spans[layer].items():
                if source:
                    moved = self.slopes[source - 1][..., None] * gradients[source - 1]
                    gradient += self.matrices[layer][rows].T @ moved
            read = np.column_stack([self.values[layer], np.ones(n_rows)])
            gradient[:, np.arange(width), self._positions(layer)] = read[..., None]
            gradients.append(gradient)
        return gradients

    def _positions(self, layer: int) -> Integers:
        shape: tuple[int, int] = self.matrices[layer].shape
        return np.arange(self._start(layer), self._start(layer + 1)).reshape(shape)

    def _start(self, layer: int) -> int:
        return sum(matrix.size for matrix in self.matrices[:layer])

    def _free(self, by_layer: list[Floats]) -> Floats:
        nothing = np.zeros((len(self.outputs), 0, self._start(len(self.matrices))))
        stacked = np.concatenate([nothing, *by_layer], axis=1)
        return stacked if self.kept is None else stacked[..., self.kept]

    def _deltas(self, delta: Array) -> list[Array]:
        """Return the derivatives in each layer's preactivation; rows are axis -2."""
        transposed = [delta.mT] * len(self.matrices)  # filled in from the back
        for layer in range(len(self.matrices) - 1, 0, -1):
            transposed[layer - 1] = self._in_units(layer, transposed)
            transposed[layer - 1] *= self.slopes[layer - 1].T
        return [each.mT for each in transposed]

    def _in_units(self, source: int, deltas: list[Array]) -> Array:
        """Return the derivatives in one layer's values, given the later `deltas`, rows last."""
        total = None
        for matrix, spans, delta in zip(self.matrices, self.spans, deltas, strict=True):
            if source in spans:
                back = matrix[spans[source], :]
                part = back * delta if back.shape[1] == 1 else back @ delta
                total = part if total is None else total + part
        return total

    def _sensitivities(self, directions: Array | None) -> list[Array]:
        xp = namespace(self.outputs)
        if directions is None:
            identity = moved_to(self.outputs, np.eye(self.outputs.shape[1]))
            directions = xp.ones_like(self.outputs)[:, :, None] * identity
        deltas = self._deltas(xp.permute_dims(directions, (1, 0, 2)))
        return [xp.permute_dims(delta, (1, 0, 2)) for delta in deltas]
