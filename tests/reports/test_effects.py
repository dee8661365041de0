from itertools import combinations, permutations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    ExtrapolationWarning,
    RestartEnsemble,
    plot,
)
from skbayesbp.inference import MCMC
from skbayesbp.inspection import (
    _probe,
    effect,
    explain,
    importances,
    interactions,
    sample_prior,
    weight_posterior,
)

from support import EXACT_LINEAR, with_ones

RANDOM = np.random.RandomState(0)
X, NOISE = RANDOM.uniform(-1, 1, (200, 4)), RANDOM.randn(200)
PLANE = X @ [3, -2, 1, 0] + 0.5 * NOISE
TWISTED = 2 * X[:, 0] * X[:, 2] + np.sin(3 * X[:, 1]) + 0.1 * NOISE
RAW = pd.DataFrame(
    {
        "$ per $": np.where(np.arange(200) % 20, X[:, 0], np.nan),
        "site": np.array(["$a_$", "b", "c"])[np.arange(200) % 3],
        "day": pd.date_range("2024-01-01", periods=200),
        "flag": X[:, 1] > 0,
    }
)
RAW_Y = X[:, 0] + 2.0 * (RAW.site == "b") + np.arange(200) / 100 + 0.1 * NOISE


@pytest.fixture(scope="module")
def linear():
    return BayesianMLPRegressor(**EXACT_LINEAR, noise_std=0.5, prior_precision=0.1).fit(X, PLANE)


@pytest.fixture(scope="module")
def network():
    return BayesianMLPRegressor(10, activation="tanh", random_state=0).fit(X, TWISTED)


@pytest.fixture(scope="module")
def of_raw():
    return BayesianMLPRegressor(()).fit(RAW, RAW_Y)


def closed_form():
    design = with_ones(X)
    hessian = design.T @ design / 0.25 + 0.1 * np.eye(5)
    return np.linalg.solve(hessian, design.T @ PLANE / 0.25), np.linalg.inv(hessian)


def test_the_weights_posterior_is_the_closed_form(linear):
    (mean, covariance), found = closed_form(), weight_posterior(linear)
    assert_allclose(found.mean, mean, atol=1e-6)
    assert_allclose(found.covariance, covariance)
    assert_allclose(found.hessian @ covariance, np.eye(5), atol=1e-10)
    assert found.names[[0, -1]].tolist() == ["coefs_[0][0, 0]", "intercepts_[0][0]"]


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(4, prune="wald", random_state=0),
        BayesianMLPRegressor(3, curvature="kronecker", direct_connections=True, random_state=0),
        BayesianBasisRegressor("spline", prior="smoothness"),
    ],
)
def test_the_weights_are_laid_out_as_their_names_say(model):
    found = weight_posterior(model.fit(X, PLANE))
    assert_allclose([eval(name, vars(model).copy()) for name in found.names], found.mean)
    stds = [eval(name.replace("_[", "_std_["), vars(model).copy()) for name in found.names]
    assert_allclose(np.sqrt(np.diag(found.covariance)), stds)


def test_functions_from_the_prior(linear):
    design = with_ones(X[:3])
    assert_allclose(np.cov(sample_prior(linear, X[:3], 5000)), 10 * design @ design.T, atol=1.5)
    classifier = BayesianMLPClassifier(3, random_state=0).fit(X, PLANE > 2)
    proba = sample_prior(classifier, X[:3], 2000)
    assert_allclose(proba.mean(axis=2), 0.5, atol=0.05)
    assert_allclose(sample_prior(classifier, X[1:2], 2000), proba[1:2])
    with pytest.raises(ValueError, match="not Gaussian"):
        sample_prior(BayesianMLPRegressor((), prior="weight_elimination").fit(X, PLANE), X)


@pytest.mark.parametrize("method", ["partial", "accumulated"])
def test_a_linear_effect_and_its_band(linear, method):
    curve, (mean, covariance) = effect(linear, X, 1, method=method, max_samples=200), closed_form()
    rows = np.tile(with_ones(X).mean(axis=0), (40, 1))
    rows[:, 1] = np.linspace(X[:, 1].min(), X[:, 1].max(), 40)
    assert_allclose(curve.grid, rows[:, 1])
    assert_allclose(curve.mean, rows @ mean, atol=0.01 if method == "accumulated" else 1e-6)
    widths = 2 * stats.norm.ppf(0.95) * np.sqrt(np.vecdot(rows @ covariance, rows))
    assert_allclose(curve.high - curve.low, widths, rtol=0.15)


def test_it_is_scikit_learns_partial_dependence(network):
    theirs = partial_dependence(network, X[:50], [1], grid_resolution=5)
    ours = effect(network, X[:50], 1, grid=theirs.grid_values[0])
    assert_allclose(ours.mean, theirs.average[0])


def test_accumulated_effects_stay_where_correlated_rows_lie():
    pair = np.column_stack([X[:, 0], X[:, 0] + 0.05 * X[:, 1]])
    model = BayesianMLPRegressor(4, activation="tanh", random_state=0)
    model.fit(pair, pair[:, 0] ** 2 + 0.01 * NOISE)
    curve = effect(model, pair, 0, method="accumulated")
    near = abs(pair[:, 0] - curve.grid[:, None]).argsort(axis=1)[:, :5]
    rows = np.column_stack([curve.grid, pair[near, 1].mean(axis=1)])
    assert_allclose(
        np.gradient(curve.mean, curve.grid), model.predict_gradient(rows)[:, 0], atol=0.1
    )


def test_a_junk_column_is_flat_and_the_true_pair_leads(network):
    curve = effect(network, X, 3, coverage=0.99)
    assert curve.low.max() < curve.high.min()
    found = interactions(network, X)
    assert found.pairs[0] == ("x0", "x2")
    assert abs(found.strengths[0] - 2 / 3) < 3 * found.stds[0] < 0.3
    assert found.strengths[1] < 0.1


def test_a_plane_has_no_interactions(linear):
    found = interactions(linear, X)
    assert set(found.pairs) == set(combinations(["x0", "x1", "x2", "x3"], 2))
    assert_allclose([found.strengths, found.stds], 0, atol=1e-10)


def test_many_columns_are_cut_to_the_ten_that_matter():
    wide = np.random.RandomState(0).randn(100, 13)
    model = BayesianMLPRegressor(()).fit(wide, wide[:, 3:].sum(axis=1) + 0.1 * NOISE[:100])
    assert set(np.ravel(interactions(model, wide).pairs)) == {f"x{j}" for j in range(3, 13)}


def test_linear_attributions_are_the_closed_form(linear):
    found, (mean, covariance) = explain(linear, X[:5], X[50:60]), closed_form()
    offsets = X[:5] - X[50:60].mean(axis=0)
    assert_allclose(found.values, offsets * mean[:4], atol=1e-6)
    assert_allclose(found.stds, abs(offsets) * np.sqrt(np.diag(covariance)[:4]), rtol=0.12)
    assert_allclose(found.baseline, linear.predict(X[50:60]).mean())


def test_attributions_are_shapley_values_in_batches_of_any_size(network, monkeypatch):
    exact = np.zeros(4)
    for turns in permutations(range(4)):
        path = np.where(np.array(turns) < np.arange(5)[:, None], X[0], X[1])
        exact += np.diff(network.predict(path))[list(turns)] / 24
    whole = explain(network, X[[0, 2]], X[1:2])
    assert_allclose(whole.values[0], exact, atol=0.01)
    monkeypatch.setattr(_probe, "_VALUES_PER_BATCH", 50_000)
    cut = explain(network, X[[0, 2]], X[1:2])
    assert_allclose([cut.values, cut.stds], [whole.values, whole.stds], atol=1e-12)


@pytest.mark.parametrize("is_numeric", [True, False])
def test_importances_are_what_shuffling_costs(is_numeric):
    random = np.random.RandomState(1)
    rows = random.randn(3000, 3)
    y = rows @ [2, 1, 0] + random.logistic(size=3000)
    y = y if is_numeric else y > 0
    model = (BayesianMLPRegressor if is_numeric else BayesianMLPClassifier)(()).fit(rows, y)
    scoring = "neg_mean_squared_error" if is_numeric else "neg_log_loss"
    costs = permutation_importance(model, rows, y, scoring=scoring, random_state=0).importances_mean
    found = importances(model, rows)
    assert (abs(found.values - costs) < 3 * found.stds + 0.002).all()
    assert (found.stds[:2] < 0.2 * found.values[:2]).all()


MODELS = {
    "pool": (RestartEnsemble(BayesianMLPRegressor(2), n_restarts=1, random_state=0), PLANE),
    "pipeline": (make_pipeline(StandardScaler(), BayesianMLPRegressor(())), PLANE),
    "kernel": (BayesianMLPRegressor(kernel="euclidean"), PLANE),
    "counts": (BayesianMLPRegressor((), noise="poisson"), np.exp(PLANE / 3).round()),
    "hurdle": (BayesianMLPRegressor((), noise="hurdle"), (PLANE + 2 * NOISE[::-1]).clip(0)),
    "targets": (BayesianMLPRegressor(()), np.column_stack([NOISE, PLANE])),
    "chains": (BayesianMLPRegressor((), inference=MCMC(1, 150, 30), random_state=0), PLANE),
    "classes": (BayesianMLPClassifier(()), np.digitize(PLANE + NOISE[::-1], [-1, 1])),
    "ordinal": (BayesianMLPClassifier((), output="ordinal"), np.digitize(PLANE, [-1, 1])),
    "chains of classes": (
        BayesianMLPClassifier((), inference=MCMC(1, 300, 30), random_state=0),
        PLANE + 3 * NOISE[::-1] > 0,
    ),
    "pool of classes": (RestartEnsemble(BayesianMLPClassifier(()), n_restarts=1), PLANE > 0),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model(name):
    model, y = MODELS[name]
    predict = getattr(model.fit(X, y), "predict_proba", model.predict)
    found = explain(model, X[:2], X[5:8])
    assert_allclose(found.baseline + found.values.sum(axis=1), predict(X[:2]).reshape(2, -1)[:, -1])
    assert importances(model, X[:80]).values.argmax() == 0
    # For one row, the band is that row's own error bar.
    curve = effect(model, X[:1], 0, coverage=0.6827, grid=[0.5])
    final, row = model, np.array([[0.5, *X[0, 1:]]])
    if name == "pipeline":
        final, row = model[-1], model[0].transform(row)
    kind = {} if hasattr(model, "predict_proba") else {"kind": "epistemic"}
    assert_allclose((curve.high - curve.low) / 2, final.predict_std(row, **kind).ravel()[-1], 0.35)


def test_new_groups_do_not_widen_an_effect():
    groups = np.arange(200) % 50
    model = BayesianMLPRegressor(()).fit(X, PLANE + 3 * NOISE[groups], groups=groups)
    assert explain(model, X[:2], X[2:3]).stds.max() < 0.2


def test_levels_dates_and_gaps_in_any_frame(of_raw):
    sites = effect(of_raw, RAW, "site", centered=True)
    assert sites.grid.tolist() == ["$a_$", "b", "c"]
    assert_allclose(sites.mean, [-2 / 3, 4 / 3, -2 / 3], atol=0.05)
    for method in ("partial", "accumulated"):
        days = effect(of_raw, RAW, "day", method=method, max_samples=10)
        assert_array_equal(days.grid, RAW.day.to_numpy().astype("M8[s]"))
        assert_allclose(np.ptp(days.mean), 2, atol=0.15)
    assert len(effect(of_raw, RAW, "flag").grid) == 2
    found, theirs = (explain(of_raw, each[:3], each[3:9]) for each in (RAW, pl.from_pandas(RAW)))
    assert_allclose(found.baseline + found.values.sum(axis=1), of_raw.predict(RAW[:3]))
    assert_allclose(found.values, theirs.values, atol=1e-10)


def test_the_displays_draw_a_users_text_as_text(of_raw):
    displays = [plot.EffectDisplay.from_estimator(of_raw, RAW[:20], name) for name in RAW]
    displays += [
        plot.ImportanceDisplay.from_estimator(of_raw, RAW[:20]),
        plot.InteractionDisplay.from_estimator(of_raw, RAW[:20]),
        plot.ExplanationDisplay.from_estimator(of_raw, RAW[:4]),
        plot.PredictionBandDisplay.from_estimator(of_raw, RAW, RAW_Y, feature="site"),
        plot.HintonDisplay.from_estimator(of_raw),
        plot.RelevanceDisplay.from_estimator(of_raw),
    ]
    for display in displays:
        display.figure_.canvas.draw()  # which fails on "$a_$" as mathematics
    assert displays[0].ax_.get_xlim() == (np.nanmin(RAW.iloc[:20, 0]), np.nanmax(RAW.iloc[:20, 0]))
    labels = [each.get_text() for each in displays[6].ax_.get_yticklabels()]
    assert r"\$ per \$ = missing" in labels
    plt.close("all")


def test_a_far_grid_warns_once(linear):
    with pytest.warns(ExtrapolationWarning) as caught:
        effect(linear, X, 0, grid=[0, 1000])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: effect(m, RAW, "age"), "not among the columns"),
        (lambda m: effect(m, RAW, "site", method="accumulated"), "holds levels"),
        (lambda m: effect(m, RAW, 0, method="accumulated", grid=[1, 0]), "rising"),
        (lambda m: effect(m, RAW[::20], 0), "no values to vary"),
        (lambda m: effect(m, RAW, 0, output=1), "output == 1"),
        (lambda m: explain(m, RAW[:1]), "Pass some as background"),
        (lambda m: explain(m, pd.concat([RAW] * 20), RAW), "limit is 5,000,000"),
        (lambda m: importances(m, RAW[:1]), "at least two rows"),
        (lambda m: interactions(m, RAW, features=["site", 1]), "two different columns"),
    ],
)
def test_bad_requests(of_raw, call, message):
    with pytest.raises(ValueError, match=message):
        call(of_raw)
