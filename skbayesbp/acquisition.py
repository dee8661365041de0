"""Choose what to measure next."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.memory import require_memory
from skbayesbp._core.user_warnings import ExpectingFarRows
from skbayesbp._core.validation import Seed, check_option, checked_output, random_state_of
from skbayesbp._estimators.base import predictions
from skbayesbp._inputs.tables import as_table
from skbayesbp._inputs.tables.columns import Column, columns_of
from skbayesbp._meta_estimators.wrappers import through_pipelines
from skbayesbp._posteriors.sampled import factors_of

__all__ = ["suggest"]

_N_DRAWS = 512
_OPTIMISM = 1.5  # standard deviations
_TIE = 0.05  # the share of a row's error bar that the draws cannot resolve


def suggest(
    estimator: Any,
    candidates: ArrayLike,
    n: int = 1,
    goal: str = "maximize",
    random_state: Seed = None,
    *,
    output: int = -1,
) -> Integers:
    """Choose the rows to measure next, as one batch.

    Only what a measurement could teach counts in a row's favour, and never its noise. Each
    choice allows for what the earlier ones in the batch will teach, so the rows spread out. Of
    rows that the model cannot tell apart, it takes the furthest from those.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    candidates : array-like or DataFrame of shape (n_candidates, n_features)
        The rows that could be measured. Leave out any that you would not measure again.
    n : int, default=1
        How many to choose. No two of them are equal.
    goal : {"maximize", "minimize", "learn"}, default="maximize"
        The first two seek the best prediction, plus 1.5 of its standard deviations. "learn"
        seeks the most information about the predictions at all the candidates.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draws from the posterior.
    output : int, default=-1
        The position of the target, or of the class whose probability is meant. "learn" uses
        them all.

    Returns
    -------
    positions : ndarray of shape (n,)
        Of rows in `candidates`, in the order of choice.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.acquisition import suggest
    >>> model = BayesianMLPRegressor(()).fit([[1], [2], [3], [4], [5]], [1.1, 2, 2.9, 4.2, 5])
    >>> suggest(model, [[0], [6], [3]], goal="minimize", random_state=0)
    array([0])
    """
    check_option(goal, "goal", ("maximize", "minimize", "learn"))
    check_scalar(n, "n", Integral, min_val=1)
    table = as_table(candidates, sparse=False)
    columns, random = columns_of(table), random_state_of(random_state)
    codes = np.column_stack([column.distinct[1] for column in columns])
    is_open = np.zeros(len(codes), dtype=bool)
    is_open[np.unique(codes, axis=0, return_index=True)[1]] = True
    if n > is_open.sum():
        raise ValueError(f"n={n} is more than the {is_open.sum()} distinct rows in candidates.")
    mean, noise, factors = _beliefs(estimator, table, random)
    size = mean.shape[1]
    output = checked_output(output, size)
    chosen: list[int] = []
    gaps = random.random(len(codes))  # to the nearest chosen row; at first, by lot
    for _ in range(n):
        if goal == "learn":
            scores = bonus = _information(factors, noise)
        else:
            bonus = _OPTIMISM * np.linalg.norm(factors[:, output], axis=1)
            scores = (1 if goal == "maximize" else -1) * mean[:, output] + bonus
        best = int(np.where(is_open, scores, -np.inf).argmax())
        is_tied = is_open & (scores >= scores[best] - _TIE * bonus[best])
        if chosen or is_tied[is_open].all():  # as after equal results, which show no direction
            best = int(np.where(is_tied, gaps, -np.inf).argmax())
        gaps = np.minimum(gaps if chosen else np.inf, sum(_gaps(each, best) for each in columns))
        chosen.append(best)
        is_open[best] = False
        for j in range(size):
            # At least half of a row's variance goes, or a noisy batch would all go to one place.
            own = factors[best, j]
            factors -= _learnt(factors, own, min(noise[best, j], own @ own + 1e-300))
    return np.array(chosen)


def _gaps(column: Column, row: int) -> Floats:
    """Return the squared distances from a row, with the whole range or another level as 1."""
    values, codes = column.distinct
    if not column.has_numeric_dtype or len(values) < 2:
        return np.asarray(codes != codes[row], float)
    cells = column.numbers() / (max(values) - min(values))
    return np.asarray(np.nan_to_num((cells - cells[row]) ** 2, nan=1.0))


def _beliefs(
    estimator: Any, table: Any, random: np.random.RandomState
) -> tuple[Floats, Floats, Floats]:
    """Return (n, m) means and noise variances, and (n, m, s) roots of the means' covariance."""
    model, inputs = through_pipelines(estimator, table)
    at_rows = predictions(model, inputs, call=ExpectingFarRows())  # that is where to explore
    if is_classifier(model):
        mean = np.exp(at_rows.log_proba())
    else:
        law = at_rows.law()
        mean, noise = law.mean, law.variances.aleatoric
    require_memory(3 * mean.size * _N_DRAWS, f"Weighing {len(mean):,} candidates", "Pass fewer.")
    draws = at_rows.functions(_N_DRAWS, random)
    if is_classifier(model):
        noise = (draws * (1 - draws)).mean(axis=2)
    factors = factors_of(draws)
    return mean, noise + 1e-12 * np.vecdot(factors, factors).mean(axis=0) + 1e-300, factors


def _information(factors: Floats, noise: Floats) -> Floats:
    """Return how much variance each row would remove at all the rows, in units of their noise."""
    scaled = (factors / np.sqrt(noise.mean(axis=0))[:, None]).reshape(-1, factors.shape[2])
    removed = np.vecdot(factors @ (scaled.T @ scaled), factors)
    return np.asarray((removed / (np.vecdot(factors, factors) + noise)).sum(axis=1))


def _learnt(factors: Floats, measured: Floats, noise: float) -> Floats:
    """Return what one measurement takes from the roots; Potter's form of Kalman's update."""
    total = measured @ measured + noise
    return np.asarray((factors @ measured)[..., None] * measured / (total + np.sqrt(total * noise)))
