import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    ExtrapolationWarning,
)
from skbayesbp.inspection import contrast, effect

RANDOM, N = np.random.RandomState(0), 400
AGE, LUCK, NOISE = RANDOM.randn(3, N)
X = pd.DataFrame({"arm": np.where(AGE + LUCK / 2 > 0, "drug", "placebo"), "age": AGE})
DESIGN = np.column_stack([X["arm"] == "drug", AGE, np.ones(N)])
Y = pd.Series(10 + DESIGN[:, 0] - AGE + NOISE, name="pressure")
ARMS = {"arm": "drug"}, {"arm": "placebo"}


@pytest.fixture(scope="module")
def model():
    return BayesianMLPRegressor(()).fit(X, Y)


def test_a_strong_prior_is_taken_out_again():
    shrunk = BayesianMLPRegressor((), prior_precision=1000, noise_std=1).fit(X, Y)
    exact, found = sm.OLS(Y.to_numpy(), DESIGN).fit(), contrast(shrunk, X, *ARMS, random_state=0)
    assert -np.diff(effect(shrunk, X, "arm").mean) < exact.params[0] / 4
    assert_allclose(found.mean, exact.params[0], rtol=0.02)
    assert_allclose(found.std, exact.bse[0] / exact.scale**0.5, rtol=0.07)
    assert len(repr(found)) < 100
    assert_allclose([found.low, found.high], np.quantile(found.draws, [0.05, 0.95]))


def test_a_ratio_of_rates_is_the_exponential_of_a_coefficient():
    y = np.random.RandomState(1).poisson(np.exp(DESIGN @ [0.5, 0.3, 1]))
    counts = BayesianMLPRegressor((), noise="poisson", prior_precision=100).fit(X, y)
    found = contrast(counts, X, *ARMS, ratio=True, random_state=0)
    exact = sm.Poisson(y, DESIGN).fit(disp=False)
    expected = np.exp([exact.params[0], *exact.conf_int(0.1)[0]])
    assert_allclose([found.mean, found.low, found.high], expected, rtol=0.025)


def test_a_risk_difference_matches_the_marginal_effect():
    y = np.random.RandomState(1).rand(N) < expit(DESIGN @ [1, -1, 0])
    found = contrast(BayesianMLPClassifier(()).fit(X, y), X, *ARMS, random_state=0)
    exact = sm.Logit(1 * y, DESIGN).fit(disp=False).get_margeff(dummy=True)
    assert_allclose(found.mean, exact.margeff[0], atol=exact.margeff_se[0] / 4)
    assert_allclose(found.std, exact.margeff_se[0], rtol=0.15)


def test_classes_each_get_a_change_and_those_cancel():
    classes = BayesianMLPClassifier(()).fit(X, np.digitize(Y, [10, 11]))
    found = contrast(classes, X, *ARMS, random_state=0)
    assert found.draws.shape == (3, 1000)
    assert found.high[0] < 0 < found.low[2]
    assert_allclose(found.draws.sum(axis=0), 0, atol=1e-4)


def test_weights_choose_a_subgroup_among_many_rows(model):
    rows = pd.concat([X] * 6, ignore_index=True)
    slope = contrast(model, X, {"age": AGE + 1}, {}, random_state=0)
    found = contrast(model, rows, {1: 0}, {}, sample_weight=rows["age"] > 0, random_state=0)
    assert_allclose(found.mean, -slope.mean * AGE[AGE > 0].mean(), rtol=0.005)
    assert_allclose(found.std, slope.std * AGE[AGE > 0].mean(), rtol=0.1)


def test_a_treatment_does_not_move_a_confounder_that_is_missing(model):
    rows = X.assign(age=X["age"].where(np.arange(N) % 2 == 0))
    whole, gappy = (contrast(model, each, *ARMS, random_state=0) for each in (X, rows))
    assert_allclose(gappy.mean, whole.mean)


def test_a_search_in_a_pipeline_finds_the_effect_again_and_again():
    y = Y + AGE**2
    search = make_pipeline(StandardScaler(), EvidenceSearch(BayesianMLPRegressor(), random_state=0))
    search.fit(DESIGN[:, :2], y)
    first, second = (contrast(search, DESIGN[:, :2], {0: 1}, {0: 0}, random_state=0) for _ in "12")
    exact = sm.OLS(y.to_numpy(), np.column_stack([DESIGN, AGE**2])).fit()
    assert abs(first.mean - exact.params[0]) < exact.bse[0]
    assert 0.8 < first.std / exact.bse[0] < 1.5
    assert_array_equal(first.draws, second.draws)


def test_bad_settings_are_named(model):
    with pytest.raises(ValueError, match=r"In b, column='sex'.*\['arm', 'age'\]"):
        contrast(model, X, {}, {"sex": 1})
    with pytest.raises(TypeError, match="a must map columns"):
        contrast(model, X, "drug", "placebo")
    with pytest.raises(ValueError, match="each of the 400 rows"):
        contrast(model, X, {"age": [1, 2]}, {})
    with pytest.raises(ValueError, match="surely positive"):
        contrast(BayesianMLPRegressor(()).fit(X, Y - 11), X, *ARMS, ratio=True)
    with pytest.warns(ExtrapolationWarning):
        contrast(model, X, {"age": 1000}, {})
    with pytest.warns(UserWarning, match="Drug"):
        contrast(model, X, {"arm": "Drug"}, {})


def test_outputs_go_by_their_names(model):
    assert effect(model, X, "age", output="pressure").labels == ("age", "pressure")
    classes = make_pipeline(BayesianMLPClassifier(())).fit(X, np.where(Y > 10, "high", "low"))
    named, placed = (effect(classes, X, "age", output=each) for each in ("high", 0))
    assert named.labels[1] == "Probability of high"
    assert_array_equal(named.mean, placed.mean)


@pytest.mark.slow
def test_a_pool_of_one_kernel_borrows_its_correction():
    table, y = X.assign(luck=LUCK), Y + 4 * np.sign(np.sin(3 * AGE)) * np.sign(LUCK)
    search = EvidenceSearch(BayesianMLPRegressor(), n_restarts=1, random_state=0).fit(table, y)
    assert [each.kernel is not None for each in search.estimators_] == [True]
    alone = contrast(search.estimators_[0], table, *ARMS, random_state=0)
    assert contrast(search, table, *ARMS, random_state=0).mean != pytest.approx(alone.mean)
