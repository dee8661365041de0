"""The cruder relatives of the evidence."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skbayesbp._core.memory import require_memory
from skbayesbp._core.validation import check_positive
from skbayesbp._estimators.base import fitted_model
from skbayesbp._meta_estimators.wrappers import network_with_weights


def information_criteria(estimator: Any, *, precision: float = 1.0) -> Bunch:
    """Score a fit by BIC, description length and message length, beside the evidence.

    All are costs in nats, so lower is better. They count every weight, and are crude unless
    there are far more rows than weights. Choose models by the evidence.

    Parameters
    ----------
    estimator : estimator
        A fitted model, or a Pipeline that ends in one. An ensemble or a search stands for
        its member of highest evidence.
    precision : float, default=1.0
        The volume of the cell that all the targets together are recorded to, for `mml`.

    Returns
    -------
    criteria : sklearn.utils.Bunch
        With L and P minus the logs of the likelihood and the prior, k weights and N rows:
        `neg_log_evidence`; `bic`, L + (k/2) log N, which is half the usual figure; `schwarz`,
        that plus P; `mdl`, `bic` plus (k/2) log k; and `mml`, from the Fisher information.
        The last is NaN, with a warning, if the data leave some weight undetermined.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import information_criteria
    >>> model = BayesianMLPRegressor(()).fit(*load_diabetes(return_X_y=True))
    >>> list(information_criteria(model))
    ['neg_log_evidence', 'bic', 'schwarz', 'mdl', 'mml']
    """
    check_positive(precision, "precision")
    network = network_with_weights(estimator)
    model = fitted_model(network)
    misfit, prior = (-network.evidence_terms_[name] for name in ("likelihood", "prior"))
    k = len(model.posterior.weights)
    bic = misfit + k * np.log(model.total_count) / 2
    coding = (_log_det_fisher(model) - k * np.log(2 * np.pi)) / 2 - np.log(precision)
    return Bunch(
        neg_log_evidence=-network.log_evidence_,
        bic=float(bic),
        schwarz=float(bic + prior),
        mdl=float(bic + k * np.log(k) / 2),
        mml=float(misfit + prior + coding),
    )


def _log_det_fisher(model: Any) -> float:
    """The posterior's precision, less the prior's, is H (I - C A)."""
    curvature, root = model.posterior.curvature, np.sqrt(model.prior_precision)
    require_memory(4 * len(root) ** 2, f"mml with {len(root):,} weights", "Use log_evidence_.")
    shares = 1 - np.linalg.eigvalsh(curvature.dense_inverse() * np.outer(root, root))
    if shares.min() < 1e-9:
        warnings.warn(
            "mml is undefined, because the Fisher information is singular: the data do not "
            "determine every weight. Prune the network, or use a smaller one. For three or more "
            "classes, use output='pinned_softmax'.",
            RuntimeWarning,
            stacklevel=3,
        )
        return np.nan
    return float(curvature.log_determinant + np.log(shares).sum())
