"""The infinitely wide layer, against dense algebra and scikit-learn's Gaussian process."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, inspection
from skbayesbp._core.data import Targets
from skbayesbp._families.categorical import Categorical
from skbayesbp._inference import kernel_sites
from skbayesbp._inference.class_link import fitted_link
from skbayesbp._inference.kernel_evidence import KernelEvidence
from skbayesbp._inference.kernel_sites import Conditioned, Sites
from skbayesbp._posteriors.local_scale import local_sizes, neighbour_weights
from skbayesbp._posteriors.partition import Partition
from skbayesbp._terms.kernel import RoughKernel

from support import finite_differences, noisy_surface

METRICS = pytest.mark.parametrize("metric", ["euclidean", "cityblock"])


def mixed_rows(n_rows, seed=0):
    """Three inputs, and the position of a level that is looked up."""
    random = np.random.RandomState(seed)
    return np.column_stack([random.randn(n_rows, 3), random.randint(-1, 4, n_rows)])


def mixed_kernel(power=0.6):
    return RoughKernel(np.array([0.3, 0.5, 0.2, 0.1]), np.array([False, True, False]), power, 0.7)


def test_the_kernel_adds_squares_absolute_values_and_steps():
    left, right = np.array([[0, 0, 0, 2.0], [0, 0, 0, -1.0]]), np.array([[1, -2, 3, 2.0]])
    distances = 0.3 + 0.5 * 2 + 0.2 * 9 + np.array([[0], [0.4]])
    assert_allclose(mixed_kernel()(left, right), np.exp(-(distances**0.6)) + 0.7)
    assert_allclose(mixed_kernel().distances(left[1:], left[1:]), 0.4)  # two unknown levels


def test_rows_that_nearly_coincide_keep_their_distance():
    rows = 1e3 + 1e-6 * np.random.RandomState(0).randn(5, 2)
    kernel = RoughKernel(np.ones(2), np.zeros(2, bool), 0.25, 1.0)
    assert_allclose(kernel.distances(rows, rows), cdist(rows, rows, "sqeuclidean"), rtol=1e-9)


@pytest.mark.parametrize("power", [0.3, 0.6, 1.0])
def test_random_units_have_the_kernel_as_their_covariance(power, monkeypatch):
    monkeypatch.setattr("skbayesbp._terms.kernel.N_UNITS", 2**17)
    rows, kernel = np.abs(mixed_rows(10)), mixed_kernel(power)
    assert_allclose(kernel.units(rows) @ kernel.units(rows).T, kernel(rows, rows), atol=0.012)


@pytest.mark.parametrize("learns_power", [False, True])
def test_the_evidence_is_a_gaussian_density_with_that_gradient(learns_power):
    random, rows = np.random.RandomState(0), mixed_rows(25)
    values, factors = random.randn(25, 2), random.uniform(0.5, 2, 25)
    groups, is_absolute = np.array([0, 1, 0, 2]), np.array([False, True, False])
    evidence = KernelEvidence(rows, values, factors, groups, is_absolute, learns_power)
    vector = evidence.start + random.randn(6) / 2
    kernel, noise = evidence.kernel_at(vector)
    covariance = kernel.of_distances(kernel.among(rows)) + np.diag(noise * factors)
    density = stats.multivariate_normal(cov=np.exp(vector[-3]) * covariance).logpdf(values.T)
    assert_allclose(evidence.energy_and_gradient(vector)[0], -density.sum())
    slopes = finite_differences(lambda each: evidence.cost_and_gradient(each)[0], vector)
    assert_allclose(evidence.cost_and_gradient(vector)[1], np.ravel(slopes), atol=1e-5)


def test_the_posterior_is_scikit_learns():
    (X, y), new, lengths = noisy_surface(50), noisy_surface(9, seed=1)[0], np.array([0.8, 2.0])
    kernel = RoughKernel(lengths**-2, np.zeros(2, bool), 0.5, 0.3)
    sites = Sites.of(X, y[:, None], np.ones(50), np.ones(50))
    posterior = Conditioned.of(kernel, sites, 0.1, 1.0).posterior
    theirs = kernels.Matern(lengths, nu=0.5) + kernels.ConstantKernel(0.3)
    process = GaussianProcessRegressor(theirs, alpha=0.1, optimizer=None).fit(X, y)
    mean, covariance = process.predict(new, return_cov=True)
    assert_allclose(posterior.mean(new)[:, 0], mean)
    assert_allclose(posterior.moments(new)[1].ravel(), covariance.diagonal())
    factors = posterior.factors(new)[:, 0]
    assert_allclose((factors**2).sum(axis=1), covariance.diagonal())
    assert_allclose(factors @ factors.T, covariance, atol=0.15 * covariance.max())


def test_leaving_out_one_repeat_matches_a_dense_refit():
    random, kernel = np.random.RandomState(0), mixed_kernel()
    rows = np.abs(mixed_rows(12))[[*range(12), 0, 0, 1, 2]]
    y = random.randn(12)[[*range(12), 0, 0, 1, 2], None] + 0.1 * random.randn(16, 1)
    fit = Conditioned.of(kernel, Sites.of(rows, y, np.ones(16), np.ones(16)), 0.5, 1.0)
    shared = fit.posterior.site_variance
    assert shared > 0.1
    covariance = kernel(rows, rows) + shared * (cdist(rows, rows) == 0) + fit.scatter * np.eye(16)
    inverse = np.linalg.inv(covariance)
    mean, variance = fit.without(y, np.ones(16))
    assert_allclose(mean, y - inverse @ y / inverse.diagonal()[:, None])
    is_alone = (cdist(rows, rows) == 0).sum(axis=1) == 1
    assert_allclose(variance + fit.scatter + shared * is_alone, 1 / inverse.diagonal())
    assert_allclose(fit.posterior.mean(rows), y - fit.scatter * inverse @ y)


def test_what_neighbours_foretell_of_a_site_does_not_depend_on_its_own_target():
    (X, y), kernel = noisy_surface(30), RoughKernel(np.ones(2), np.zeros(2, bool), 0.5, 1.0)

    def conditioned(X, y):
        ones = np.ones(len(y))
        return Conditioned.of(kernel, Sites.of(X, y[:, None], ones, ones), 0.1, 1.0)

    def absolute_sizes(fit):
        return np.abs(fit.posterior.coefficients[:, 0]) / np.sqrt(fit.inverse_diagonal)

    whole, rest = conditioned(X, y), conditioned(X[1:], y[1:])
    weights = neighbour_weights(kernel.distances(X[:1], rest.sites.inputs))
    expected = local_sizes(weights @ absolute_sizes(rest) / absolute_sizes(whole).mean(), weights)
    assert_allclose(whole.error_sizes()[1][whole.sites.of_rows[0]], expected[0])


@pytest.mark.parametrize(("growth", "least_gain"), [(0.0, -0.01), (1.0, 0.08)])
def test_varying_noise_is_followed_and_constant_noise_costs_little(growth, least_gain):
    random = np.random.RandomState(0)
    X = random.uniform(0, 1, (3000, 2))
    y = X.sum(axis=1) + (0.1 + growth * X[:, 0]) * random.randn(3000)
    constant, model = (
        BayesianMLPRegressor(kernel="euclidean", noise=noise).fit(X[:600], y[:600])
        for noise in ("gaussian", "heteroscedastic")
    )
    old, new = (each.log_predictive_density(X[600:], y[600:]).mean() for each in (constant, model))
    assert new > old + least_gain
    draws = model.sample_y(X[600:604], 4000, random_state=0)
    assert_allclose(draws.std(axis=1), model.predict_std(X[600:604]), rtol=0.06)


def test_a_partition_halves_its_rows_until_they_are_few():
    rows = np.eye(100)  # which any principal axis alone would pile on one plane
    regions = Partition.of(rows, np.ones(100), 30).regions_of(rows)
    assert_array_equal(np.bincount(regions), [25] * 4)


def test_regions_predict_almost_as_well_as_one_exact_kernel(monkeypatch):
    (X, y), test = noisy_surface(400), noisy_surface(500, seed=1)
    exact = BayesianMLPRegressor(kernel="euclidean").fit(X, y)
    monkeypatch.setattr(kernel_sites, "_MOST_SITES", 100)
    local = BayesianMLPRegressor(kernel="euclidean").fit(X, y)
    assert len(local._model.posterior.partition) == 4
    scores = [each.log_predictive_density(*test).mean() for each in (exact, local)]
    assert scores[0] > scores[1] > scores[0] - 0.15
    assert_allclose(local.predict_std(test[0])[:1], local.predict_std(test[0][:1]))


def test_the_link_recovers_a_logistic_law():
    random = np.random.RandomState(0)
    mean = random.randn(20_000, 1)
    labels = random.rand(20_000) < special.expit(2.5 * mean[:, 0] - 1)
    targets = Targets(np.eye(2)[1 * labels], np.ones((20_000, 1)))
    link = fitted_link(Categorical.for_classes(2), mean, np.zeros(20_000), targets)
    assert_allclose([link.slope, *link.intercepts], [2.5, -1], atol=0.1)


@METRICS
def test_error_bars_cover_and_idle_columns_are_switched_off(metric):
    def table(n_rows, seed):
        X, y = noisy_surface(n_rows, seed)
        return np.column_stack([X, np.random.RandomState(seed + 9).randn(n_rows)]), y

    (X, y), (X_test, y_test) = table(300, 0), table(1000, 1)
    model = BayesianMLPRegressor(kernel=metric).fit(X, y)
    lower, upper = model.predict_interval(X_test).T
    assert model.score(X_test, y_test) > 0.95
    assert 0.86 < np.mean((lower < y_test) & (y_test < upper)) < 0.96
    assert model.feature_importances_[2] < 0.05
    assert model.prior_precision_.argmax() == 2
    assert "3 - infinite - 1" in inspection.summary(model)


def test_two_targets_get_error_bars_of_their_own():
    def table(n_rows, seed):
        X, y = noisy_surface(n_rows, seed)
        return X, np.column_stack([y, 100 * (y + np.random.RandomState(seed + 9).randn(n_rows))])

    model, (X, y) = BayesianMLPRegressor(kernel="euclidean").fit(*table(300, 0)), table(1000, 1)
    bounds = model.predict_interval(X)
    assert_allclose(((bounds[..., 0] < y) & (y < bounds[..., 1])).mean(axis=0), 0.9, atol=0.05)
    draws = model.sample_y(X[:4], 4000, random_state=0, noise=False)
    assert_allclose(draws.std(axis=-1), model.predict_std(X[:4], "epistemic"), rtol=0.06)


def test_repeats_are_remembered_without_a_density_that_grows_without_bound():
    random = np.random.RandomState(0)
    X, y = random.randn(200, 2), random.randn(200)
    rows = [*range(200), *range(60)]
    model = BayesianMLPRegressor(kernel="euclidean").fit(X[rows], y[rows])
    assert_allclose(model.predict(X), y, atol=0.15)
    assert model.log_predictive_density(X, y).max() < 1
    assert_allclose(model.predict_std(random.randn(50, 2)), 1, atol=0.2)


def test_equal_weights_are_not_taken_for_repeats():
    X, y = noisy_surface(60)
    plain, weighted = (
        BayesianMLPRegressor(kernel="euclidean").fit(X, y, np.full(60, each)) for each in (1, 7)
    )
    assert_allclose(plain.predict_interval(X), weighted.predict_interval(X), rtol=1e-4)


@METRICS
def test_class_probabilities_come_near_the_truth(metric):
    centres = np.array([[0, 0], [2, 0], [0, 2]])
    X, y = make_blobs(1400, centers=centres, random_state=0)
    model = BayesianMLPClassifier(kernel=metric).fit(X[:400], y[:400])
    truth = special.log_softmax(-cdist(X[400:], centres, "sqeuclidean") / 2, axis=1)
    ideal = np.take_along_axis(truth, y[400:, None], axis=1).mean()
    assert model.log_predictive_density(X[400:], y[400:]).mean() > ideal - 0.05


def test_gaps_and_many_levels():
    random = np.random.RandomState(0)
    shop, effects = random.randint(80, size=600), random.randn(80)
    X = pd.DataFrame({"x": random.randn(600), "shop": [f"s{each}" for each in shop]})
    y = X.x.to_numpy() + effects[shop] + 0.1 * random.randn(600)
    X.loc[::20, "x"] = np.nan
    model = BayesianMLPRegressor(kernel="euclidean").fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.8
    rows = pd.DataFrame({"x": [0.0, 0.0], "shop": ["s1", "new"]})
    known, new = model.predict_std(rows, "epistemic")
    assert new > 2 * known
    assert_allclose(model.predict_gradient(rows)[0, 0], 1, atol=0.5)


def test_the_factor_is_not_saved():
    X, y = noisy_surface(400)
    model = BayesianMLPRegressor(kernel="euclidean").fit(X, y)
    std = model.predict_std(X)
    saved = pickle.dumps(model)
    assert len(saved) < 400 * 400
    assert_array_equal(pickle.loads(saved).predict_std(X), std)


@pytest.mark.parametrize(
    "option",
    [
        {"noise": "student_t"},
        {"prior": "ard"},
        {"prior_precision": np.ones(2)},
        {"solver": "adam"},
        {"warm_start": True},
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(option):
    with pytest.raises(ValueError, match=f"kernel='euclidean' cannot have {next(iter(option))}="):
        BayesianMLPRegressor(kernel="euclidean", **option).fit(*noisy_surface(20))


def test_what_needs_weights_or_measurement_errors_says_so():
    X, y = noisy_surface(20)
    model = BayesianMLPRegressor(kernel="cityblock")
    with pytest.raises(ValueError, match="takes no y_std"):
        model.fit(X, y, y_std=0.1)
    with pytest.raises(ValueError, match="posterior over all the weights"):
        inspection.information_criteria(model.fit(X, y))
