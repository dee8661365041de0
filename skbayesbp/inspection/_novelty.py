"""How unlike the training rows other rows are."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import ExpectingFarRows
from skbayesbp._estimators.base import predictions
from skbayesbp._meta_estimators.wrappers import through_pipelines


def novelty(estimator: Any, X: ArrayLike) -> Floats:
    """Return, for each row, the share of the training rows that are less unusual.

    A row is unusual if it is extreme, if it breaks a correlation between columns, or if it lies
    between clusters. Gaps take their expected values, and columns of over 64 levels do not count.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.
    X : array-like of shape (n_samples, n_features)
        Inputs.

    Returns
    -------
    novelty : ndarray of shape (n_samples,)
        From 0 to 1. New rows from the training population spread evenly over that range, so
        one in a hundred lies above 0.99.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import novelty
    >>> height, noise = np.random.RandomState(0).randn(2, 300)
    >>> X = np.column_stack([170 + 10 * height, 70 + 10 * height + 2 * noise])
    >>> model = BayesianMLPRegressor(()).fit(X, noise)
    >>> novelty(model, [[180, 80], [180, 60]]) > 0.99
    array([False,  True])
    """
    at_rows = predictions(*through_pipelines(estimator, X), call=ExpectingFarRows())
    return np.asarray(at_rows.novelty()).clip(0, 1)
