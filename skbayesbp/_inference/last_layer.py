"""Laplace's approximation over the last layers of wide networks."""

from operator import itemgetter

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets, row_slices
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._posteriors.bagged import BaggedPosterior, features_of
from skbayesbp._terms.networks.wide import WideNetworks

_MOST_ROWS = 5000  # whose curvature stands for that of all


def last_layer_posterior(
    networks: WideNetworks, likelihood: Likelihood, inputs: Floats, targets: Targets, shares: Floats
) -> tuple[BaggedPosterior, Floats, float]:
    """Return the posterior, each output's precision, and how many weights a network determines.

    Each network trained on its `shares` of the rows. The outputs are taken as independent.
    """
    counts, size = shares * targets.counts[:, 0], likelihood.n_outputs
    inputs = inputs[:_MOST_ROWS]
    counts = counts[:, :_MOST_ROWS] * (counts.sum() / counts[:, :_MOST_ROWS].sum())
    weights = np.concatenate(networks.layers[-1], axis=1, dtype=np.float64)
    curvature = np.zeros((len(networks), size, weights.shape[1], weights.shape[1]))
    level_squares = np.zeros(len(networks.n_levels))
    for rows in row_slices(len(inputs), networks.values_per_row + size * (size + weights.shape[1])):
        done, own = networks.of_same_rows(inputs[rows]), targets.map(itemgetter(rows))
        for k, features in enumerate(features_of(done)):
            information = (likelihood.fisher_factor(done.outputs[k], own) ** 2).sum(axis=1)
            curvature[k] += (features.T * (information.T * counts[k, rows])[:, None]) @ features
        for j in range(len(networks.n_levels)):
            unknown = inputs[rows].copy()
            unknown[:, networks.n_inputs + j] = -1
            effects = (done.outputs - networks.of_same_rows(unknown).outputs).mean(axis=0)
            level_squares[j] += np.sum(effects[:, : likelihood.n_mean_outputs] ** 2)

    values, axes = np.linalg.eigh(curvature)
    # Weights that the rows leave free stay near their random start, and do not shrink to zero as
    # at a minimum. So their mean square is the prior's variance.
    values, precisions = np.maximum(values, 0), 1 / (weights**2).mean(axis=1)
    n_determined = values / (values + precisions[..., None])
    # The weights have only the digits of float32, and more would double the saved size.
    roots = axes / np.sqrt(values + precisions[..., None])[..., None, :]
    posterior = BaggedPosterior(
        networks,
        roots.astype(np.float32).astype(np.float64),
        np.sqrt(level_squares / (len(inputs) * likelihood.n_mean_outputs)),
        likelihood.n_mean_outputs,
    )
    return posterior, precisions.mean(axis=0), float(n_determined.sum() / len(networks))
