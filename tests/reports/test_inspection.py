import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.metrics import mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.discrete.discrete_model import MNLogit

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp._estimators.base import fitted_model
from skbayesbp.inspection import (
    estimate_generalization,
    evidence_vs_test_error,
    information_criteria,
    summary,
)
from skbayesbp.likelihoods import Gaussian

from support import EXACT_LINEAR, LINE_X, LINE_Y, finite_differences, noisy_plane, noisy_surface

TRAIN, TEST = noisy_plane(), noisy_plane(500, seed=1)


def shrunk(precision):
    return make_pipeline(StandardScaler(), BayesianMLPRegressor((), prior_precision=precision))


def test_evidence_foretells_the_harm_of_too_strong_a_prior():
    fits = [shrunk(precision).fit(*TRAIN) for precision in (300, 1, 3000, 100)]
    found = evidence_vs_test_error(fits, *TEST, scoring="neg_mean_squared_error")
    assert_array_equal(found.log_evidence, [fit[-1].log_evidence_ for fit in fits])
    assert_allclose(
        found.test_error, [mean_squared_error(TEST[1], f.predict(TEST[0])) for f in fits]
    )
    assert_allclose(found.rank_correlation, -1)


def test_an_ensemble_stands_for_its_members():
    pool = RestartEnsemble(
        BayesianMLPRegressor((4, 4)), n_restarts=3, weighting="uniform", random_state=0
    )
    found = evidence_vs_test_error(pool.fit(*noisy_surface()), *noisy_surface(seed=1))
    assert_array_equal(found.log_evidence, pool.log_evidences_)
    densities = [m.log_predictive_density(*noisy_surface(seed=1)) for m in pool.estimators_]
    assert_allclose(found.test_error, -np.mean(densities, axis=1))


def test_too_few_or_incomparable_models_are_refused():
    fits = [shrunk(precision).fit(*TRAIN) for precision in (1, 100)]
    with pytest.raises(ValueError, match="at least 3"):
        evidence_vs_test_error(fits, *TEST)
    with pytest.raises(ValueError, match="not comparable"):
        evidence_vs_test_error([*fits, shrunk(10).fit(*TEST)], *TEST)


def test_information_criteria_of_a_line():
    model = BayesianMLPRegressor(noise_std=0.5, prior_precision=1, **EXACT_LINEAR).fit(
        LINE_X, LINE_Y
    )
    expected = [10.274048, 7.456719, 9.877447, 8.149866, 10.254978]
    assert_allclose(list(information_criteria(model).values()), expected, atol=1e-6)
    assert_allclose(information_criteria(model, precision=0.1).mml, 10.254978 + np.log(10))


def test_message_length_is_undefined_if_a_weight_is():
    model = BayesianMLPRegressor(()).fit(np.tile(LINE_X, 2), LINE_Y)
    with pytest.warns(RuntimeWarning, match="singular"):
        assert np.isnan(information_criteria(model).mml)


FLAT = {"noise": Gaussian(integrate_scale=True), "prior_precision": 1e-10} | EXACT_LINEAR


def test_estimated_noise_of_a_line():
    model = BayesianMLPRegressor(**FLAT).fit(LINE_X, LINE_Y)
    assert_allclose(
        estimate_generalization(model, LINE_X, LINE_Y).noise_variance, 0.371131, atol=1e-6
    )


def test_estimated_noise_of_a_network_is_the_expected_sum_of_squares_to_second_order():
    X, y = noisy_surface(60)
    model = BayesianMLPRegressor(3, activation="tanh", standardize=False, random_state=0).fit(X, y)
    posterior = fitted_model(model).posterior

    def squares(weights):
        return np.sum((y - posterior.network.forward(weights, X).outputs[:, 0]) ** 2)

    weights, covariance = posterior.weights, posterior.curvature.dense_inverse()
    hessian = finite_differences(lambda w: finite_differences(squares, w, 1e-4), weights, 1e-4)
    expected = (squares(weights) + np.sum(covariance * hessian) / 2) / (60 - 2)
    assert_allclose(estimate_generalization(model, X, y).noise_variance, expected, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:.*worse than a constant")
def test_estimates_run_a_little_low_with_many_weights():
    random, estimates = np.random.RandomState(0), []
    for _ in range(40):
        X, y = random.randn(100, 19), random.randn(100)
        model = BayesianMLPRegressor(completer=None, **FLAT).fit(X, y)
        fresh_error = 1 + np.mean(model.predict(X) ** 2)
        estimates.append([*estimate_generalization(model, X, y).values(), fresh_error])
    assert_allclose(np.mean(estimates, axis=0), [0.98, 1.14, 1.20], atol=0.05)


def test_estimated_accuracy_holds_the_winning_class_fixed():
    # With one row against two, the logit's posterior is Normal(log 2, 3 / 2).
    weights, X, y = [1, 2], np.zeros((2, 1)), [0, 1]
    model = BayesianMLPClassifier((), prior_precision=1e-9, covariance_scale=1).fit(X, y, weights)
    estimates = estimate_generalization(model, X, y, weights)
    exact = stats.norm(np.log(2), 1.5**0.5).expect(special.expit)
    expanded = 2 / 3 - 1.5 / 2 * 2 / 27
    assert_allclose(
        [estimates.accuracy, estimates.second_order_accuracy], [exact, expanded], atol=2e-6
    )


@pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
@pytest.mark.filterwarnings("ignore:.*network's expansion")
def test_a_pool_averages_its_members_estimates(estimator):
    X, y = noisy_surface(60)
    y = y.round().clip(-1, 1)
    pool = RestartEnsemble(estimator(3), n_restarts=2, random_state=0).fit(X, y)
    own = [list(estimate_generalization(member, X, y).values()) for member in pool.estimators_]
    assert_allclose(list(estimate_generalization(pool, X, y).values()), pool.weights_ @ own)


def test_summary_of_a_search_says_which_model_predicts():
    X, y = noisy_surface(60)

    class Flattered(BayesianMLPRegressor):
        def fit(self, X, y):
            super().fit(X, y)
            self.log_evidence_ += 500 * (self.hidden_layer_sizes == ())
            return self

    grid = {"hidden_layer_sizes": [(), (4,)], "activation": ["tanh"]}
    search = EvidenceSearch(Flattered(), grid, n_restarts=1, random_state=0).fit(X, y)
    assert search.best_params_["hidden_layer_sizes"] == ()
    report = " ".join(summary(search).split())
    assert "weight 1.00 neural network of 4 hidden units, activation='tanh'" in report
    assert f"best_params_, {search.best_params_}, which is not in the pool" in report


def test_summary_states_the_fit():
    model = BayesianMLPRegressor(()).fit(*noisy_plane())
    report = summary(make_pipeline("passthrough", model))
    assert f"{model.log_evidence_:.1f}" in report
    assert "x1 (6" in report
    assert "Nothing to worry about was found." in report


@pytest.mark.parametrize(
    ("params", "change", "worry"),
    [
        ({}, lambda X, y: (X, y + 40 * (np.arange(200) == 7)), r"surprising.*positions \[7\]"),
        ({}, lambda X, y: (X * [1, 1, 0], y), r"\['x2'\] were constant"),
        ({}, lambda X, y: (X[:, 2:] * 0, y), "nearly constant"),
        ({}, lambda X, y: (X[:7], y[:7]), "few rows"),
        ({"prior": "weight_elimination"}, lambda X, y: (X, y), "cannot be normalised"),
        ({"prune": "wald"}, lambda X, y: (X, y), "Pruning chose"),
        ({"hidden_layer_sizes": 2, "curvature": "block"}, lambda X, y: (X, y), "approximate"),
    ],
)
@pytest.mark.filterwarnings("ignore:y holds 38")
def test_summary_names_what_to_worry_about(params, change, worry):
    model = BayesianMLPRegressor((), random_state=0).set_params(**params)
    assert re.search(worry, " ".join(summary(model.fit(*change(*noisy_plane(200)))).split()))


def test_a_pinned_softmax_has_the_message_length_of_its_fisher_information():
    X, y = noisy_plane(200)
    labels = np.digitize(y + np.random.RandomState(1).randn(200), [-1, 1])
    settings = {"output": "pinned_softmax", "prior_precision": 1e-6, "tol": 1e-10}
    model = BayesianMLPClassifier((), standardize=False, **settings).fit(X, labels)
    reference = MNLogit(labels, np.column_stack([X, np.ones(200)])).fit(disp=False)
    assert_allclose(model.coefs_[0], reference.params[:3], atol=1e-4)
    expected = -reference.llf - (np.linalg.slogdet(1e-6 * reference.cov_params())[1]) / 2
    assert_allclose(information_criteria(model).mml, expected, rtol=1e-5)
