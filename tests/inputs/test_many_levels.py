"""Columns whose levels are looked up, against dense matrices and mixed models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context

import skbayesbp as sk
from skbayesbp._core.data import Dataset
from skbayesbp._estimators.mlp_regressor import BayesianMLPRegressor
from skbayesbp._inference.exact import exact_curvature
from skbayesbp._priors.effects import PriorWithEffects

from support import finite_differences, random_objective, rows_of

PRECISION, NOISE = 0.7, 0.4
FIXED = {"standardize": False, "prior_precision": PRECISION, "noise_std": NOISE, "tol": 1e-9}


def shops(n_rows=400, n_levels=90, seed=0):
    """Each shop has an effect of sd 1, and a size that is the same in all its rows."""
    random = np.random.RandomState(seed)
    shop, (size, effect) = random.randint(n_levels, size=n_rows), random.randn(2, n_levels)
    X = pd.DataFrame({"x": random.randn(n_rows), "size": size[shop], "shop": shop.astype(str)})
    X["shop"] = "s" + X["shop"]
    return X, (X["x"] + X["size"]).to_numpy() + effect[shop] + NOISE * random.randn(n_rows)


def prior_covariance(X):
    """That of the linear model, as a Gaussian process. A gap is a level of its own."""
    numbers, total = X.select_dtypes("number").assign(one=1).to_numpy(), 0.0
    for _, column in X.select_dtypes(exclude="number").items():
        codes = np.where(column.isna(), -1 - np.arange(len(X)), pd.factorize(column)[0])
        total += codes[:, None] == codes
    return (numbers @ numbers.T + total) / PRECISION


def exact_answers(X, y, new):
    """Return the evidence, the leave-one-out densities, and the new rows' moments."""
    n, joint = len(X), prior_covariance(pd.concat([X, new]))
    joint += NOISE**2 * np.eye(len(joint))
    inverse = np.linalg.inv(joint[:n, :n])
    loo = stats.norm(0, np.diag(inverse) ** -0.5).logpdf(inverse @ y / np.diag(inverse))
    gain = joint[n:, :n] @ inverse
    evidence = stats.multivariate_normal(cov=joint[:n, :n]).logpdf(y)
    return evidence, loo, gain @ y, joint[n:, n:] - gain @ joint[:n, n:]


@pytest.mark.parametrize("curvature", ["gauss_newton", "exact"])
@pytest.mark.parametrize("n_gaps", [0, 30])
def test_one_column_is_exact_at_known_new_and_missing_levels(n_gaps, curvature):
    X, y = shops()
    X.loc[X.index < n_gaps, "shop"] = None
    new = X[-7:].assign(shop=["s1", "s1", "new", "new", "other", None, None])
    model = sk.BayesianMLPRegressor((), missing_indicators=False, curvature=curvature, **FIXED)
    model.fit(X, y)
    evidence, loo, mean, covariance = exact_answers(X, y, new)
    assert_allclose(model.log_evidence_, evidence)
    assert_allclose(model.loo_log_density_, loo, atol=1e-6)
    actual = model.predict(new, return_cov=True)
    assert_allclose(actual[0], mean, atol=1e-6)
    assert_allclose(actual[1], covariance, atol=1e-6)
    assert_allclose(np.cov(model.sample_y(new, 20_000)), covariance, atol=0.06)


@pytest.mark.parametrize("design", ["crossed", "nested", "sparse"])
def test_several_columns_have_the_exact_mean_and_nearly_its_error_bars(design):
    X, y = shops(*{"sparse": (400, 250)}.get(design, (1200, 200)))
    random, shop = np.random.RandomState(1), X["shop"].str[1:].astype(int)
    n_towns = 250 if design == "sparse" else 70
    town = shop % n_towns if design == "nested" else random.randint(n_towns, size=len(X))
    X, y = X.assign(town=[f"t{each}" for each in town]), y + random.randn(n_towns)[town]
    model = sk.BayesianMLPRegressor((), **FIXED).fit(X[50:], y[50:])
    _, loo, mean, covariance = exact_answers(X[50:], y[50:], X[:50])
    assert_allclose(model.predict(X[:50]), mean, atol=1e-3)
    ratios = model.predict_std(X[:50]) / np.sqrt(np.diag(covariance))
    assert np.median(ratios) == pytest.approx(1, abs=0.3 if design == "sparse" else 0.05)
    assert model.loo_log_density_.mean() == pytest.approx(
        loo.mean(), abs=0.4 if design == "sparse" else 0.05
    )


@pytest.mark.parametrize(("task", "completions"), [("regression", 1), (2, 3), (4, 1), (3, 2)])
def test_a_network_with_effects_against_dense_matrices(task, completions):
    objective, weights = random_objective(task, n_rows=20, completions=completions)
    network, rows = replace(objective.network, n_levels=(5,)), rows_of(objective)
    codes = (np.arange(20) % 5).repeat(completions)
    data = Dataset((replace(rows, inputs=np.column_stack([rows.inputs, codes])),))
    sizes, of_layers = {"shop": network.n_effects}, objective.prior
    prior = PriorWithEffects.start(lambda fixed: of_layers, sizes, None, network.n_weights)
    objective = replace(objective, network=network, prior=prior, data=data)
    weights = np.append(weights, np.random.RandomState(0).randn(network.n_effects))
    gradient = objective.cost_and_gradient(weights)[1]
    assert_allclose(gradient, finite_differences(objective.cost, weights), atol=1e-6)

    curvature = objective.curvature(weights)
    (jacobian,) = objective.fisher_jacobians(weights)
    dense = curvature.rows_of(jacobian)
    hessian = dense.T @ dense + np.diag(prior.precision_diagonal(weights))
    covariance = np.linalg.inv(hessian)
    assert_allclose(curvature.dense_inverse(), covariance, atol=1e-10)
    assert_allclose(curvature.inverse_diagonal, np.diag(covariance))
    assert_allclose(curvature.log_determinant, np.linalg.slogdet(hessian)[1])
    by_row = dense.reshape(20, -1, len(weights))
    actual = curvature.covariance_reader(20)(jacobian)
    assert_allclose(actual, by_row @ covariance @ by_row.mT, atol=1e-10)


def test_the_exact_hessian_of_a_network_with_effects():
    objective, weights = random_objective("regression", n_rows=20, hidden=(2,))
    network, rows = replace(objective.network, n_levels=(5,)), rows_of(objective)
    data = Dataset((replace(rows, inputs=np.column_stack([rows.inputs, np.arange(20) % 5])),))
    tight = objective.prior.with_precision(300 * objective.prior.precision)  # so it is positive
    prior = PriorWithEffects.start(lambda fixed: tight, {"shop": 10}, None, network.n_weights)
    objective = replace(objective, network=network, prior=prior, data=data)
    weights = np.append(weights, np.ones(10))
    hessian = finite_differences(lambda at: objective.cost_and_gradient(at)[1], weights)
    curvature, n_indefinite = exact_curvature(objective, weights)
    assert n_indefinite == 0
    assert_allclose(curvature.dense_inverse(), np.linalg.inv(hessian), atol=1e-7)


def test_the_evidence_finds_the_variances_and_errors_of_a_mixed_model():
    X, y = shops(1200, 200)
    peer = sm.MixedLM(y, sm.add_constant(X[["x", "size"]]), X["shop"]).fit()
    model, unit = sk.BayesianMLPRegressor((), tol=1e-6).fit(X, y), y.std()
    precision = dict(zip(model.prior_groups_, model.prior_precision_, strict=True))["shop levels"]
    assert_allclose(unit**2 / precision, peer.cov_re.iloc[0, 0], rtol=0.02)
    assert_allclose(model.noise_std_**2, peer.scale, rtol=0.01)
    stds = model.coefs_std_[0][:2, 0] * unit / X[["x", "size"]].std(ddof=0)
    assert_allclose(stds, peer.bse[["x", "size"]], rtol=0.02)
    assert_allclose(model.feature_importances_, 1 / 3, atol=0.04)


def test_levels_that_say_nothing_are_shrunk_away():
    X, _ = shops(1200, 200)
    y = X["x"] + NOISE * np.random.RandomState(1).randn(1200)
    model = sk.BayesianMLPRegressor(4, random_state=0).fit(X, y)
    assert model.predict(X.assign(x=0.0, size=0.0)).std() < 0.15 * NOISE


@pytest.mark.parametrize(
    "model",
    [
        sk.BayesianMLPRegressor(4),
        sk.BayesianMLPRegressor(4, noise="heteroscedastic", prior="ard"),
        sk.BayesianMLPRegressor(4, noise="student_t", input_encoding="piecewise"),
        sk.BayesianMLPRegressor(4, curvature="kronecker", direct_connections=True),
        sk.BayesianMLPRegressor(4, prune="wald"),
        sk.BayesianMLPRegressor(4, prior="weight_elimination"),
        sk.BayesianMLPRegressor((), prior=sk.priors.IntegratedScale(shape=1, rate=1)),
        sk.BayesianBasisRegressor("spline", prior="smoothness"),
        sk.RestartEnsemble(sk.BayesianMLPRegressor(3), n_restarts=2),
    ],
    ids=lambda model: " ".join(repr(model).split()),
)
def test_intervals_cover_at_known_and_new_levels(model):
    X, y = shops(2400, 600)
    X.loc[::40, "x"] = np.nan
    is_new = X["shop"].str[1:].astype(int) < 300
    is_test = (is_new | (X.index % 4 == 0)).to_numpy()
    model.set_params(random_state=0).fit(X[~is_test], y[~is_test])
    low, high = model.predict_interval(X).T
    for rows, widest in ((is_new, 4.2), (is_test & ~is_new, 2.3)):
        assert 0.84 < ((low < y) & (y < high))[rows].mean() < 0.96
        assert np.median((high - low)[rows]) < widest
    assert "shop (" in sk.inspection.summary(model)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_gain_from_the_levels(n_classes):
    X, y = shops(1500, 100)
    labels = y.argsort().argsort() * n_classes // len(y)
    scores = [
        sk.BayesianMLPClassifier(4, random_state=0)
        .fit(table[:1000], labels[:1000])
        .log_predictive_density(table[1000:], labels[1000:])
        .mean()
        for table in (X, X.drop(columns="shop"))
    ]
    assert scores[0] > scores[1] + 0.1


def test_counts_and_a_table_of_nothing_but_levels():
    X, y = shops(1000, 100)
    counts = np.random.RandomState(0).poisson(np.exp(1 + y / 3))
    model = sk.BayesianMLPRegressor(2, noise="poisson", random_state=0).fit(X[["shop"]], counts)
    means = pd.Series(counts).groupby(X["shop"]).transform("mean")
    assert np.corrcoef(model.predict(X[["shop"]]), means)[0, 1] > 0.97


def test_weights_are_repeats_and_the_order_of_rows_does_not_matter():
    X, y = shops()
    X.loc[:20, "shop"] = None
    weights = np.random.RandomState(0).randint(1, 3, len(y))
    rows = np.random.RandomState(0).permutation(np.arange(len(y)).repeat(weights))
    model = sk.BayesianMLPRegressor(2, random_state=0)
    expected = model.fit(X, y, weights).predict(X)
    assert_array_equal(model.fit(X.iloc[rows], y[rows]).predict(X), expected)


def test_fitted_precisions_can_be_passed_back_with_or_without_those_of_the_levels():
    X, y = shops()
    first = sk.BayesianMLPRegressor((), tol=1e-6).fit(X, y)
    for given in (first.prior_precision_, first.prior_precision_[:-1]):
        model = sk.BayesianMLPRegressor((), prior_precision=given, tol=1e-6).fit(X, y)
        assert_allclose(model.prior_precision_, first.prior_precision_, rtol=0.01)


def test_a_warm_start_survives_new_levels():
    X, y = shops(800, 150)
    model = sk.BayesianMLPRegressor(3, warm_start=True, random_state=0)
    assert model.fit(X[:300], y[:300]).fit(X, y).noise_std_ == pytest.approx(NOISE, rel=0.1)


def test_too_little_memory_uncouples_the_effects_and_the_summary_says_so():
    X, y = shops()
    with config_context(working_memory=0.002):
        model = sk.BayesianMLPRegressor((), **FIXED).fit(X, y)
    _, loo, mean, _ = exact_answers(X, y, X[:20])
    assert_allclose(model.predict(X[:20]), mean, atol=1e-3)
    assert model.loo_log_density_.mean() == pytest.approx(loo.mean(), abs=0.02)
    assert "uncorrelated" in sk.inspection.summary(model)


def test_a_new_level_warns_only_if_it_looks_like_a_known_one():
    X, y = shops()
    model = sk.BayesianMLPRegressor(()).fit(X, y)
    with pytest.warns(UserWarning, match=r"count as new: \['S1 '\] in column 'shop'"):
        model.predict(X[:2].assign(shop=["S1 ", "elsewhere"]))


def test_terms_that_name_a_level_keep_its_dummy():
    X, y = shops()
    basis = sk.bases.Conjunctions(terms=[{"shop=s1": True}])
    assert list(sk.BayesianBasisRegressor(basis).fit(X, y).input_names_) == ["shop=s1"]


def test_a_column_of_mostly_single_rows_is_a_category_if_enough_rows_share_a_level():
    random, album = (
        np.random.RandomState(0),
        np.minimum(np.arange(1500), 1200 + np.arange(1500) % 100),
    )
    X = pd.DataFrame({"album": [f"a{each}" for each in album]})
    y = random.randn(1300)[album] + 0.3 * random.randn(1500)
    assert BayesianMLPRegressor(()).fit(X, y).loo_log_density_[1200:].mean() > -0.7
    with pytest.raises(ValueError, match="looks like an identifier"):
        BayesianMLPRegressor(()).fit(X[:1320], y[:1320])
