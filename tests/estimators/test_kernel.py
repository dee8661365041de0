"""The kernel as a model: what it learns, and what it reports."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, inspection
from skbayesbp._estimators.base import forget_rows
from skbayesbp._model.teaching import _errors
from skbayesbp._posteriors import kernel as posteriors
from skbayesbp._posteriors.partition import Partition

from support import noisy_surface

METRICS = pytest.mark.parametrize("metric", ["euclidean", "cityblock", ("euclidean", "cityblock")])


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
    for name, rows in {"_ONE_REGION": 100, "_PER_REGION": 100, "_N_INDUCING": 40}.items():
        monkeypatch.setattr(posteriors, name, rows)
    local = BayesianMLPRegressor(kernel="euclidean").fit(X, y)
    assert len(local._model.posterior.layout.partition) == 4
    scores = [each.log_predictive_density(*test).mean() for each in (exact, local)]
    assert abs(scores[0] - scores[1]) < 0.02
    assert_allclose(local.predict_std(test[0])[:1], local.predict_std(test[0][:1]))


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
    assert "Gaussian process" in inspection.summary(model)


def test_two_targets_get_error_bars_of_their_own():
    def table(n_rows, seed):
        X, y = noisy_surface(n_rows, seed)
        return X, np.column_stack([y, 100 * (y + np.random.RandomState(seed + 9).randn(n_rows))])

    model, (X, y) = BayesianMLPRegressor(kernel="euclidean").fit(*table(300, 0)), table(1000, 1)
    bounds = model.predict_interval(X)
    assert_allclose(((bounds[..., 0] < y) & (y < bounds[..., 1])).mean(axis=0), 0.9, atol=0.05)
    draws = model.sample_y(X[:4], 4000, random_state=0, noise=False)
    assert_allclose(draws.std(axis=-1), model.predict_std(X[:4], "epistemic"), rtol=0.06)


def test_exact_repeats_earn_no_density_that_grows_without_bound():
    random = np.random.RandomState(0)
    X, y = random.randn(200, 2), random.randn(200)
    rows = [*range(200), *range(60)]
    model = BayesianMLPRegressor(kernel="euclidean").fit(X[rows], y[rows])
    assert model.log_predictive_density(X, y).max() < 1
    assert_allclose(model.predict_std(random.randn(50, 2)), 1, atol=0.2)


def test_a_difference_of_two_columns_is_followed_across_the_axes():
    X = np.random.RandomState(0).randn(1300, 4)
    y = np.sin(3 * (X[:, 0] - X[:, 1] + X[:, 2])) + 0.1 * np.random.RandomState(1).randn(1300)
    model = BayesianMLPRegressor(kernel="euclidean").fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.9


def test_the_evidence_prefers_a_line_for_a_line_and_the_kernel_for_a_surface():
    X, y = noisy_surface(150)
    line = X[:, 0] + 0.3 * np.random.RandomState(0).randn(150)
    models = BayesianMLPRegressor(()), BayesianMLPRegressor(kernel="euclidean")
    (of_line, by_kernel), (of_plane, bent) = (
        [m.fit(X, t).log_evidence_ for m in models] for t in (line, y)
    )
    assert of_line - 10 < by_kernel < of_line
    assert bent > of_plane + 50


def test_groups_get_their_spread_and_a_new_one_a_wider_interval():
    random = np.random.RandomState(0)
    X, groups = random.randn(400, 1), random.randint(50, size=400)
    effects = random.randn(50)
    y = np.sin(2 * X[:, 0]) + 2 * effects[groups] + 0.3 * random.randn(400)
    model = BayesianMLPRegressor(kernel="euclidean").fit(X, y, groups=groups)
    assert_allclose(model.group_stds_["groups"], 2 * effects.std(), rtol=0.2)
    known, new = model.predict_std(X[:2], groups=[groups[0], 99])
    assert known < 0.5 < 1.5 < new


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
        {"prior": "ard"},
        {"prior_precision": np.ones(2)},
        {"solver": "adam"},
        {"warm_start": True},
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(option):
    with pytest.raises(ValueError, match=f"kernel='euclidean' cannot have {next(iter(option))}="):
        BayesianMLPRegressor(kernel="euclidean", **option).fit(*noisy_surface(20))


def test_what_needs_weights_says_so():
    X, y = noisy_surface(20)
    model = BayesianMLPRegressor(kernel="cityblock")
    with pytest.raises(ValueError, match="posterior over all the weights"):
        inspection.information_criteria(model.fit(X, y))


def test_regressed_labels_serve_many_classes_and_have_no_evidence():
    X, y = make_blobs(900, n_features=4, centers=30, cluster_std=0.7, random_state=0)
    model = BayesianMLPClassifier(kernel="euclidean", inference="least_squares", max_iter=20)
    assert model.fit(X[:450], y[:450]).log_predictive_density(X[450:], y[450:]).mean() > -0.15
    assert np.isnan(model.log_evidence_)
    forget_rows(model)
    assert model.score(X[450:], y[450:]) > 0.95
    draws = model.sample_proba(X[450:460], 2000, random_state=0)
    assert_allclose(draws.mean(axis=2), model.predict_proba(X[450:460]), atol=0.03)


def test_a_trend_that_has_bent_goes_on_as_it_ended_and_ever_less_surely():
    day = np.arange(400)
    X = pd.DataFrame({"date": pd.date_range("2020", periods=len(day))})
    y = np.abs(day - 150) / 10 + 0.3 * np.random.RandomState(0).randn(len(day))
    model = BayesianMLPRegressor(kernel="euclidean").fit(X[:300], y[:300])
    mean, std = model.predict(X[300:], return_std=True)
    assert np.abs(mean - y[300:]).mean() < 2.5  # a straight line through all the rows errs by 12
    assert std[-1] > 3 * std[0]


def test_noise_is_not_passed_off_as_function_where_rows_never_meet():
    random = np.random.RandomState(0)
    X = random.rand(300, 3)
    y = np.sign(np.sin(20 * X)).sum(axis=1)
    model = BayesianMLPRegressor(kernel="cityblock").fit(X, y)
    assert model.predict_std(X).min() > 0.05 * np.median(model.predict_std(random.rand(50, 3)))


def test_detail_that_is_larger_on_one_side_gets_wider_intervals_there():
    random = np.random.RandomState(0)
    X = random.rand(1400, 2)
    is_wild = X[:, 0] > 0.5
    y = np.where(is_wild, 1, 0.1) * np.sin(25 * X[:, 0]) * np.sign(np.sin(25 * X[:, 1]))
    model = BayesianMLPRegressor(kernel="cityblock", noise="heteroscedastic").fit(X[:300], y[:300])
    std = model.predict_std(X[300:], "epistemic")
    assert np.median(std[is_wild[300:]]) > 2 * np.median(std[~is_wild[300:]])
    draws = model.sample_y(X[300:304], 4000, random_state=0, noise=False)
    assert_allclose(draws.std(axis=1), std[:4], rtol=0.06)


def test_one_row_that_errs_more_than_any_before_is_not_ruled_out():
    X, y = noisy_surface(200)
    model = BayesianMLPRegressor(kernel="euclidean", noise="heteroscedastic").fit(X, y)
    mean, std = model.predict(X[:20], return_std=True)
    assert np.median(model.log_predictive_density(X[:20], mean + 12 * std)) > -30  # not -70


@pytest.mark.parametrize(("constant", "factor"), [(1.0, 0.0), (0.0, 0.5), (0.3, 0.1)])
def test_a_students_errors_may_follow_the_kernels_variance(constant, factor):
    random = np.random.RandomState(0)
    variances = np.exp(2 * random.randn(20_000, 1))
    true = constant + factor * variances
    a, b = _errors(true * random.randn(20_000, 1) ** 2, variances)
    assert np.median(abs(np.log((a + b * variances) / true))) < 0.15


def test_a_euclidean_kernel_has_no_corners():
    X = np.random.RandomState(0).uniform(-1, 1, (20, 1))
    model, grid = BayesianMLPRegressor(kernel="euclidean"), np.linspace(-0.8, 0.8, 50)[:, None]
    slopes = model.fit(X, np.sin(3 * X[:, 0])).predict_gradient(grid)
    assert_allclose(slopes, 3 * np.cos(3 * grid), atol=0.1)


def test_the_layers_read_a_time_where_it_interacts():
    random = np.random.RandomState(0)
    days, load = random.randint(700, size=400), random.randn(400)
    X = pd.DataFrame({"day": pd.Timestamp("2021") + pd.to_timedelta(days, "D"), "load": load})
    signal = np.where(X["day"].dt.day_of_week > 4, load, -load)
    model = BayesianMLPRegressor(kernel=("euclidean", "cityblock"))
    model.fit(X[:200], signal[:200] + 0.2 * random.randn(200))
    assert model.score(X[200:], signal[200:]) > 0.9
