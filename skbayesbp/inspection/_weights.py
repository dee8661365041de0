"""The posterior of one network's weights."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from sklearn.utils import Bunch

from skbayesbp._core.memory import require_memory
from skbayesbp._estimators.base import fitted_model
from skbayesbp._meta_estimators.wrappers import network_with_evidence


def weight_posterior(estimator: Any) -> Bunch:
    """Return the Gaussian posterior of a network's weights, as full matrices.

    The weights are those of `coefs_` and `intercepts_`, for the scaled data. Each layer's
    ``coefs_[i].ravel()`` comes in turn, followed by its intercepts. Pruned weights are left out,
    and any effects of levels or groups are integrated out.

    Parameters
    ----------
    estimator : estimator
        A fitted model, or a Pipeline that ends in one. An ensemble or a search stands for
        its member of highest evidence.

    Returns
    -------
    posterior : sklearn.utils.Bunch
        `names` and `mean`, of shape (k,); the `covariance`; and its inverse, the `hessian` of
        minus the log posterior, in the approximation that `curvature_` names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import weight_posterior
    >>> model = BayesianMLPRegressor(()).fit(*load_diabetes(return_X_y=True))
    >>> weight_posterior(model).covariance.shape
    (11, 11)
    """
    posterior = fitted_model(network_with_evidence(estimator)).posterior
    network = posterior.network
    size = network.n_weights
    require_memory(5 * size**2, f"The covariance of {size:,} weights", "Use coefs_std_.")
    mean, covariance = (
        posterior.weights[:size].copy(),
        posterior.curvature.of_layers.dense_inverse(),
    )
    hessian = cho_solve(cho_factor(covariance), np.eye(size))
    if (mixing := getattr(posterior.features, "mixing", None)) is not None:
        change = np.kron(block_diag(mixing, 1), np.eye(network.n_outputs))
        back = np.linalg.pinv(change)
        mean, covariance, hessian = (
            change @ mean,
            change @ covariance @ change.T,
            back.T @ hessian @ back,
        )
    names = [
        f"coefs_[{layer}][{i}, {j}]" if i < len(coefs) else f"intercepts_[{layer}][{j}]"
        for layer, coefs in enumerate(network_with_evidence(estimator).coefs_)
        for i, j in np.ndindex(len(coefs) + 1, coefs.shape[1])
    ]
    kept = slice(None) if network.kept is None else network.kept
    return Bunch(
        names=np.array(names, dtype=object)[kept], mean=mean, covariance=covariance, hessian=hessian
    )
