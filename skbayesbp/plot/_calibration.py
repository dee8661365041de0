"""Whether intervals cover as often as they claim."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from skbayesbp._core.backend import Floats
from skbayesbp._partitions.predictions import on_gathered_rows
from skbayesbp.metrics import _distribution_and_targets
from skbayesbp.plot._display import Display

_LEVELS = np.append(np.arange(0.05, 1, 0.05), 0.99)


@dataclass(eq=False, repr=False)
class IntervalCalibrationDisplay(Display):
    """The share of targets inside central intervals, against the share that they claim.

    A target that has a mass, such as a count, is inside by the part of its mass that is.

    Attributes
    ----------
    nominal, observed : ndarray of shape (n_levels,)
        The two shares.
    n_targets : int
        How many targets were counted, which sets the band that chance would explain.
    name : str
        The curve's label.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import IntervalCalibrationDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BayesianMLPRegressor(()).fit(X[:300], y[:300])
    >>> IntervalCalibrationDisplay.from_estimator(model, X[300:], y[300:]).n_targets
    142
    """

    nominal: Floats
    observed: Floats
    n_targets: int
    name: str = "Model"

    @classmethod
    @on_gathered_rows
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        exposure: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        name: str = "Model",
        ax: Any = None,
    ) -> "IntervalCalibrationDisplay":
        """Count the targets inside their intervals, and draw the result.

        Parameters
        ----------
        estimator : estimator
            A fitted regressor. For classes, use scikit-learn's ``CalibrationDisplay``.
        X, y : array-like
            Rows that it was not fitted to.
        exposure, groups, censored : array-like of shape (n_samples,), default=None
            Of those rows, if the model was fitted with them.
        name : str, default="Model"
            The curve's label, for several on the same axes.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : IntervalCalibrationDisplay
            The drawn display.
        """
        distribution, targets = _distribution_and_targets(
            estimator, X, y, exposure, groups, censored
        )
        high = distribution.cdf(targets).ravel()
        low = distribution.cdf(np.nextafter(targets, -np.inf)).ravel() - 1e-12
        ends = (1 + np.multiply.outer([-1, 1], _LEVELS)[..., None]) / 2
        inside = np.diff(np.clip((ends - low) / (high - low), 0, 1), axis=0)[0]
        return cls(_LEVELS.copy(), inside.mean(axis=1), targets.size, name).plot(ax)

    def _draw(self, ax: Any) -> None:
        if not ax.lines:
            claimed = np.linspace(0, 1, 101)
            chance = np.array(stats.binom(self.n_targets, claimed).interval(0.95)) / self.n_targets
            ax.fill_between(claimed, *chance, color="0.88", label="Honest, within chance")
        ax.plot(self.nominal, self.observed, ".-", label=self.name)
        ax.set(xlabel="Claimed coverage", ylabel="Observed coverage", xlim=(0, 1), ylim=(0, 1))
        # By itself, a legend leaves out names that start with _, and reads $ as mathematics.
        drawn = [*ax.collections, *ax.lines]
        handles = [each for each in drawn if not each.get_label().startswith("_child")]
        legend = ax.legend(handles, [" "] * len(handles), loc="upper left")
        for text, handle in zip(legend.get_texts(), handles, strict=True):
            text.set(text=handle.get_label(), parse_math=False)
