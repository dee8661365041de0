"""Scorers of predictive distributions, to pass as ``scoring=``.

Each takes a fitted estimator of this package, or a Pipeline that ends in one. As with
scikit-learn's scorers, "neg" marks a negated loss, so higher is better.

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

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import is_regressor

from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import central_levels, check_real_targets
from skbayesbp._meta_estimators.wrappers import through_pipelines

__all__ = ["interval_coverage", "neg_crps", "neg_interval_score", "neg_log_predictive_density"]


def neg_log_predictive_density(
    estimator: Any, X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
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

    Returns
    -------
    score : float
        In nats per row; higher is better.
    """
    final, inputs = through_pipelines(estimator, X)
    return _average(final.log_predictive_density(inputs, y), sample_weight)


def neg_crps(
    estimator: Any, X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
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

    Returns
    -------
    score : float
        In y's units; higher is better.
    """
    # Twice the pinball loss, integrated over levels that crowd towards the tails.
    scores = np.linspace(-5, 5, 161)
    levels = special.ndtr(scores)
    errors = _errors_from_quantiles(estimator, X, y, levels)
    pinball = errors * (levels - (errors < 0))
    return -_average(2 * pinball @ special.softmax(-(scores**2) / 2), sample_weight)


def neg_interval_score(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    coverage: float = 0.9,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return minus the interval's width, less 2 / (1 - coverage) times each miss.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor.
    X, y : array-like
        Test rows.
    coverage : float, default=0.9
        Of the central interval. Set it with `functools.partial`.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows in the mean.

    Returns
    -------
    score : float
        In y's units, averaged over the outputs; higher is better.
    """
    margins = _margins_inside_interval(estimator, X, y, coverage)
    losses = (margins + 2 / (1 - coverage) * np.maximum(-margins, 0)).sum(axis=-1)
    return -_average(losses, sample_weight)


def interval_coverage(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    coverage: float = 0.9,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of targets inside their intervals. Do not maximise it.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor.
    X, y : array-like
        Test rows.
    coverage : float, default=0.9
        Of the central interval. Set it with `functools.partial`.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the rows in the mean.

    Returns
    -------
    share : float
        Near `coverage` if the error bars are honest.
    """
    margins = _margins_inside_interval(estimator, X, y, coverage)
    return _average((margins >= 0).all(axis=-1), sample_weight)


def _errors_from_quantiles(estimator: Any, X: ArrayLike, y: ArrayLike, levels: ArrayLike) -> Floats:
    """Return (n, m, n_levels) targets less their predicted quantiles."""
    final, inputs = through_pipelines(estimator, X)
    if not is_regressor(final):
        raise TypeError("This needs a regressor. For classes, use neg_log_predictive_density.")
    quantiles: Floats = final.predict_quantiles(inputs, levels)
    quantiles = quantiles.reshape(len(quantiles), -1, quantiles.shape[-1])
    return check_real_targets(y, quantiles.shape[:2])[..., None] - quantiles


def _margins_inside_interval(estimator: Any, X: ArrayLike, y: ArrayLike, coverage: float) -> Floats:
    """Return how far each target lies above its interval's lower end, and below the upper."""
    errors = _errors_from_quantiles(estimator, X, y, central_levels(coverage))
    errors[..., 1] *= -1
    return errors


def _average(values: Any, sample_weight: Any) -> float:
    return float(np.average(values, axis=0, weights=sample_weight).mean())
