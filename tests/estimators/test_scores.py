"""`score` with censored rows, metadata routing, ordered classes, and what evidences compare by."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp.likelihoods import Beta

RANDOM = np.random.RandomState(0)
X, NOISE, ROWS = RANDOM.rand(300, 2), RANDOM.randn(300), np.arange(300)
LIFE, FOLLOW_UP = np.exp(2 + 3 * np.sin(3 * X[:, 0]) + 0.4 * NOISE), RANDOM.uniform(0, 60, 300)
TIME, IS_ALIVE = np.minimum(LIFE, FOLLOW_UP), LIFE > FOLLOW_UP
SURVIVAL = BayesianMLPRegressor((), target_transform="log", random_state=0)


def test_a_censored_score_compares_the_likelihood_with_one_gaussians():
    y = 3 * X[:, 0] + NOISE
    seen, sides = y.clip(0, 3), np.sign(y - y.clip(0, 3))
    model = BayesianMLPRegressor(()).fit(X, seen, censored=sides)
    data = stats.CensoredData(y[sides == 0], left=seen[sides < 0], right=seen[sides > 0])
    normal = stats.norm(*stats.norm.fit(data))
    constant = np.choose(
        1 + sides.astype(int), [normal.logcdf(0), normal.logpdf(y), normal.logsf(3)]
    )
    gain = np.mean(model.log_predictive_density(X, seen, censored=sides) - constant)
    assert_allclose(model.score(X, seen, censored=sides), 1 - np.exp(-2 * gain), atol=1e-6)
    assert_allclose(
        model.score(X, seen, censored=sides), model.score(X, y, censored=False), atol=0.03
    )


@pytest.mark.parametrize("model", [SURVIVAL, RestartEnsemble(SURVIVAL, n_restarts=1)])
def test_a_score_that_is_not_told_of_the_censoring_says_so(model):
    with pytest.warns(UserWarning, match="takes every y as observed.*enable_metadata_routing"):
        clone(model).fit(X, TIME, censored=IS_ALIVE).score(X, TIME)


def test_a_grid_search_with_routing_picks_the_better_model_of_censored_times():
    grid = GridSearchCV(SURVIVAL, {"hidden_layer_sizes": [(), (3,)]}, cv=2)
    with config_context(enable_metadata_routing=True):
        assert grid.fit(X, TIME, censored=IS_ALIVE).best_index_ == 1


@pytest.mark.parametrize(
    "wrap", [clone, lambda m: make_pipeline(StandardScaler(), RestartEnsemble(m, n_restarts=1))]
)
def test_routing_needs_no_requests(wrap):
    given = {"exposure": 1 + ROWS % 3, "groups": ROWS % 10}
    counts = RANDOM.poisson(given["exposure"] * np.exp(2 * X[:, 0]))
    with config_context(enable_metadata_routing=True):
        model, cv = wrap(BayesianMLPRegressor((), noise="poisson")), GroupKFold(2)
        assert cross_validate(model, X, counts, cv=cv, params=given)["test_score"].min() > 0.5
        model, groups = wrap(BayesianMLPClassifier(())), {"groups": given["groups"]}
        assert cross_validate(model, X, counts > 4, cv=cv, params=groups)["test_score"].min() > 0.6


@pytest.mark.parametrize("model", [SURVIVAL, BayesianMLPRegressor((), noise="gamma")])
def test_a_row_censored_at_zero_says_nothing(model):
    time, is_alive = np.append(0, TIME[1:]), np.append(True, IS_ALIVE[1:])
    fits = [clone(model).fit(X[i:], time[i:], censored=is_alive[i:]) for i in (0, 1)]
    assert_allclose(fits[0].predict(X), fits[1].predict(X))
    assert_allclose(fits[0].log_predictive_density(X, time, censored=is_alive)[0], 0, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("is_censored", [True, False])
def test_a_time_of_zero_keeps_the_search_among_times(is_censored):
    time, is_alive = np.append(0, TIME[1:]), np.append(is_censored, IS_ALIVE[1:])
    search = EvidenceSearch(BayesianMLPRegressor(tol=0.05), random_state=0)
    assert search.fit(X, time, censored=is_alive).predict_interval(X).min() >= 0


FLOOR = np.maximum(3 * X[:, 0] - 1 + 0.3 * NOISE, 0)


@pytest.mark.parametrize(
    ("y", "noise"),
    [
        (FLOOR, lambda unit: "student_t"),
        (FLOOR, lambda unit: "hurdle"),
        (np.append([0, 0], LIFE[2:]), lambda unit: "hurdle"),
        (FLOOR.clip(max=2), lambda unit: Beta(high=2 * unit)),
    ],
)
@pytest.mark.parametrize("n_batches", [1, 2])
def test_evidences_with_and_without_masses_compare_in_any_unit(y, noise, n_batches):
    def lead(unit):
        models = BayesianMLPRegressor((), noise=noise(unit)), BayesianMLPRegressor(())
        for rows in np.array_split(ROWS, n_batches):
            first, second = (m.partial_fit(X[rows], unit * y[rows]).log_evidence_ for m in models)
        return first - second

    assert_allclose(lead(1.0), lead(1000.0), atol=0.05)


ORDER = ["low", "mid", "high"]
GRADE = np.array(ORDER)[np.digitize(3 * X[:, 0] + 0.3 * NOISE, [1, 2])]
ORDINAL = BayesianMLPClassifier((), output="ordinal", class_order=ORDER)


def test_class_order_holds_where_a_wrapper_encodes_y():
    expected = clone(ORDINAL).set_params(class_order=None)
    expected.fit(X, pd.Categorical(GRADE, ORDER, ordered=True))
    assert_array_equal(clone(ORDINAL).fit(X, GRADE).class_order_, ORDER)
    voting = VotingClassifier([("ours", ORDINAL)], voting="soft").fit(X, GRADE)
    assert_allclose(voting.predict_proba(X), expected.predict_proba(X))
    assert BaggingClassifier(ORDINAL, 2, random_state=0).fit(X, GRADE).score(X, GRADE) > 0.8
    proba = cross_val_predict(ORDINAL, X, GRADE, cv=2, method="predict_proba")
    assert_allclose(proba, expected.predict_proba(X), atol=0.15)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"class_order": ["low", "mid"]}, GRADE, r"y holds \['high'\], which class_order"),
        ({"class_order": [*ORDER, "extreme"]}, ROWS % 3, "list exactly the labels that y has"),
        ({"class_order": ["low", "low"]}, GRADE, "each label once"),
        ({"class_order": "lmh"}, GRADE, "each label once"),
        ({"output": "softmax"}, GRADE, "class_order needs output='ordinal'"),
    ],
)
def test_an_order_that_does_not_fit_is_refused(settings, y, message):
    with pytest.raises(ValueError, match=message):
        clone(ORDINAL).set_params(**settings).fit(X, y)


def test_class_order_holds_for_labels_that_do_not_sort_as_their_text():
    grade = pd.Series(pd.cut(14 * X[:, 0] + NOISE, [-9, 5, 8, 10, 12, 99]))
    plain = BayesianMLPClassifier((), output="ordinal")
    told = clone(plain).set_params(class_order=list(grade.cat.categories))
    assert_allclose(
        cross_val_predict(told, X, grade, method="predict_proba", cv=KFold(2)),
        cross_val_predict(plain, X, grade.cat.codes, method="predict_proba", cv=KFold(2)),
    )


def test_one_flag_censors_every_row():
    model = clone(SURVIVAL).fit(X, TIME, censored=IS_ALIVE)
    expected = np.log(model.predict_distribution(X).sf(TIME))
    assert_allclose(model.log_predictive_density(X, TIME, censored=True), expected, atol=1e-9)
    assert model.score(X, TIME, censored=0) == model.score(X, TIME, censored=False)
