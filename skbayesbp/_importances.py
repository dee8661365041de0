"""How much each column of the table moves a fitted network."""

import numpy as np

from skbayesbp._backend import Floats, to_numpy
from skbayesbp._data import Dataset, InputLayout
from skbayesbp._inference.posterior import GaussianPosterior

_MOST_ROWS = 5000


def importances(posterior: GaussianPosterior, data: Dataset, layout: InputLayout) -> Floats:
    """Return each column's share of the root mean square effect of one standard deviation.

    A column's dummies and its indicator move together, as they do in the data.
    """
    inputs, weights = _sample(data)
    slopes = posterior.mean_gradient(inputs) * np.sqrt(weights)[:, None, None]
    offsets = (inputs - weights @ inputs) * np.sqrt(weights)[:, None]
    effects = np.zeros(len(layout.column_names))
    for column in range(len(effects)):
        own = layout.column == column
        own_slopes = slopes[..., own].reshape(-1, own.sum())
        square = np.sum((own_slopes.T @ own_slopes) * (offsets[:, own].T @ offsets[:, own]))
        effects[column] = np.sqrt(max(square, 0.0))
    return np.asarray(effects / effects.sum() if effects.any() else effects)


def _sample(data: Dataset) -> tuple[Floats, Floats]:
    """Return the completions of the first rows of each block, with weights that sum to one."""
    inputs, weights = [], []
    for block in data.blocks:  # whose order is as good as random
        rows = block[0 : min(len(block), max(_MOST_ROWS // block.n_completions, 100))].map(to_numpy)
        own = rows.targets.counts * (1 if rows.log_weights is None else np.exp(rows.log_weights))
        inputs.append(rows.inputs)
        weights.append(own.ravel() * len(block) / len(rows))
    total = sum(each.sum() for each in weights)
    return np.concatenate(inputs), np.concatenate(weights) / total
