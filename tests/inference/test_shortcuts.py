"""What saves time must leave the posterior as it is."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import BayesianMLPRegressor
from skbayesbp._estimators.base import fitted_model
from skbayesbp._inference import minimum as minimum_module
from skbayesbp._inference import objective as objective_module
from skbayesbp._inference.minimum import Minimum

from support import EXACT_LINEAR, linear_log_evidence, noisy_plane, random_objective, with_ones


def wide_table(n_rows=20, n_inputs=120):
    X = np.random.RandomState(0).randn(n_rows + 5, n_inputs)
    return X[:n_rows], X[:n_rows, :10].sum(axis=1), X[n_rows:]


def test_a_linear_model_in_the_rows_span_has_the_closed_form():
    X, y, new = wide_table()
    model = BayesianMLPRegressor(**EXACT_LINEAR, noise_std=0.5, prior_precision=2.0).fit(X, y)
    design, at = with_ones(X), with_ones(new)
    covariance = np.linalg.inv(design.T @ design / 0.25 + 2 * np.eye(121))
    expected = at @ covariance @ design.T @ y / 0.25, np.sqrt(np.vecdot(at @ covariance, at) + 0.25)
    assert_allclose(model.predict(new, return_std=True), expected, rtol=1e-6)
    assert_allclose(model.log_evidence_, linear_log_evidence(X, y, 2.0, 0.25))


def test_the_last_curvature_and_leave_one_out_use_every_row():
    X, y = noisy_plane(12_000)
    model = BayesianMLPRegressor(**EXACT_LINEAR, noise_std=0.5, prior_precision=2.0).fit(X, y)
    design = with_ones(X)
    covariance = np.linalg.inv(design.T @ design / 0.25 + 2 * np.eye(4))
    assert_allclose(fitted_model(model).posterior.curvature.dense_inverse(), covariance, atol=1e-14)
    slack = 1 - np.vecdot(design @ covariance, design) / 0.25
    squares = (y - model.predict(X)) ** 2 / (0.25 * slack)
    assert_allclose(model.loo_log_density_, -(squares + np.log(0.5 * np.pi / slack)) / 2, 1e-6)


@pytest.mark.parametrize("completions", [1, 8])
def test_rows_that_are_scored_in_runs_get_the_same_scores(monkeypatch, completions):
    objective, weights = random_objective(3, n_rows=900, hidden=(2,), completions=completions)
    whole, rows = Minimum(objective, weights), np.array([3, 450, 899])
    expected = whole.loo_log_density(), whole.data_to_descend_on(redraw=True).blocks[0].inputs
    monkeypatch.setattr(minimum_module, "_MOST_HELD_VALUES", 0)
    in_runs = Minimum(objective, weights)
    assert len(in_runs.fits[0].outputs) == 100
    assert_allclose(in_runs.loo_log_density(), expected[0], rtol=1e-5)
    assert_array_equal(in_runs.data_to_descend_on(redraw=True).blocks[0].inputs, expected[1])
    held = [block.log_density(objective.likelihood) for block in in_runs.held_out(rows, np.ones(3))]
    assert_allclose(np.concatenate(held), expected[0][rows], rtol=1e-5)


@pytest.mark.parametrize("n_rows", [4, 60, 6000])
def test_a_rough_curvature_is_near_the_exact_one(monkeypatch, n_rows):
    monkeypatch.setattr(objective_module, "_WORK_WORTH_ROUNDING", 0)
    objective, weights = random_objective(3, n_rows)
    rough = replace(objective, is_rough=True, is_mild=True, may_round=True)
    assert not rough.is_exact
    minimum, exact = Minimum(rough, weights), Minimum(objective, weights)
    tolerance = 0.02 if len(rough.informing) < n_rows else 1e-4
    assert_allclose(minimum.effective_n_params, exact.effective_n_params, rtol=tolerance)
    assert minimum.exact().log_evidence == exact.log_evidence


@pytest.mark.parametrize("weakening", [1e-5, 1e-9])
def test_a_curvature_that_is_not_mild_after_all_is_taken_in_float64(monkeypatch, weakening):
    monkeypatch.setattr(objective_module, "_WORK_WORTH_ROUNDING", 0)
    objective, weights = random_objective(3, 60)
    prior = replace(objective.prior, precision=weakening * objective.prior.precision)
    exact = replace(objective, prior=prior)
    rough = replace(exact, is_rough=True, is_mild=True, may_round=True)
    assert Minimum(rough, weights).log_evidence == Minimum(exact, weights).log_evidence


def test_a_short_frame_is_read_as_a_long_one_is():
    rows = np.arange(60)
    table = pd.DataFrame(
        {
            "count": pd.array(np.where(rows % 9, rows % 7, None), "Int64"),
            "single": np.sin(rows).astype(np.float32),
            "code": pd.Categorical(2**60 + rows % 3),
            "flag": rows % 2 == 0,
            "text": pd.array(np.where(rows % 8, np.array(["a", "b"])[rows % 2], None), "string"),
        }
    )
    model = BayesianMLPRegressor(()).fit(table, np.sin(rows) + rows % 3 + rows % 7)
    assert_allclose(model.predict(table[:10]), model.predict(table)[:10], rtol=1e-12)
