"""Convergence, progress reports and warm starts."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.layouts import InputLayout
from skbayesbp._families.poisson import PoissonLikelihood
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.optimiser import descend
from skbayesbp._terms.networks import MLP
from skbayesbp.priors import WeightDecay

from support import noisy_plane, noisy_surface, random_objective


def test_returned_weights_are_trained_under_the_returned_hyperparameters():
    X, y = noisy_surface()
    model = BayesianMLPRegressor(5, activation="tanh", standardize=False, random_state=0).fit(X, y)
    root_precision = np.repeat(np.sqrt(model.prior_precision_), [10, 5, 5, 1])

    def residuals(w):
        outputs = np.tanh(X @ w[:10].reshape(2, 5) + w[10:15]) @ w[15:20] + w[20]
        return np.append((outputs - y) / model.noise_std_, root_precision * w)

    layers = zip(model.coefs_, model.intercepts_, strict=True)
    weights = np.concatenate([part.ravel() for layer in layers for part in layer])
    assert model.converged_
    assert (residuals(weights) ** 2).sum() / 2 - optimize.least_squares(
        residuals, weights
    ).cost < 0.5


def test_history_records_each_round_and_the_chosen_one():
    model = BayesianMLPRegressor(8, random_state=0).fit(*noisy_plane())
    history = model.history_
    assert {len(column) for column in history.values()} == {model.n_iter_}
    assert history["chosen"].sum() == 1
    assert not history["chosen"][-1]
    assert_allclose(history["noise_std"][history["chosen"]], model.noise_std_, rtol=0.05)
    assert model.log_evidence_ == sum(model.evidence_terms_.values())


@pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
def test_an_unsettled_fit_warns_at_the_callers_line(estimator):
    X, y = noisy_surface()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model = estimator(max_iter=2, random_state=0).fit(X, y.round())
    assert caught[0].filename == __file__
    assert not model.converged_
    assert model.n_iter_ == 2


def test_lost_precision_is_reported_and_the_last_sound_round_kept():
    x = np.random.RandomState(0).randn(5000, 1)
    with pytest.warns(ConvergenceWarning, match="float64.*noise_std"):
        model = BayesianMLPRegressor((), random_state=0).fit(np.hstack([x, x]), x[:, 0])
    assert not model.converged_
    assert_allclose(model.predict([[2, 2]]), 2, atol=1e-4)


def test_a_posterior_that_cannot_be_computed_is_an_error():
    X, y = noisy_plane()
    with pytest.raises(ValueError, match=r"float64.*noise_std"):
        BayesianMLPRegressor((), noise_std=1e-12).fit(np.hstack([X, X]), y)


def test_verbose_prints_each_round(capsys):
    X, y = noisy_plane()
    BayesianMLPRegressor(()).fit(X, y)
    assert not capsys.readouterr().out
    model = BayesianMLPRegressor((), verbose=1).fit(X, 100 * y)
    _, *rounds, last = capsys.readouterr().out.splitlines()
    for line, evidence in zip(rounds, model.history_["log_evidence"], strict=True):
        assert f"{evidence:.2f}" in line
    assert last.startswith("Kept round")


def test_warm_start_resumes_from_the_same_function_though_the_scaling_changes():
    X, y = noisy_surface(300)
    inner = X[:, 1] > 0
    model = BayesianMLPRegressor(8, warm_start=True, random_state=0).fit(X[inner], y[inner])
    model.fit(X, y)
    cold = BayesianMLPRegressor(8, random_state=0).fit(X, y)
    assert model.history_["log_evidence"][0] > cold.history_["log_evidence"][0] + 20
    assert model.score(*noisy_surface(seed=1)) > 0.98


def test_warm_start_takes_up_a_column_that_was_constant():
    X, y = noisy_plane()
    model = BayesianMLPRegressor((), warm_start=True).fit(X * [1, 0, 1], y).fit(X, y)
    assert_allclose(model.predict_gradient(X[:1]), [[1, -2, 0]], atol=0.2)


def test_warm_start_revives_a_network_that_noise_switched_off():
    X, y = noisy_surface()
    model = BayesianMLPRegressor(warm_start=True, random_state=0)
    model.fit(X, np.random.RandomState(1).randn(len(X)))
    assert model.effective_n_params_ < 2
    assert model.fit(X, y).score(X, y) > 0.98


def test_warm_start_refuses_another_structure():
    X, y = noisy_plane()
    model = BayesianMLPClassifier(3, warm_start=True, random_state=0).fit(X, y > 0)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="classes of the last fit"):
        model.fit(X, np.where(y > 0, "a", "b"))
    with pytest.raises(ValueError, match="layer sizes of the last fit"):
        model.set_params(hidden_layer_sizes=4).fit(X, y > 0)
    assert_array_equal(model.predict_proba(X), before)


def test_a_trial_step_that_overflows_is_rejected():
    objective, weights = random_objective("regression", activation="smooth_relu")
    curvature = objective.curvature(weights)
    reckless = replace(curvature, root=1e12 * curvature.root)
    rounded = replace(objective, data=objective.data.rounded)
    trained, gain = descend(rounded, weights, reckless, 5, ftol=0)
    assert gain >= 0
    assert objective.cost(trained) <= objective.cost(weights)


def test_a_descent_steps_back_from_an_overflow_and_goes_on():
    # Newton's first step towards a count of 5000, from a rate of 1, is to a rate of exp(4999).
    network, count = MLP((1, 1)), Targets(np.array([[5000.0]]), np.ones((1, 1)))
    prior = WeightDecay()._start(network.layout(InputLayout.plain("x")), 1.0, np.array([1e-9]))
    data = Dataset((Rows(np.zeros((1, 1)), count),))
    objective, start = (
        Objective(network, PoissonLikelihood.about(np.zeros(1)), prior, data),
        np.zeros(2),
    )
    trained, gain = descend(objective, start, objective.curvature(start), 50, ftol=1e-14)
    assert_allclose(trained[1], np.log(5000), atol=1e-4)
    assert_allclose(gain, objective.cost(start) - objective.cost(trained))
