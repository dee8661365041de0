"""The regressor's methods and attributes."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neural_network import MLPRegressor

from skbayesbp import BayesianMLPRegressor, RestartEnsemble

from support import EXACT_LINEAR, finite_differences, noisy_plane, noisy_surface

NEW = np.array([[0.3, -1.0], [1.5, 0.2], [2.2, 2.1], [-0.7, 0.9]])


@pytest.fixture(scope="module", params=product([None, "log", "pool"], [1, 2]), ids=str)
def model(request):
    kind, n_outputs = request.param
    X, y = noisy_surface(60)
    Y = np.column_stack([y, X[:, 0] * X[:, 1] / 3 + 0.2 * np.random.RandomState(1).randn(60)])
    y = 30 * np.exp(Y[:, :n_outputs] / 2)
    network = BayesianMLPRegressor((5, 4), random_state=0)
    if kind != "pool":
        return network.set_params(target_transform=kind).fit(X, y)
    # A nested pool whose members disagree, and differ in family.
    members = [
        RestartEnsemble(network, n_restarts=2, weighting="uniform").fit(X, y),
        BayesianMLPRegressor((), target_transform="log").fit(X, y),
    ]
    pool = RestartEnsemble(BayesianMLPRegressor(()), weighting="uniform", n_restarts=1).fit(X, y)
    pool.estimators_, pool.weights_ = members, np.array([0.7, 0.3])
    return pool


def test_shapes(model):
    shape = model.predict(NEW).shape
    assert shape in [(4,), (4, 2)]
    assert [part.shape for part in model.predict(NEW, return_std=True)] == [shape, shape]
    assert model.predict(NEW, return_cov=True)[1].shape == (4, *shape)
    assert model.predict_interval(NEW).shape == model.predict_gradient(NEW).shape == (*shape, 2)
    assert model.predict_quantiles(NEW, [0.1, 0.5, 0.7]).shape == (*shape, 3)
    assert model.sample_y(NEW, 5).shape == (*shape, 5)
    assert model.log_predictive_density(NEW, np.ones(shape)).shape == (4,)


@pytest.mark.parametrize(("given", "returned"), [((), ()), ((1,), ()), ((2,), (2,))])
def test_a_single_output_has_no_axis(given, returned):
    random = np.random.RandomState(0)
    model = BayesianMLPRegressor(()).fit(random.randn(9, 2), random.randn(9, *given))
    assert model.predict(NEW).shape == (4, *returned)
    assert np.shape(model.noise_std_) == returned
    assert model.history_["noise_std"].shape == (model.n_iter_, *returned)


def test_samples_have_the_predicted_moments_and_quantiles(model):
    mean, covariance = model.predict(NEW, return_cov=True)
    std, epistemic = model.predict_std(NEW), model.predict_std(NEW, "epistemic")
    observed, functions = model.sample_y(NEW, 40_000), model.sample_y(NEW, 40_000, noise=False)
    assert_allclose(model.predict(NEW), mean)
    assert_allclose(std, np.hypot(epistemic, model.predict_std(NEW, "aleatoric")))
    assert_allclose((observed.mean(axis=-1) - mean) / std, 0, atol=0.02)
    assert_allclose((functions.mean(axis=-1) - mean) / epistemic, 0, atol=0.02)
    assert_allclose(functions.std(axis=-1), epistemic, rtol=0.03)
    errors = observed - mean[..., None]
    sampled = (errors[:, None] * errors).mean(axis=-1)
    assert_allclose((sampled - covariance) / (std[:, None] * std), 0, atol=0.04)
    below = observed[..., None, :] < model.predict_interval(NEW, 0.8)[..., None]
    assert_allclose(below.mean(axis=-1) - [0.1, 0.9], 0, atol=0.006)


def test_density_is_normalised_and_has_the_predicted_mean(model):
    ends = model.predict_interval(NEW[:1], 1 - 1e-9).reshape(-1, 2)
    grids = [np.linspace(*pair, 400) for pair in ends]
    points = np.stack(np.meshgrid(*grids), axis=-1).reshape(-1, len(grids))
    density = np.exp(model.log_predictive_density(np.repeat(NEW[:1], len(points), axis=0), points))
    mass = density * np.prod([grid[1] - grid[0] for grid in grids])
    assert_allclose(mass.sum(), 1, rtol=1e-6)
    assert_allclose(mass @ points, model.predict(NEW[:1]).ravel(), rtol=1e-6)


def test_a_seed_gives_the_same_functions_at_any_inputs(model):
    whole = model.sample_y(NEW, 3, random_state=7, noise=False)
    assert_allclose(model.sample_y(NEW[2:], 3, random_state=7, noise=False), whole[2:])
    assert not np.allclose(model.sample_y(NEW, 3, random_state=8, noise=False), whole)


def test_gradient_is_the_slope_of_the_mean(model):
    assert_allclose(model.predict_gradient(NEW), finite_differences(model.predict, NEW), atol=1e-5)


def test_linear_model_is_the_gaussian_process_with_a_linear_kernel():
    X, y = noisy_plane(20)
    model = BayesianMLPRegressor(noise_std=0.5, prior_precision=1, **EXACT_LINEAR).fit(X, y)
    kernel = kernels.DotProduct(1) + kernels.WhiteKernel(0.25)
    process = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(X, y)
    mean, covariance = process.predict(2 * X, return_cov=True)
    assert_allclose(model.predict(2 * X), mean)
    assert_allclose(model.predict(2 * X, return_cov=True)[1], covariance, atol=1e-12)
    expected = stats.norm.logpdf(y, mean, np.sqrt(np.diag(covariance)))
    assert_allclose(model.log_predictive_density(2 * X, y), expected)
    design = np.column_stack([X, np.ones(20)])
    std = np.sqrt(np.diag(np.linalg.inv(design.T @ design / 0.25 + np.eye(4))))
    assert_allclose(np.append(model.coefs_std_[0], model.intercepts_std_[0]), std)


def test_weights_are_laid_out_as_in_scikit_learn():
    X, y = noisy_surface(40)
    model = BayesianMLPRegressor((4, 3), activation="tanh", standardize=False, random_state=0).fit(
        X, y
    )
    peer = MLPRegressor(hidden_layer_sizes=(4, 3), activation="tanh").partial_fit(X, y)
    peer.coefs_, peer.intercepts_ = model.coefs_, model.intercepts_
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-12)


def test_log_evidence_with_a_log_target_is_a_density_of_y():
    model = BayesianMLPRegressor(
        noise_std=0.3, prior_precision=4, target_transform="log", **EXACT_LINEAR
    )
    grid = np.geomspace(0.01, 100, 40)
    density = np.exp([model.fit([[1.0]], [y]).log_evidence_ for y in grid])
    assert_allclose(integrate.trapezoid(density * grid, np.log(grid)), 1, rtol=1e-6)


def test_log_target_wins_the_evidence_on_multiplicative_noise_only():
    X, y = noisy_plane(100)
    for target, log_wins in [(np.exp(y), True), (y - y.min() + 0.5, False)]:
        plain, logged = (
            BayesianMLPRegressor((), target_transform=transform).fit(X, target).log_evidence_
            for transform in (None, "log")
        )
        assert (logged > plain) == log_wins


def test_known_errors_discount_bad_rows_and_leave_the_rest_to_the_noise():
    X, y = noisy_surface(300)
    errors = np.where(np.arange(300) % 2, 3.0, 0.0)
    measured = y + errors * np.random.RandomState(1).randn(300)
    model = BayesianMLPRegressor(8, random_state=0).fit(X, measured, y_std=errors)
    assert_allclose(model.noise_std_, 0.1, rtol=0.2)
    assert model.score(*noisy_surface(seed=1)) > 0.97


def test_ard_and_importances_find_the_junk_column():
    X, y = noisy_surface(150)
    frame = pd.DataFrame({"wave": X[:, 0], "junk": 1e3 * X[::-1, 0], "ramp": 1e-3 * X[:, 1]})
    model = BayesianMLPRegressor(8, prior="ard", random_state=0).fit(frame, y)
    assert_array_equal(model.prior_groups_[:4], ["wave", "junk", "ramp", "intercepts[0]"])
    assert model.prior_precision_[:3].argmax() == 1
    # The standard deviations of the three terms are 0.723, 0 and 0.577.
    assert_allclose(model.feature_importances_, [0.556, 0, 0.444], atol=0.04)
