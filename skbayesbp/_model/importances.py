"""How much each column of the table moves a fitted network."""

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Dataset
from skbayesbp._posteriors.gaussian import GaussianPosterior

_MOST_ROWS = 2000


def importances(posterior: GaussianPosterior, data: Dataset, column: Integers) -> Floats:
    """Return each column's share of the root mean square effect of one standard deviation.

    The dummies and the indicator of one `column` move together, as they do in the data.
    """
    inputs, weights = data.sample(_MOST_ROWS)
    n_predictions = posterior.network.n_outputs - posterior.network.n_noise_outputs
    slopes = posterior.mean_gradient(inputs)[:, :n_predictions] * np.sqrt(weights)[:, None, None]
    offsets = (inputs - weights @ inputs) * np.sqrt(weights)[:, None]
    effects = np.zeros(column.max() + 1)
    for index in range(len(effects)):
        own = np.flatnonzero(column == index)
        own_slopes = slopes[..., own].reshape(-1, len(own))
        square = np.sum((own_slopes.T @ own_slopes) * (offsets[:, own].T @ offsets[:, own]))
        effects[index] = np.sqrt(max(square, 0.0))
    return np.asarray(effects / effects.sum() if effects.any() else effects)
