import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble

from support import with_gaps

N_ROWS = 2100  # too many for the rows' kernel


def wide_plane(n_inputs=150, seed=0):
    random = np.random.RandomState(seed)
    X = random.randn(N_ROWS + 1000, n_inputs)
    y = X @ random.randn(n_inputs) / n_inputs**0.5 + random.randn(len(X)) / 2
    return X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:]


def network(**params):
    return BayesianMLPRegressor(**{"curvature": "diagonal", "random_state": 0} | params)


@pytest.mark.parametrize("curvature", ["diagonal", "kronecker"])
@pytest.mark.parametrize("n_rows", [400, pytest.param(N_ROWS, marks=pytest.mark.slow)])
def test_more_weights_than_rows_do_not_fit_the_noise(curvature, n_rows):
    X, y, X_new, y_new = wide_plane(n_rows // 14)
    model = network(curvature=curvature).fit(X[:n_rows], y[:n_rows])
    low, high = model.predict_interval(X_new).T
    assert 0.84 < np.mean((low < y_new) & (y_new < high)) < 0.95
    assert np.std(model.predict(X_new) - y_new) < 0.62


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
def test_that_is_no_luck_of_one_fit(seed):
    X, y, X_new, y_new = wide_plane(seed=seed)
    model = network(curvature="kronecker", random_state=seed).fit(X, y)
    low, high = model.predict_interval(X_new).T
    assert 0.84 < np.mean((low < y_new) & (y_new < high)) < 0.96
    assert np.std(model.predict(X_new) - y_new) < 0.57


@pytest.mark.parametrize("precision", [None, 1000.0])
def test_every_row_is_trained_on_and_scored(precision):
    X, y, _, _ = wide_plane()
    assert np.isfinite(network(prior_precision=precision).fit(X, y).loo_log_density_).all()


@pytest.mark.slow
def test_it_holds_with_gaps_varying_noise_and_in_a_pool():
    X, y, X_new, y_new = wide_plane(40)
    pool = RestartEnsemble(network(noise="heteroscedastic"), n_restarts=2, random_state=0)
    low, high = pool.fit(with_gaps(X, 0.002), y).predict_interval(X_new).T
    assert np.isfinite(pool.estimators_[0].loo_log_density_).all()
    assert 0.85 < np.mean((low < y_new) & (y_new < high)) < 0.95


def test_a_classifier_is_as_sure_as_it_is_right():
    X, y, X_new, y_new = wide_plane()
    model = BayesianMLPClassifier(curvature="diagonal", random_state=0).fit(X, y > 0)
    sureness = model.predict_proba(X_new).max(axis=1).mean()
    assert_allclose(sureness, model.score(X_new, y_new > 0), atol=0.05)
