"""Check the evidence against held-out rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import spearmanr
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from skbayesbp._estimators.base import fitted_model
from skbayesbp._meta_estimators.wrappers import is_pool, unwrapped
from skbayesbp._partitions.predictions import on_gathered_rows
from skbayesbp.metrics import neg_log_predictive_density


@on_gathered_rows
def evidence_vs_test_error(
    estimators: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    scoring: Any = neg_log_predictive_density,
) -> Bunch:
    """Check that models of higher evidence do better on held-out rows.

    If they do not, the model or its prior suits the data badly, or the fits have not
    converged. A prior with more groups, such as "layerwise" or "ard", often helps.

    Parameters
    ----------
    estimators : iterable of estimators, or a fitted ensemble or search
        At least three models or Pipelines, all fitted to the same rows. An ensemble or a
        search stands for the members of its pool.
    X, y : array-like
        Rows that none of them was fitted to.
    scoring : str or callable, default=neg_log_predictive_density
        As in scikit-learn. The error is minus the score.

    Returns
    -------
    result : sklearn.utils.Bunch
        `log_evidence` and `test_error` have one entry per model. `rank_correlation` is
        Spearman's: -1 means that the evidence ranks the models just as the test rows do.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import evidence_vs_test_error
    >>> X, y = make_friedman1(600, n_features=5, noise=0.5, random_state=0)
    >>> models = [BayesianMLPRegressor(sizes, random_state=0) for sizes in [(), (3,), (8,)]]
    >>> fits = [model.fit(X[:300], y[:300]) for model in models]
    >>> evidence_vs_test_error(fits, X[300:], y[300:]).rank_correlation
    -1.0
    """
    if is_pool(estimators):
        check_is_fitted(estimators)
        members = estimators.estimators_
        estimators = [each for each in members if unwrapped(each)[0].log_evidence_ > -np.inf]
    models = list(estimators)
    if len(models) < 3:
        raise ValueError(f"A rank correlation needs at least 3 fitted models; got {len(models)}.")
    errors = np.array([-check_scoring(model, scoring)(model, X, y) for model in models])
    fitted = [unwrapped(model)[0] for model in models]
    scores = [fitted_model(each).scores for each in fitted]
    if not all(np.array_equal(each.counts, scores[0].counts) for each in scores):
        raise ValueError(
            "Evidences are not comparable: the models were fitted to different numbers of rows, "
            "or with different sample or class weights."
        )
    if not all(each.is_normalized for each in scores):
        raise ValueError("Evidences are not comparable under a prior that cannot be normalised.")
    evidences = np.array([each.log_evidence_ for each in fitted])
    if not np.isfinite(evidences).all():
        raise ValueError("A model with solver='adam' has no evidence to compare.")
    correlation = float(spearmanr(evidences, errors).statistic)
    return Bunch(log_evidence=evidences, test_error=errors, rank_correlation=correlation)
