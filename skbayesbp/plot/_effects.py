"""What the inputs do to the predictions, with error bars."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_scalar

from skbayesbp import inspection
from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import is_missing
from skbayesbp.plot._curves import draw_band, draw_curve, is_continuous
from skbayesbp.plot._display import Display, plain

_MOST_BARS, _LONGEST_CELL = 15, 24


@dataclass(eq=False, repr=False)
class EffectDisplay(Display):
    """The effect of one input, with its band and a rug of its values.

    Attributes
    ----------
    result : sklearn.utils.Bunch
        What `skbayesbp.inspection.effect` returns.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import EffectDisplay
    >>> X, y = make_friedman1(100, n_features=5, random_state=0)
    >>> model = BayesianMLPRegressor(()).fit(X, y)
    >>> display = EffectDisplay.from_estimator(model, X, 3)
    """

    result: Bunch

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, feature: int | str, *, ax: Any = None, **options: Any
    ) -> "EffectDisplay":
        """Call `skbayesbp.inspection.effect`, and draw the result.

        Parameters
        ----------
        estimator : estimator
            A fitted model, ensemble or search, or a Pipeline that ends in one.
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs.
        feature : int or str
            The position or the name of the column to vary.
        ax : matplotlib Axes, default=None
            Where to draw.
        **options
            Its other arguments.

        Returns
        -------
        display : EffectDisplay
            The drawn display.
        """
        return cls(inspection.effect(estimator, X, feature, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        own = self.result
        draw_band(
            ax, own.grid, np.column_stack([own.low, own.high]), f"{own.coverage:.0%} band", 0.3
        )
        draw_curve(ax, own.grid, own.mean, own.labels)
        if is_continuous(own.grid):
            rug = own.rug[(own.grid.min() <= own.rug) & (own.rug <= own.grid.max())]
            ax.vlines(
                rug, 0, 0.03, "0.2", alpha=0.4, linewidth=0.6, transform=ax.get_xaxis_transform()
            )
        ax.margins(y=0.1)
        ax.legend(frameon=False)


@dataclass(eq=False, repr=False)
class _OfWholeTable(Display):
    result: Bunch
    _report: ClassVar[Callable[..., Bunch]]

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, *, ax: Any = None, **options: Any
    ) -> Self:
        """Call the function of `skbayesbp.inspection` that gives `result`, and draw that.

        Parameters
        ----------
        estimator : estimator
            A fitted model, ensemble or search, or a Pipeline that ends in one.
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs.
        ax : matplotlib Axes, default=None
            Where to draw.
        **options
            The function's other arguments.

        Returns
        -------
        display : object
            The drawn display.
        """
        return cls(cls._report(estimator, X, **options)).plot(ax)


class ImportanceDisplay(_OfWholeTable):
    """The 15 most important inputs, each with one standard deviation either way.

    Attributes
    ----------
    result : sklearn.utils.Bunch
        What `skbayesbp.inspection.importances` returns.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import ImportanceDisplay
    >>> X, y = make_friedman1(100, n_features=5, random_state=0)
    >>> model = BayesianMLPRegressor(()).fit(X, y)
    >>> display = ImportanceDisplay.from_estimator(model, X)
    """

    _report = staticmethod(inspection.importances)

    def _draw(self, ax: Any) -> None:
        own = self.result
        _draw_bars(ax, list(own.feature_names), own.values, own.stds, own.label)
        ax.set_xlim(left=0)


class InteractionDisplay(_OfWholeTable):
    """The 15 strongest pairs of inputs, each with one standard deviation either way.

    Attributes
    ----------
    result : sklearn.utils.Bunch
        What `skbayesbp.inspection.interactions` returns.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import InteractionDisplay
    >>> X, y = make_friedman1(100, n_features=5, random_state=0)
    >>> model = BayesianMLPRegressor(()).fit(X, y)
    >>> display = InteractionDisplay.from_estimator(model, X)
    """

    _report = staticmethod(inspection.interactions)

    def _draw(self, ax: Any) -> None:
        own = self.result
        names = [f"{first} \N{MULTIPLICATION SIGN} {second}" for first, second in own.pairs]
        _draw_bars(ax, names, own.strengths, own.stds, f"{own.label}: the part that needs both")
        ax.set_xlim(left=0)


@dataclass(eq=False, repr=False)
class ExplanationDisplay(Display):
    """One row's 15 largest attributions, each with one standard deviation either way.

    Attributes
    ----------
    result : sklearn.utils.Bunch
        What `skbayesbp.inspection.explain` returns.
    row : int
        The position of the row to draw.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import ExplanationDisplay
    >>> X, y = make_friedman1(100, n_features=5, random_state=0)
    >>> model = BayesianMLPRegressor(()).fit(X, y)
    >>> display = ExplanationDisplay.from_estimator(model, X[:1], background=X[:20])
    """

    result: Bunch
    row: int = 0

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, row: int = 0, *, ax: Any = None, **options: Any
    ) -> "ExplanationDisplay":
        """Call `skbayesbp.inspection.explain`, and draw the result.

        Parameters
        ----------
        estimator : estimator
            A fitted model, ensemble or search, or a Pipeline that ends in one.
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs.
        row : int, default=0
            The position of the row to draw. All of `X` is explained, so pass only what you need.
        ax : matplotlib Axes, default=None
            Where to draw.
        **options
            Its other arguments.

        Returns
        -------
        display : ExplanationDisplay
            The drawn display.
        """
        return cls(inspection.explain(estimator, X, **options), row).plot(ax)

    def _draw(self, ax: Any) -> None:
        own, size = self.result, len(self.result.data)
        row = check_scalar(self.row, "row", Integral, min_val=-size, max_val=size - 1)
        pairs = zip(own.feature_names, own.data[row], strict=True)
        names = [f"{name} = {_short(cell)}" for name, cell in pairs]
        total = own.baseline + own.values[row].sum()
        label = f"{own.label},\nfrom {own.baseline:.4g} on average to {total:.4g}"
        _draw_bars(ax, names, own.values[row], own.stds[row], label)
        ax.axvline(0, color="0.2", linewidth=0.8)


def _short(cell: Any) -> str:
    if is_missing(cell):
        return "missing"
    text = f"{cell:.4g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."


def _draw_bars(ax: Any, names: list[str], values: Floats, stds: Floats, label: str) -> None:
    shown = np.argsort(-abs(values), kind="stable")[:_MOST_BARS][::-1]
    colours = np.where(values[shown] < 0, "C3", "C0").tolist()
    places = np.arange(len(shown))
    ax.barh(places, values[shown], xerr=stds[shown], color=colours, alpha=0.7, ecolor="0.2")
    ax.set_yticks(places, [plain(names[j]) for j in shown])
    ax.set_xlabel(plain(label))
