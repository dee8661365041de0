"""What one input does to the prediction, and how sure that is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.validation import Seed, central_levels, check_flag, check_option
from skbayesbp.inspection._axes import LevelAxis, NumberAxis, TimeAxis, axes_of, position_of
from skbayesbp.inspection._probe import Probe, objects

_N_POINTS, _N_TIMES, _MOST_RUG = 40, 400, 500


def effect(
    estimator: Any,
    X: ArrayLike,
    feature: int | str,
    coverage: float = 0.9,
    *,
    method: str = "partial",
    centered: bool = False,
    grid: ArrayLike | None = None,
    output: int | str = -1,
    max_samples: int = 100,
    random_state: Seed = 0,
) -> Bunch:
    """Return the mean prediction as one input varies, with its posterior band.

    The band is the uncertainty of that curve, and holds no noise. A model that has an exposure
    gives the rate per unit, and one that has groups describes no group in particular.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Rows that give the range of the input, and the values of the others.
    feature : int or str
        The position or the name of the column to vary: numbers, levels or times.
    coverage : float, default=0.9
        The probability inside the band, at each point.
    method : {"partial", "accumulated"}, default="partial"
        Partial dependence gives every row each value in turn. Accumulated local effects add up
        small steps, each taken by the rows that lie there. They ask nothing about combinations
        that never occur, and so suit correlated inputs. They need numbers or times.
    centered : bool, default=False
        Whether to subtract the curve's own mean over the grid. The band then shows only how
        uncertain its shape is.
    grid : array-like of shape (n_points,), default=None
        The input's values. By default, 40 across its range in `X`, up to 400 of its times, or
        its 64 commonest levels.
    output : int or str, default=-1
        The position or the name of the target, or of the class whose probability is meant.
    max_samples : int, default=100
        The most rows that each point or step is averaged over.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the choice of rows, and the draws from the posterior.

    Returns
    -------
    effect : sklearn.utils.Bunch
        `grid`, `mean`, `low` and `high`, each of shape (n_points,); `coverage`; `labels`, for
        the two axes; and `rug`, up to 500 of the input's values. Durations are in days, and
        times of day in hours.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> a, b, c, noise = np.random.RandomState(0).uniform(-1, 1, (4, 200))
    >>> X = np.column_stack([a, b, c])
    >>> model = BayesianMLPRegressor(()).fit(X, 3 * a + b + 0.1 * noise)
    >>> curve = inspection.effect(model, X, 0, grid=[-1, 1], centered=True)
    >>> curve.mean.round(1)
    array([-3.,  3.])
    """
    levels = central_levels(coverage)
    check_option(method, "method", ("partial", "accumulated"))
    check_flag(centered, "centered")
    probe = Probe.of(estimator, X, random_state)
    output = probe.output(output)
    varied = position_of(feature, probe.columns)
    axis = axes_of(estimator, probe.columns)[varied]
    points = axis.grid(grid, _N_TIMES if isinstance(axis, TimeAxis) else _N_POINTS)
    cells = probe.cells()
    cells[varied] = objects(points)
    if grid is not None:  # for the warning, if it goes far beyond the training rows
        line = [own if j == varied else own[:1].repeat(len(points)) for j, own in enumerate(cells)]
        probe.predictions(line, warns=True)
    if method == "partial":
        rows = np.tile(probe.some_rows(max_samples), (len(points), 1))
        curves = _means(probe, cells, varied, np.arange(len(points)), rows)[:, output]
    else:
        curves = _accumulated(probe, axis, varied, cells, max_samples)[:, output]
    curves -= centered * curves.mean(axis=0)
    band = np.quantile(curves[:, 1:], levels, axis=1)
    low, high = band.clip(0, 1) if probe.is_of_classes and not centered else band
    seen = np.flatnonzero(axis.are_drawn(points))
    return Bunch(
        grid=axis.shown(points),
        mean=curves[:, 0],
        low=low,
        high=high,
        coverage=coverage,
        labels=(probe.names[varied], probe.label(output) + ", less its mean" * centered),
        rug=axis.cells()[probe.some_rows(_MOST_RUG, seen)],
    )


def _means(probe: Probe, cells: list[Any], varied: int, points: Integers, rows: Integers) -> Floats:
    """Return the mean answer at each of the `points`, over its own row of `rows`."""

    def sources(own: Integers) -> Integers:
        return np.where(
            np.arange(len(cells)) == varied, points[own, None, None], rows[own, :, None]
        )

    answers = probe.over(
        cells, len(points), sources, "Use a shorter grid, or a smaller max_samples."
    )
    return np.concatenate([each.mean(axis=1) for each in answers])


def _accumulated(
    probe: Probe, axis: NumberAxis, varied: int, cells: list[Any], max_samples: int
) -> Floats:
    """The curve's mean over the rows is their mean prediction."""
    if isinstance(axis, LevelAxis):
        raise ValueError(f"{axis.column} holds levels, which have no steps. Use method='partial'.")
    grid = axis.shown(cells[varied].tolist()).astype(float)
    if len(grid) < 2 or not (np.diff(grid) > 0).all():
        raise ValueError("method='accumulated' needs a grid of at least two rising values.")
    known = probe.random.permutation(np.flatnonzero(~axis.column.gaps()))
    if not len(known):
        raise ValueError(f"{axis.column} is empty in X. Use method='partial'.")
    values, middles = axis.cells()[known].astype(float), (grid[1:] + grid[:-1]) / 2
    # Each step is taken by the rows nearest to it: its own share of them, or a few.
    size = min(max_samples, len(known), max(len(known) // (len(grid) - 1), 5))
    rows = np.array([known[abs(values - each).argsort(kind="stable")[:size]] for each in middles])
    low, high = (_means(probe, cells, varied, np.arange(len(rows)) + i, rows) for i in (0, 1))
    curves = np.cumsum([0 * low[0], *(high - low)], axis=0)
    shares = np.bincount(np.searchsorted(middles, values), minlength=len(grid)) / len(values)
    some = probe.at(probe.cells(), known[:max_samples, None].repeat(len(cells), axis=1))
    level = (some - some[..., :1]).mean(axis=0) + probe.predicted[known].mean(axis=0)[:, None]
    return np.asarray(curves - np.tensordot(shares, curves, axes=1) + level)
