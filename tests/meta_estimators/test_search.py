import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1, make_moons
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    RestartEnsemble,
    inspection,
)
from skbayesbp._meta_estimators import members

from support import noisy_plane, noisy_surface

X, Y = noisy_surface(80)
SIZES = {"hidden_layer_sizes": [(), (1,), (5,)]}


def search(estimator, grid=None, **parameters):
    return EvidenceSearch(estimator, grid, **{"n_restarts": 2, "random_state": 0} | parameters)


def test_results_describe_every_candidate_of_a_grid():
    found = search(BayesianMLPRegressor(), [SIZES, {"hidden_layer_sizes": [()], "prior": ["ard"]}])
    table = pd.DataFrame(found.fit(X, Y).results_)
    linear = BayesianMLPRegressor(()).fit(X, Y)
    assert found.best_params_ == {"hidden_layer_sizes": (5,)} == table.params[found.best_index_]
    assert table["rank"][found.best_index_] == 1
    assert found.log_evidence_ == found.best_estimator_.log_evidence_ == table.log_evidence.max()
    assert table.param_prior.tolist() == ["layerwise"] * 3 + ["ard"]
    assert table.n_fits.tolist() == [1, 5, 5, 1]  # a network needs a fit for each fold
    assert table.log_evidence_std.notna().tolist() == [False, True, True, False]
    assert_allclose(table.weight, [0, 0, 1, 0])
    assert (table.fit_time > 0).all()
    assert_allclose(
        table.loc[0, ["log_evidence", "effective_n_params", "loo_log_density"]].astype(float),
        [linear.log_evidence_, linear.effective_n_params_, linear.loo_log_density_.mean()],
        atol=0.02,
    )


def test_close_candidates_are_pooled_unless_the_winner_is_asked_for():
    grid = {"activation": ["tanh", "gaussian"]}
    pooled = search(BayesianMLPRegressor(4), grid, weighting="uniform").fit(X, Y)
    alone = search(BayesianMLPRegressor(4), grid, weighting="best").fit(X, Y)
    assert {member.activation for member in pooled.estimators_} == {"tanh", "gaussian"}
    assert alone.estimators_ == [alone.best_estimator_]
    assert_allclose(alone.predict_interval(X), alone.best_estimator_.predict_interval(X))


@pytest.mark.slow
def test_with_no_grid_it_prefers_the_plane_on_linear_data():
    found = search(BayesianMLPRegressor(tol=0.02)).fit(*noisy_plane(100))
    assert found.best_params_["hidden_layer_sizes"] == ()
    line = BayesianMLPRegressor(()).fit(*noisy_plane(100))
    pooled, own = (m.log_predictive_density(*noisy_plane(2000, seed=1)) for m in (found, line))
    assert pooled.mean() > own.mean() - 0.03


def test_with_no_grid_it_ranks_a_few_kinds_and_fits_more_folds_only_where_there_is_weight():
    X, y = make_friedman1(1250, n_features=6, noise=1, random_state=0)
    found = search(BayesianMLPRegressor()).fit(X[:250], y[:250])
    table = pd.DataFrame(found.results_)
    assert table.param_input_encoding.tolist() == ["linear", "piecewise", "tempered", "tempered"]
    assert table.param_kernel.notna().tolist() == [False, False, True, False]
    assert table.n_fits.tolist()[:3] == [1, 1, 1]  # leave-one-out serves for these
    assert (table.n_fits[3] == 5) >= (table.weight[3] > 0)
    assert table["rank"].tolist()[0] == 4
    assert table.weight[0] == 0
    assert found.score(X[250:], y[250:]) > 0.93


def test_a_small_designed_experiment_gets_a_quadratic():
    runs = np.array([[a, b] for a in (-1, 0, 1) for b in (-1, 0, 1)] + [[0, 0]] * 4)
    grid = np.random.RandomState(0).uniform(-1, 1, (500, 2))
    seen, truth = (
        5 - (x[:, 0] - 0.4) ** 2 - 2 * x[:, 1] ** 2 + x.prod(axis=1) for x in (runs, grid)
    )
    found = search(BayesianMLPRegressor()).fit(
        runs, seen + 0.05 * np.random.RandomState(1).randn(13)
    )
    assert found.best_params_["input_encoding"] == "quadratic"
    assert np.std(found.predict(grid) - truth) < 0.1
    with pytest.raises(ValueError, match="needs hidden_layer_sizes"):
        BayesianMLPRegressor(input_encoding="quadratic").fit(runs, seen)


def test_wide_networks_replace_the_small_one_once_there_are_rows_for_them(monkeypatch):
    monkeypatch.setattr(members, "_MANY_ROWS", 60)
    monkeypatch.setattr(members, "_MOST_ROW_PASSES", 240)
    for n_rows, solver in ((59, "lbfgs"), (60, "adam")):
        model = search(BayesianMLPClassifier(tol=0.1), keep_rows=True)
        tried = model.fit(*make_moons(n_rows, random_state=0)).results_["params"]
        networks = [each for each in tried if each.get("hidden_layer_sizes")]
        assert [each.get("solver", "lbfgs") for each in networks] == [solver]


@pytest.mark.slow
def test_with_no_grid_it_turns_to_heavy_tails_for_outliers():
    X, y = noisy_surface(120)
    y[::10] += 10 * np.random.RandomState(0).randn(12)
    found = search(BayesianMLPRegressor(input_encoding="quantile", tol=0.02), n_restarts=1)
    assert found.fit(X, y).score(*noisy_surface(500, seed=1)) > 0.9
    noises = found.results_["param_noise"]
    assert set(noises) == {"student_t"}


def test_reports_on_weights_turn_to_the_best_network_if_only_kernels_predict():
    random = np.random.RandomState(0)
    X = random.uniform(size=(200, 1))
    y = np.sin(30 * X[:, 0]) + 0.05 * random.randn(200)
    found = search(
        BayesianMLPRegressor(), [{"hidden_layer_sizes": [()]}, {"kernel": ["euclidean"]}]
    )
    assert [member.kernel for member in found.fit(X, y).estimators_] == ["euclidean"]
    assert found.best_params_ == {"kernel": "euclidean"}
    assert (
        inspection.information_criteria(found).neg_log_evidence
        == -found.results_["log_evidence"][0]
    )
    assert "kernel='euclidean'" in inspection.summary(found)


def test_a_search_with_no_grid_chooses_the_kind_of_network_itself():
    with pytest.raises(ValueError, match="chooses kernel and solver itself"):
        search(BayesianMLPRegressor(kernel="euclidean")).fit(X, Y)


def test_with_no_grid_it_suits_the_data_and_respects_the_users_choices():
    X, y = make_moons(60, noise=0.1, random_state=0)
    network = BayesianMLPClassifier(prior="isotropic", activation="tanh", input_encoding="quantile")
    found = search(make_pipeline(StandardScaler(), network)).fit(X, y)
    name = "bayesianmlpclassifier__hidden_layer_sizes"
    assert found.results_["params"] == [{name: sizes} for sizes in [(), (4, 4)]]
    assert found.score(X, y) > 0.95


@pytest.mark.parametrize(
    "choice", [{"noise": "laplace"}, {"noise_std": 0.1}, {"target_transform": "log"}]
)
@pytest.mark.slow
def test_with_no_grid_it_leaves_the_noise_alone_if_the_user_has_described_it(choice):
    network = BayesianMLPRegressor(input_encoding="quantile", tol=0.1, **choice)
    assert "param_noise" not in search(network, n_restarts=1).fit(X[:25], np.exp(Y[:25])).results_


def test_a_failed_candidate_is_reported_and_the_rest_go_on():
    with pytest.warns(FitFailedWarning, match="needs y > 0"):
        found = search(BayesianMLPRegressor(()), {"target_transform": ["log", None]}).fit(X, Y)
    assert found.results_["status"].tolist() == ["failed", "fitted"]
    assert found.results_["rank"].tolist() == [2, 1]
    assert "needs y > 0" in found.results_["error"][0]
    assert np.isnan(found.results_["log_evidence"][0])


@pytest.mark.filterwarnings("ignore:max_time ran out during the first fit")
def test_max_time_spares_the_first_fit_only():
    found = search(BayesianMLPRegressor(), SIZES, max_time=1e-9).fit(X, Y)
    assert found.results_["status"].tolist() == ["fitted", "out of time", "out of time"]
    assert search(BayesianMLPRegressor(), max_time=1e-9).fit(X, Y).best_params_ == {
        "hidden_layer_sizes": ()
    }


@pytest.mark.parametrize("nested", [False, True])
def test_max_time_abandons_a_running_fit(nested, monkeypatch, capsys):
    # The clock jumps past the deadline once the second candidate has printed a round.
    printed = []

    def clock():
        printed.append(capsys.readouterr().out)
        return 1000.0 * ("of 21 weights" in "".join(printed))

    monkeypatch.setattr(time, "time", clock)
    model, name = BayesianMLPRegressor(verbose=1), "hidden_layer_sizes"
    if nested:
        model, name = RestartEnsemble(model, n_restarts=2), f"estimator__{name}"
    found = search(model, {name: [(), (5,)]}, max_time=10).fit(X, Y)
    assert found.results_["status"].tolist() == ["fitted", "out of time"]
    assert "".join(printed).count("of 21 weights") == 1


def test_refuses_to_rank_across_class_weights():
    with pytest.raises(ValueError, match="not comparable across class weights"):
        search(BayesianMLPClassifier(), {"class_weight": [None, "balanced"]}).fit(X, Y > 0)


def test_refuses_to_rank_a_regressor_against_a_classifier():
    grid = {"net": [BayesianMLPRegressor(), BayesianMLPClassifier()]}
    with pytest.raises(ValueError, match="not comparable between regressors and classifiers"):
        search(selecting("passthrough"), grid).fit(X, Y > 0)


def selecting(step):
    return Pipeline([("head", step), ("net", BayesianMLPRegressor(()))])


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (selecting(SelectKBest(f_regression)), {"head__k": [1, 2]}),
        (selecting("passthrough"), {"head": ["passthrough", SelectKBest(f_regression, k=1)]}),
        (
            selecting(make_column_transformer((SelectKBest(f_regression), [0, 1]))),
            {"head__selectkbest__k": [1, 2]},
        ),
        (RestartEnsemble(selecting(SelectKBest(f_regression))), {"estimator__head__k": [1, 2]}),
    ],
)
def test_refuses_to_rank_across_steps_that_see_y(estimator, grid):
    with pytest.raises(ValueError, match=r"not comparable(?s:.*)sees y(?s:.*)SelectKBest"):
        search(estimator, grid).fit(X, Y)


def test_ranks_across_blind_steps_and_behind_a_shared_one():
    blind = search(selecting(PCA(svd_solver="randomized")), {"head__n_components": [1, 2]})
    assert blind.fit(X, Y).best_params_ == {"head__n_components": 2}
    shared = search(selecting(SelectKBest(f_regression, k=1)), {"net__hidden_layer_sizes": [(), 4]})
    assert shared.fit(X, Y).results_["status"].tolist() == ["fitted", "fitted"]


@pytest.mark.slow
def test_searches_and_ensembles_nest_both_ways():
    inner = make_pipeline(
        StandardScaler(),
        RestartEnsemble(BayesianMLPRegressor(prior="ard", activation="tanh"), n_restarts=2),
    )
    around_search = RestartEnsemble(
        search(BayesianMLPRegressor(), SIZES), n_restarts=2, random_state=0
    )
    X_test, y_test = noisy_surface(300, seed=1)
    for model in (search(inner, n_restarts=1), around_search):
        lower, upper = model.fit(X, Y).predict_interval(X_test).T
        assert model.score(X_test, y_test) > 0.97
        assert 0.8 < np.mean((lower < y_test) & (y_test < upper)) < 0.97


@pytest.mark.slow
def test_weights_equal_repeats_with_no_grid():
    weights = np.arange(30) % 3
    model = search(BayesianMLPRegressor(activation="tanh"))
    weighted = model.fit(X[:30], Y[:30], weights).predict_std(X)
    repeated = model.fit(X[:30].repeat(weights, axis=0), Y[:30].repeat(weights)).predict_std(X)
    assert_allclose(weighted, repeated, rtol=1e-10)


def test_progress(capsys):
    search(BayesianMLPRegressor(), SIZES, n_restarts=1, verbose=1).fit(X, Y)
    assert "Candidates: 3/3 fits" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"param_grid": {"width": [1]}}, "Invalid parameter 'width'"),
        ({"param_grid": {"prior": "ard"}}, "needs to be a list"),
        ({"param_grid": []}, "holds no candidates"),
        ({"max_time": 0}, "max_time"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        EvidenceSearch(BayesianMLPRegressor(), **parameters).fit(X, Y)


def test_the_users_estimator_and_grid_are_left_alone():
    step = StandardScaler()
    found = search(selecting("passthrough"), {"head": [step]}).fit(X, Y)
    assert not hasattr(step, "mean_")
    assert found.estimator.steps[0][1] == "passthrough"
    assert_array_equal(found.best_estimator_["head"].mean_, X.mean(axis=0))


@pytest.mark.slow
def test_a_large_table_is_filled_once_and_its_gaps_still_widen_the_intervals():
    random = np.random.RandomState(0)
    X = random.randn(1500, 2)
    y = 2 * X[:, 0] + X[:, 1] + 0.3 * random.randn(1500)
    X[is_gap := random.rand(1500) < 0.3, 0] = np.nan
    model = EvidenceSearch(BayesianMLPRegressor(max_iter=30), keep_rows=True).fit(X[:400], y[:400])
    assert {each.completer for each in model.estimators_} == {"expected"}
    is_inside = abs(model.predict_distribution(X).cdf(y) - 0.5)[400:] < 0.45
    assert_allclose([is_inside[own[400:]].mean() for own in (is_gap, ~is_gap)], 0.9, atol=0.06)
