"""How much each column of the table moves a fitted network."""

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Dataset
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._posteriors.gaussian import GaussianPosterior

_MOST_ROWS = 2000


def importances(posterior: GaussianPosterior, data: Dataset, encoding: Encoding) -> Floats:
    """Return each column's share of the root mean square effect of one standard deviation.

    All the inputs of one column move together, as they do in the data.
    """
    (inputs, weights), network = data.sample(_MOST_ROWS), posterior.network
    roots = np.sqrt(weights)[:, None]
    slopes = posterior.mean_gradient(inputs)[:, : network.n_mean_outputs] * roots[..., None]
    offsets = (inputs - weights @ inputs) * roots
    squares = np.zeros(len(encoding.schema.names))
    for column in range(len(squares)):
        own = np.flatnonzero(encoding.input_columns == column)
        own_slopes = slopes[..., own].reshape(-1, len(own))
        square = np.sum((own_slopes.T @ own_slopes) * (offsets[:, own].T @ offsets[:, own]))
        squares[column] = max(square, 0.0)
    if encoding.lookups:
        effects = network.effects(posterior.weights)[network.lookup(inputs).slots.T]
        spreads = effects - (weights @ effects)[:, None]
        squares[list(encoding.lookups)] += (weights @ spreads**2).sum(axis=1)
    sizes = np.sqrt(squares)
    return np.asarray(sizes / sizes.sum() if sizes.any() else sizes)
