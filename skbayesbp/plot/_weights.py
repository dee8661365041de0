"""What a network has learned: the relevance of its inputs, and its weights."""

from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._estimators.base import fitted_model
from skbayesbp._meta_estimators.wrappers import best_network, network_with_weights, unwrapped
from skbayesbp.plot._display import Display, plain


@dataclass(eq=False, repr=False)
class RelevanceDisplay(Display):
    """Each column's share of the fit's variation, the largest first.

    Attributes
    ----------
    names : list of str
        The columns that are shown.
    importances : ndarray of shape (n_shown,)
        Their `feature_importances_`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import RelevanceDisplay
    >>> model = BayesianMLPRegressor(()).fit(*make_friedman1(300, random_state=0))
    >>> RelevanceDisplay.from_estimator(model, max_features=1).names
    ['x3']
    """

    names: list[str]
    importances: Floats

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, max_features: int = 20, ax: Any = None
    ) -> "RelevanceDisplay":
        """Draw a model's `feature_importances_`.

        Parameters
        ----------
        estimator : estimator
            A fitted model, ensemble or search. For a Pipeline, the columns are those that reach
            its last step.
        max_features : int, default=20
            The most columns to show.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : RelevanceDisplay
            The drawn display.
        """
        check_scalar(max_features, "max_features", Integral, min_val=1)
        names = fitted_model(best_network(estimator)).inputs.encoding.layout().column_names
        importances = unwrapped(estimator)[0].feature_importances_
        order = np.argsort(-importances, kind="stable")[:max_features]
        return cls([names[j] for j in order], importances[order]).plot(ax)

    def _draw(self, ax: Any) -> None:
        places = np.arange(len(self.names))
        ax.barh(places, self.importances, tick_label=[*map(plain, self.names)])
        ax.set(xlabel="Share of the importance", ylim=(len(places) - 0.5, -0.5))


@dataclass(eq=False, repr=False)
class HintonDisplay(Display):
    """One layer's weights as squares: red if positive, blue if negative, with area for size.

    An outline has the area of the weight's posterior standard deviation, so a square that
    stays inside its outline could as well be zero. A pruned weight has neither.

    Attributes
    ----------
    weights, stds : ndarray of shape (n_sources + 1, n_units)
        The weights and their standard deviations, with the biases last.
    names : list of str
        What each row reads.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import HintonDisplay
    >>> model = BayesianMLPRegressor(4, random_state=0).fit(*make_friedman1(100, random_state=0))
    >>> HintonDisplay.from_estimator(model).weights.shape
    (11, 4)
    """

    weights: Floats
    stds: Floats
    names: list[str]

    @classmethod
    def from_estimator(cls, estimator: Any, *, layer: int = 0, ax: Any = None) -> "HintonDisplay":
        """Draw the weights of one layer.

        Parameters
        ----------
        estimator : estimator
            A fitted model, or a Pipeline that ends in one. An ensemble or a search stands for
            its member of highest evidence.
        layer : int, default=0
            Its position in `coefs_`.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : HintonDisplay
            The drawn display.
        """
        network = network_with_weights(estimator)
        n_layers = len(network.coefs_)
        layer = (
            check_scalar(layer, "layer", Integral, min_val=-n_layers, max_val=n_layers - 1)
            % n_layers
        )
        layers = fitted_model(network).posterior.network
        names: list[str] = []
        for source in layers.spans[layer]:
            place = "" if source == layer else f" of layer {source}"
            units = [f"unit {i}{place}" for i in range(layers.sizes[source])]
            names += units if source else list(network.input_names_)
        return cls(
            np.vstack([network.coefs_[layer], network.intercepts_[layer]]),
            np.vstack([network.coefs_std_[layer], network.intercepts_std_[layer]]),
            [*names, "bias"],
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        squares = import_module("matplotlib.collections").PolyCollection
        centres = np.indices(self.weights.shape)[::-1].reshape(2, -1).T
        corners = 0.46 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        largest = max(np.abs(self.weights).max(), self.stds.max())

        def outlines(sizes: Floats) -> Floats:
            return np.asarray(
                centres[:, None] + np.sqrt(sizes / largest).reshape(-1, 1, 1) * corners
            )

        colours = np.where(self.weights.ravel() > 0, "C3", "C0").tolist()
        ax.add_collection(squares(outlines(np.abs(self.weights)), facecolors=colours, linewidths=0))
        ax.add_collection(
            squares(outlines(self.stds), facecolors="none", edgecolors="0.15", linewidths=0.6)
        )
        height, width = self.weights.shape
        ax.set_yticks(range(height), [*map(plain, self.names)])
        ax.set_xticks(range(0, width, 1 + width // 20))
        ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), xlabel="Unit", aspect="equal")
