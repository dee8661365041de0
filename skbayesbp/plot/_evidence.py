"""The evidence: by candidate, against test error, and over the rounds of training."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from skbayesbp._core.backend import Floats
from skbayesbp._estimators.base import fitted_model
from skbayesbp._meta_estimators.wrappers import network_of, network_with_weights, unwrapped
from skbayesbp._partitions.predictions import on_gathered_rows
from skbayesbp.inspection import evidence_vs_test_error
from skbayesbp.inspection._members import kind_of
from skbayesbp.metrics import neg_log_predictive_density
from skbayesbp.plot._display import Display, plain

_NAME_WIDTH = 44


@dataclass(eq=False, repr=False)
class EvidenceDisplay(Display):
    """The log evidence of each candidate of a search, and its weight in the pool.

    Attributes
    ----------
    names : list of str
        The candidates that were fitted, by falling evidence.
    log_evidence, weights : ndarray of shape (n_candidates,)
        Their best fits' evidences, and their shares of the predictions.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianBasisRegressor, EvidenceSearch
    >>> from skbayesbp.plot import EvidenceDisplay
    >>> search = EvidenceSearch(BayesianBasisRegressor(), {"basis": ["spline", "conjunctions"]})
    >>> EvidenceDisplay.from_estimator(search.fit(*make_friedman1(300, random_state=0))).names
    ['basis=spline', 'basis=conjunctions']
    """

    names: list[str]
    log_evidence: Floats
    weights: Floats

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> "EvidenceDisplay":
        """Draw the candidates of a search.

        Parameters
        ----------
        estimator : EvidenceSearch
            A fitted search, or a Pipeline that ends in one.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : EvidenceDisplay
            The drawn display.
        """
        search, _ = unwrapped(estimator)
        if not hasattr(search, "results_"):
            raise TypeError(
                f"EvidenceDisplay needs an EvidenceSearch; got {type(search).__name__}."
            )
        results = search.results_
        # A wide network has no evidence to draw, and nor has a candidate that failed.
        order = [i for i in np.argsort(results["rank"]) if np.isfinite(results["log_evidence"][i])]
        names = [
            ", ".join(
                f"{key.split('__')[-1]}={' '.join(str(value).split())}"
                for key, value in params.items()
            )
            for params in results["params"]
        ]
        if search.param_grid is None:  # the user chose none of those parameters
            models = (clone(search.estimator).set_params(**each) for each in results["params"])
            kinds = [kind_of(network_of(each)) for each in models]
            pairs = zip(kinds, names, strict=True)
            names = [kind + f": {name}" * (kinds.count(kind) > 1) for kind, name in pairs]
        return cls(
            [names[i] for i in order], results["log_evidence"][order], results["weight"][order]
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        places = np.arange(len(self.names))
        ax.scatter(self.log_evidence, places, c=np.where(self.weights > 0, "C0", "0.6"), zorder=2)
        # The weights stand outside the frame, where they can cover neither a name nor a point.
        margin = ax.secondary_yaxis("right")
        margin.set_yticks(places, [f"{each:.0%}" if each else "" for each in self.weights])
        margin.tick_params(length=0, colors="C0")
        margin.set_ylabel("Weight in the pool", color="C0")
        names = [plain(textwrap.fill(name, _NAME_WIDTH)) for name in self.names]
        n_lines = max((name.count("\n") + 2 for name in names), default=1) * len(names)
        points = 72 * ax.get_window_extent().height / ax.figure.dpi
        ax.set_yticks(places, names, fontsize=min(points / n_lines, 9))
        ax.set(xlabel="Log evidence", ylim=(len(places) - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=4)
        ax.grid(axis="y", color="0.93")


@dataclass(eq=False, repr=False)
class EvidenceErrorDisplay(Display):
    """The test error of several fits against their evidence, which should foretell it.

    Attributes
    ----------
    log_evidence, test_error : ndarray of shape (n_models,)
        One point for each fit.
    rank_correlation : float
        Spearman's; -1 is full agreement.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianBasisRegressor
    >>> from skbayesbp.plot import EvidenceErrorDisplay
    >>> X, y = make_friedman1(400, random_state=0)
    >>> bases = ["spline", "polynomial", "conjunctions"]
    >>> fits = [BayesianBasisRegressor(basis).fit(X[:200], y[:200]) for basis in bases]
    >>> display = EvidenceErrorDisplay.from_estimator(fits, X[200:], y[200:])
    """

    log_evidence: Floats
    test_error: Floats
    rank_correlation: float

    @classmethod
    @on_gathered_rows
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        scoring: Any = neg_log_predictive_density,
        ax: Any = None,
    ) -> "EvidenceErrorDisplay":
        """Score the fits on held-out rows, and draw the result.

        Parameters
        ----------
        estimator : iterable of estimators, or a fitted ensemble or search
            As in `skbayesbp.inspection.evidence_vs_test_error`.
        X, y : array-like
            Rows that none of them was fitted to.
        scoring : str or callable, default=neg_log_predictive_density
            The error is minus this score.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : EvidenceErrorDisplay
            The drawn display.
        """
        return cls(**evidence_vs_test_error(estimator, X, y, scoring=scoring)).plot(ax)

    def _draw(self, ax: Any) -> None:
        label = f"Rank correlation {self.rank_correlation:.2f}"
        ax.plot(self.log_evidence, self.test_error, "o", markersize=5, label=label)
        ax.set(xlabel="Log evidence", ylabel="Test error")
        ax.legend()


@dataclass(eq=False, repr=False)
class HistoryDisplay(Display):
    """The two scores of each round of training, and the round that was kept.

    Attributes
    ----------
    log_evidence, loo_log_density : ndarray of shape (n_rounds,)
        Both in nats per row.
    chosen : int
        The position of the round that was kept.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.plot import HistoryDisplay
    >>> model = BayesianMLPRegressor(4, random_state=0).fit(*make_friedman1(100, random_state=0))
    >>> display = HistoryDisplay.from_estimator(model)
    """

    log_evidence: Floats
    loo_log_density: Floats
    chosen: int

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> "HistoryDisplay":
        """Draw a model's `history_`.

        Parameters
        ----------
        estimator : estimator
            A fitted model, or a Pipeline that ends in one. An ensemble or a search stands for
            its member of highest evidence.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        display : HistoryDisplay
            The drawn display.
        """
        network = network_with_weights(estimator)
        history, n_rows = network.history_, fitted_model(network).scores.counts.sum()
        chosen = int(history["chosen"].argmax())
        return cls(history["log_evidence"] / n_rows, history["loo_log_density"], chosen).plot(ax)

    def _draw(self, ax: Any) -> None:
        rounds = 1 + np.arange(len(self.log_evidence))
        ax.plot(rounds, self.loo_log_density, ".-", label="Leave-one-out log density")
        ax.plot(rounds, self.log_evidence, ".-", label="Log evidence")
        ax.axvline(self.chosen + 1, color="0.5", linestyle=":", label="Kept")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="Round", ylabel="Nats per row")
        ax.legend()
