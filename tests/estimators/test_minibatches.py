"""Bags of wide networks: their gradient, their posterior, and what they promise a user."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, inspection
from skbayesbp._core.data import Targets
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._inference.last_layer import last_layer_posterior
from skbayesbp._inference.minibatches import MinibatchDescent
from skbayesbp._terms.networks import layer_activation
from skbayesbp._terms.networks.wide import WideNetworks

from support import finite_differences, noisy_surface

RANDOM = np.random.default_rng(0)
ROWS = np.column_stack([RANDOM.normal(size=(30, 3)), RANDOM.integers(-1, 4, 30)])


def networks(n_outputs):
    units = layer_activation(["tanh", "gaussian"], 4), layer_activation(["smooth_relu"], 3)
    given = (3, 4, 3, n_outputs), np.array([0, 2]), (4,), units, np.random.default_rng(1)
    return WideNetworks.drawn(2, *given)


def regressor(**parameters):
    settings = {"solver": "adam", "activation": "relu", "max_iter": 25, "random_state": 0}
    return BayesianMLPRegressor((32, 32), **settings | parameters)


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower < y) & (y < upper))


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_gradient_matches_finite_differences(n_outputs):
    bag, rows = networks(n_outputs), ROWS.reshape(2, 15, 4)
    errors = np.random.default_rng(2).normal(size=(2, 15, n_outputs))

    def dropout(shape):
        return np.random.default_rng(3).integers(2, size=shape) * 2.0

    gradients = {name: np.empty_like(array) for name, array in bag.arrays.items()}
    bag.backward(bag.forward(rows, dropout), errors, n_outputs, gradients)
    for name, array in bag.arrays.items():
        start = array.flatten()

        def cost(values, array=array):
            array.flat = values
            return np.vdot(bag.forward(rows, dropout).outputs, errors)

        assert_allclose(
            gradients[name].ravel(), np.ravel(finite_differences(cost, start)), atol=1e-6
        )
        array.flat = start


def test_a_network_never_trains_on_the_rows_that_it_holds_out():
    def trained(y):
        shares = np.array([np.arange(30) >= 10, np.arange(30) < 20]) * 1.0
        descent = MinibatchDescent(
            networks(1), ROWS, shares, 1, np.random.default_rng(0), is_noisy=True
        )
        descent.play_round(lambda outputs, rows: outputs - y[rows, None], 1)
        return descent.networks_at(descent.average).of_same_rows(ROWS).outputs

    plain, changed = trained(ROWS[:, 0]), trained(ROWS[:, 0] + 5 * (np.arange(30) < 10))
    assert_array_equal(plain[0], changed[0])
    assert np.abs(plain[1] - changed[1]).max() > 0.01


def test_the_posterior_mixes_bayesian_regressions_on_the_last_layers():
    bag, known = networks(2), np.abs(ROWS)
    targets, noise = Targets(np.zeros((30, 2)), np.full((30, 1), 2.0)), np.array([0.1, 3.0])
    shares = np.array([np.arange(30) >= 10, np.arange(30) < 20]) * 1.0
    posterior, *_ = last_layer_posterior(bag, GaussianLikelihood(noise), known, targets, shares)
    done, weights = bag.of_same_rows(known), np.concatenate(bag.layers[-1], axis=1)
    factors, (mean, covariance) = posterior.factors(known), posterior.moments(known)
    for j in range(2):
        expected = np.cov(done.outputs[..., j].T, bias=True)
        for k in range(2):
            features = np.column_stack([done.layers[-1][k], np.ones(30)])
            precision = (features.T * 2 * shares[k]) @ features / noise[j]
            precision += np.eye(4) / np.mean(weights[k, :, j] ** 2)
            expected += features @ np.linalg.solve(precision, features.T) / 2
        assert_allclose(factors[:, j] @ factors[:, j].T, expected)
    assert_allclose(mean, done.outputs.mean(axis=0))
    assert_allclose(covariance, factors @ factors.mT, atol=1e-15)
    draws = np.random.default_rng(0).normal(size=(3, posterior.n_dimensions))
    assert_allclose(posterior.shifts(known, draws), factors @ draws.T)


@pytest.mark.parametrize("noise", ["gaussian", "student_t", "laplace"])
def test_error_bars_cover(noise):
    model, test = regressor(noise=noise).fit(*noisy_surface(600)), noisy_surface(1000, seed=1)
    assert model.score(*test) > 0.93
    assert 0.86 < coverage(model, *test) < 0.98

    def of_truth(X, y):  # which takes out the luck of each sample's noise
        return -np.mean((y - np.sin(1.5 * X[:, 0]) - 0.5 * X[:, 1]) ** 2) / 0.02

    flattery = model.loo_log_density_.mean() - model.log_predictive_density(*test).mean()
    assert flattery - of_truth(*noisy_surface(600)) + of_truth(*test) < 0.1
    assert "32 + 32 hidden units" in inspection.summary(model)


def test_varying_noise_is_followed():
    random = np.random.RandomState(0)
    X = random.uniform(0, 1, (3000, 1))
    y = X[:, 0] + (0.1 + X[:, 0]) * random.randn(3000)
    model = regressor(noise="heteroscedastic").fit(X[:1500], y[:1500])
    for is_own in (X[1500:, 0] < 0.4, X[1500:, 0] > 0.6):
        assert_allclose(coverage(model, X[1500:][is_own], y[1500:][is_own]), 0.9, atol=0.07)


def test_counts_get_their_rates():
    random = np.random.RandomState(0)
    X = random.uniform(-1, 1, (1000, 1))
    model = regressor(noise="poisson").fit(X, random.poisson(10 * np.exp(X[:, 0])))
    assert_allclose(model.predict([[-0.5], [0.5]]), 10 * np.exp([-0.5, 0.5]), rtol=0.15)


def test_training_stops_before_it_learns_noise():
    random = np.random.RandomState(0)
    X, y = random.randn(1300, 10), random.randn(1300)
    model = regressor(max_iter=100).fit(X[:300], y[:300])
    assert model.n_iter_ < 30
    assert model.log_predictive_density(X[300:], y[300:]).mean() > -1.55


def test_separable_classes_get_confident_probabilities():
    X, y = make_moons(800, noise=0.08, random_state=0)
    model = BayesianMLPClassifier((32, 32), solver="adam", max_iter=25, random_state=0)
    assert model.fit(X[:400], y[:400]).log_predictive_density(X[400:], y[400:]).mean() > -0.05


def test_levels_are_embedded_and_a_new_one_gets_their_spread():
    random = np.random.RandomState(0)
    shop, slopes = random.randint(80, size=2500), random.randn(80)
    X = pd.DataFrame({"x": random.uniform(0, 2, 2500), "shop": [f"s{each}" for each in shop]})
    y = X.x.to_numpy() * slopes[shop] + 0.1 * random.randn(2500)
    model = regressor().fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.85  # effects that only add reach 0.75
    known, new = model.predict_std(pd.DataFrame({"x": [1.0, 1.0], "shop": ["s1", "new"]}))
    assert known < 0.5 < 0.7 < new < 1.5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"solver": "sgd"}, "solver must be"),
        ({"hidden_layer_sizes": ()}, "needs a hidden layer"),
        ({"prune": "wald"}, "solver='adam' cannot have prune="),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        regressor().set_params(**parameters).fit(*noisy_surface(20))
