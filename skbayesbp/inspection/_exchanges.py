"""How much each input, and each pair, matters: seen by giving rows each other's cells."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div
from sklearn.utils import Bunch

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.validation import Seed
from skbayesbp.inspection._axes import position_of
from skbayesbp.inspection._probe import Attributed, Probe

_MOST_PAIRED = 10
_LEAST_PROBABILITY = 1e-12


def importances(
    estimator: Any, X: ArrayLike, *, max_samples: int = 500, random_state: Seed = 0
) -> Bunch:
    """Return what the model expects to lose if an input is shuffled among the rows.

    This is permutation importance, with the model's own predictions in place of y. The loss is
    the squared error, summed over any targets, or for classes the log loss. Inputs that are
    correlated share their importance.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Typical rows. New ones are best, since a kernel remembers the training rows.
    max_samples : int, default=500
        The most rows to average over.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the choice of rows, and the draws from the posterior.

    Returns
    -------
    importances : sklearn.utils.Bunch
        `feature_names`, `values` and `stds`, each of shape (n_features,), and the `label` of
        the loss. The deviations count the posterior, and the sampling of the rows.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> a, b, c, noise = np.random.RandomState(0).uniform(-1, 1, (4, 200))
    >>> X = np.column_stack([a, b, c])
    >>> model = BayesianMLPRegressor(()).fit(X, a + 3 * b + 0.1 * noise)
    >>> inspection.importances(model, X).values.argsort()
    array([2, 0, 1])
    """
    probe = Probe.of(estimator, X, random_state)
    values, stds = _importances(probe, _rows(probe, max_samples))
    label = "log loss" if probe.is_of_classes else "squared error"
    return Attributed(
        feature_names=probe.names, values=values, stds=stds, label=f"Rise in {label} if shuffled"
    )


def interactions(
    estimator: Any,
    X: ArrayLike,
    *,
    features: Sequence[int | str] | None = None,
    output: int | str = -1,
    max_samples: int = 200,
    random_state: Seed = 0,
) -> Bunch:
    """Return how far each pair of inputs is from acting separately, strongest first.

    The strength is the root mean square of the part of the prediction that needs both inputs,
    in the prediction's units. For ``a * b`` with independent inputs, it is the product of their
    standard deviations. Effects that multiply, as under a log link or in a probability, count.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Typical rows. New ones are best, since a kernel remembers the training rows.
    features : list of int or str, default=None
        The columns to pair. By default, the ten most important.
    output : int or str, default=-1
        The position or the name of the target, or of the class whose probability is meant.
    max_samples : int, default=200
        The most rows to average over.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the choice of rows, and the draws from the posterior.

    Returns
    -------
    interactions : sklearn.utils.Bunch
        `pairs`, a list of two names each; their `strengths` and `stds`, of shape (n_pairs,); and
        the `label` of the prediction.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> a, b, c, noise = np.random.RandomState(0).uniform(-1, 1, (4, 200))
    >>> X = np.column_stack([a, b, c])
    >>> model = BayesianMLPRegressor(6, random_state=0).fit(X, a * c + b + 0.1 * noise)
    >>> inspection.interactions(model, X).pairs[0]
    ('x0', 'x2')
    """
    probe = Probe.of(estimator, X, random_state)
    output, rows = probe.output(output), _rows(probe, max_samples)
    size = len(probe.columns)
    if features is not None:
        chosen = {position_of(each, probe.columns) for each in features}
    elif size > _MOST_PAIRED:
        chosen = set(_importances(probe, rows)[0].argsort()[-_MOST_PAIRED:].tolist())
    else:
        chosen = set(range(size))
    if not len(pairs := np.array([*combinations(sorted(chosen), 2)])):
        raise ValueError(f"An interaction needs two different columns; got {len(chosen)}.")
    first, second = (np.arange(size) == each[:, None] for each in pairs.T)
    exchanged = np.stack([first & second, first, second, first | second], axis=1)
    answers = probe.over(
        probe.cells(),
        len(pairs),
        lambda own: _sources(exchanged[own], rows),
        "Name fewer features.",
    )
    joint = (np.tensordot([0.5, -0.5, -0.5, 0.5], each[..., output, :], (0, 1)) for each in answers)
    squares, spreads = np.hstack([_summed_up(each**2) for each in joint])
    order, strengths = np.argsort(-squares, kind="stable"), np.sqrt(squares)
    stds = spreads / (strengths + np.sqrt(squares + spreads) + 1e-300)
    return Bunch(
        pairs=[tuple(probe.names[pair]) for pair in pairs[order]],
        strengths=strengths[order],
        stds=stds[order],
        label=probe.label(output),
    )


def _rows(probe: Probe, max_samples: int) -> Integers:
    if len(rows := probe.some_rows(max_samples)) < 2:
        raise ValueError("X needs at least two rows, to exchange cells between.")
    return rows


def _sources(exchanged: Any, rows: Integers) -> Integers:
    """Take (..., n_columns) booleans; each row gets those cells from the one before it."""
    return np.where(exchanged[..., None, :], np.roll(rows, 1)[:, None], rows[:, None])


def _importances(probe: Probe, rows: Integers) -> Floats:
    cells, places = probe.cells(), np.arange(len(probe.columns))
    before = probe.at(cells, _sources(places < 0, rows))

    def losses(after: Floats) -> Floats:
        if probe.is_of_classes:
            return np.asarray(kl_div(*(each.clip(_LEAST_PROBABILITY) for each in (before, after))))
        return (after - before) ** 2

    advice = "Use a smaller max_samples."
    answers = probe.over(
        cells, len(cells), lambda own: _sources(places == own[:, None], rows), advice
    )
    return np.hstack([_summed_up(losses(each).sum(axis=-2)) for each in answers])


def _summed_up(losses: Floats) -> Floats:
    """Take (items, rows, 1 + s) values; return their means over the rows, and those means' sds."""
    of_rows = losses[..., 0].var(axis=1, ddof=1) / losses.shape[1]
    of_posterior = losses[..., 1:].mean(axis=1).var(axis=1)
    return np.array([losses[..., 0].mean(axis=1), np.sqrt(of_rows + of_posterior)])
