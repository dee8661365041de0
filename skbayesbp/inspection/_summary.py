"""A short report of a fit, with what its user should worry about."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from skbayesbp._meta_estimators.wrappers import (
    PoolsNetworks,
    best_network,
    last_step,
    preprocessing_steps,
)
from skbayesbp._parts.curvature import LAYERWISE

_MOST_SHARE_OF_ROWS = 0.3  # that the effective parameters may be, before error bars are in doubt
_SURPRISE = 8.0  # nats below the median row; a Gaussian error of 4 standard deviations
_RARE = 0.002  # as a share of the rows


class _Report(str):
    """Shows as text, and not as a quoted string, at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summary(estimator: Any) -> str:
    """Describe a fitted model in a few lines, and list anything to worry about.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.

    Returns
    -------
    report : str
        For reading; its layout may change.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import summary
    >>> print(summary(BayesianMLPRegressor(()).fit(*load_diabetes(return_X_y=True))))
    BayesianMLPRegressor, fitted to 442 rows and 10 columns
    ...
    Nothing to worry about was found.
    """
    model = last_step(estimator)
    network = best_network(model)
    rows = f"{model._row_counts.sum():,.0f} rows and {model.n_features_in_} columns"
    lines = [f"{type(model).__name__}, fitted to {rows}"]
    lines += [f"  {label:22}{value}" for label, value in _facts(model, network)]
    worries = [
        textwrap.fill(worry, 88, initial_indent="  - ", subsequent_indent="    ")
        for worry in _worries(model, network)
    ]
    lines += ["To look into:", *worries] if worries else ["Nothing to worry about was found."]
    return _Report("\n".join(lines))


def _facts(model: Any, network: Any) -> Iterator[tuple[str, str]]:
    is_pool, counts = isinstance(model, PoolsNetworks), model._row_counts
    if is_pool:
        yield (
            "Members",
            f"{len(model.weights_)}, the largest with weight {model.weights_.max():.2f}",
        )
    if hasattr(model, "best_params_"):
        yield "Best candidate", f"{model.best_params_}, of {len(model.results_['rank'])}"
    layers = " - ".join(map(str, network._posterior.network.sizes))
    yield (
        "Best member's layers" if is_pool else "Layers",
        f"{layers}, {network.curvature_} curvature",
    )
    yield (
        "Weights determined",
        f"{network.effective_n_params_:.1f} of {len(network._posterior.weights)}",
    )
    yield "Log evidence", f"{model.log_evidence_:.1f}"
    held_out = np.average(model._held_out_log_density[counts > 0], weights=counts[counts > 0])
    yield "Leave-one-out density", f"{held_out:.3f} nats per row"
    if is_regressor(network):
        yield "Noise sd", ", ".join(f"{std:.3g}" for std in np.atleast_1d(network.noise_std_))
    own = network if is_pool and any(map(preprocessing_steps, model.estimators_)) else model
    names, shares = network._intake.encoding.layout().column_names, own.feature_importances_
    top = np.argsort(-shares, kind="stable")[:5]
    yield "Main inputs", ", ".join(f"{names[j]} ({shares[j]:.0%})" for j in top)


def _worries(model: Any, network: Any) -> Iterator[str]:
    yield from network._concerns
    counts, n_outputs = model._row_counts, network._posterior.network.n_outputs
    if network.effective_n_params_ < n_outputs + 0.5:
        yield (
            "The fit is nearly constant. If the inputs should matter, try EvidenceSearch, or a "
            "lower prior_strength_init."
        )
    if network.effective_n_params_ > _MOST_SHARE_OF_ROWS * counts.sum() * n_outputs:
        yield (
            "There are few rows for each weight that they determine, so leave-one-out is "
            "optimistic. Check the error bars on held-out rows."
        )
    densities = model._held_out_log_density
    surprising = np.flatnonzero(densities < np.nanmedian(densities) - _SURPRISE)
    if len(surprising) > _RARE * len(densities):
        worst = surprising[np.argsort(densities[surprising])][:5].tolist()
        advice = (
            "noise='student_t' or 'heteroscedastic'" if is_regressor(network) else "their labels"
        )
        yield (
            f"The model finds {len(surprising)} of the rows very surprising, most of all those at "
            f"positions {worst}. Check them for mistakes, or look at {advice}."
        )
    encoding = network._intake.encoding
    names = encoding.layout().column_names
    if unused := [names[j] for j in encoding.column[np.isinf(encoding.scaling.scale)]]:
        yield f"The columns {unused} were constant or empty, and are ignored."
    if network.curvature_ in LAYERWISE and network._posterior.network.has_hidden_layers:
        yield "The curvature is approximate, which widens error bars and lowers the evidence."
    if not model._is_normalized:
        yield "The prior cannot be normalised, so the evidence does not compare structures."
    if network._posterior.network.kept is not None:
        yield "Pruning chose weights by these same rows, so the scores above are optimistic."
    if n_failed := np.sum(getattr(model, "results_", {}).get("status", np.array([])) == "failed"):
        yield f"{n_failed} candidates failed; results_['error'] has the reasons."
