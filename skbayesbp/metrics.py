"""Scorers of predictive distributions, to pass as ``scoring=``.

Each takes a fitted estimator of this package, a Pipeline that ends in one, or a search that has
refitted one. As with scikit-learn's scorers, "neg" marks a negated loss, so higher is better.

A search passes its `sample_weight` on to them, with or without metadata routing. With routing,
`exposure`, `groups` and `censored` reach them too.
``scorer.set_score_request(sample_weight=False)`` returns a scorer to which routing passes none,
and ``scorer.with_options(coverage=0.5)`` one with that argument set.

Examples
--------
>>> from sklearn.datasets import load_diabetes
>>> from sklearn.model_selection import cross_validate
>>> from skbayesbp import BayesianMLPRegressor, metrics
>>> scoring = {"crps": metrics.neg_crps, "coverage": metrics.interval_coverage}
>>> X, y = load_diabetes(return_X_y=True)
>>> scores = cross_validate(BayesianMLPRegressor(()), X, y, scoring=scoring)
>>> print(scores["test_coverage"].mean().round(1))
0.9
"""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.utils.metadata_routing import MetadataRequest

from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import warn_user
from skbayesbp._core.validation import check_positive, check_real_targets
from skbayesbp._estimators.row_arguments import check_alignment, given
from skbayesbp._estimators.scores import warn_unless_told
from skbayesbp._meta_estimators.wrappers import through_pipelines
from skbayesbp._partitions.predictions import on_gathered_rows
from skbayesbp.distributions import Distribution

__all__ = ["interval_coverage", "neg_crps", "neg_interval_score", "neg_log_predictive_density"]

Scorer = TypeVar("Scorer", bound=Callable[..., float])
Requests = dict[str, bool | str | None]

_PER_ROW = ("sample_weight", "exposure", "censored", "groups")


def _scorer(function: Scorer, requests: Requests | None = None) -> Scorer:
    """Give `function` what scikit-learn's searches ask of a scorer, to pass weights to it.

    `make_scorer` cannot serve: it calls a method by name, and a Pipeline has none of ours.
    """
    taken = [name for name in _PER_ROW if name in signature(function).parameters]
    requests = dict.fromkeys(taken, True) | (requests or {})
    vars(function).update(
        with_options=partial(_with_options, function, requests),
        set_score_request=partial(_with_request, function, requests),
        get_metadata_routing=partial(_routing, requests),
        _accept_sample_weight=partial(bool, True),  # asked of each of several, without routing
    )
    return function


def _with_options(function: Any, requests: Requests, **options: Any) -> Any:
    return _scorer(partial(function, **options), requests)


def _with_request(function: Any, requests: Requests, **changes: bool | str | None) -> Any:
    if unknown := sorted(changes.keys() - requests.keys()):
        raise TypeError(f"This scorer takes {list(requests)}, and not {unknown}.")
    return _with_options(function, requests | changes)


def _routing(requests: Requests) -> MetadataRequest:
    routing = MetadataRequest(owner="skbayesbp.metrics")
    for name, request in requests.items():
        routing.score.add_request(param=name, alias=request)
    return routing


@_scorer
@on_gathered_rows
def neg_log_predictive_density(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    censored: ArrayLike | None = None,
) -> float:
    """Return the mean log predictive density: minus the NLL, or minus the log loss.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor or classifier.
    X, y : array-like
        Test rows.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows in the mean.
    exposure, censored, groups : array-like of shape (n_samples,), default=None
        As in `fit`.

    Returns
    -------
    score : float
        In nats per row; higher is better.
    """
    final, inputs = through_pipelines(estimator, X)
    warn_unless_told(final, censored)
    per_row = given(exposure=exposure, censored=censored, groups=groups)
    return _average(final.log_predictive_density(inputs, y, **per_row), sample_weight)


@_scorer
@on_gathered_rows
def neg_crps(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    censored: ArrayLike | None = None,
) -> float:
    """Return minus the continuous ranked probability score, averaged over the outputs.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor.
    X, y : array-like
        Test rows.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows in the mean.
    exposure, groups, censored : array-like of shape (n_samples,), default=None
        As in `fit`. A censored y has no such score, and draws a warning.

    Returns
    -------
    score : float
        In y's units; higher is better.
    """
    distribution, targets = _distribution_and_targets(estimator, X, y, exposure, groups, censored)
    return -_average(distribution.crps(targets), sample_weight)


@_scorer
@on_gathered_rows
def neg_interval_score(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    coverage: float = 0.9,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    censored: ArrayLike | None = None,
) -> float:
    """Return minus the interval's width, less 2 / (1 - coverage) times each miss.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor.
    X, y : array-like
        Test rows.
    coverage : float, default=0.9
        Of the central interval. Set it with ``with_options(coverage=0.5)``.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows in the mean.
    exposure, groups, censored : array-like of shape (n_samples,), default=None
        As in `fit`. A censored y has no such score, and draws a warning.

    Returns
    -------
    score : float
        In y's units, averaged over the outputs; higher is better.
    """
    margins = _margins_inside_interval(estimator, X, y, coverage, exposure, groups, censored)
    losses = (margins + 2 / (1 - coverage) * np.maximum(-margins, 0)).sum(axis=-1)
    return -_average(losses, sample_weight)


@_scorer
@on_gathered_rows
def interval_coverage(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    coverage: float = 0.9,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    censored: ArrayLike | None = None,
) -> float:
    """Return the share of targets inside their intervals. Do not maximise it.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor.
    X, y : array-like
        Test rows.
    coverage : float, default=0.9
        Of the central interval. Set it with ``with_options(coverage=0.5)``.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows in the mean.
    exposure, groups, censored : array-like of shape (n_samples,), default=None
        As in `fit`. A censored y has no such score, and draws a warning.

    Returns
    -------
    share : float
        Near `coverage` if the error bars are honest; above it for counts and point masses.
    """
    margins = _margins_inside_interval(estimator, X, y, coverage, exposure, groups, censored)
    return _average((margins >= 0).all(axis=-1), sample_weight)


def _distribution_and_targets(
    estimator: Any, X: Any, y: Any, exposure: Any, groups: Any, censored: Any
) -> tuple[Distribution, Floats]:
    final, inputs = through_pipelines(estimator, X)
    if not is_regressor(final):
        raise TypeError("This needs a regressor. For classes, use neg_log_predictive_density.")
    warn_unless_told(final, censored)
    if np.any(censored):
        problem = "This scorer takes censored values as observed, which favours biased models."
        warn_user(UserWarning(f"{problem} Use neg_log_predictive_density, or the model's score."))
    check_alignment(X, {"y": y}, warn_user)
    distribution = final.predict_distribution(inputs, exposure=exposure, groups=groups)
    targets = check_real_targets(y, (*distribution.shape, 1)[:2])
    return distribution, targets.reshape(distribution.shape)


def _margins_inside_interval(
    estimator: Any, X: ArrayLike, y: Any, coverage: float, exposure: Any, groups: Any, censored: Any
) -> Floats:
    """Return how far each target lies above its interval's lower end, and below the upper."""
    check_positive(coverage, "coverage", below=1)
    distribution, targets = _distribution_and_targets(estimator, X, y, exposure, groups, censored)
    low, high = distribution.interval(coverage)
    return np.stack([targets - low, high - targets], axis=-1)


def _average(values: Any, sample_weight: Any) -> float:
    return float(np.average(values, axis=0, weights=sample_weight).mean())
