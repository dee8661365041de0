"""Weights that count observations, and weights that only say how much a row matters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, RestartEnsemble
from skbayesbp._inputs.weights import weight_of_one

from support import noisy_plane, with_gaps, with_ones

RANDOM = np.random.RandomState(0)
SURVEY, CELLS = RANDOM.randint(500, 3000, 300) * 1.0, RANDOM.randint(6, size=(300, 1)) * 1.0
DOSES = np.tile(np.arange(10.0), 4)[:, None]


@pytest.mark.parametrize(
    ("X", "y", "weights", "are_counts"),
    [
        (RANDOM.randn(300, 2), RANDOM.randn(300), SURVEY, False),
        (RANDOM.randn(300, 2), RANDOM.rand(300) < 0.5, SURVEY, False),
        (CELLS, RANDOM.rand(300) < 0.5, SURVEY, False),
        (CELLS % 2, RANDOM.randn(300), SURVEY, False),
        (sparse.csr_array(CELLS), RANDOM.rand(300) < 0.5, SURVEY, False),
        (CELLS, RANDOM.randn(300), SURVEY / SURVEY.sum(), False),
        (CELLS, RANDOM.randn(300), np.arange(300.0) % 4, True),
        (DOSES, np.arange(40) < 20, SURVEY[:40], True),  # two batches of trials at each dose
        (pd.DataFrame(DOSES).astype(str), np.arange(40) // 10, SURVEY[:40], True),
        (np.zeros((5, 1)), np.arange(5), np.array([109.0, 65, 22, 3, 2]), True),
        (RANDOM.randn(300, 2), RANDOM.rand(300) < 0.5, RANDOM.geometric(0.1, 300) * 1.0, True),
    ],
)
def test_which_weights_are_counts(X, y, weights, are_counts):
    expected = 1.0 if are_counts else weights @ weights / weights.sum()
    assert_allclose(weight_of_one(X, y, weights), expected)


@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: RestartEnsemble(model, n_restarts=1)]
)
def test_the_scale_of_a_surveys_weights_does_not_matter(wrap):
    X, y = noisy_plane(300)
    models = [
        wrap(BayesianMLPRegressor(())).fit(with_gaps(X, 0.03), y, SURVEY * scale)
        for scale in (1, 1e-3, 1e-6)
    ]
    for model in models[1:]:
        assert_allclose(model.predict_interval(X), models[0].predict_interval(X), atol=1e-3)


def test_error_bars_under_relative_weights_are_those_of_the_sandwich():
    X, y = noisy_plane(2000)
    weights = np.random.RandomState(1).lognormal(5, 0.8, 2000)
    model, origin = BayesianMLPRegressor(()).fit(X, y, weights), np.zeros((1, 3))
    reference = sm.WLS(y, with_ones(X), weights).fit(cov_type="HC1")
    assert_allclose(model.predict_std(origin, "epistemic"), reference.bse[-1], rtol=0.15)


def test_trials_have_the_standard_errors_of_a_binomial_glm():
    doses = np.linspace(-1, 1, 9)[:, None]
    successes = np.random.RandomState(0).binomial(200, special.expit(2 * doses[:, 0]))
    counts = np.column_stack([successes, 200 - successes])
    reference = sm.GLM(counts, with_ones(doses), sm.families.Binomial()).fit()
    model = BayesianMLPClassifier((), prior_precision=1e-6, standardize=False)
    model.fit(doses.repeat(2, axis=0), [1, 0] * 9, counts.ravel())
    assert_allclose(model.coefs_std_[0][0, 0], reference.bse[0], rtol=1e-3)


def test_later_batches_are_read_as_the_first_was():
    X, y = noisy_plane(300)
    whole = BayesianMLPRegressor(()).fit(X, y, SURVEY)
    model = BayesianMLPRegressor(()).partial_fit(X[:200], y[:200], SURVEY[:200])
    for rows in np.split(np.arange(200, 300), 10):
        model.partial_fit(X[rows], y[rows], SURVEY[rows])
    assert_allclose(model.predict_std(X, "epistemic"), whole.predict_std(X, "epistemic"), rtol=0.05)
