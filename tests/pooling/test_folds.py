"""Which rows a fit holds out, that it really does not see them, and what a pool makes of that."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp._estimators.base import Supervision, fit_member
from skbayesbp._inputs.folds import Folds, HoldOut
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._meta_estimators import base

from support import noisy_plane, noisy_surface


def dealt(weights, strata=None):
    weights = np.array(weights, dtype=float)
    merged = merge_rows([np.arange(len(weights))[:, None]], weights)
    strata = np.zeros(len(weights), int) if strata is None else strata
    return Folds().deal(merged, weights, strata[merged.index]), merged


def record_of(model, X, y, folds=None, number=0):
    return fit_member(model, X, {"y": y}, Supervision(hold_out=HoldOut(folds or Folds(), number)))


def test_every_row_is_held_out_once_and_every_fold_has_the_rare_class():
    is_rare = np.arange(100) < 5
    deal, merged = dealt(np.ones(100), 1 * is_rare)
    assert_array_equal(deal.held.sum(axis=0), 1)
    assert_array_equal(deal.held + deal.trained, 1)
    assert_array_equal(deal.held @ is_rare[merged.index], 1)


def test_rows_that_recur_are_held_out_one_repeat_at_a_time():
    deal, _ = dealt([1] * 30 + [2] * 10 + [3] * 3 + [7])
    held = deal.held * deal.copies
    assert_allclose(held.sum(axis=0), deal.copies)
    assert_allclose(held.max(axis=0), 1 + (deal.copies == 7))
    assert_allclose(deal.left_out * deal.copies, 1)
    assert_array_equal(deal.is_new, deal.copies == 1)


@pytest.mark.parametrize("weights", [[2] * 40, [1] * 1600 + [9] * 40, [1] * 30 + [2] * 9 + [0.5]])
def test_rows_that_are_weighted_are_held_out_whole(weights):
    assert set(dealt(weights)[0].held.flat) == {0, 1}


def test_a_row_that_is_much_of_the_table_holds_out_only_some_of_its_copies():
    deal, _ = dealt([1] * 1600 + [400])
    assert_allclose(deal.held.sum(axis=0) * deal.copies, np.minimum(deal.copies, 10))


@pytest.mark.parametrize(("n_rows", "n_folds"), [(30, 5), (499, 5), (700, 3), (1000, 2), (9000, 1)])
def test_larger_tables_need_fewer_folds(n_rows, n_folds):
    assert dealt(np.ones(n_rows))[0].n_needed == n_folds


def test_a_held_out_prediction_is_that_of_a_fit_without_those_rows():
    (X, y), split = noisy_plane(60), (np.arange(40), np.arange(45, 60))
    settings = {"prior_precision": 2.0, "noise_std": 0.5, "standardize": False}
    model = BayesianMLPRegressor((), **settings)
    record = record_of(model, X, y, Folds((split,)))
    blind = BayesianMLPRegressor((), **settings).fit(X[:40], y[:40])
    rows = record.rows
    assert sorted(rows) == list(range(45, 60))
    assert_allclose(record.log_density, blind.log_predictive_density(X[rows], y[rows]), atol=1e-5)
    assert_allclose(record.errors[:, 0], y[rows] - blind.predict(X[rows]), atol=1e-5)
    # It then goes on to learn from all of them.
    assert_allclose(model.predict(X), blind.fit(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "parameters", [{"hidden_layer_sizes": 8}, {"kernel": "euclidean"}, {"solver": "adam"}]
)
def test_the_labels_of_held_out_rows_do_not_reach_their_predictions(parameters):
    X, y = noisy_surface(80)
    folds, honest = Folds(((np.arange(60), np.arange(60, 80)),)), y > 0
    flipped = honest ^ (np.arange(80) >= 60)
    model = BayesianMLPClassifier(random_state=0, max_iter=100).set_params(**parameters)
    true, false = (
        np.exp(record_of(model, X, each, folds).log_density).mean() for each in (honest, flipped)
    )
    # A bag sees those labels only to decide when to stop, which leaves it undecided.
    assert true > 0.7
    assert false < (0.55 if "solver" in parameters else 0.3)


def test_a_linear_model_with_many_rows_needs_no_fold():
    X, y = noisy_plane(200)
    model = BayesianMLPRegressor(())
    record = record_of(model, X, y)
    assert (len(record.rows), record.n_folds_needed) == (200, 1)
    assert_allclose(record.log_density, model.loo_log_density_[record.rows])


def test_a_table_that_repeats_its_rows_is_won_by_the_member_that_remembers_them():
    random = np.random.RandomState(0)
    X, y = random.randn(150, 2), random.rand(150) < 0.5
    rows = random.randint(150, size=300)
    grid = [{"hidden_layer_sizes": [()]}, {"kernel": ["euclidean"]}]
    search = EvidenceSearch(BayesianMLPClassifier(), grid).fit(X[rows[:200]], y[rows[:200]])
    assert search.results_["weight"][1] > 0.8
    assert search.score(X[rows[200:]], y[rows[200:]]) > 0.75
    assert search.best_params_ == {"kernel": "euclidean"}


def test_forward_splits_keep_out_a_member_that_cannot_extrapolate():
    random, t = np.random.RandomState(0), np.arange(200.0)
    y = t + 3 * np.sin(t / 2) + random.randn(200)
    grid = [{"hidden_layer_sizes": [()]}, {"kernel": ["cityblock"]}]
    by_chance, forward = (
        EvidenceSearch(BayesianMLPRegressor(), grid, cv=cv).fit(t[:, None], y)
        for cv in (None, TimeSeriesSplit(3))
    )
    assert by_chance.results_["weight"][1] > 0.8 > 0.2 > forward.results_["weight"][1]
    assert forward.results_["n_fits"].tolist() == [3, 1]  # a kernel takes every split in one fit


@pytest.mark.filterwarnings("ignore:On rows that it left out, the model does worse")
def test_splits_by_group_widen_the_intervals_for_new_groups():
    random, group = np.random.RandomState(0), np.arange(200) // 10
    X = random.randn(20, 8)[group] + 0.01 * random.randn(200, 8)
    y = random.randn(20)[group] + 0.1 * random.randn(200)
    splits = list(GroupKFold(5).split(X, y, group))
    pools = (
        RestartEnsemble(BayesianMLPRegressor(()), n_restarts=1, cv=cv) for cv in (None, splits)
    )
    by_row, by_group = (pool.fit(X, y).predict_std(random.randn(500, 8)).mean() for pool in pools)
    assert by_group > 1.4 * by_row


def test_candidates_that_read_the_table_differently_hold_out_the_same_rows(monkeypatch):
    tables, original = [], base.held_out_table
    monkeypatch.setattr(base, "held_out_table", lambda c: tables.append(original(c)) or tables[-1])
    pipeline = Pipeline([("scale", "passthrough"), ("net", BayesianMLPRegressor(16, tol=0.1))])
    grid = {"scale": [StandardScaler(), MinMaxScaler()]}
    EvidenceSearch(pipeline, grid, n_restarts=1, random_state=0).fit(*noisy_surface(1000))
    assert 350 < len(tables[0].rows) < 450


def test_a_table_with_dates_gets_a_kernel_however_it_is_split():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=25)})
    y = np.random.RandomState(0).rand(25) < 0.5
    for cv in (None, TimeSeriesSplit(2)):
        search = EvidenceSearch(
            BayesianMLPClassifier(tol=0.1), cv=cv, keep_rows=True, random_state=0
        )
        assert "param_kernel" in search.fit(X, y).results_


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cv": 3, "weighting": "uniform"}, "holds no rows out"),
        ({"cv": [(np.arange(30), np.arange(0))]}, "needs training rows and test rows"),
        ({"cv": []}, "no splits"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"cv": "five"}, "Expected `?cv`? as an integer"),
    ],
)
def test_a_bad_cv_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        RestartEnsemble(BayesianMLPRegressor(()), **parameters).fit(*noisy_plane(30))
