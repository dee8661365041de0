import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_friedman1

from skbayesbp import BayesianBasisRegressor, BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._estimators.base import fitted_model
from skbayesbp._inference.earlier_rows import EarlierRows
from skbayesbp._inference.minimum import Minimum
from skbayesbp.inspection import information_criteria, weight_posterior

from support import (
    EXACT_LINEAR,
    finite_differences,
    linear_log_evidence,
    noisy_plane,
    noisy_surface,
    random_objective,
    rows_of,
    with_gaps,
)

FIXED = {"noise_std": 0.5, "prior_precision": 2.0}


def in_batches(model, X, y, n_batches, **per_row):
    for rows in np.array_split(np.arange(len(y)), n_batches):
        model.partial_fit(X[rows], y[rows], **{name: each[rows] for name, each in per_row.items()})
    return model


@pytest.mark.filterwarnings("ignore::skbayesbp.ExtrapolationWarning")
@pytest.mark.parametrize("n_batches", [3, 10, 30])
def test_a_linear_model_is_that_of_one_fit(n_batches):
    X, y = noisy_plane(30)
    whole = BayesianMLPRegressor(**EXACT_LINEAR, **FIXED).fit(X, y)
    stepwise = in_batches(clone(whole), X, y, n_batches)
    assert_allclose(stepwise.predict(X, return_std=True), whole.predict(X, return_std=True), 1e-7)
    assert_allclose(weight_posterior(stepwise).hessian, weight_posterior(whole).hessian, atol=1e-7)
    assert_allclose(stepwise.log_evidence_, linear_log_evidence(X, y, 2.0, 0.25))
    assert_allclose(information_criteria(stepwise).bic, information_criteria(whole).bic)


def test_weights_and_measurement_errors_count_as_in_one_fit():
    X, y = noisy_plane()
    per_row = {"sample_weight": np.arange(60) % 3, "y_std": np.linspace(0, 1, 60)}
    whole = BayesianMLPRegressor(**EXACT_LINEAR, **FIXED).fit(X, y, **per_row)
    stepwise = in_batches(clone(whole), X, y, 3, **per_row)
    assert_allclose(stepwise.predict(X, return_std=True), whole.predict(X, return_std=True), 1e-7)


@pytest.mark.parametrize("task", ["regression", 3])
def test_the_earlier_rows_gradient_and_information(task):
    objective, weights = random_objective(task, hidden=(3,))
    given = objective.prior.precision_diagonal(weights), objective.likelihood, 12.0, 0.0
    earlier = EarlierRows.of(
        Minimum(objective, weights).posterior, *given, rows_of(objective).inputs
    )

    def gradient(at):
        return earlier.cost_and_gradient(objective, at)[1]

    moved = weights + np.random.RandomState(0).randn(len(weights)) / 3
    expected = finite_differences(lambda w: earlier.cost_and_gradient(objective, w)[0], moved)
    assert_allclose(gradient(moved), expected, rtol=1e-5, atol=1e-4)
    # At the old weights, the posterior comes back as it was.
    assert_allclose(gradient(weights), -given[0] * weights, atol=1e-8)
    precision = earlier.information(objective, weights, None) + np.diag(given[0])
    assert_allclose(
        np.linalg.inv(precision), objective.curvature(weights).dense_inverse(), atol=1e-9
    )


def test_earlier_rows_judge_the_function_and_not_the_weights():
    X, y = noisy_surface(300)
    model = fitted_model(BayesianMLPRegressor(5, random_state=0).fit(X, y))
    posterior, given = model.posterior, (model.prior_precision, model.likelihood, 300.0, 0.0)
    earlier = EarlierRows.of(posterior, *given, model.inputs.encoding.apply(X))
    first, second = posterior.network.matrices(posterior.weights)
    reversed_units = np.concatenate([first[:, ::-1], second[-2::-1], second[-1]], axis=None)
    costs = [
        each.cost_and_gradient(SimpleNamespace(network=posterior.network), reversed_units)[0]
        for each in (earlier, replace(earlier, bend=None))
    ]
    assert abs(costs[0]) < 0.01 * costs[1]


def test_a_network_improves_and_does_not_grow():
    X, y = make_friedman1(1000, n_features=5, noise=1, random_state=0)
    model = BayesianMLPRegressor(8, random_state=0).partial_fit(X[:50], y[:50])
    before, size = model.log_predictive_density(X[500:], y[500:]).mean(), len(pickle.dumps(model))
    in_batches(model, X[50:500], y[50:500], 9)
    assert model.log_predictive_density(X[500:], y[500:]).mean() > before + 0.1
    assert len(pickle.dumps(model)) < 1.1 * size


@pytest.mark.parametrize(
    "options",
    [
        {"noise": "student_t"},
        {"noise": "heteroscedastic"},
        {"noise": "negative_binomial"},
        {"noise": "hurdle"},
        {"monotonic_cst": [1, -1, 0], "prior": "ard"},
    ],
    ids=str,
)
def test_any_family_comes_close_to_one_fit(options):
    X, _ = noisy_plane(700)
    y = np.random.RandomState(1).poisson(np.exp(0.8 + X[:, 0] / 2 - X[:, 1] / 4))
    y = y + (options.get("noise") != "negative_binomial") * (y > 0) * X[:, 2] % 1
    whole = BayesianMLPRegressor((), **options).fit(X[:400], y[:400])
    stepwise = in_batches(clone(whole), X[:400], y[:400], 3)
    scores = [m.log_predictive_density(X[400:], y[400:]).mean() for m in (stepwise, whole)]
    assert_allclose(*scores, atol=0.03)
    assert_allclose(stepwise.log_evidence_, whole.log_evidence_, rtol=0.03)
    stepwise.set_params(warm_start=True).fit(X[:100], y[:100])


def test_it_goes_on_from_a_saved_fit_on_a_basis_with_gaps():
    X, y = noisy_surface(400)
    X = with_gaps(X, 0.05)
    first = BayesianBasisRegressor("spline", prior="smoothness").fit(X[:50], y[:50])
    updated = pickle.loads(pickle.dumps(first)).partial_fit(X[50:300], y[50:300])
    before, after = (m.predict_std(X[300:], "epistemic").mean() for m in (first, updated))
    assert after < 0.6 * before
    assert updated.score(X[300:], y[300:]) > first.score(X[300:], y[300:])


@pytest.mark.parametrize("output", ["softmax", "ordinal"])
def test_a_class_may_be_missing_from_the_first_batch(output):
    X, y = noisy_plane(300)
    labels = np.digitize(y, [-1, 1])
    first = np.flatnonzero(labels < 2)[:30]
    model = BayesianMLPClassifier((), output=output).partial_fit(X[first], labels[first], [0, 1, 2])
    assert_array_equal(model.classes_, [0, 1, 2])
    assert in_batches(model, X[100:], labels[100:], 2).score(X[:100], labels[:100]) > 0.75
    with pytest.raises(ValueError, match="label 3, which is not among"):
        model.partial_fit(X[:4], [0, 1, 2, 3])
    with pytest.raises(ValueError, match="the first call had"):
        model.partial_fit(X, labels, classes=[0, 1])


def test_rows_that_were_learnt_from_are_no_longer_far():
    X, y = noisy_plane(100)
    model = BayesianMLPRegressor(()).fit(X[:50], y[:50])
    with pytest.warns(UserWarning, match="far outside"):
        model.partial_fit(X[50:] + np.array([0, 0, 100]), y[50:])
    assert np.isfinite(model.predict([[0, 0, 100]]))


def test_a_column_that_the_first_batch_held_constant_is_named():
    X, y = noisy_plane()
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(c=np.repeat([1.0, 2.0], 30))
    model = BayesianMLPRegressor(()).partial_fit(table[:20], y[:20])
    model.partial_fit(table[20:30], y[20:30])
    with pytest.warns(UserWarning, match=r"\['c'\] did not vary in the first batch"):
        model.partial_fit(table[30:], y[30:])


@pytest.mark.parametrize(
    ("per_row", "message"),
    [
        ({"exposure": np.ones(60)}, "exposure with all the rows"),
        ({"sample_weight": -np.ones(60)}, "sample_weight"),
    ],
)
def test_a_batch_that_is_refused_changes_nothing(per_row, message):
    X, y = noisy_plane()
    model = BayesianMLPRegressor(()).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, y, **per_row)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "options",
    [{"kernel": "euclidean"}, {"prune": "wald"}, {"curvature": "block"}, {"prior": "integrated"}],
)
def test_settings_that_cannot_go_on_have_no_such_method(options):
    assert not hasattr(BayesianMLPRegressor(**options), "partial_fit")


def test_a_column_of_many_levels_is_refused_at_once():
    table = pd.DataFrame({"shop": [f"s{i % 70}" for i in range(350)]})
    model = BayesianMLPRegressor(())
    with pytest.raises(ValueError, match=r"at most 64 levels, unlike \['shop'\]"):
        model.partial_fit(table, np.sin(np.arange(350)))
    assert not hasattr(model, "coefs_")


@pytest.mark.parametrize(
    "model", [BayesianMLPClassifier(8, random_state=0), BayesianMLPClassifier(())]
)
@pytest.mark.parametrize(("n_batches", "n_early"), [(3, 0), (7, 0), (7, 1)])
def test_classes_may_come_one_after_another(model, n_batches, n_early):
    X, y = make_blobs(600, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    early = np.concatenate([np.flatnonzero(y == label)[:n_early] for label in range(3)])
    order = np.append(
        early, np.setdiff1d(np.arange(300), early)[np.delete(y[:300], early).argsort()]
    )
    stepwise = clone(model)
    for rows in np.array_split(order, n_batches):
        stepwise = pickle.loads(pickle.dumps(stepwise.partial_fit(X[rows], y[rows], [0, 1, 2])))
        assert len(stepwise.loo_log_density_) == len(rows)
    whole = clone(model).fit(X[:300], y[:300])
    scores = [m.log_predictive_density(X[300:], y[300:]).mean() for m in (stepwise, whole)]
    assert_allclose(*scores, atol=0.04)
    assert_allclose(fitted_model(stepwise).total_count, 300)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("options", "unit"), [({"hidden_layer_sizes": 3}, 1e4), ({}, 1), ({"noise": "poisson"}, 1)]
)
def test_the_first_targets_may_all_be_equal(first, options, unit):
    X, y = noisy_plane(600)
    y = unit * np.ceil(y.clip(0))
    zeros = np.flatnonzero(y == 0)[:20]
    model = BayesianMLPRegressor(**{"hidden_layer_sizes": (), "random_state": 0} | options)
    stepwise = getattr(clone(model), first)(X[zeros], y[zeros])
    in_batches(stepwise, X[100:400], y[100:400], 3)
    rows = np.append(zeros, np.arange(100, 400))
    whole = model.fit(X[rows], y[rows])
    scores = [m.log_predictive_density(X[400:], y[400:]).mean() for m in (stepwise, whole)]
    assert_allclose(*scores, atol=0.08)
    assert fitted_model(stepwise).sketch is None


def test_a_sketch_takes_levels_gaps_and_every_argument():
    X, y = noisy_plane(200)
    table = pd.DataFrame({"u": with_gaps(X[:, 0], 0.1), "site": np.where(X[:, 1] > 0, "a", "b")})
    per_row = {"exposure": np.linspace(1, 2, 200), "censored": np.arange(200) % 5 == 0}
    y = np.exp(y / 3) * per_row["exposure"]
    model = BayesianMLPRegressor((), target_transform="log")
    whole = clone(model).fit(table, y, **per_row)
    for rows in (slice(8), slice(8, 200)):
        model.partial_fit(table[rows], y[rows], **{name: v[rows] for name, v in per_row.items()})
    rows = table.dropna()  # the first batch has fixed the model of the gaps
    assert_allclose(model.predict(rows, exposure=1), whole.predict(rows, exposure=1), rtol=0.05)


def test_a_layer_whose_prior_has_run_away_loosens_no_further():
    X, y = make_friedman1(200, n_features=5, noise=1.0, random_state=0)
    model = BayesianMLPRegressor(4, random_state=0).fit(X[:100], y[:100])
    is_last = model.prior_groups_ == "coefs[1]"
    model.prior_precision_ = before = np.where(is_last, 1e-4, model.prior_precision_)
    model.partial_fit(X[100:], y[100:])
    assert_array_equal(np.isclose(model.prior_precision_, before, rtol=1e-9, atol=0), is_last)
