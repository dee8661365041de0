"""Take weights out of a network, and with them the units that this leaves idle."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._parts.networks.mlp import MLP


def single_weights(network: MLP) -> list[Integers]:
    """Return each weight as a set of one. A bias goes only with its unit."""
    positions = np.concatenate([matrix[:-1].ravel() for matrix in _positions(network)])
    return list(positions[positions >= 0, None])


def whole_units(network: MLP) -> list[Integers]:
    """Return the weights that leave each hidden unit."""
    layers = zip(_positions(network)[1:], network.sizes[1:], strict=False)
    leaving = (row[row >= 0] for matrix, width in layers for row in matrix[:width])
    return [row for row in leaving if len(row)]


def without(network: MLP, weights: Floats, removed: Integers) -> tuple[MLP, Floats, Integers]:
    """Return the smaller network, its weights, and where those of its layers stood before.

    It computes what `network` does with the `removed` weights at zero.
    """
    weights, labels = weights.copy(), np.arange(len(weights))
    weights[removed], labels[removed] = 0.0, -1
    values, positions = network.matrices(weights), network.matrices(labels, pruned=-1)
    hidden = range(len(network.activations))
    for layer in hidden:  # a unit that reads nothing is a constant, which the next biases absorb
        idle = np.flatnonzero((positions[layer][:-1] < 0).all(axis=0))
        constants = network.activations[layer].value(values[layer][-1:])
        values[layer + 1][-1] += constants[0, idle] @ values[layer + 1][idle]
        values[layer + 1][idle], positions[layer + 1][idle] = 0.0, -1

    sizes, activations = list(network.sizes), list(network.activations)
    for layer in reversed(hidden):
        width = sizes[layer + 1]
        alive = np.flatnonzero((positions[layer + 1][:width] >= 0).any(axis=1))
        if not len(alive):  # a layer cannot be empty, so one unit stays, unconnected
            alive = np.zeros(1, dtype=np.intp)
            values[layer][:-1], positions[layer][:-1] = 0.0, -1
        for matrices in (values, positions):
            matrices[layer] = matrices[layer][:, alive]
            matrices[layer + 1] = np.vstack(
                [matrices[layer + 1][alive], matrices[layer + 1][width:]]
            )
        sizes[layer + 1], activations[layer] = len(alive), activations[layer].of_units(alive)

    entries, origins = (np.concatenate([m.ravel() for m in each]) for each in (values, positions))
    kept = np.flatnonzero(origins >= 0)
    smaller = replace(network, sizes=tuple(sizes), activations=tuple(activations), kept=kept)
    return smaller, np.append(entries[kept], weights[network.n_weights :]), origins[kept]


def _positions(network: MLP) -> list[Integers]:
    return network.matrices(np.arange(network.n_weights), pruned=-1)
