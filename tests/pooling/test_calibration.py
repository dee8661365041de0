"""A stacked pool's correction of its intervals, and its refusal to be fooled by flexible fits."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    MissingValueCompleter,
    RestartEnsemble,
)
from skbayesbp._estimators.base import Supervision, fit_member, fitted_model
from skbayesbp._families.calibration import Calibration, fitted_calibration
from skbayesbp._inference.row_fits import log_densities
from skbayesbp._inputs.folds import Folds, HoldOut

from support import noisy_surface


def peaked_plane(n_rows, seed=0):
    """Most errors are small and a few are large, so a Gaussian's central intervals run wide."""
    random = np.random.RandomState(seed)
    X = random.randn(n_rows, 2)
    noise = random.randn(n_rows) * np.where(random.rand(n_rows) < 0.8, 0.5, 2.0)
    return X, X @ [1, -2] + noise


def linear_pool(wrap=lambda model: model, **parameters):
    return RestartEnsemble(wrap(BayesianMLPRegressor((), **parameters)), n_restarts=1)


def coverage(model, X, y, level):
    lower, upper = model.predict_interval(X, level).T
    return np.mean((lower < y) & (y < upper))


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: make_pipeline(StandardScaler(), m)])
def test_intervals_of_every_level_are_corrected(wrap):
    (X, y), test = peaked_plane(2000), peaked_plane(10_000, seed=1)
    pool, single = linear_pool(wrap).fit(X, y), BayesianMLPRegressor(()).fit(X, y)
    assert coverage(single, *test, 0.5) > 0.68
    for level in (0.5, 0.9, 0.99):
        assert_allclose(coverage(pool, *test, level), level, atol=0.04 * (1 - level) + 0.005)
    assert_allclose(pool.predict(X), single.predict(X), atol=1e-6)
    errors = test[1] - test[0] @ [1, -2]
    ideal = np.log(0.8 * stats.norm.pdf(errors, 0, 0.5) + 0.2 * stats.norm.pdf(errors, 0, 2))
    assert pool.log_predictive_density(*test).mean() > ideal.mean() - 0.01


def test_gaussian_errors_are_left_alone():
    random = np.random.RandomState(0)
    X = random.randn(500, 2)
    pool = linear_pool().fit(X, X[:, 0] + random.randn(500))
    assert fitted_model(pool).calibration == Calibration()


@pytest.mark.parametrize(
    "pool",
    [
        linear_pool(noise_std=1.0),
        linear_pool(target_transform="log"),
        linear_pool().set_params(weighting="uniform"),
    ],
)
def test_known_noise_log_targets_and_other_weightings_are_left_alone(pool):
    X, y = peaked_plane(500)
    pool.fit(X, y + 30)
    assert_allclose(pool.predict_interval(X), pool.estimators_[0].predict_interval(X))
    assert pool.noise_scale_ == pool.function_scale_ == 1


def test_a_pool_of_pools_does_not_correct_twice():
    X, y = peaked_plane(500)
    outer = RestartEnsemble(linear_pool(), n_restarts=1).fit(X, y)
    assert outer.noise_scale_ == 1 != outer.estimators_[0].noise_scale_
    assert_allclose(outer.predict_interval(X), outer.estimators_[0].predict_interval(X))


def test_every_prediction_uses_the_corrected_distribution():
    X, y = noisy_surface(40)
    pool = linear_pool().fit(X, y)
    pool._model = replace(pool._model, calibration=Calibration(0.5, (0.5, 2.0), (0.8, 0.2)))
    member = pool.estimators_[0]
    rows, noise = 5 * X[:3], member.noise_std_
    mean, own = member.predict(rows, return_cov=True)
    function = (own - noise**2 * np.eye(3)) / 4
    assert_allclose(pool.predict(rows, return_cov=True)[1], function + noise**2 * np.eye(3))
    assert_allclose(pool.predict_std(rows, "epistemic") ** 2, np.diag(function))

    parts = stats.norm(mean, np.sqrt(np.diag(function) + (noise * np.array([[0.5], [2]])) ** 2))
    upper = pool.predict_quantiles(rows, [0.8])[:, 0]
    assert_allclose([0.8, 0.2] @ parts.cdf(upper), 0.8)
    assert_allclose(np.exp(pool.log_predictive_density(rows, upper)), [0.8, 0.2] @ parts.pdf(upper))
    assert_allclose((pool.sample_y(rows, 40_000) < upper[:, None]).mean(axis=1), 0.8, atol=0.01)
    functions = pool.sample_y(rows, 40_000, noise=False)
    assert_allclose(np.cov(functions), function, atol=0.03 * function.max())
    assert_allclose(member.predict(rows, return_cov=True)[1], own, rtol=0)


def handed_over(sizes):
    X, y = noisy_surface(60)
    X[::6, 0], errors = np.nan, np.linspace(0, 0.5, 60)
    completer = MissingValueCompleter(n_completions=4)
    model = BayesianMLPRegressor(
        sizes, noise="heteroscedastic", completer=completer, random_state=0
    )
    per_row = {"y": 100 * y, "y_std": 100 * errors}
    return fit_member(model, X, per_row, Supervision(hold_out=HoldOut(Folds(), 0))).unseen


@pytest.mark.parametrize("sizes", [(), 3])
def test_the_users_distribution_gives_the_densities_that_training_scores_by(sizes):
    unseen = replace(handed_over(sizes), calibration=Calibration())
    scaled = log_densities(unseen.likelihood, unseen.blocks)
    assert_allclose(unseen.log_density(), scaled - np.log(unseen.target.scaling.scale), atol=1e-8)


def test_a_selector_in_front_does_not_lend_its_errors_to_the_calibration():
    (X, y), test = peaked_plane(1000), peaked_plane(4000, seed=1)
    selector = SelectFromModel(BayesianMLPRegressor(()), threshold=-np.inf)
    last = BayesianMLPRegressor((), target_transform="log")
    pool = RestartEnsemble(make_pipeline(selector, last), n_restarts=1).fit(X, np.exp(y))
    assert pool.noise_scale_ == pool.function_scale_ == 1
    assert_allclose(coverage(pool, test[0], np.exp(test[1]), 0.9), 0.9, atol=0.03)

    last = BayesianMLPClassifier((), covariance_scale=1.0)
    pool = RestartEnsemble(make_pipeline(selector, last), n_restarts=1).fit(X, 1 * (y > 0))
    assert_allclose(pool.predict_proba(X), last.fit(X, y > 0).predict_proba(X), atol=1e-9)


def test_two_targets_share_the_correction_in_their_own_units():
    X, y = peaked_plane(1000)
    other = 1e3 * (peaked_plane(1000, seed=2)[1] - peaked_plane(1000, seed=2)[0] @ [1, -2])
    targets = np.column_stack([y, other])
    bounds = linear_pool().fit(X, targets).predict_interval(X, 0.5)
    inside = (bounds[..., 0] < targets) & (targets < bounds[..., 1])
    assert_allclose(inside.mean(axis=0), 0.5, atol=0.04)


def test_underconfident_probabilities_are_sharpened():
    random = np.random.RandomState(0)
    X = random.randn(3000, 2)
    y = random.rand(3000) < special.expit(3 * X[:, 0])
    timid = BayesianMLPClassifier((), prior_precision=20.0)
    pool = RestartEnsemble(timid, n_restarts=1).fit(X[:500], y[:500])
    member, test = pool.estimators_[0], (X[500:], y[500:])
    assert member.coefs_[0][0, 0] < 2
    assert_allclose(pool.logit_scale_ * member.coefs_[0][0, 0], 3, rtol=0.2)
    assert (
        pool.log_predictive_density(*test).mean()
        > member.log_predictive_density(*test).mean() + 0.03
    )

    (mean,), (covariance,) = member._model.posterior.moments(
        member._model.inputs.encoding.apply(X[:1])
    )
    std = fitted_model(pool).calibration.function_scale * np.sqrt(covariance.item())
    logit = stats.norm(pool.logit_scale_ * mean.item(), std)
    expected = integrate.quad(lambda z: special.expit(z) * logit.pdf(z), *logit.interval(1 - 1e-9))
    assert_allclose(pool.predict_proba(X[:1])[0, 1], expected[0], rtol=1e-6)
    assert_allclose(pool.predict_entropy(X), stats.entropy(pool.predict_proba(X), axis=1))
    assert pool.set_params(estimator__covariance_scale=1.0).fit(X, y).logit_scale_ == 1


def test_no_training_errors_are_saved():
    assert b"HeldOut" not in pickle.dumps(linear_pool().fit(*peaked_plane(100)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_stacking_is_not_fooled_by_inputs_that_were_picked_from_noise(seed):
    random = np.random.RandomState(seed)
    X, y = random.randn(550, 100), random.randn(550)
    grid = {"prior": ["layerwise", "ard"]}
    search = EvidenceSearch(BayesianMLPRegressor(()), grid).fit(X[:50], y[:50])
    alone, picked = (BayesianMLPRegressor((), prior=p).fit(X[:50], y[:50]) for p in grid["prior"])
    assert picked.loo_log_density_.mean() > alone.loo_log_density_.mean() + 0.2
    pooled, own = (each.log_predictive_density(X[50:], y[50:]).mean() for each in (search, alone))
    assert pooled > own - 0.03


def test_stacking_trusts_inputs_that_the_evidence_picks():
    random = np.random.RandomState(0)
    X = random.randn(550, 100)
    y = 2 * X[:, 0] + 2 * X[:, 1] + random.randn(550)
    grid = {"prior": ["layerwise", "ard"]}
    search = EvidenceSearch(BayesianMLPRegressor(()), grid).fit(X[:50], y[:50])
    alone = BayesianMLPRegressor(()).fit(X[:50], y[:50])
    pooled, own = (each.log_predictive_density(X[50:], y[50:]).mean() for each in (search, alone))
    assert pooled > own + 0.2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_stacking_is_not_fooled_by_a_network_that_learnt_noisy_labels(seed):
    random = np.random.RandomState(seed)
    X = random.randn(3300, 40)
    y = random.rand(3300) < special.expit(X @ random.randn(40) / 4)
    grid = {"hidden_layer_sizes": [(), (8,)]}
    network = BayesianMLPClassifier(activation="gaussian", input_encoding="piecewise")
    search = EvidenceSearch(network, grid, random_state=0).fit(X[:300], y[:300])
    alone = BayesianMLPClassifier((), input_encoding="piecewise").fit(X[:300], y[:300])
    pooled, own = (each.log_predictive_density(X[300:], y[300:]).mean() for each in (search, alone))
    assert pooled > own - 0.01


@pytest.mark.parametrize(("n_rows", "least", "most"), [(10, 0.85, 1.0), (2000, 0.49, 0.52)])
def test_only_many_rows_can_halve_the_noise(n_rows, least, most):
    def log_likelihood(trial):  # of errors that are half as large as was predicted
        return -n_rows * (np.log(trial.noise_scale) + 0.125 / trial.noise_scale**2)

    found = fitted_calibration(log_likelihood, "numbers", n_rows, may_narrow=True)
    assert least <= found.noise_scale <= most
