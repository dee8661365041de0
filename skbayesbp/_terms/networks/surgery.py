"""Take weights out of a network, and with them the units that this leaves idle."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._terms.networks.mlp import MLP


def single_weights(network: MLP) -> list[Integers]:
    """Return each weight as a set of one. A bias goes only with its unit."""
    positions = np.concatenate([matrix[:-1].ravel() for matrix in _positions(network)])
    return list(positions[positions >= 0, None])


def whole_units(network: MLP) -> list[Integers]:
    """Return the weights that leave each hidden unit."""
    positions, hidden = _positions(network), range(1, len(network.sizes) - 1)
    leaving = (row[row >= 0] for layer in hidden for row in network.leaving(positions, layer))
    return [row for row in leaving if len(row)]


def without(network: MLP, weights: Floats, removed: Integers) -> tuple[MLP, Floats, Integers]:
    """Return the smaller network, its weights, and where those of its layers stood before.

    It computes what `network` does with the `removed` weights at zero.
    """
    weights, labels = weights.copy(), np.arange(len(weights))
    effects = weights[network.n_weights :]
    weights[removed], labels[removed] = 0.0, -1
    values, positions = network.matrices(weights), network.matrices(labels, pruned=-1)
    hidden = range(len(network.activations))
    for layer in hidden:  # a unit that reads nothing is a constant, which the next biases absorb
        idle = np.flatnonzero((positions[layer][:-1] < 0).all(axis=0))
        constants = network.activations[layer].value(values[layer][-1:])
        for reader, spans in enumerate(network.spans):
            if layer + 1 in spans:
                rows = spans[layer + 1].start + idle
                values[reader][-1] += constants[0, idle] @ values[reader][rows]
                values[reader][rows], positions[reader][rows] = 0.0, -1

    for layer in reversed(hidden):
        is_alive = network.leaving(positions, layer + 1).max(axis=1) >= 0
        if not is_alive.any():  # a layer cannot be empty, so one unit stays, unconnected
            is_alive[0] = True
            values[layer][:-1], positions[layer][:-1] = 0.0, -1
        for matrices in (values, positions):
            matrices[layer] = matrices[layer][:, is_alive]
            for reader, spans in enumerate(network.spans):
                if layer + 1 in spans:
                    dead = spans[layer + 1].start + np.flatnonzero(~is_alive)
                    matrices[reader] = np.delete(matrices[reader], dead, axis=0)
        sizes, activations = list(network.sizes), list(network.activations)
        sizes[layer + 1] = int(is_alive.sum())
        activations[layer] = activations[layer].of_units(np.flatnonzero(is_alive))
        network = replace(network, sizes=tuple(sizes), activations=tuple(activations))

    entries, origins = (np.concatenate([m.ravel() for m in each]) for each in (values, positions))
    kept = np.flatnonzero(origins >= 0)
    return replace(network, kept=kept), np.append(entries[kept], effects), origins[kept]


def _positions(network: MLP) -> list[Integers]:
    return network.matrices(np.arange(network.n_weights), pruned=-1)
