"""The posterior of one network's weights, and what their prior assumes."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, cho_factor, cho_solve
from sklearn.base import is_classifier
from sklearn.utils import Bunch, check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._core.memory import require_memory
from skbayesbp._core.user_warnings import ExpectingFarRows
from skbayesbp._core.validation import Seed, random_state_of
from skbayesbp._estimators.base import fitted_model, predictions
from skbayesbp._meta_estimators.wrappers import is_pool, network_with_weights, through_pipelines
from skbayesbp._posteriors.sampled import SampledPosterior
from skbayesbp._priors.resolve import resolve_prior
from skbayesbp.priors import Smoothness, WeightDecay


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
    fitted = network_with_weights(estimator)
    posterior = fitted_model(fitted).posterior
    network = posterior.network
    size = network.n_weights
    require_memory(5 * size**2, f"The covariance of {size:,} weights", "Use coefs_std_.")
    mean = posterior.weights[:size].copy()
    covariance = posterior.curvature.of_layers.dense_inverse()
    hessian = cho_solve(cho_factor(covariance), np.eye(size))
    if (mixing := getattr(posterior.features, "mixing", None)) is not None:
        change = np.kron(block_diag(mixing, 1), np.eye(network.n_outputs))
        back = np.linalg.pinv(change)
        mean = change @ mean
        covariance = change @ covariance @ change.T
        hessian = back.T @ hessian @ back
    names = [
        f"coefs_[{layer}][{i}, {j}]" if i < len(coefs) else f"intercepts_[{layer}][{j}]"
        for layer, coefs in enumerate(fitted.coefs_)
        for i, j in np.ndindex(len(coefs) + 1, coefs.shape[1])
    ]
    kept = slice(None) if network.kept is None else network.kept
    return Bunch(
        names=np.array(names, dtype=object)[kept], mean=mean, covariance=covariance, hessian=hessian
    )


def sample_prior(
    estimator: Any, X: ArrayLike, n_samples: int = 10, random_state: Seed = 0
) -> Floats:
    """Draw whole functions from a network's prior, to see what it assumes.

    The prior has the precisions that the fit ended with, or those of `prior_precision`.

    Parameters
    ----------
    estimator : estimator
        A fitted network under weight decay or a smoothness prior, or a Pipeline that ends in one.
    X : array-like of shape (n_rows, n_features)
        Where to evaluate the functions.
    n_samples : int, default=10
        How many to draw.
    random_state : int, RandomState, Generator or None, default=0
        A seed gives the same functions at any rows.

    Returns
    -------
    functions : ndarray of shape (n_rows, n_samples) or (n_rows, n_outputs, n_samples)
        The mean of y in its own units, or the probability of each class.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import sample_prior
    >>> X, y = load_diabetes(return_X_y=True)
    >>> sample_prior(BayesianMLPRegressor(()).fit(X, y), X[:5]).shape
    (5, 10)
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    network, X = through_pipelines(estimator, X)
    if is_pool(network):
        raise ValueError("A pool has a prior for each member. Pass one of its estimators_.")
    model = fitted_model(network_with_weights(network))
    if not isinstance(resolve_prior(network.prior), WeightDecay | Smoothness):
        raise ValueError(f"prior={network.prior!r} is not Gaussian, and cannot be drawn from.")
    at_rows, size = predictions(network, X, call=ExpectingFarRows()), len(model.prior_precision)
    n_values = size + len(at_rows.cells) * model.likelihood.n_outputs
    require_memory(3 * n_samples * n_values, f"Drawing {n_samples:,} functions", "Ask for fewer.")
    weights = random_state_of(random_state).standard_normal((n_samples, size))
    layers = model.posterior.network
    prior = SampledPosterior(
        layers,
        weights / np.sqrt(model.prior_precision),
        np.zeros((n_samples, len(layers.n_levels))),
        model.posterior.features,
    )

    def functions_at(inputs: Floats) -> Floats:
        draws, known = np.moveaxis(prior.outputs(inputs), 2, 0), prior.of_means(0 * inputs[:, 0])
        if is_classifier(network):
            likelihood = replace(model.likelihood, logit_scale=1.0)
            return np.dstack([np.exp(likelihood.log_proba_given(each)) for each in draws])
        return np.dstack([model.target.law(model.likelihood, (each, known)).mean for each in draws])

    functions = at_rows.pipeline.average(at_rows.cells, functions_at)
    return np.asarray(functions[:, 0] if functions.shape[1] == 1 else functions)
