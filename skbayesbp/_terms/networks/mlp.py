"""The multilayer perceptron, as a function of one flat weight vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Array, Floats, Integers, moved_to, namespace, take
from skbayesbp._core.layouts import Affine, InputLayout, WeightLayout, cut_matrices
from skbayesbp._core.lookup import Levels, Lookup
from skbayesbp._terms.networks.activations import Activation
from skbayesbp._terms.networks.forward_pass import ForwardPass


@dataclass(frozen=True, eq=False)
class MLP:
    """Dense layers of `sizes` units, from the inputs to the linear outputs.

    There is one (fan_in + 1, fan_out) matrix per layer, biases last. The weight vector holds
    their entries in turn, or only those at `kept` once the network is pruned. A matrix reads the
    layer before it, and then any that skip to it, from the latest to the inputs.

    Any level effects follow them; see `Levels`.
    """

    sizes: tuple[int, ...]
    activations: tuple[Activation, ...] = ()  # of each hidden layer
    skips: tuple[tuple[int, int], ...] = ()  # (from, to), as positions in `sizes`
    n_noise_outputs: int = 0  # the last ones
    kept: Integers | None = None
    n_levels: tuple[int, ...] = ()  # of each column that is looked up
    n_factors: int = 0
    directions: Floats | None = None  # of each input: 1 or -1 if the mean outputs must follow it

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [
            (1 + sum(self.sizes[source] for source in spans), width)
            for spans, width in zip(self.spans, self.sizes[1:], strict=True)
        ]

    @cached_property
    def spans(self) -> list[dict[int, slice]]:
        """For each matrix, the rows that read each layer, by its position in `sizes`."""
        spans = []
        for layer in range(len(self.sizes) - 1):
            sources = [layer, *sorted((a for a, b in self.skips if b == layer + 1), reverse=True)]
            ends = accumulate((self.sizes[source] for source in sources), initial=0)
            spans.append(dict(zip(sources, starmap(slice, pairwise(ends)), strict=True)))
        return spans

    @cached_property
    def orientations(self) -> list[Floats]:
        """For each layer: 1 if a unit rises with the `directions`, -1 if it falls, and else 0.

        Convex units of both kinds are needed, since one that falls adds a concave term.
        """
        assert self.directions is not None
        hidden = [np.zeros(width) for width in self.sizes[1:-1]]
        for own, activation in zip(hidden, self.activations, strict=True):
            for kind, units in activation.kinds(len(own)):
                own[units] = kind.is_rising * (-1) ** np.arange(len(units))
        return [self.directions, *hidden, np.ones(self.n_outputs)]

    @cached_property
    def signs(self) -> Floats:
        """The sign that each weight must have: 1, -1, 0 if it must be zero, or NaN for any."""
        signs, orientations = np.full(self.n_entries + self.n_effects, np.nan), self.orientations
        matrices = self._cut(signs)
        for matrix, spans, own in zip(matrices, self.spans, orientations[1:], strict=True):
            read = np.concatenate([orientations[source] for source in spans])
            matrix[:-1] = np.outer(np.where(read, read, np.nan), own)
        matrices[-1][:, self.n_mean_outputs :] = np.nan
        return signs

    @property
    def n_entries(self) -> int:
        """The number of weights, counting those that are pruned."""
        return sum(height * width for height, width in self.shapes)

    @property
    def n_weights(self) -> int:
        """The number of weights in the layers."""
        return self.n_entries if self.kept is None else len(self.kept)

    @property
    def n_outputs(self) -> int:
        return self.sizes[-1]

    @property
    def n_mean_outputs(self) -> int:
        return self.n_outputs - self.n_noise_outputs

    @property
    def n_effects(self) -> int:
        return sum(self.n_levels) * self.n_mean_outputs

    @property
    def n_trailing(self) -> int:
        """The number of inputs that only the effects read."""
        return len(self.n_levels) + self.n_factors

    @property
    def n_units(self) -> int:
        return sum(self.sizes[1:])

    @property
    def has_hidden_layers(self) -> bool:
        return len(self.sizes) > 2

    @property
    def has_convex_cost(self) -> bool:
        """Whether training reaches the same minimum from any start."""
        return not self.has_hidden_layers

    @property
    def learns_features(self) -> bool:
        """Whether what the last layer reads has seen y, which flatters leave-one-out."""
        return self.has_hidden_layers

    def jacobian_size(self, *, factored: bool) -> int:
        """Return what one row's derivatives count for, in cutting the rows into chunks."""
        if factored:
            return self.sizes[0] + self.n_units * (self.n_outputs + 1)
        # Large networks keep enough rows in a chunk to pay for each pass over the curvature.
        size = min(min(self.n_outputs, 2) * self.n_entries, max(2**11, self.n_entries // 8))
        return max(size, self.n_outputs * self.n_units)

    def matrices(self, per_weight: NDArray[Any], pruned: Any = 0) -> list[NDArray[Any]]:
        """Return each layer's matrix; unless the network is pruned, they are views."""
        return self._cut(self._entries(per_weight, pruned))

    def leaving(self, matrices: list[NDArray[Any]], layer: int) -> NDArray[Any]:
        """Return a row for each unit of `layer`, with its entries in all that read it."""
        pairs = zip(matrices, self.spans, strict=True)
        return np.hstack([matrix[spans[layer]] for matrix, spans in pairs if layer in spans])

    def effects(self, weights: Floats) -> Floats:
        """Return a row of outputs for each level, and a last one of zeros for new levels."""
        table = weights[self.n_weights :].reshape(-1, self.n_mean_outputs)
        return np.pad(table, [(0, 1), (0, self.n_noise_outputs)])

    def prediction_weights(self) -> NDArray[np.bool_]:
        """Return which weights the mean outputs are in proportion to."""
        chosen = np.zeros(self.n_entries, bool)
        self._cut(chosen)[-1][:, : self.n_mean_outputs] = True
        chosen = chosen if self.kept is None else chosen[self.kept]
        return np.append(chosen, np.ones(self.n_effects, bool))

    def lookup(self, inputs: Array) -> Lookup:
        return Levels(self.n_levels, self.n_factors).lookup(inputs, self.n_mean_outputs)

    def layout(self, inputs: InputLayout) -> WeightLayout:
        """Describe the weights of a network that is not pruned."""
        size = self.n_entries
        layer, column, block = np.zeros(size, int), np.full(size, -1), np.empty(size, object)
        is_bias, variance, gain = np.zeros(size, bool), np.ones(size), np.ones(size)
        for depth, (height, _) in enumerate(self.shapes):
            self._cut(layer)[depth][:] = depth
            self._cut(is_bias)[depth][-1] = True
            self._cut(variance)[depth][:-1] = 1 / (height - 1)
            self._cut(block)[depth][:-1] = f"coefs[{depth}]"
            self._cut(block)[depth][-1] = f"intercepts[{depth}]"
        self._cut(block)[0][:-1] = inputs.block[:, None]
        self._cut(column)[0][:-1] = inputs.column[:, None]
        self._cut(variance)[0][:-1] = inputs.typical_variance[:, None]
        self._cut(gain)[0][:-1] = inputs.initial_gain[:, None]
        for depth, activation in enumerate(self.activations):
            sharpness = min(self._initial_sharpness, activation.sharpest_start)
            self._cut(gain)[depth][:] *= activation.gain_when_stacked if depth else sharpness
        is_usual = np.isin(inputs.block, ["coefs[0]", "missing_indicators"])
        direct = np.where(is_usual, "direct_coefs", inputs.block + ", direct")
        for source, target in self.skips:
            depth, rows = target - 1, self.spans[target - 1][source]
            if source:
                self._cut(block)[depth][rows] = f"coefs[{depth}] from layer {source}"
                continue
            suffix = "" if target == len(self.shapes) else f" to layer {target}"
            self._cut(block)[depth][rows] = direct[:, None] + suffix
            self._cut(column)[depth][rows] = inputs.column[:, None]
        if n_noise := self.n_noise_outputs:
            self._cut(block)[-1][:-1, -n_noise:] = "noise_coefs"
            self._cut(block)[-1][-1, -n_noise:] = "noise_intercepts"
            self._cut(column)[-1][:, -n_noise:] = -1
        return WeightLayout(layer, block, column, is_bias, variance, gain, inputs.column_names)

    def initial_weights(self, layout: WeightLayout, random: np.random.RandomState) -> Floats:
        """Draw weights that suit standardised inputs."""
        if self.has_convex_cost:  # there is no symmetry to break
            return np.zeros(self.n_weights)
        weights = random.standard_normal(self.n_weights)
        weights *= np.where(layout.is_bias, 0.5, np.sqrt(layout.typical_variance))
        self._cut(weights)[-1][:] *= 0.1
        if self.directions is not None:
            signs = self.signs[: self.n_weights]
            weights = np.where(np.isnan(signs), weights, signs * np.abs(weights))
        return np.asarray(weights * layout.initial_gain)

    def rescaled(self, weights: Floats, inputs: Affine | None, outputs: Affine) -> Floats:
        """Return weights for ``outputs(network(inputs(x)))``; either map may change a width.

        Level effects stay as they are.
        """

        def reading_new_inputs(matrix: Floats, first_row: int) -> Floats:
            assert inputs is not None
            own = matrix[first_row:-1]
            return np.vstack([matrix[:first_row], inputs[0] @ own, matrix[-1] + inputs[1] @ own])

        matrices = self.matrices(weights)
        if inputs is not None:
            for layer, spans in enumerate(self.spans):
                if 0 in spans:
                    matrices[layer] = reading_new_inputs(matrices[layer], spans[0].start)
        matrices[-1] = matrices[-1] @ outputs[0]
        matrices[-1][-1] += outputs[1]
        return np.concatenate([*map(np.ravel, matrices), weights[self.n_weights :]])

    def placed(self, weights: Floats, reference: Array) -> list[Array]:
        """Return the matrices in the namespace of `reference`, to use in many passes."""
        matrices = self._cut(moved_to(reference, self._entries(weights)))
        return (
            [*matrices, moved_to(reference, self.effects(weights))] if self.n_levels else matrices
        )

    def forward(
        self, weights: Floats | list[Array], inputs: Array, *, derivatives: bool = True
    ) -> ForwardPass:
        """Evaluate the network, at a weight vector or at matrices that are already `placed`."""
        matrices = weights if isinstance(weights, list) else self.placed(weights, inputs)
        lookup = self.lookup(inputs) if self.n_levels else None
        if lookup is not None:
            (*matrices, effects), inputs = matrices, inputs[:, : self.sizes[0]]
        units, values = [inputs], [inputs]
        preactivations: list[Array] = []
        slopes: list[Array] = []
        for layer, matrix in enumerate(matrices):
            if layer:
                activation = self.activations[layer - 1]
                if derivatives:
                    value, slope = activation.value_and_slope(preactivations[-1])
                    slopes.append(slope)
                else:
                    value = activation.value(preactivations[-1])
                units.append(value)
                if len(sources := self.spans[layer]) > 1:
                    value = namespace(value).concat([units[source].T for source in sources]).T
                values.append(value)
            preactivation = (matrix[:-1, :].T @ values[-1].T).T
            preactivation += matrix[-1, :]
            preactivations.append(preactivation)
        if lookup is not None:
            for slots, factors in zip(lookup.slots.T, lookup.factors.T, strict=True):
                own = take(effects, slots % (lookup.n_slots + 1), axis=0)
                preactivations[-1] += (
                    own * moved_to(own, factors[:, None]) if self.n_factors else own
                )
        return ForwardPass(
            self.activations,
            self.spans,
            self.kept,
            matrices,
            values,
            preactivations,
            slopes,
            lookup,
        )

    def _entries(self, per_weight: NDArray[Any], pruned: Any = 0) -> NDArray[Any]:
        if self.kept is None:
            return per_weight[: self.n_entries]
        entries = np.full(self.n_entries, pruned, per_weight.dtype)
        entries[self.kept] = per_weight[: self.n_weights]
        return entries

    def _cut(self, entries: Array) -> list[Array]:
        return cut_matrices(entries, self.shapes)

    @property
    def _initial_sharpness(self) -> float:
        """Spread the first layer's bends over the inputs' range, about h^(1/d) to an axis.

        With few inputs, smooth units would see a fast oscillation as noise, and die.
        """
        return max(1.0, 0.8 * float(self.sizes[1] ** (1 / self.sizes[0])))
