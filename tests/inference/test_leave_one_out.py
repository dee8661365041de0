import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor

from support import EXACT_LINEAR, noisy_plane


def refit_densities(model, X, y, weights, **errors):
    densities = []
    for row in range(len(X)):
        rest = np.arange(len(X)) != row
        refit = clone(model).fit(X, y, weights * rest, **errors)
        own = {name: values[[row]] for name, values in errors.items()}
        densities.append(refit.log_predictive_density(X[[row]], y[[row]], **own)[0])
    return np.array(densities)


@pytest.mark.parametrize("target_transform", [None, "log"])
@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(3, 1), (3, 2), (40, 1)])
def test_linear_regression_equals_real_refits(n_inputs, n_outputs, target_transform):
    random = np.random.RandomState(0)
    X, y = random.randn(12, n_inputs), np.exp(random.randn(12, n_outputs))
    weights, errors = random.randint(1, 4, 12), random.uniform(0, 0.3, y.shape)
    model = BayesianMLPRegressor(
        noise_std=0.5, prior_precision=2, target_transform=target_transform, **EXACT_LINEAR
    ).fit(X, y, weights, y_std=errors)
    assert_allclose(
        model.loo_log_density_, refit_densities(model, X, y, weights, y_std=errors), atol=1e-8
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_regression_is_close_to_real_refits(n_classes):
    X, y = make_blobs(45, centers=np.eye(3)[:n_classes] * 1.5, random_state=0)
    model = BayesianMLPClassifier(prior_precision=1, **EXACT_LINEAR).fit(X, y)
    refits = refit_densities(model, X, y, np.ones(45))
    error = np.abs(model.loo_log_density_ - refits).mean()
    assert error < 0.005
    assert error < np.abs(model.log_predictive_density(X, y) - refits).mean() / 10


def test_densities_follow_the_input_order_with_nan_at_zero_weight():
    X, y = noisy_plane(20)
    model = BayesianMLPRegressor((), random_state=0)
    plain = model.fit(X, y).loo_log_density_
    X, y = np.vstack([X[::-1], X[0]]), np.append(y[::-1], 1e6)
    shuffled = model.fit(X, y, np.append(np.ones(20), 0)).loo_log_density_
    assert_array_equal(shuffled, np.append(plain[::-1], np.nan))
