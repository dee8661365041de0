"""Groups' effects, slopes and curves, against MixedLM and a dense Gaussian process."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    RestartEnsemble,
    metrics,
)
from skbayesbp.inspection import group_effects, summary

from support import with_gaps, with_ones


def visits(n_groups, slope_std=0.0, walk_std=0.0, seed=0, n_visits=8):
    """Return X, y and the groups. X has the time, and a column that is constant in each group."""
    random, shape = np.random.RandomState(seed), (n_groups, n_visits)
    time, trait = np.broadcast_arrays(np.arange(n_visits, dtype=float), random.randn(n_groups, 1))
    y = 0.5 * time + trait + random.randn(n_groups, 1) + 0.3 * random.randn(*shape)
    y += slope_std * random.randn(n_groups, 1) * time + walk_std * random.randn(*shape).cumsum(
        axis=1
    )
    groups = 1000 * seed + np.arange(n_groups).repeat(n_visits)
    return np.column_stack([time.ravel(), trait.ravel()]), y.ravel(), groups


def linear(**parameters):
    return BayesianMLPRegressor((), **{"tol": 1e-7} | parameters)


def coverage(model, X, y, groups):
    return metrics.interval_coverage(model, X, y, groups=groups)


def test_a_linear_model_has_the_variances_of_mixedlm():
    X, y, groups = (each[np.random.RandomState(0).rand(1200) < 0.8] for each in visits(150))
    reference, model = sm.MixedLM(y, with_ones(X), groups).fit(), linear().fit(X, y, groups=groups)
    assert list(model.group_stds_) == ["groups"]
    assert_allclose(model.group_stds_["groups"] ** 2, reference.cov_re[0, 0], rtol=0.02)
    assert_allclose(model.noise_std_**2, reference.scale, rtol=0.005)
    assert_allclose(model.predict(X, groups=groups), reference.fittedvalues, atol=0.01)
    assert_allclose(model.predict(X), reference.predict(with_ones(X)), atol=0.02)
    assert "Sd between groups" in summary(model)


def test_slopes_have_the_covariance_of_mixedlm():
    X, y, groups = visits(150, slope_std=0.3)
    reference = sm.MixedLM(y, with_ones(X), groups, with_ones(X[:, :1])).fit()
    model, times = linear().fit(X, y, groups=groups), with_ones(np.array([0.0, 3, 7]))
    assert list(model.group_stds_) == ["groups", "groups' slopes in x0"]
    _, covariance = model.predict(times * [1, 0], return_cov=True, groups=["new"] * 3)
    expected = times @ reference.cov_re @ times.T + reference.scale * np.eye(3)
    assert_allclose(covariance, expected, rtol=0.06)


@pytest.mark.parametrize("curvature", ["gauss_newton", "exact"])
def test_with_fixed_hyperparameters_it_is_the_dense_gaussian_process(curvature):
    X, y, groups = (each[np.arange(320) % 7 > 0] for each in visits(40, 0.3, 1.0))
    model = linear(noise_std=0.4, prior_precision=2.0, standardize=False, curvature=curvature)
    model.set_params(prior_precision=[2.0] * len(model.fit(X, y, groups=groups).prior_groups_))
    terms = model.fit(X, y, groups=groups)._model.inputs.groups
    assert len(terms.slopes) == 2
    # Within the training times, beyond them, and in a new group.
    X_new, new = np.array([[2.5, 0.1], [9, 0.1], [9, 1], [4, 1]]), np.array([3, 3, 99, 99])
    rows, labels = np.vstack([X, X_new]), np.append(groups, new)
    own = with_ones(terms.factors(rows))
    kernel = (with_ones(rows) @ with_ones(rows).T + own @ own.T * (labels[:, None] == labels)) / 2
    kernel, n = kernel + 0.16 * np.eye(len(rows)), len(y)
    assert_allclose(model.log_evidence_, stats.multivariate_normal(cov=kernel[:n, :n]).logpdf(y))
    inverse = np.linalg.inv(kernel[:n, :n])
    mean, covariance = model.predict(X_new, return_cov=True, groups=new)
    assert_allclose(mean, kernel[n:, :n] @ inverse @ y, rtol=1e-5)
    assert_allclose(covariance, kernel[n:, n:] - kernel[n:, :n] @ inverse @ kernel[:n, n:], 1e-5)
    loo = stats.norm.logpdf(inverse @ y / np.diag(inverse), 0, np.diag(inverse) ** -0.5)
    assert_allclose(model.loo_log_density_, loo, atol=1e-5)
    draws = model.sample_y(X_new, 40_000, groups=new)
    assert_allclose(np.cov(draws), covariance, atol=0.03 * covariance.max())


@pytest.mark.parametrize(
    "model", [BayesianMLPRegressor(8, random_state=0), BayesianBasisRegressor("legendre")]
)
def test_intervals_hold_for_new_groups_and_for_later_visits(model):
    (X, y, groups), new = visits(120, 0.2, 0.5, n_visits=10), visits(200, 0.2, 0.5, 1, 10)
    is_later = (X[:, 0] > 6) & (groups % 2 == 0)
    model.fit(X[~is_later], y[~is_later], groups=groups[~is_later])
    assert 0.85 < coverage(model, *new) < 0.95
    assert 0.83 < coverage(model, X[is_later], y[is_later], groups[is_later]) < 0.97
    known, unknown = (
        model.score(X[is_later], y[is_later], groups=g) for g in (groups[is_later], None)
    )
    assert known > unknown + 0.3


def test_a_network_does_not_learn_the_groups_from_their_constant_columns():
    (X, y, groups), (X_new, y_new, _) = visits(25, n_visits=30), visits(100, seed=1, n_visits=30)
    model = BayesianMLPRegressor(20, activation="tanh", random_state=0)
    assert coverage(model.fit(X, y), X_new, y_new, None) < 0.7
    assert coverage(model.fit(X, y, groups=groups), X_new, y_new, None) > 0.8


def test_classes_and_counts_have_effects_on_the_scale_of_their_link():
    random = np.random.RandomState(0)
    X, groups = with_gaps(random.randn(2000, 1), 0.02), np.arange(2000) // 20
    link = np.nan_to_num(X[:, 0]) / 2 + 0.8 * stats.zscore(random.randn(100))[groups]
    counts = linear(noise="poisson", tol=1e-4).fit(X, random.poisson(np.exp(link)), groups=groups)
    y = random.rand(2000) < special.expit(link)
    classes = BayesianMLPClassifier((), tol=1e-4).fit(X, y, groups=groups)
    assert_allclose([each.group_stds_["groups"] for each in (counts, classes)], 0.8, atol=0.15)
    assert classes.score(X, y, groups=groups) > classes.score(X, y) + 0.03
    assert classes.predict_std(X, groups=groups).mean() < classes.predict_std(X).mean()


def test_labels_order_and_weights_do_not_matter():
    X, y, groups = visits(12, 0.5)
    weights, labels = 1 + np.arange(96) % 2, np.array([f"p{g:02}" for g in groups], dtype=object)
    labels[:3] = None
    rows = np.random.RandomState(0).permutation(np.repeat(np.arange(96), weights))
    model = BayesianMLPRegressor(2, random_state=0).fit(X, y, weights, groups=labels)
    other = clone(model).fit(X[rows], y[rows], groups=pd.Series(labels[rows], dtype="category"))
    assert_array_equal(model.predict_std(X, groups=labels), other.predict_std(X, groups=labels))
    assert_allclose(
        model.predict_std(X[:3], groups=[None, "other", np.nan]), model.predict_std(X[:3])
    )


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3), KFold(3)])
def test_pools_take_groups(cv):
    (X, y, groups), new = visits(30), visits(100, seed=1)
    pool = RestartEnsemble(linear(tol=1e-3), n_restarts=1, cv=cv).fit(X, y, groups=groups)
    assert 0.8 < coverage(pool, *new) < 0.97
    assert pool.predict_std(X, groups=groups).max() < 0.5 < pool.predict_std(X).min()


@pytest.mark.slow
def test_the_search_covers_known_groups_and_new_ones():
    (X, y, groups), new = visits(100, n_visits=5), visits(200, seed=1, n_visits=5)
    seen = np.random.RandomState(0).rand(500) < 0.7
    search = EvidenceSearch(BayesianMLPRegressor(), random_state=0).fit(
        X[seen], y[seen], groups=groups[seen]
    )
    assert "param_kernel" in search.results_
    assert 0.83 < coverage(search, X[~seen], y[~seen], groups[~seen]) < 0.96
    assert 0.83 < coverage(search, *new) < 0.96
    assert_allclose(search.group_stds_["groups"], 1, atol=0.25)
    levels = pd.Series(y - X @ [0.5, 1]).groupby(groups).mean()
    assert (
        np.corrcoef(group_effects(search)["estimate"], levels[np.unique(groups[seen])])[0, 1] > 0.95
    )


def test_groups_are_routed_to_the_splitter_the_fit_and_the_scorer():
    X, y, groups = visits(20)
    with config_context(enable_metadata_routing=True):
        model, scorer = linear().set_fit_request(groups=True), metrics.neg_log_predictive_density
        scores = cross_val_score(
            model, X, y, cv=GroupKFold(2), scoring=scorer, params={"groups": groups}
        )
    train, test = next(GroupKFold(2).split(X, y, groups))
    assert_allclose(
        scores[0], scorer(model.fit(X[train], y[train], groups=groups[train]), X[test], y[test])
    )


def test_bad_groups_are_refused():
    X, y, groups = visits(5)
    with pytest.raises(ValueError, match="one label for each of the 40 rows"):
        linear().fit(X, y, groups=groups[:30])
    with pytest.raises(ValueError, match="at least 2 groups"):
        linear().fit(X, y, groups=0 * groups)
    both = pd.DataFrame({"patient": groups, "ward": groups % 2})
    with pytest.raises(ValueError, match=r"groupings \['patient', 'ward'\], but groups has"):
        linear().fit(X, y, groups=both).predict(X, groups=groups)
    with pytest.raises(ValueError, match="fitted with no groups"):
        linear().fit(X, y).predict(X, groups=groups)


def two_groupings(is_nested):
    random = np.random.RandomState(0)
    room = random.randint(60, size=500)
    school = room // 4 if is_nested else random.randint(15, size=500)
    X = random.randn(500, 1)
    y = X[:, 0] + random.randn(15)[school] + 0.7 * random.randn(60)[room] + 0.5 * random.randn(500)
    return X, y, pd.DataFrame({"school": school, "room": room})


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_two_groupings_have_the_variances_and_effects_of_mixedlm(is_nested):
    X, y, groups = two_groupings(is_nested)
    parts = {name: f"0 + C({name})" for name in groups}
    table = groups.assign(x=X, y=y)
    reference = sm.MixedLM.from_formula("y ~ x", table, groups=np.ones(500), vc_formula=parts).fit()
    model = BayesianMLPRegressor(()).fit(X, y, groups=groups)
    assert_allclose(
        [model.group_stds_[name] for name in sorted(groups)], reference.vcomp**0.5, rtol=0.06
    )
    effects = pd.DataFrame(group_effects(model))
    assert effects.grouping.tolist() == ["school"] * 15 + ["room"] * 60
    assert_allclose(effects.estimate, np.roll(reference.random_effects[1.0], 15), atol=0.06)
    assert_allclose(
        model.predict(X, groups=groups[["room", "school"]]),
        model.predict(X, groups=groups.to_numpy()),
    )


@pytest.mark.parametrize("is_nested", [False, True])
def test_two_groupings_at_fixed_hyperparameters_are_the_dense_gaussian_process(is_nested):
    X, y, groups = two_groupings(is_nested)
    groups.iloc[-3:] = [[3, 99], [99, 99], [99, 5]]
    model = linear(noise_std=0.5, prior_precision=[2.0] * 4, standardize=False).fit(
        X[:490], y[:490], groups=groups[:490]
    )
    same = sum(each[:, None] == each for each in groups.to_numpy().T)
    kernel = (with_ones(X) @ with_ones(X).T + same) / 2 + 0.25 * np.eye(500)
    assert_allclose(
        model.log_evidence_, stats.multivariate_normal(cov=kernel[:490, :490]).logpdf(y[:490])
    )
    inverse, across = np.linalg.inv(kernel[:490, :490]), kernel[490:, :490]
    mean, covariance = model.predict(X[490:], return_cov=True, groups=groups[490:])
    assert_allclose(mean, across @ inverse @ y[:490], atol=1e-5)
    assert_allclose(covariance, kernel[490:, 490:] - across @ inverse @ across.T, atol=1e-6)
    loo = stats.norm.logpdf(inverse @ y[:490] / np.diag(inverse), 0, np.diag(inverse) ** -0.5)
    assert_allclose(model.loo_log_density_, loo, atol=1e-4)
    of_schools = np.eye(15)[groups.school[:490]] / 2
    left = 0.5 - np.diag(of_schools.T @ inverse @ of_schools)
    assert_allclose(group_effects(model)["std"][:15] ** 2, left, rtol=1e-5)


@pytest.mark.parametrize("size", [2, 4, 10])
@pytest.mark.parametrize("is_binary", [False, True])
def test_small_clusters_have_the_spread_that_quadrature_gives(is_binary, size):
    random, groups = np.random.RandomState(0), np.arange(1200) // size
    X = random.randn(1200, 1)
    link = X[:, 0] / 2 + (1 + is_binary) * random.randn(1200 // size)[groups]
    y = (
        1 * (random.rand(1200) < special.expit(link))
        if is_binary
        else random.poisson(np.exp(link - 1))
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(50)

    def cost(point):
        f = point[0] + point[1] * X + point[2] * nodes
        logs = y[:, None] * f - (np.logaddexp(0, f) if is_binary else np.exp(f))
        return -special.logsumexp(logs.reshape(-1, size, 50).sum(axis=1), b=weights, axis=1).sum()

    model = BayesianMLPClassifier(()) if is_binary else BayesianMLPRegressor((), noise="poisson")
    spread = model.fit(X, y, groups=groups).group_stds_["groups"]
    assert_allclose(spread, optimize.minimize(cost, [0, 0.5, 1]).x[2], rtol=0.15)
