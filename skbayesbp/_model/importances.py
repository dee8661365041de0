"""How much each column of the table moves a fitted network."""

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Dataset, row_slices
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._model.fitted import Predictor
from skbayesbp._posteriors.gaussian import GaussianPosterior

_MOST_ROWS = 2000
_MOST_EXCHANGES, _FEWEST_EXCHANGED_ROWS = 4096, 8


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
        effects = network.effects(posterior.weights)[
            network.lookup(inputs).slots.T[: len(encoding.lookups)]
        ]
        spreads = effects - (weights @ effects)[:, None]
        squares[list(encoding.lookups)] += (weights @ spreads**2).sum(axis=1)
    return _shares(squares)


def importances_by_exchange(model: Predictor, inputs: Floats) -> Floats:
    """Return the same for a function too rough for slopes, by giving rows each other's cells."""
    encoding, own = model.inputs.encoding, slice(model.likelihood.n_mean_outputs)
    n_columns = len(encoding.schema.names)
    rows = inputs[: max(_MOST_EXCHANGES // n_columns, _FEWEST_EXCHANGED_ROWS)]
    columns = np.append(encoding.input_columns, list(encoding.lookups))
    # A kernel remembers its training rows, so any change to one would seem to matter.
    rows, donors = np.where(columns % 2, rows, np.roll(rows, 1, axis=0)), np.roll(rows, 2, axis=0)
    unchanged, squares = model.posterior.mean(rows)[:, own], np.zeros(n_columns)
    for part in row_slices(n_columns, rows.size):
        is_exchanged = columns == np.arange(n_columns)[part, None]
        changed = np.where(is_exchanged[:, None], donors, rows).reshape(-1, len(columns))
        means = model.posterior.mean(changed)[:, own].reshape(-1, *unchanged.shape)
        squares[part] = np.sum((means - unchanged) ** 2, axis=(1, 2))
    return _shares(squares)


def _shares(squares: Floats) -> Floats:
    sizes = np.sqrt(squares)
    return np.asarray(sizes / sizes.sum() if sizes.any() else sizes)
