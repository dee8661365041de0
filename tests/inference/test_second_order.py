"""The exact Hessian, and predictions that use the network's own curvature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble
from skbayesbp._estimators.base import fitted_model
from skbayesbp._inference.exact import exact_curvature, exact_hessian
from skbayesbp._model import predictions
from skbayesbp._posteriors.gaussian import GaussianPosterior, quadratic_moments

from support import finite_differences, noisy_plane, noisy_surface, random_objective, rows_of


def test_moments_of_a_quadratic_output():
    root = np.linalg.cholesky([[0.5, 0.1], [0.1, 0.2]])
    first_order = np.sum((np.array([1, -2]) @ root) ** 2)
    shift, extra = quadratic_moments(
        root[None], (np.array([[2, 1], [1, -1]]) / 2 @ root)[None, None]
    )
    assert_allclose([shift.item(), first_order, first_order + extra.item()], [0.5, 0.9, 1.67])


def test_second_order_moments_match_dense_matrices():
    objective, weights = random_objective("regression", 5, direct=True)
    network, inputs, curvature = (
        objective.network,
        rows_of(objective).inputs,
        objective.curvature(weights),
    )
    posterior = GaussianPosterior(network, weights, curvature)
    hessians = finite_differences(lambda w: network.forward(w, inputs).jacobian().dense(), weights)
    products = hessians.reshape(5, 2, len(weights), -1) @ curvature.dense_inverse()
    (mean, covariance), second = posterior.moments(inputs), posterior.moments(inputs, 2)
    assert_allclose(second[0], mean + np.trace(products, axis1=2, axis2=3) / 2, atol=1e-6)
    assert_allclose(
        second[1], covariance + np.einsum("naij,nbji->nab", products, products) / 2, atol=1e-6
    )


def test_order_reaches_networks_and_pools(monkeypatch):
    monkeypatch.setattr(predictions, "_MOST_SECOND_ORDER", 1e100)
    X, y = noisy_surface(60)
    pool = RestartEnsemble(
        BayesianMLPRegressor(3), n_restarts=2, weighting="uniform", random_state=0
    )
    member = pool.fit(X, y).estimators_[0]
    means = [each.predict(X, order=2) for each in pool.estimators_]
    assert_allclose(pool.predict(X, order=2), pool.weights_ @ means)
    assert_allclose(pool.predict(X, return_std=True, order=2)[1], pool.predict_std(X, order=2))
    assert (member.predict_std(X, order=2) > member.predict_std(X)).all()
    with pytest.raises(ValueError, match="return_cov needs order=1"):
        member.predict(X, return_cov=True, order=2)


def test_the_second_order_is_used_only_at_rows_where_it_is_the_smaller():
    X, y = noisy_surface(60)
    model = BayesianMLPRegressor(1, activation="tanh", prior_precision=30.0, random_state=0)
    rows, fitted = X, fitted_model(model.fit(X, y))
    inputs = fitted.inputs.encoding.apply(rows)
    (mean, first), (shifted, second) = (fitted.posterior.moments(inputs, n) for n in (1, 2))
    holds = ((shifted - mean) ** 2 + second[:, 0] < 2 * first[:, 0])[:, 0]
    assert holds.any()
    assert_allclose(
        model.predict(rows[holds], order=2), fitted.target.scaling.undo(shifted)[holds, 0]
    )

    wide = BayesianMLPRegressor(random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="expansion in its weights does not hold") as caught:
        assert_allclose(wide.predict(X, return_std=True, order=2), wide.predict(X, return_std=True))
    assert len(caught) == 1


@pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
def test_the_hessian_of_a_linear_model_is_its_fisher_information(estimator):
    X, y = noisy_plane()
    exact, fisher = (
        estimator((), curvature=c).fit(X, y.round().clip(-1, 1)) for c in ("exact", "auto")
    )
    assert (exact.curvature_, fisher.curvature_) == ("exact", "gauss_newton")
    assert_allclose(exact.log_evidence_, fisher.log_evidence_, atol=1e-4)
    assert_allclose(exact.predict_std(X), fisher.predict_std(X), rtol=1e-3)


def test_the_evidence_uses_the_exact_hessian_of_a_network():
    X, y = noisy_surface(60)
    settings = {"activation": "tanh", "noise_std": 0.3, "prior_precision": 1, "standardize": False}
    model = BayesianMLPRegressor(2, curvature="exact", random_state=0, **settings).fit(X, y)

    def cost(w):
        errors = np.tanh(X @ w[:4].reshape(2, 2) + w[4:6]) @ w[6:8] + w[8] - y
        return errors @ errors / 0.18 + w @ w / 2

    hessian = finite_differences(
        lambda w: finite_differences(cost, w, 1e-4), model._model.posterior.weights, 1e-4
    )
    expected = (9 * np.log(2 * np.pi) - np.linalg.slogdet(hessian)[1]) / 2
    assert_allclose(model.evidence_terms_["posterior_volume"], expected, atol=1e-4)


def test_an_indefinite_hessian_is_raised_to_the_priors_precision():
    objective, weights = random_objective("regression")
    root = objective.prior.precision_diagonal(weights) ** 0.5
    sizes = np.linalg.eigvalsh(exact_hessian(objective, weights) / np.outer(root, root))
    curvature, n_indefinite = exact_curvature(objective, weights)
    assert n_indefinite == np.sum(sizes < 0) > 0
    variances = np.linalg.eigvalsh(curvature.dense_inverse() * np.outer(root, root))
    assert_allclose(variances[::-1], 1 / np.maximum(sizes, 1))


def test_an_indefinite_hessian_is_reported():
    X, y = noisy_surface(60)
    with pytest.warns(ConvergenceWarning, match="exact Hessian is not positive in"):
        BayesianMLPRegressor(activation="relu", curvature="exact", tol=10, random_state=0).fit(X, y)
