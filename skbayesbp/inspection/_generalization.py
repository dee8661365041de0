"""Estimates of future error from the training rows alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import Bunch

from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import warn_user
from skbayesbp._core.validation import check_real_targets, check_weights
from skbayesbp._estimators.base import predictions
from skbayesbp._meta_estimators.wrappers import is_pool, through_pipelines
from skbayesbp._partitions.predictions import on_gathered_rows
from skbayesbp.distributions._mixtures import blend


@on_gathered_rows
def estimate_generalization(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Bunch:
    """Estimate the error or the accuracy on new rows, with no held-out data.

    The estimates are optimistic unless there are far more rows than weights that the data
    determine. Never choose models by them. A pool averages its members' by weight.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X, y, sample_weight : array-like
        What it was fitted to.

    Returns
    -------
    estimates : sklearn.utils.Bunch
        For a regressor, per output: `noise_variance`, the expected sum of squares over N - 2,
        and `mean_squared_error`, which adds the function's mean variance. For a classifier:
        `accuracy`, the mean probability of the predicted class, and `second_order_accuracy`,
        the same from `second_order_proba`.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import estimate_generalization
    >>> X, y = make_regression(500, 5, noise=2.0, random_state=0)
    >>> estimates = estimate_generalization(BayesianMLPRegressor(()).fit(X, y), X, y)
    >>> round(estimates.mean_squared_error)
    4
    """
    model, inputs = through_pipelines(estimator, X)
    if is_pool(model):
        own = [estimate_generalization(m, inputs, y, sample_weight) for m in model.estimators_]
        return Bunch(**{key: blend(model.weights_, (e[key] for e in own))[()] for key in own[0]})

    if is_classifier(model):
        proba = model.predict_proba(inputs)
        weights, winners = check_weights(sample_weight, len(proba)), proba.argmax(axis=1)
        both = np.stack([proba, second_order_proba(model, inputs)])[
            :, np.arange(len(proba)), winners
        ]
        accuracy, expanded = np.average(both, axis=1, weights=weights)
        return Bunch(accuracy=accuracy, second_order_accuracy=expanded)

    at_rows = replace(predictions(model, inputs).exposed(None), checks_series=False)
    linearised, curved = at_rows.law(1), at_rows.law(2)
    errors = check_real_targets(y, linearised.mean.shape) - linearised.mean
    weights, variance = check_weights(sample_weight, len(errors)), linearised.variances.within
    if weights.sum() <= 2:
        raise ValueError(f"The estimate needs more than 2 rows; got {weights.sum():g}.")
    # The expected sum of squares, to second order in the weights. The outputs' curvature G
    # enters as -e tr(CG), and tr(CG) is twice the shift that it gives to the mean.
    squares = weights @ (errors**2 + variance)
    bend = -2 * weights @ (errors * (curved.mean - linearised.mean))
    if not (holds := abs(bend) <= weights @ variance).all():
        problem = "The network's expansion to the second order does not hold for its squared errors"
        warn_user(UserWarning(f"{problem}, so this estimate is of the first order."))
    squares += np.where(holds, bend, 0.0)
    noise = squares / (weights.sum() - 2)
    error = noise + weights @ variance / weights.sum()
    return Bunch(noise_variance=noise.squeeze()[()], mean_squared_error=error.squeeze()[()])


def second_order_proba(estimator: Any, X: ArrayLike) -> Floats:
    """Return class probabilities with Buntine and Weigend's second-order correction.

    They sum to one, but can leave [0, 1]. `predict_proba` integrates instead, and is better. The
    network itself is expanded as by ``predict(X, order=2)``: only at rows where that holds.

    Parameters
    ----------
    estimator : estimator
        A fitted classifier, ensemble or search, or a Pipeline that ends in one.
    X : array-like of shape (n_samples, n_features)
        Inputs.

    Returns
    -------
    proba : ndarray of shape (n_samples, n_classes)
        In the order of `classes_`.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPClassifier
    >>> from skbayesbp.inspection import second_order_proba
    >>> X, y = [[0]] * 10, [0] * 2 + [1] * 8
    >>> model = BayesianMLPClassifier((), prior_precision=1e-9).fit(X, y)
    >>> second_order_proba(model, [[0]]).round(2)
    array([[0.23, 0.77]])
    """
    model, inputs = through_pipelines(estimator, X)
    if not is_classifier(model):
        raise TypeError("This needs a classifier. For a regressor, use predict(X, order=2).")
    return np.asarray(predictions(model, inputs).second_order_proba())
