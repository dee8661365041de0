"""Targets whose noises are correlated, and rows that lack some of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skbayesbp import BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp._core.data import Targets
from skbayesbp._families.gaussian import GaussianLikelihood

from support import finite_differences, with_ones

CORRELATION = np.array([[1, 0.9, -0.5], [0.9, 1, -0.4], [-0.5, -0.4, 1]])
UNITS = np.array([1, 2, 3.0])


def assays(n_rows, seed=0, correlation=CORRELATION):
    random = np.random.RandomState(seed)
    X = random.randn(n_rows, 2)
    noise = random.multivariate_normal(np.zeros(3), correlation, n_rows)
    return X, (X @ [[1, 0, 2], [1, -1, 0]] + noise) * UNITS


@pytest.mark.parametrize("known", [None, np.random.RandomState(0).rand(5, 3)])
def test_the_energy_is_that_of_a_multivariate_normal(known):
    outputs, y = np.random.RandomState(1).randn(2, 5, 3)
    likelihood = GaussianLikelihood(UNITS**2, correlation=CORRELATION)
    targets = Targets(y, np.ones((5, 1)), known)
    energies, gradient = likelihood.energy_and_gradient(outputs, targets)
    factors = likelihood.fisher_factor(outputs, targets)
    for i in range(5):
        covariance = CORRELATION * np.outer(UNITS, UNITS) + np.diag(
            np.zeros(3) if known is None else known[i]
        )
        normal = stats.multivariate_normal(y[i], covariance)
        assert_allclose(energies[i], -normal.logpdf(outputs[i]))
        assert_allclose(gradient[i], -finite_differences(normal.logpdf, outputs[i]), atol=1e-6)
        assert_allclose(factors[i].T @ factors[i], np.linalg.inv(covariance))


def test_a_linear_model_has_the_correlation_of_least_squares_and_counts_a_residual_once():
    X, y = assays(300)
    residuals = y - with_ones(X) @ np.linalg.lstsq(with_ones(X), y)[0]
    model = BayesianMLPRegressor(()).fit(X, y)
    assert_allclose(model.noise_correlation_, np.corrcoef(residuals.T), atol=0.01)
    apart = sum(BayesianMLPRegressor(()).fit(X, each).log_evidence_ for each in y.T)
    gain = -150 * np.linalg.slogdet(np.corrcoef(residuals.T))[1]
    assert_allclose(model.log_evidence_ - apart, gain, atol=15)


def test_independent_targets_are_left_so():
    model = BayesianMLPRegressor(()).fit(*assays(300, correlation=np.eye(3)))
    assert_allclose(model.noise_correlation_, np.eye(3))


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(4, random_state=0),
        BayesianMLPRegressor((), noise="heteroscedastic"),
        BayesianMLPRegressor((), noise="student_t"),
        BayesianMLPRegressor(kernel="euclidean", max_iter=20),
        RestartEnsemble(BayesianMLPRegressor(()), n_restarts=1),
        pytest.param(
            EvidenceSearch(BayesianMLPRegressor(), random_state=0), marks=pytest.mark.slow
        ),
    ],
    ids=repr,
)
def test_draws_of_a_sum_cover_it(model):
    (X, y), (X_new, y_new) = assays(300), assays(500, seed=1)
    draws = model.fit(X, y).sample_y(X_new, 400)
    assert_allclose(model.noise_correlation_, CORRELATION, atol=0.12)
    for signs in ([1, 1, 1], [2, -1, 0]):
        low, high = np.quantile(np.einsum("nms,m->ns", draws, signs), [0.05, 0.95], axis=1)
        assert 0.84 < np.mean((low < y_new @ signs) & (y_new @ signs < high)) < 0.96


@pytest.mark.parametrize(
    "parameters", [{"hidden_layer_sizes": ()}, {"kernel": "euclidean", "max_iter": 20}]
)
def test_rows_count_for_the_targets_that_they_have(parameters):
    (X, y), (X_new, y_new) = assays(150), assays(1000, seed=1)
    gaps = np.arange(150)[:, None] % 4 == np.arange(3)
    model = BayesianMLPRegressor(**parameters).fit(X, np.where(gaps, np.nan, y))
    whole = BayesianMLPRegressor(**parameters).fit(X[3::4], y[3::4])
    assert_allclose(model.noise_std_, UNITS, rtol=0.2)
    assert model.score(X_new, y_new) > whole.score(X_new, y_new)
    assert -7 < model.log_evidence_ / 150 < model.loo_log_density_.mean() < -3


def test_with_fixed_hyperparameters_gaps_leave_each_target_its_own_rows():
    X, y = assays(30)
    gaps = np.arange(30)[:, None] % 4 == np.arange(3)
    fixed = {"noise_std": 1.5, "prior_precision": 0.5, "standardize": False, "tol": 1e-8}
    model = BayesianMLPRegressor((), **fixed).fit(X, np.where(gaps, np.nan, y))
    apart = [
        BayesianMLPRegressor((), **fixed).fit(X[seen], own[seen])
        for own, seen in zip(y.T, ~gaps.T, strict=True)
    ]
    assert_allclose(model.predict(X).T, [each.predict(X) for each in apart], atol=1e-5)
    assert_allclose(model.log_evidence_, sum(each.log_evidence_ for each in apart), atol=1e-4)


def test_gaps_that_cannot_be_bridged_are_refused():
    X, y = np.random.RandomState(0).randn(20, 2), np.ones((20, 2))
    y[0, 0] = np.nan
    with pytest.raises(ValueError, match="cannot have gaps in y"):
        BayesianMLPRegressor((), noise="poisson").fit(X, y)
    y[:, 0] = np.nan
    with pytest.raises(ValueError, match="Column 0 of y is empty"):
        BayesianMLPRegressor(()).fit(X, y)
    y[0, 1] = np.nan
    with pytest.raises(ValueError, match="Drop those rows"):
        BayesianMLPRegressor(()).fit(X, y)
