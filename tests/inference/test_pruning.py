from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import make_friedman1

from skbayesbp import BayesianMLPRegressor
from skbayesbp._inference.pruning_tests import TESTS
from skbayesbp._terms.networks.surgery import single_weights, whole_units, without

from support import EXACT_LINEAR, linear_log_evidence, noisy_plane, random_objective, rows_of

WEIGHTS = np.array([1.2, 1.3, 0.5])
COVARIANCE = np.linalg.inv([[4, 3.8, 0], [3.8, 4, 0], [0, 0, 1]])
EACH = list(np.arange(3)[:, None])


def removed(test, sets, limit, freedom, weights=WEIGHTS, covariance=COVARIANCE):
    chosen = TESTS[test](weights, covariance, sets, stats.chi2.cdf(limit, freedom))
    return [each.tolist() for each in chosen]


def test_the_worked_example():
    assert removed("diagonal", EACH, 11.345, 3) == [[2]]
    assert removed("chi2", EACH, 11.345, 3) == [[2], [0]]
    for statistic, count in [(0.25, 1), (6.01, 2), (24.626, 3)]:
        assert len(removed("chi2", EACH, statistic + 1e-4, 3)) == count
        assert len(removed("chi2", EACH, statistic - 1e-4, 3)) == count - 1
    assert removed("wald", EACH[:1], 0.5617, 1) == [[0]]
    assert removed("wald", EACH[:1], 0.5615, 1) == []


def test_the_chi_squared_test_is_lenient_where_wald_is_not():
    case = [np.array([0])], 50.892, 30, np.full(30, 7.1), np.eye(30)
    assert removed("chi2", *case) == [[0]]
    assert removed("wald", *case) == []


@pytest.mark.parametrize("test", ["chi2", "wald"])
def test_sets_of_several_sizes_add_up_to_the_joint_statistic(test):
    random = np.random.RandomState(0)
    root, weights = random.randn(6, 9), random.randn(6) / 3
    covariance, sets = root @ root.T / 9, [np.array([0, 3]), np.array([1]), np.array([2, 4, 5])]
    statistic = weights @ np.linalg.solve(covariance, weights)
    assert len(removed(test, sets, statistic * 1.001, 6, weights, covariance)) == 3
    assert len(removed(test, sets, statistic * 0.999, 6, weights, covariance)) < 3


@pytest.mark.parametrize("share", [0.3, 0.7, 1.0])
@pytest.mark.parametrize("direct", [False, True])
def test_surgery_keeps_the_function_and_drops_idle_units(share, direct):
    objective, weights = random_objective(
        "regression", hidden=(5, 4), activation="tanh logistic", direct=direct
    )
    network, inputs, random = objective.network, rows_of(objective).inputs, np.random.RandomState(0)
    for _ in range(2):
        candidates = np.concatenate([np.zeros(0, int), *single_weights(network)])
        gone = candidates[random.rand(len(candidates)) < share]
        expected = network.forward(np.where(np.isin(range(len(weights)), gone), 0, weights), inputs)
        network, weights, _ = without(network, weights, gone)
        assert_allclose(network.forward(weights, inputs).outputs, expected.outputs)
    assert len(whole_units(network)) in (0, sum(network.sizes[1:-1]))


def test_a_pruned_linear_model_is_the_model_without_that_input():
    X, y = noisy_plane(100)
    model = BayesianMLPRegressor(
        noise_std=0.5, prior_precision=1, prune="wald", **EXACT_LINEAR
    ).fit(X, y)
    assert model.weight_mask_[0][:, 0].tolist() == [True, True, False]
    assert model.coefs_[0][2] == model.coefs_std_[0][2] == model.feature_importances_[2] == 0
    assert_allclose(model.log_evidence_, linear_log_evidence(X[:, :2], y, 1, 0.25))
    curvature = (X**2).sum(axis=0) / 0.25 + 1
    assert_allclose(model.saliencies_[0][:, 0], curvature * model.coefs_[0][:, 0] ** 2 / 2)


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(1300, n_features=7, noise=1.0, random_state=0)

    @cache
    def fit(seed=0, **params):
        model = BayesianMLPRegressor(14, random_state=seed, **params).fit(X[:300], y[:300])
        return model, np.std(model.predict(X[300:]) - y[300:])

    return fit


# The diagonal test holds the other weights fixed, so it finds only weights that are near zero
# already, as ARD leaves those of an idle input.
@pytest.mark.parametrize(
    ("test", "prior", "most_left"),
    [("diagonal", "ard", 0.8), ("chi2", "layerwise", 0.8), ("wald", "layerwise", 0.4)],
)
@pytest.mark.slow
def test_pruning_removes_much_and_costs_little(friedman, test, prior, most_left):
    # One fit's size and error move by several percent with the rounding.
    full_errors = [friedman(seed, prior=prior)[1] for seed in range(4)]
    models, errors = zip(*(friedman(s, prior=prior, prune=test) for s in range(4)), strict=True)
    sizes, model = [sum(mask.sum() for mask in each.weight_mask_) for each in models], models[0]
    assert np.mean(sizes) < most_left * 112
    assert np.mean(errors) < 1.05 * np.mean(full_errors)
    assert model.coefs_[0].shape == (7, *model.hidden_layer_sizes_)
    assert model.weight_mask_[1].all()
    assert not model.coefs_[0][~model.weight_mask_[0]].any()


def test_pruning_by_units_leaves_a_smaller_dense_network(friedman):
    model, _ = friedman(prune="wald", prune_by="units")
    assert model.hidden_layer_sizes_[0] < 14
    assert model.weight_mask_[0].all()


def test_a_warm_start_resumes_from_before_pruning():
    X, y = noisy_plane()
    model = BayesianMLPRegressor(4, prune="wald", warm_start=True, random_state=0).fit(
        X[:40], y[:40]
    )
    assert model.hidden_layer_sizes_ < (4,)
    assert model.fit(X, y).score(X, y) > 0.9
