"""How much each column of the table moves a fitted model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._model.fitted import Predictor
from skbayesbp._posteriors.base import Posterior
from skbayesbp._posteriors.gaussian import GaussianPosterior

MOST_ROWS = 2000
_MOST_EXCHANGES, _FEWEST_EXCHANGED_ROWS = 4096, 8
_MANY_COLUMNS = 200


def importances(
    model: Predictor, inputs: Floats, weights: Floats | None = None, *, remembers: bool = False
) -> Floats:
    """Return each column's share of the root mean square change from another row's cell."""
    encoding, own = model.inputs.encoding, slice(model.likelihood.n_mean_outputs)
    posterior = model.posterior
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
    for part, means in _exchanged_means(posterior, rows, donors, columns, n_columns):
        squares[part] = np.mean(
            (means[:, own].reshape(-1, *unchanged.shape) - unchanged) ** 2, axis=(1, 2)
        )
    # Correct for how far the cells happened to move, which is exact for a linear effect.
    usual, moved = (
        np.bincount(columns, each)[:n_columns]
        for each in (variances, np.mean((donors - rows) ** 2, axis=0))
    )
    sizes = np.sqrt(squares * usual / np.maximum(moved, 1e-300))
    return np.asarray(sizes / sizes.sum() if sizes.any() else sizes)


def _exchanged_means(
    posterior: Posterior, rows: Floats, donors: Floats, columns: Integers, n_columns: int
) -> Iterator[tuple[slice, Floats]]:
    """Yield runs of columns, and the outputs at the rows with each of those from the donors."""
    split = _after_first_layer(posterior) if n_columns > _MANY_COLUMNS else None
    if split is None:
        for part in row_slices(n_columns, rows.size):
            is_exchanged = columns == np.arange(n_columns)[part, None]
            changed = np.where(is_exchanged[:, None], donors, rows)
            yield part, posterior.mean(changed.reshape(-1, len(columns)))
        return
    # Whole rows would make the work grow with the square of the columns.
    (matrix, rest), steps = split, donors - rows
    sums = rows @ matrix
    for part in row_slices(n_columns, 1, budget=_MANY_COLUMNS):
        own = np.flatnonzero((part.start <= columns) & (columns < part.stop))
        is_exchanged = columns[own] == np.arange(part.start, part.stop)[:, None]
        changed = sums + (is_exchanged[:, None] * steps[:, own]) @ matrix[own]
        yield part, rest.mean(changed.reshape(-1, sums.shape[1]))


def _after_first_layer(posterior: Posterior) -> tuple[Floats, Posterior] | None:
    """Return the only matrix that reads the inputs, and what gives the mean from its sums."""
    if not isinstance(posterior, GaussianPosterior) or posterior.features is not None:
        return None
    network = posterior.network
    if network.skips or network.n_levels:
        return None
    first, *others = network.matrices(posterior.weights)
    matrices = np.eye(size := first.shape[1]), first[-1], *others
    rest = replace(network, sizes=(size, *network.sizes[1:]), kept=None, directions=None)
    weights = np.concatenate([each.ravel() for each in matrices])
    return first[:-1], replace(posterior, network=rest, weights=weights)
