"""Share each prediction out among the inputs, by Shapley values."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from skbayesbp._core.backend import Integers
from skbayesbp._core.validation import Seed
from skbayesbp.inspection._probe import N_DRAWS, Attributed, Probe

_DEFAULT_BACKGROUND, _FEWEST_PATHS = 32, 32


def explain(
    estimator: Any,
    X: ArrayLike,
    background: ArrayLike | None = None,
    *,
    output: int | str = -1,
    random_state: Seed = 0,
) -> Bunch:
    """Attribute each row's prediction to its inputs, with an error bar on each share.

    Each background row is turned into the row to explain, one cell at a time, in a random order
    and in its reverse. That gives Shapley values exactly if no three inputs interact, and
    otherwise estimates them.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows to explain.
    background : array-like or DataFrame of shape (n_background, n_features), default=None
        The rows to compare them with; by default, 32 of `X`. The work is that of predicting
        2 x n_samples x n_background x n_features rows.
    output : int or str, default=-1
        The position or the name of the target, or of the class whose probability is meant.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the choice of rows, and the draws from the posterior.

    Returns
    -------
    explanation : sklearn.utils.Bunch
        `values` and their posterior `stds`, of shape (n_samples, n_features), and `baseline`, the
        mean prediction of the background. A row's values and the baseline add up to its
        prediction. Also `feature_names`, the rows' cells as `data`, and the prediction's `label`.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> a, b, c, noise = np.random.RandomState(0).uniform(-1, 1, (4, 200))
    >>> X = np.column_stack([a, b, c])
    >>> model = BayesianMLPRegressor(()).fit(X, a + 2 * b + 3 * c + 0.1 * noise)
    >>> inspection.explain(model, [[1, 1, -1]], background=[[0, 0, 0]]).values.round(1)
    array([[ 1.,  2., -3.]])
    """
    probe = Probe.of(estimator, X, random_state)
    output, (n_rows, size) = probe.output(output), probe.table.shape
    if background is None and n_rows == 1:
        raise ValueError("One row has nothing to be compared with. Pass some as background.")
    if background is None:
        other, starts = probe, probe.some_rows(_DEFAULT_BACKGROUND)
    else:
        other = Probe.of(estimator, background, 0)
        starts = np.arange(len(other.predicted))
    baseline = float(other.predicted[starts, output].mean())
    starts = np.tile(starts, -(-_FEWEST_PATHS // len(starts)))
    turns = probe.random.random_sample((len(starts), size)).argsort(axis=1)
    turns, starts = np.vstack([turns, size - 1 - turns]), np.tile(starts, 2)
    is_changed = turns[:, None, :] < np.arange(size + 1)[:, None]  # (paths, steps, columns)
    own_cells = probe.cells()
    cells = [np.concatenate(pair) for pair in zip(own_cells, other.cells(), strict=True)]

    def sources(own: Integers) -> Integers:
        rows, paths = np.divmod(own, len(starts))
        return np.where(is_changed[paths], rows[:, None, None], n_rows + starts[paths, None, None])

    # A row's paths may have to be cut over several batches.
    advice = "Explain fewer rows, or pass a smaller background."
    walks = chain.from_iterable(probe.over(cells, n_rows * len(starts), sources, advice))
    values, stds = np.empty((2, n_rows, size))
    for row in range(n_rows):
        total = np.zeros((size, 1 + N_DRAWS))
        for turn in turns:
            total += np.diff(next(walks)[:, output], axis=0)[turn] / len(turns)
        values[row], stds[row] = total[:, 0], total[:, 1:].std(axis=1)
    return Attributed(
        values=values,
        stds=stds,
        baseline=baseline,
        feature_names=probe.names,
        data=np.column_stack(own_cells),
        label=probe.label(output),
    )
