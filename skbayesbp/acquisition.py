"""Choose what to measure next."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, log_ndtr
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.memory import require_memory
from skbayesbp._core.user_warnings import ExpectingFarRows
from skbayesbp._core.validation import Seed, checked_output, random_state_of
from skbayesbp._estimators.base import predictions
from skbayesbp._inputs.tables import as_table
from skbayesbp._inputs.tables.columns import Column, columns_of
from skbayesbp._meta_estimators.outputs import output_names
from skbayesbp._meta_estimators.wrappers import through_pipelines
from skbayesbp._posteriors.sampled import factors_of

__all__ = ["suggest"]

_N_DRAWS = 512
_OPTIMISM = 1.5  # standard deviations
_TIE = 0.05  # the share of a row's error bar, or of its merit, that the draws cannot resolve
_LIKELY, _SURE = 0.9, 0.999  # chances that a row keeps to its limits
_CAUTION, _DARING = 3.0, 2.0  # on the error bars of what is in hand, and of what may be gained
_TINY, _FAR = 1e-150, 1e100
_SIGNS = {"maximize": 1, "minimize": -1}


def suggest(
    estimator: Any,
    candidates: ArrayLike,
    n: int = 1,
    goal: str | float = "maximize",
    random_state: Seed = None,
    *,
    output: int | str | None = None,
    constraints: Mapping[int | str, tuple[float | None, float | None]] | None = None,
) -> Integers:
    """Choose the rows to measure next, as one batch.

    Only what a measurement could teach counts in a row's favour, and never its noise. Each
    choice allows for what the earlier ones in the batch will teach, so the rows spread out. Of
    rows that the model cannot tell apart, it takes the furthest from those.

    Parameters
    ----------
    estimator : estimator, or list of estimators
        A fitted model, ensemble or search, or a Pipeline that ends in one. The outputs of a list
        follow one another. With few rows, one model for each target is better than one for all,
        whose targets share a smoothness.
    candidates : array-like or DataFrame of shape (n_candidates, n_features)
        The rows that could be measured. Leave out any that you would not measure again.
    n : int, default=1
        How many to choose. No two of them are equal.
    goal : {"maximize", "minimize", "learn"} or float, default="maximize"
        The first two seek the best prediction, plus 1.5 of its standard deviations. "learn"
        seeks the most information about the predictions at all the candidates. A number seeks
        the rows that are likeliest to give that value.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draws from the posterior.
    output : int or str, default=None
        The position or the name of the target, or of the class whose probability is meant. By
        default, the last that has no constraint. "learn" uses them all.
    constraints : dict, default=None
        From the positions or names of outputs to the (low, high) limits of their means; None
        is no limit. A row's merit is multiplied by its probability of keeping to them all.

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
    is_number = isinstance(goal, Real) and not isinstance(goal, bool) and np.isfinite(goal)
    if not (is_number or (isinstance(goal, str) and goal in (*_SIGNS, "learn"))):
        raise ValueError(
            f"goal must be 'maximize', 'minimize', 'learn' or a finite number; got {goal!r}."
        )
    check_scalar(n, "n", Integral, min_val=1)
    table = as_table(candidates, sparse=False)
    columns, random = columns_of(table), random_state_of(random_state)
    codes = np.column_stack([column.distinct[1] for column in columns])
    is_open = np.zeros(len(codes), dtype=bool)
    is_open[np.unique(codes, axis=0, return_index=True)[1]] = True
    if n > is_open.sum():
        raise ValueError(f"n={n} is more than the {is_open.sum()} distinct rows in candidates.")
    models = estimator if isinstance(estimator, list | tuple) and estimator else [estimator]
    beliefs = [_beliefs(each, table, random) for each in models]
    mean, noise, factors = map(np.hstack, zip(*beliefs, strict=True))
    names: list[Any] = []
    for model, (own, _, _) in zip(models, beliefs, strict=True):
        names += output_names(model) or [None] * own.shape[1]
    limits, size = _limits({} if constraints is None else constraints, names), len(names)
    if output is None:
        output = max({*range(size)} - limits.keys(), default=-1)
    output = _position(output, names)
    first_stds = np.linalg.norm(factors, axis=2) + _TINY
    log_chance = _log_chance(mean, first_stds, limits)
    chosen: list[int] = []
    gaps = random.random(len(codes))  # to the nearest chosen row; at first, by lot
    for _ in range(n):
        std, unit = np.linalg.norm(factors[:, output], axis=1) + _TINY, np.ones(len(mean))
        if goal == "learn":
            scores = np.log(_information(factors, noise) + _TINY) + log_chance
        elif not isinstance(goal, str):
            # A measurement's density at the goal, times what the batch has left of the error bar.
            variance = first_stds[:, output] ** 2 + noise[:, output]
            scores = -((mean[:, output] - goal) ** 2 / variance + np.log(variance)) / 2
            scores += np.log(std / first_stds[:, output]) + log_chance
        elif limits:
            scores = _log_gain(_SIGNS[goal] * mean[:, output], std, log_chance)
        else:
            unit = _OPTIMISM * std
            scores = _SIGNS[goal] * mean[:, output] + unit
        best = int(np.flatnonzero(is_open)[scores[is_open].argmax()])
        is_tied = is_open & (scores >= scores[best] - _TIE * unit[best])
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


def _position(output: Any, names: list[Any]) -> int:
    if isinstance(output, Integral):
        return checked_output(int(output), len(names)) % len(names)
    if names.count(output) != 1:
        raise ValueError(
            f"{output!r} is not the name of exactly one output: their names are {names}. Pass a "
            f"name, or a position from 0 to {len(names) - 1}."
        )
    return names.index(output)


def _limits(constraints: Any, names: list[Any]) -> dict[int, tuple[float, float]]:
    if not isinstance(constraints, Mapping):
        raise TypeError(f"constraints must be a dict of output: (low, high); got {constraints!r}.")
    limits = {}
    for output, pair in constraints.items():
        low = high = np.nan
        if np.shape(pair) == (2,) and all(e is None or isinstance(e, Real) for e in pair):
            low, high = (s * np.inf if e is None else e for s, e in zip((-1, 1), pair, strict=True))
        if not low < high:
            raise ValueError(
                f"constraints[{output!r}] must be (low, high) with low < high, and None for no "
                f"limit; got {pair!r}."
            )
        limits[_position(output, names)] = low, high
    return limits


def _log_chance(mean: Floats, stds: Floats, limits: dict[int, tuple[float, float]]) -> Floats:
    """Return each row's log probability of keeping to the limits, each taken by itself."""
    total = np.zeros(len(mean))
    for j, ends in limits.items():
        scores = (np.array(ends)[:, None] - mean[:, j]) / stds[:, j]
        # A difference of two cdfs is precise only in the lower tail.
        low, high = log_ndtr(np.where(scores[0] > 0, -scores[::-1], scores).clip(-_FAR, _FAR))
        total += high + np.log(_TINY - np.expm1(low - high))
    return total


def _log_gain(mean: Floats, std: Floats, log_chance: Floats) -> Floats:
    """Return the log of a row's chance, times its expected gain over what is surely to be had.

    The model does not know the best row so far, but it is sure of that row's neighbours.
    """
    if log_chance.max() < np.log(_LIKELY):
        return log_chance + np.log(std)  # first find a row that keeps to the limits
    in_hand = (mean - _CAUTION * std)[log_chance >= min(np.log(_SURE), log_chance.max())].max()
    # That is phi(z) + z Phi(z), with phi taken out below zero so that it does not underflow.
    scores = ((mean - in_hand) / (_DARING * std)).clip(-1e3, None)
    low, high = np.minimum(scores, 0), np.maximum(scores, 0)
    tail = 1 / np.sqrt(2 * np.pi) - abs(scores) * erfcx(abs(scores) / np.sqrt(2)) / 2
    gains = np.log(high + tail * np.exp(-(high**2) / 2) + _TINY) - low**2 / 2
    return np.asarray(gains + np.log(std) + log_chance)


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
