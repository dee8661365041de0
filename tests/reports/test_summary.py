import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, brier_score_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp.inspection import summary

RANDOM, N = np.random.RandomState(0), 120
X = pd.DataFrame(RANDOM.randn(N, 8), columns=list("abcdefgh"))
Y = 50 + 3 * X["a"] - 2 * X["b"] + RANDOM.randn(N)
LABELS = RANDOM.rand(N) < expit(X["a"] - X["b"])
WEAK = {"hidden_layer_sizes": (), "prior_precision": 1e-6}


def text(model):
    return " ".join(summary(model).split())


def figures(model, label):
    line = re.search(rf"^  {label}  +(.*)", summary(model), re.MULTILINE)[1]
    return [float(each) for each in re.findall(r"\d+\.?\d*", line)]


def test_the_errors_are_those_of_refitting_without_each_row():
    model = pickle.loads(pickle.dumps(BayesianMLPRegressor(**WEAK).fit(X, Y)))
    exact = root_mean_squared_error(
        Y, cross_val_predict(LinearRegression(), X, Y, cv=LeaveOneOut())
    )
    assert_allclose(figures(model, "RMSE")[:2], [exact, np.std(Y)], rtol=1e-3)
    assert exact * 0.98 < figures(model, "RMSE")[2] < exact * 1.001
    assert_allclose(figures(model, "R2"), 1 - exact**2 / np.var(Y), atol=1e-3)
    assert 85 < figures(model, "90% intervals")[0] < 95


def test_a_pool_is_judged_by_its_joint_predictions():
    y, folds = Y + 2 * X["c"] ** 2, KFold(3)
    grid = {"input_encoding": ["linear", "piecewise"]}
    search = EvidenceSearch(BayesianMLPRegressor(()), grid, cv=folds).fit(X, y)
    members = (cross_val_predict(each, X, y, cv=folds) for each in search.estimators_)
    exact = root_mean_squared_error(y, search.weights_ @ [*members])
    assert_allclose(figures(search, "RMSE")[0], exact, rtol=0.05)


def test_the_scores_of_classes_are_those_of_refitting():
    model, peer = BayesianMLPClassifier(**WEAK).fit(X, LABELS), LogisticRegression(C=1e6)
    proba = cross_val_predict(peer, X, LABELS, cv=LeaveOneOut(), method="predict_proba")[:, 1]
    accuracy = [accuracy_score(LABELS, proba > 0.5), max(LABELS.mean(), 1 - LABELS.mean())]
    assert_allclose(figures(model, "Accuracy"), 100 * np.array(accuracy), atol=1)
    assert_allclose(figures(model, "AUC")[0], roc_auc_score(LABELS, proba), atol=0.005)
    assert_allclose(figures(model, "Brier score")[0], brier_score_loss(LABELS, proba), atol=0.003)


@pytest.mark.parametrize(
    ("kind", "y"), [(BayesianMLPRegressor, Y), (BayesianMLPClassifier, LABELS)]
)
def test_a_leak_is_named(kind, y):
    assert "'copy' gives y away" in text(kind(()).fit(X.assign(copy=2 * y), y))
    assert "Nothing to worry" in text(kind(()).fit(X, y))


def test_a_precise_law_of_two_columns_is_no_leak():
    y = X["a"] + X["b"] + (Y - 50) / 1000
    assert "gives y away" not in text(BayesianMLPRegressor(()).fit(X, y + np.cos(99 * y) / 100))


def test_a_fit_that_loses_to_a_linear_model_is_named():
    assert "worse than a linear" in text(BayesianMLPRegressor((), prior_precision=1e4).fit(X, Y))


@pytest.mark.parametrize("wrap", [lambda model: model, RestartEnsemble])
def test_fit_warns_once_if_a_constant_is_better(wrap):
    random = np.random.RandomState(1)
    with pytest.warns(UserWarning, match="worse than a constant") as caught:
        model = wrap(BayesianMLPRegressor(**WEAK)).fit(random.randn(N, 80), Y)
    assert len(caught) == 1
    assert "worse than a constant" in text(model)


def test_narrow_intervals_are_named():
    assert "too narrow" in text(BayesianMLPRegressor((), noise_std=0.3).fit(X, Y))


def test_a_family_that_the_pool_has_is_not_advised():
    y, grid = RANDOM.negative_binomial(1, 0.2, N), {"noise": ["poisson", "negative_binomial"]}
    assert "Use noise=" in text(BayesianMLPRegressor((), noise="poisson").fit(X, y))
    pool = EvidenceSearch(BayesianMLPRegressor(()), grid, weighting="uniform").fit(X, y)
    assert "Use noise=" not in text(pool)


def test_relative_weights_are_said_to_be():
    weights = np.linspace(10, 500, N)
    assert "relative" in text(BayesianMLPRegressor(()).fit(X, Y, weights))
    assert "relative" not in text(BayesianMLPRegressor(()).fit(X, Y, 1 + np.arange(N) % 2))


def test_a_classifier_warns_of_measurements():
    masses = 50 * np.round(2 * Y).astype(int)
    with pytest.warns(UserWarning, match=f"holds {masses.nunique()} different numbers.*regressor"):
        BayesianMLPClassifier(()).fit(X[["a"]], masses)
    BayesianMLPClassifier(()).fit(X[["a"]], X["a"].rank().astype(int) % 24)
