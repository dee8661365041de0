"""Several wide networks that learn their own embeddings, evaluated side by side.

Each number also passes through waves of learnt frequency, and each column of many levels through
a table, as in RealMLP (Holzmüller et al., 2024). Every array's first axis runs over the networks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import log
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers, add_at, contiguous, cosines, namespace
from skbayesbp._terms.networks.activations import Activation

_N_WAVES, _PER_NUMBER, _PER_LEVEL = 16, 3, 8
_SLOWEST, _FASTEST = 0.5, 40.0  # frequencies at the start, in radians for each standard deviation
_SMALL_START = 0.1  # of the outputs' weights and the levels' embeddings


@dataclass(frozen=True)
class Pass:
    """What one evaluation leaves for its gradient; k networks each saw b rows."""

    inputs: Any  # (k, n_inputs, b)
    places: list[tuple[Any, Any]]  # in each table: the (k, 1) networks and their (k, b) levels
    angles: Any  # (k, n_numbers, n_waves, b)
    waves: Any
    embedded: Any  # (k, n_numbers, per_number, b), before the gains
    layers: list[Any]  # (k, b, width): what each layer reads
    slopes: list[Any]
    outputs: Any  # (k, b, m)


@dataclass(frozen=True)
class WideNetworks:
    numbers: Integers  # the inputs that get waves
    n_levels: tuple[int, ...]  # a table has one more row, for an unknown level
    activations: tuple[Activation, ...]
    arrays: dict[str, Any]

    @classmethod
    def drawn(
        cls,
        n_networks: int,
        sizes: tuple[int, ...],
        numbers: Integers,
        n_levels: tuple[int, ...],
        activations: tuple[Activation, ...],
        random: np.random.Generator,
    ) -> "WideNetworks":
        """`sizes` run from the inputs, without their embeddings, to the outputs."""
        k, waves = n_networks, (n_networks, len(numbers), _N_WAVES, 1)
        arrays = {
            "gains": np.ones((k, sizes[0], 1)),
            "frequencies": np.exp(random.uniform(log(_SLOWEST), log(_FASTEST), waves)),
            "phases": random.uniform(-np.pi, np.pi, waves),
            "mixing": random.normal(0, 0.5 / _N_WAVES**0.5, (*waves[:2], _PER_NUMBER, _N_WAVES)),
        }
        for j, size in enumerate(n_levels):
            arrays[f"table {j}"] = random.normal(0, _SMALL_START, (k, size + 1, _PER_LEVEL))
        first = sizes[0] + _PER_NUMBER * len(numbers) + _PER_LEVEL * len(n_levels)
        for layer, (before, after) in enumerate(pairwise((first, *sizes[1:]))):
            gain = _SMALL_START if layer == len(activations) else 1.0
            arrays[f"weights {layer}"] = random.normal(0, gain / before**0.5, (k, before, after))
            arrays[f"biases {layer}"] = np.zeros((k, 1, after))
        return cls(numbers, n_levels, activations, arrays)

    def __len__(self) -> int:
        return len(self.arrays["gains"])

    @property
    def n_inputs(self) -> int:
        return int(self.arrays["gains"].shape[1])

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return self.n_inputs, *(biases.shape[2] for _, biases in self.layers)

    @cached_property
    def layers(self) -> list[tuple[Any, Any]]:
        names = range(len(self.activations) + 1)
        return [(self.arrays[f"weights {i}"], self.arrays[f"biases {i}"]) for i in names]

    @property
    def values_per_row(self) -> int:
        return len(self) * (sum(self.sizes) + 2 * _N_WAVES * len(self.numbers))

    def forward(
        self,
        rows: Any,
        dropout: Callable[[tuple[int, ...]], Any] | None = None,
        *,
        derivatives: bool = True,
    ) -> Pass:
        """Evaluate (k, b, d) rows. `dropout` gives the factors on a layer's units, by its shape."""
        xp, own, (n_networks, n_rows, _) = namespace(rows), self.arrays, rows.shape
        inputs = contiguous(rows[..., : self.n_inputs].mT)
        places = [
            (xp.arange(n_networks, device=rows.device)[:, None], xp.astype(rows[..., j], xp.int64))
            for j in range(self.n_inputs, rows.shape[2])
        ]
        angles = own["frequencies"] * inputs[:, self.numbers, None]
        angles += own["phases"]
        waves = cosines(angles)
        embedded = own["mixing"] @ waves
        gained = embedded * own["gains"][:, self.numbers, None]
        parts = [inputs * own["gains"], gained.reshape(n_networks, -1, n_rows)]
        parts += [own[f"table {j}"][places[j]].mT for j in range(len(self.n_levels))]

        layers, slopes = [xp.concat(parts, axis=1).mT], []
        for (weights, biases), activation in zip(self.layers, self.activations, strict=False):
            summed = layers[-1] @ weights
            summed += biases
            flat = summed.reshape(-1, summed.shape[2])
            if not derivatives:
                layers.append(activation.value(flat).reshape(summed.shape))
                continue
            value, slope = (each.reshape(summed.shape) for each in activation.value_and_slope(flat))
            if dropout is not None:
                kept = dropout(summed.shape)
                value, slope = value * kept, slope * kept
            layers.append(value)
            slopes.append(slope)
        weights, biases = self.layers[-1]
        outputs = layers[-1] @ weights + biases
        return Pass(inputs, places, angles, waves, embedded, layers, slopes, outputs)

    def backward(self, done: Pass, errors: Any, n_shaping: int, gradients: dict[str, Any]) -> None:
        """Fill `gradients`, given those in the outputs. Only the first few shape the features."""
        xp, own, (n_networks, n_rows, _) = namespace(errors), self.arrays, errors.shape
        for layer in reversed(range(len(done.layers))):
            xp.matmul(done.layers[layer].mT, errors, out=gradients[f"weights {layer}"])
            gradients[f"biases {layer}"][:] = xp.sum(errors, axis=1, keepdims=True)
            weights = own[f"weights {layer}"]
            if layer == len(done.slopes):
                errors, weights = errors[..., :n_shaping], weights[..., :n_shaping]
            if layer:
                # BLAS is slow on a product over one term.
                errors = errors * weights.mT if errors.shape[2] == 1 else errors @ weights.mT
                errors *= done.slopes[layer - 1]
        errors = weights @ errors.mT

        end = self.n_inputs + _PER_NUMBER * len(self.numbers)
        of_embedded = errors[:, self.n_inputs : end].reshape(done.embedded.shape)
        gains = gradients["gains"][..., 0]
        gains[:] = xp.vecdot(errors[:, : self.n_inputs], done.inputs)
        gains[:, self.numbers] += xp.sum(xp.vecdot(of_embedded, done.embedded), axis=2)
        of_embedded = of_embedded * own["gains"][:, self.numbers, None]
        xp.matmul(of_embedded, done.waves.mT, out=gradients["mixing"])
        of_angles = own["mixing"].mT @ -of_embedded
        of_angles *= xp.sin(done.angles)
        gradients["phases"][:] = xp.sum(of_angles, axis=3, keepdims=True)
        xp.matmul(of_angles, done.inputs[:, self.numbers, :, None], out=gradients["frequencies"])
        of_levels = errors[:, end:].reshape(n_networks, len(self.n_levels), _PER_LEVEL, n_rows)
        for j in range(len(self.n_levels)):
            table = gradients[f"table {j}"]
            table[:] = 0.0
            add_at(table, done.places[j], of_levels[:, j].mT)

    def of_same_rows(self, rows: Floats) -> Pass:
        return self.forward(rows[None].repeat(len(self), axis=0), derivatives=False)
