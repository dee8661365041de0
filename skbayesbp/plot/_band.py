"""Predictions and their error bars along one input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import is_regressor

from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import central_levels, check_exposure, check_real_targets
from skbayesbp._inputs.tables import as_table
from skbayesbp._inputs.tables.columns import columns_of
from skbayesbp._inputs.tables.filling import table_like
from skbayesbp._meta_estimators.outputs import output_label, output_position
from skbayesbp._meta_estimators.wrappers import (
    best_network,
    through_pipelines,
)
from skbayesbp._partitions.predictions import on_gathered_rows
from skbayesbp.inspection._axes import axes_of, label_of, position_of
from skbayesbp.plot._curves import draw_band, draw_curve, on_axis
from skbayesbp.plot._display import Display


@dataclass(eq=False, repr=False)
class PredictionBandDisplay(Display):
    """The prediction along one input, with the others at their medians or commonest levels.

    Attributes
    ----------
    grid : ndarray of shape (n_points,)
        The input's values. Durations are in days, and times of day in hours.
    mean : ndarray of shape (n_points,)
        The predicted target, or the probability of one class.
    mean_band : ndarray of shape (n_points, 2)
        The uncertainty of that, as if it were Gaussian.
    interval : ndarray of shape (n_points, 2) or None
        Where a new observation falls; None for a classifier.
    coverage : float
        The probability inside each band.
    labels : tuple of str
        Of the two axes.
    observed : tuple of ndarray, or None
        The input and the target of the rows that were given.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import PredictionBandDisplay
    >>> X, y = make_friedman1(100, random_state=0)
    >>> model = BayesianMLPRegressor(()).fit(X, y)
    >>> PredictionBandDisplay.from_estimator(model, X, y, feature=3).interval.shape
    (200, 2)
    """

    grid: NDArray[Any]
    mean: Floats
    mean_band: Floats
    interval: Floats | None
    coverage: float
    labels: tuple[str, str]
    observed: tuple[NDArray[Any], Floats] | None = None

    @classmethod
    @on_gathered_rows
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        feature: int | str = 0,
        grid: ArrayLike | None = None,
        output: int | str = -1,
        coverage: float = 0.9,
        exposure: ArrayLike | None = None,
        ax: Any = None,
    ) -> "PredictionBandDisplay":
        """Predict along one input, and draw the result.

        Parameters
        ----------
        estimator : estimator
            A fitted model, ensemble or search, or a Pipeline that ends in one.
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows that give the range of the input, and the typical values of the others.
        y : array-like, default=None
            Their targets, to draw as points.
        feature : int or str, default=0
            The position or the name of the column to vary.
        grid : array-like of shape (n_points,), default=None
            Its values. By default, its range in `X`; the times that `X`
            has; or its levels, of which it takes the 64 commonest.
        output : int or str, default=-1
            The position or the name of the target, or of the class, to show.
        coverage : float, default=0.9
            The probability inside each band.
        exposure : array-like of shape (n_samples,), default=None
            Of the rows, if the model was fitted with one. The bands are for the median exposure,
            and the points are scaled to it.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : PredictionBandDisplay
            The drawn display.
        """
        table, score = as_table(X, sparse=False), special.ndtri(central_levels(coverage))
        columns = columns_of(table)
        varied, axes = position_of(feature, columns), axes_of(estimator, columns)
        points = axes[varied].grid(grid)
        cells = [[axis.typical()] * len(points) for axis in axes]
        cells[varied] = points
        model, inputs = through_pipelines(estimator, table_like(table, cells))
        size = best_network(model).n_outputs_ if is_regressor(model) else len(model.classes_)
        output = output_position(model, output, size)
        label = output_label(model, output, size, "Prediction")

        def chosen(values: Floats) -> Floats:
            return values.reshape(len(points), -1)[:, output]

        targets, interval = None, None
        if is_regressor(model):
            exposures = check_exposure(exposure, table.shape[0])
            typical = None if exposures is None else np.median(exposures)
            mean = chosen(model.predict(inputs, exposure=typical))
            std = chosen(model.predict_std(inputs, "epistemic", exposure=typical))
            distribution = model.predict_distribution(inputs, exposure=typical)
            interval = np.column_stack([*map(chosen, distribution.interval(coverage))])
            limits = map(chosen, distribution.interval(1 - 1e-9))  # which keep to the support
            band = (mean[:, None] + std[:, None] * score).T.clip(*limits).T
            label = str(getattr(y, "name", None) or label)
            targets = None if y is None else check_real_targets(y)[:, output]
            if targets is not None and exposures is not None:
                targets = targets * np.median(exposures) / exposures[:, 0]
        else:
            mean, std = chosen(model.predict_proba(inputs)), chosen(model.predict_std(inputs))
            band = (mean[:, None] + std[:, None] * score).clip(0, 1)
            targets = None if y is None else 1.0 * (np.ravel(y) == model.classes_[output])
        shown, observed = axes[varied].shown(points), None
        if targets is not None:
            is_drawn = axes[varied].are_drawn(points)
            observed = axes[varied].cells()[is_drawn], targets[is_drawn]
        labels = label_of(columns[varied]), label
        return cls(shown, mean, band, interval, coverage, labels, observed).plot(ax)

    def _draw(self, ax: Any) -> None:
        bands = [(self.interval, "A new observation", 0.18), (self.mean_band, "The mean", 0.4)]
        for band, label, alpha in bands:
            if band is not None:
                draw_band(ax, self.grid, band, f"{label}, {self.coverage:.0%}", alpha)
        draw_curve(ax, self.grid, self.mean, self.labels)
        if self.observed is not None:
            cells, targets = self.observed
            ax.plot(
                on_axis(cells), targets, ".", color="0.2", markersize=3, alpha=0.6, label="Data"
            )
        ax.legend()
