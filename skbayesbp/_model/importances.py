"""How much each column of the table moves a fitted model."""

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import row_slices
from skbayesbp._model.fitted import Predictor
from skbayesbp._posteriors.local_scale import without_noise

MOST_ROWS = 2000
_MOST_EXCHANGES, _FEWEST_EXCHANGED_ROWS = 4096, 8


def importances(
    model: Predictor, inputs: Floats, weights: Floats | None = None, *, remembers: bool = False
) -> Floats:
    """Return each column's share of the root mean square change from another row's cell."""
    encoding, own = model.inputs.encoding, slice(model.likelihood.n_mean_outputs)
    posterior = without_noise(model.posterior)
    n_columns = len(encoding.schema.names)
    columns = np.append(encoding.input_columns, list(encoding.lookups)).astype(np.intp)
    columns = np.pad(columns, (0, inputs.shape[1] - len(columns)), constant_values=n_columns)
    variances = np.average((inputs - np.average(inputs, 0, weights)) ** 2, 0, weights)
    size = max(_MOST_EXCHANGES // n_columns, _FEWEST_EXCHANGED_ROWS)
    random = np.random.default_rng(0)
    rows, others, donors = inputs[random.choice(len(inputs), (3, size), p=weights)]
    if remembers:  # its training rows, so that any change to one would seem to matter
        rows = np.where(columns % 2, rows, others)
    unchanged, squares = posterior.mean(rows)[:, own], np.zeros(n_columns)
    for part in row_slices(n_columns, rows.size):
        is_exchanged = columns == np.arange(n_columns)[part, None]
        changed = np.where(is_exchanged[:, None], donors, rows).reshape(-1, len(columns))
        means = posterior.mean(changed)[:, own].reshape(-1, *unchanged.shape)
        squares[part] = np.mean((means - unchanged) ** 2, axis=(1, 2))
    # Correct for how far the cells happened to move, which is exact for a linear effect.
    usual, moved = (
        np.bincount(columns, each)[:n_columns]
        for each in (variances, np.mean((donors - rows) ** 2, axis=0))
    )
    sizes = np.sqrt(squares * usual / np.maximum(moved, 1e-300))
    return np.asarray(sizes / sizes.sum() if sizes.any() else sizes)
