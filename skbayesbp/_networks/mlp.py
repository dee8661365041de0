"""The multilayer perceptron, as a function of one flat weight vector."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skbayesbp._backend import Array, Floats, moved_to, namespace, to_numpy
from skbayesbp._data import Affine, InputLayout, WeightLayout
from skbayesbp._jacobian import LayeredJacobian
from skbayesbp._networks.activations import Activation
from skbayesbp._networks.symmetry import log_equivalent_minima

# Indicators of gaps start nearly switched off, since most gaps say nothing about the target.
_INDICATOR_GAIN = 0.1


@dataclass(frozen=True)
class MLP:
    """Dense layers of `sizes` units, from the inputs to the linear outputs.

    The weight vector holds one (fan_in + 1, fan_out) matrix per layer, biases last.
    """

    sizes: tuple[int, ...]
    activation: Activation

    @property
    def n_weights(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.sizes))

    @property
    def n_outputs(self) -> int:
        return self.sizes[-1]

    @property
    def n_units(self) -> int:
        return sum(self.sizes[1:])

    @property
    def is_linear(self) -> bool:
        return len(self.sizes) == 2

    @property
    def _initial_sharpness(self) -> float:
        """Spread the first layer's bends over the inputs' range, about h^(1/d) to an axis.

        With few inputs, smooth units would see a fast oscillation as noise, and die.
        """
        return (
            1.0 if self.is_linear else max(1.0, 0.8 * float(self.sizes[1] ** (1 / self.sizes[0])))
        )

    def matrices(self, weights: Array) -> list[Array]:
        """Return views of each layer's matrix; `weights` may have leading axes."""
        xp = namespace(weights)
        matrices, start = [], 0
        for fan_in, fan_out in pairwise(self.sizes):
            stop = start + (fan_in + 1) * fan_out
            shape = (*weights.shape[:-1], fan_in + 1, fan_out)
            matrices.append(xp.reshape(weights[..., start:stop], shape))
            start = stop
        return matrices

    def layout(self, inputs: InputLayout) -> WeightLayout:
        layer, column = np.full((2, self.n_weights), -1)
        is_bias, block = (
            np.zeros(self.n_weights, dtype=bool),
            np.empty(self.n_weights, dtype=object),
        )
        for depth, (layers, biases, blocks) in enumerate(
            zip(*map(self.matrices, (layer, is_bias, block)), strict=True)
        ):
            layers[:], biases[-1] = depth, True
            blocks[:-1], blocks[-1] = f"coefs[{depth}]", f"intercepts[{depth}]"
        self.matrices(column)[0][:-1] = np.where(inputs.is_indicator, -1, inputs.column)[:, None]
        self.matrices(block)[0][:-1][inputs.is_indicator] = "missing_indicators"
        gain = np.where(layer == 0, self._initial_sharpness, 1.0)
        self.matrices(gain)[0][:-1][inputs.is_indicator] *= _INDICATOR_GAIN
        fan_in = np.array(self.sizes)[layer]
        return WeightLayout(layer, block, column, is_bias, fan_in, gain, inputs.column_names)

    def initial_weights(self, layout: WeightLayout, random: np.random.RandomState) -> Floats:
        """Draw weights that suit standardised inputs."""
        if self.is_linear:  # it has one minimum, and no symmetry to break
            return np.zeros(self.n_weights)
        weights = random.standard_normal(self.n_weights)
        matrices = self.matrices(weights)
        for matrix in matrices:
            matrix[:-1] /= np.sqrt(len(matrix) - 1)
            matrix[-1] *= 0.5
        matrices[-1] *= 0.1
        return weights * layout.initial_gain

    def rescaled(self, weights: Floats, inputs: Affine, outputs: Affine) -> Floats:
        """Return weights for ``outputs(network(inputs(x)))``, where x may be of a new width."""
        matrices = self.matrices(weights)
        first = matrices[0]
        matrices[0] = np.vstack([inputs[0] @ first[:-1], first[-1] + inputs[1] @ first[:-1]])
        matrices[-1] = matrices[-1] @ outputs[0]
        matrices[-1][-1] += outputs[1]
        return np.concatenate([matrix.ravel() for matrix in matrices])

    def forward(self, weights: Floats, inputs: Array) -> "ForwardPass":
        matrices = self.matrices(moved_to(inputs, weights))
        values = [inputs]
        drives: list[Array] = []
        slopes: list[Array] = []
        for matrix in matrices:
            if drives:
                value, slope = self.activation.value_and_slope(drives[-1])
                values.append(value)
                slopes.append(slope)
            drive = values[-1] @ matrix[:-1, :]
            drive += matrix[-1, :]
            drives.append(drive)
        return ForwardPass(self, matrices, values, drives, slopes)

    def log_equivalent_minima(self, weights: Floats, variances: Floats) -> float:
        return log_equivalent_minima(
            self.matrices(weights), self.matrices(variances), self.activation.has_sign_symmetry
        )


@dataclass(frozen=True)
class ForwardPass:
    """A network evaluated at n rows, with all that its derivatives need."""

    network: MLP
    matrices: list[Array]
    values: list[Array]  # what each layer reads
    drives: list[Array]  # what each layer sums
    slopes: list[Array]  # of each hidden layer's activation

    @property
    def outputs(self) -> Array:
        return self.drives[-1]

    def weight_gradient(self, output_gradient: Array) -> Floats:
        """Back-propagate an (n, n_outputs) gradient, and sum over the rows."""
        xp = namespace(output_gradient)
        ones = xp.ones_like(output_gradient[:, 0])  # BLAS sums columns faster than `sum`
        parts: list[Array] = []
        for value, delta in zip(self.values[::-1], self._deltas(output_gradient), strict=True):
            parts += [ones @ delta, xp.reshape(value.T @ delta, (-1,))]
        return to_numpy(xp.concat(parts[::-1]))

    def jacobian(self, directions: Array | None = None) -> LayeredJacobian:
        """Differentiate along (n, c, n_outputs) `directions`; by default, each output."""
        xp = namespace(self.outputs)
        ones = xp.ones_like(self.outputs[:, :1])
        inputs = [xp.concat([value, ones], axis=1) for value in self.values]
        return LayeredJacobian(inputs, self._sensitivities(directions))

    def input_jacobian(self) -> Array:
        """Return the (n, n_outputs, n_inputs) slopes of the outputs in the inputs."""
        return self._sensitivities(None)[0] @ self.matrices[0][:-1, :].T

    def input_jacobian_change(self, steps: Array) -> Array:
        """Differentiate `input_jacobian` along (n, n_outputs, k) `steps` in the weights."""
        activation = self.network.activation
        step_matrices = self.network.matrices(steps)

        # Forwards: how each drive moves.
        drive_changes: list[Array] = []
        for layer, step in enumerate(step_matrices):
            moved = self.values[layer][:, None, None, :] @ step[..., :-1, :]
            change = moved[..., 0, :] + step[..., -1, :]
            if layer:
                value_change = drive_changes[-1] * self.slopes[layer - 1][:, None, :]
                change += value_change @ self.matrices[layer][:-1, :]
            drive_changes.append(change)

        # Backwards: the product rule on each step of back-propagation.
        change = namespace(steps).zeros_like(drive_changes[-1])
        for layer, delta in reversed(list(enumerate(self._sensitivities(None)))):
            back = self.matrices[layer][:-1, :].T
            change = change @ back + (step_matrices[layer][..., :-1, :] @ delta[..., None])[..., 0]
            if layer:
                bend = activation.bend(self.drives[layer - 1], self.values[layer])
                change *= self.slopes[layer - 1][:, None, :]
                change += (delta @ back) * bend[:, None, :] * drive_changes[layer - 1]
        return change

    def _deltas(self, delta: Array) -> Iterator[Array]:
        """Yield derivatives in each layer's drive, last layer first; rows are axis -2."""
        yield delta
        for layer in range(len(self.matrices) - 1, 0, -1):
            back = self.matrices[layer][:-1, :].T
            delta = delta * back if back.shape[0] == 1 else delta @ back
            delta *= self.slopes[layer - 1]
            yield delta

    def _sensitivities(self, directions: Array | None) -> list[Array]:
        xp = namespace(self.outputs)
        if directions is None:
            identity = moved_to(self.outputs, np.eye(self.network.n_outputs))
            directions = xp.ones_like(self.outputs)[:, :, None] * identity
        deltas = self._deltas(xp.permute_dims(directions, (1, 0, 2)))
        return [xp.permute_dims(delta, (1, 0, 2)) for delta in deltas][::-1]
