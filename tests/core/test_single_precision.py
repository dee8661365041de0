"""Float32 steps ignore a false alarm from BLAS, and still notice a real NaN."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._core.backend import cosines, single
from skbayesbp._inference.evidence_loop import Schedule, train
from skbayesbp._inference.optimiser import descend
from skbayesbp._inference.row_fits import RowFits
from skbayesbp._posteriors.gaussian import GaussianPosterior

from support import noisy_surface, random_objective, with_gaps


def replace_rounding(monkeypatch, function, modules):
    for module in modules:
        monkeypatch.setattr(f"skbayesbp.{module}.single", function)


@pytest.mark.parametrize("n_rows", [12, 80], ids=["dual", "weight_space"])
@pytest.mark.parametrize("gaps", [0.0, 0.1])
@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_false_invalid_flag_from_a_product_is_not_reported(
    monkeypatch, n_rows, gaps, is_classifier
):
    X, y = noisy_surface(n_rows)
    X, y = with_gaps(X, gaps), y > np.median(y) if is_classifier else y
    model = (BayesianMLPClassifier if is_classifier else BayesianMLPRegressor)(5, random_state=0)
    expected = model.fit(X, y).log_evidence_
    alarms = []

    def flagged_product(left, right):
        alarms.append(np.float32(0) * np.float32(np.inf))
        return np.matmul(left, right)

    class Alarming(np.ndarray):
        """Does in every product what OpenBLAS does in a few, depending on its stack."""

        def __matmul__(self, other):
            return flagged_product(self, other)

        def __rmatmul__(self, other):
            return flagged_product(other, self)

    modules = ["_core.data", "_solvers.dual", "_solvers.weight_space"]
    replace_rounding(monkeypatch, lambda array: single(array).view(Alarming), modules)
    assert_allclose(model.fit(X, y).log_evidence_, expected)
    assert alarms


def test_rows_that_give_nan_in_float32_are_trained_on_in_float64(monkeypatch):
    objective, weights = random_objective("regression")
    schedule = Schedule(max_rounds=3, tol=1e-3)
    expected = train(objective, weights, schedule).minimum.weights
    replace_rounding(monkeypatch, lambda array: np.full_like(single(array), np.inf), ["_core.data"])
    replace_rounding(monkeypatch, lambda array: array, ["_solvers.weight_space"])
    trained = train(replace(objective, may_round=True), weights, schedule)
    assert_array_equal(trained.minimum.weights, expected)


def test_a_curvature_that_gives_nan_is_a_numerical_failure():
    objective, weights = random_objective("regression")
    curvature = objective.curvature(weights)
    broken = replace(curvature, root=np.full_like(single(curvature.root), np.inf))
    with pytest.raises(FloatingPointError, match="slope is not finite"):
        descend(objective, weights, broken, 5, ftol=0)
    posterior = GaussianPosterior(objective.network, weights, broken)
    with pytest.raises(FloatingPointError, match="outputs are not finite"):
        RowFits.of(posterior, objective.likelihood, objective.data.blocks[0])


def test_tabled_cosines_are_numpys():
    angles = np.random.RandomState(0).normal(0, 300, (7, 5000)).T
    assert_allclose(cosines(angles), np.cos(angles), atol=1e-10)
