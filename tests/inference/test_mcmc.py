import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special, stats
from sklearn.exceptions import ConvergenceWarning

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    RestartEnsemble,
)
from skbayesbp._core.slice_sampling import slice_step
from skbayesbp._inference.mixing import r_hat_and_size
from skbayesbp.inference import MCMC
from skbayesbp.inspection import second_order_proba, summary
from skbayesbp.likelihoods import Gaussian

from support import EXACT_LINEAR, LINE_X, LINE_Y, noisy_plane, with_gaps, with_ones

SHORT, LONG = MCMC(2, 20, 20, 8), MCMC(2, 1000, 100)
NEW = np.array([[-6.0], [0.5], [9.0]])
unmixed = pytest.mark.filterwarnings("ignore:The chains have not mixed")


def test_fixed_hyperparameters_give_the_exact_gaussian():
    fixed = EXACT_LINEAR | {"noise_std": 0.6, "prior_precision": 0.5}
    exact, sampled = (
        BayesianMLPRegressor(**fixed, inference=each).fit(LINE_X, LINE_Y)
        for each in ("laplace", LONG)
    )
    std = exact.predict_std(NEW, kind="epistemic")
    assert (abs(sampled.predict(NEW) - exact.predict(NEW)) < 0.1 * std).all()
    assert_allclose(sampled.predict_std(NEW, kind="epistemic"), std, rtol=0.07)
    covariances = (each.predict(NEW, return_cov=True)[1] for each in (sampled, exact))
    assert_allclose(*covariances, atol=0.1)
    assert sampled.log_evidence_ == exact.log_evidence_
    assert sampled.r_hat_ < 1.01
    assert sampled.effective_sample_size_ > 500
    assert np.isnan(exact.r_hat_)


@pytest.mark.slow
def test_free_hyperparameters_match_quadrature():
    model = BayesianMLPRegressor(**EXACT_LINEAR, prior="isotropic", inference=LONG)
    model.fit(LINE_X, LINE_Y)
    design, new, terms = with_ones(LINE_X), with_ones(NEW), []
    for noise in np.exp(np.linspace(-6, 5, 60)):
        for prior in np.exp(np.linspace(-6, 8, 40)):
            covariance = prior * design @ design.T + noise * np.eye(8)
            share = noise / LINE_Y.var()
            log_weight = stats.multivariate_normal.logpdf(LINE_Y, cov=covariance)
            log_weight += np.log(share / (1 + share) ** 2 * prior**0.5 / (1 + prior))
            posterior = np.linalg.inv(design.T @ design / noise + np.eye(2) / prior)
            std = np.sqrt(noise + np.vecdot(new @ posterior, new))
            terms.append((log_weight, new @ posterior @ design.T @ LINE_Y / noise, std))
    logs, means, stds = map(np.array, zip(*terms, strict=True))
    for level in (0.02, 0.3, 0.9):
        quantiles = model.predict_distribution(NEW).ppf(level)
        found = special.softmax(logs) @ stats.norm.cdf(quantiles, means, stds)
        assert_allclose(found, level, atol=0.08 * np.sqrt(level * (1 - level)))


def test_separable_classes_match_quadrature_where_the_gaussian_does_not():
    X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]]), np.array([0, 0, 1, 1])
    slopes, biases = np.meshgrid(*[np.linspace(-30, 30, 301)] * 2)
    logs = -special.log1p(np.exp((1 - 2 * y) * (slopes[..., None] * X[:, 0] + biases[..., None])))
    weights = special.softmax(logs.sum(axis=2) - 0.04 * (slopes**2 + biases**2) / 2)
    expected = np.sum(weights * special.expit(1.5 * slopes + biases))
    exact, sampled = (
        BayesianMLPClassifier(**EXACT_LINEAR, prior_precision=0.04, inference=each).fit(X, y)
        for each in ("laplace", LONG)
    )
    assert_allclose(sampled.predict_proba([[1.5]])[0, 1], expected, atol=0.01)
    assert exact.predict_proba([[1.5]])[0, 1] < expected - 0.05


@pytest.mark.slow
@unmixed
def test_simulation_based_calibration_of_a_tiny_network():
    """If the truth is drawn from the prior, its rank among the posterior's draws is uniform."""
    X, ranks = np.linspace(-2, 2, 8)[:, None], []
    settings = {"activation": "tanh", "standardize": False, "noise_std": 0.3, "prior_precision": 1}
    for seed in range(150):
        random = np.random.RandomState(seed)
        first, biases, second, (last, _) = random.randn(4, 2)
        truth = np.tanh(np.vstack([X, [[0.3], [2.4]]]) * first + biases) @ second + last
        model = BayesianMLPRegressor(2, **settings, inference=MCMC(1, 100, 50, 24), random_state=0)
        model.fit(X, truth[:8] + 0.3 * random.randn(8))
        draws = model.sample_y([[0.3], [2.4]], 200, random_state=seed, noise=False)
        ranks.append(((draws < truth[8:, None]).sum(axis=1) + random.rand(2)) / 201)
    for own in np.transpose(ranks):
        assert stats.kstest(own, "uniform").pvalue > 0.001
        assert 0.8 < 12 * own.var() < 1.2


@pytest.mark.parametrize("correlation", [0.0, 0.6, 0.9])
def test_the_effective_size_is_that_of_an_autoregression(correlation):
    noise = np.random.RandomState(0).randn(4, 4000, 10)
    r_hats, sizes = r_hat_and_size(signal.lfilter([1], [1, -correlation], noise, axis=1))
    assert_allclose(sizes.mean(), 16000 * (1 - correlation) / (1 + correlation), rtol=0.1)
    assert_allclose(r_hats, 1, atol=0.02)


def test_r_hat_sees_chains_that_differ_drift_or_stand_still():
    draws = np.random.RandomState(0).randn(2, 200, 3)
    draws[0, :, 0] += 2
    draws[:, :, 1] += np.linspace(0, 4, 200)
    draws[:, :, 2] = 1.0
    assert (r_hat_and_size(draws)[0] > 1.2).all()


def test_the_slice_sampler_keeps_a_skewed_density():
    random, points = np.random.default_rng(0), [np.ones(1)]
    for _ in range(3000):
        points.append(slice_step(lambda x: np.sum(3 * x - np.exp(x)), points[-1], 0.5, random))
    assert stats.kstest(np.exp(points[::3])[:, 0], stats.gamma(3).cdf).pvalue > 0.01


X, Y = noisy_plane(60)
Y = (Y - Y.mean()) / Y.std()
NUMBERS = {
    "student_t": ({"noise": "student_t"}, Y, {}),
    "laplace": ({"noise": "laplace"}, Y, {}),
    "integrated": ({"noise": Gaussian(integrate_scale=True)}, Y, {}),
    "heteroscedastic": ({"noise": "heteroscedastic"}, Y, {}),
    "mixture": ({"noise": "mixture"}, Y, {}),
    "log": ({"target_transform": "log"}, np.exp(Y), {}),
    "poisson": ({"noise": "poisson"}, np.round(np.exp(Y)), {"exposure": 2.0}),
    "negative_binomial": ({"noise": "negative_binomial"}, np.round(np.exp(Y)), {}),
    "gamma": ({"noise": "gamma"}, np.exp(Y), {}),
    "hurdle": ({"noise": "hurdle"}, np.exp(Y) * (np.arange(60) % 3 > 0), {}),
    "beta": ({"noise": "beta"}, special.expit(Y), {}),
    "censored": ({}, np.minimum(Y, 1), {"censored": Y > 1}),
    "two targets": ({}, np.column_stack([Y, np.roll(Y, 1)]), {}),
    "groups": ({}, Y + np.arange(60) % 6, {"groups": np.arange(60) % 6}),
    "errors": ({"prior": "weight_elimination"}, Y, {"y_std": 0.05}),
    "kronecker": ({"curvature": "kronecker", "prior": "ard"}, Y, {}),
    "pruned": ({"prune": "wald"}, Y, {}),
}


@unmixed
@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.slow
def test_the_methods_of_every_likelihood_agree(name):
    params, y, arguments = NUMBERS[name]
    model = BayesianMLPRegressor((), **params, inference=SHORT, random_state=0)
    model, new = model.fit(with_gaps(X, 0.02), y, **arguments), X[:3].copy()
    given, new[2, 0] = {n: v for n, v in arguments.items() if n == "exposure"}, np.nan
    mean, covariance = model.predict(new, return_cov=True, **given)
    distribution = model.predict_distribution(new, **given)
    assert_allclose(distribution.mean(), mean)
    assert_allclose(model.predict(new, **given), mean)
    assert_allclose(np.diagonal(covariance).T, distribution.var())
    draws = model.sample_y(new, 4000, random_state=0, **given)
    assert (abs(draws.mean(axis=-1) - mean) < 0.1 * distribution.std()).all()
    high = distribution.ppf(0.8)
    assert_allclose((draws <= high[..., None]).mean(axis=-1), distribution.cdf(high), atol=0.05)
    step = 1e-4 * np.eye(X.shape[1])[1]
    slopes = (
        model.predict(new[:2] + step, **given) - model.predict(new[:2] - step, **given)
    ) / 2e-4
    assert_allclose(model.predict_gradient(new[:2], **given)[..., 1], slopes, rtol=1e-3)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(new, **given), model.predict(new, **given)
    )


@unmixed
@pytest.mark.parametrize("output", ["softmax", "normalized", "ordinal", "heteroscedastic_ordinal"])
def test_the_methods_of_every_classifier_agree(output):
    labels = np.digitize(Y + np.random.RandomState(0).randn(60) / 2, [-0.5, 0.5])
    model = BayesianMLPClassifier(2, output=output, inference=SHORT, random_state=0)
    proba = model.fit(X, labels, groups=np.arange(60) % 5).predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert np.mean(proba.argmax(axis=1) == labels) > 0.6
    assert_allclose(model.predict_entropy(X), stats.entropy(proba, axis=1))
    assert_allclose(second_order_proba(model, X), proba)
    assert (model.predict_std(X) <= np.sqrt(proba * (1 - proba))).all()
    assert_allclose(model.predict_proba(X[7:9]), proba[7:9])


@pytest.mark.slow
def test_few_groups_leave_the_spread_of_a_new_one_uncertain():
    groups, random = np.arange(60) % 3, np.random.RandomState(0)
    y = np.array([-2.0, 0.5, 2.0])[groups] + 0.1 * random.randn(60)
    widths = []
    for inference in ("laplace", MCMC(2, 1000, 200)):
        model = BayesianMLPRegressor((), inference=inference, random_state=0)
        widths.append(np.diff(model.fit(X, y, groups=groups).predict_interval(X[:1], 0.99)))
        assert model.predict_std(X[:1], groups=groups[:1]) < 0.15
    assert widths[1] > 1.2 * widths[0]


def test_chains_that_have_not_mixed_say_so_and_a_seed_repeats_them():
    model = BayesianMLPRegressor(4, inference=MCMC(2, 10, 10, 1), random_state=0)
    predictions = []
    for rows in (slice(None), slice(None, None, -1)):
        with pytest.warns(ConvergenceWarning, match="have not mixed.*max_steps"):
            predictions.append(model.fit(pd.DataFrame(X[rows]), Y[rows]).predict(X))
    assert_array_equal(*predictions)
    assert "R-hat" in summary(model)
    assert np.isnan(model.set_params(inference="laplace").fit(X, Y).r_hat_)


def test_on_a_basis():
    x = np.linspace(0, 3, 80)[:, None]
    y = np.sin(2 * x[:, 0]) + 0.1 * np.random.RandomState(0).randn(80)
    exact, sampled = (
        BayesianBasisRegressor("legendre", inference=each, random_state=0).fit(x, y)
        for each in ("laplace", "mcmc")
    )
    assert_allclose(sampled.predict(x), exact.predict(x), atol=0.03)
    assert_allclose(sampled.predict_std(x), exact.predict_std(x), rtol=0.1)


@unmixed
@pytest.mark.slow
def test_a_pool_judges_chains_on_rows_that_they_did_not_see():
    X, y = noisy_plane(300)
    scores = [
        RestartEnsemble(BayesianMLPRegressor((), inference=each), random_state=0)
        .fit(with_gaps(X, 0.01), y)
        .log_predictive_density(*noisy_plane(300, seed=1))
        .mean()
        for each in ("laplace", SHORT)
    ]
    assert_allclose(*scores, atol=0.05)


@unmixed
@pytest.mark.slow
def test_the_search_keeps_the_chains_for_its_best_network():
    estimator = BayesianMLPRegressor(inference=SHORT, tol=0.1)
    search = EvidenceSearch(estimator, n_restarts=1, random_state=0).fit(X, Y)
    kinds = [params["inference"] for params in search.results_["params"]]
    assert kinds == ["laplace"] * (len(kinds) - 1) + [SHORT]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"inference": "nuts"}, "inference must be 'laplace', .*'mcmc'"),
        ({"inference": "mcmc", "kernel": "euclidean"}, "cannot have Markov chains"),
        ({"inference": "mcmc", "solver": "adam"}, "cannot have inference='mcmc'"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        BayesianMLPRegressor(**params).fit(X, Y)


def test_bad_sizes():
    with pytest.raises(ValueError, match="n_chains == 0"):
        MCMC(n_chains=0)
    with pytest.raises(MemoryError, match="fewer n_draws"):
        BayesianMLPRegressor((), inference=MCMC(n_draws=10**12)).fit(X, Y)
