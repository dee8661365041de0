"""Training and predicting on the mixture over completions."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from sklearn.frozen import FrozenEstimator

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    MissingValueCompleter,
    RestartEnsemble,
)
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.layouts import InputLayout
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._inference.exact import exact_hessian
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inputs.completion.input_model import InputModel
from skbayesbp._inputs.tables import Schema
from skbayesbp._terms.networks import MLP
from skbayesbp.priors import WeightDecay

from support import EXACT_LINEAR, finite_differences, noisy_surface, random_objective, with_gaps


def line_with_gaps(n_rows, slope=2.0, noise=0.3, share=0.4):
    random = np.random.RandomState(0)
    x = random.randn(n_rows, 1)
    return with_gaps(x, share, seed=1), slope * x[:, 0] + noise * random.randn(n_rows)


def worked_example(std):
    """Three complete rows, and y = 2.5 with x = 1 or 3; the prior holds both weights still."""
    network = MLP((1, 1))
    complete = Rows(np.c_[[0.0, 1, 2]], Targets(np.c_[[0.1, 0.9, 2.2]], np.ones((3, 1))))
    gappy = Rows(np.c_[[1.0, 3]], Targets(np.c_[[2.5]], np.ones((1, 1))), np.log([[0.25, 0.75]]))
    prior = WeightDecay()._start(network.layout(InputLayout.plain("x")), 1.0, np.ones(1))
    likelihood = GaussianLikelihood(np.array([std**2]), np.array([[1e-6, 100]]))
    return Objective(network, likelihood, prior, Dataset((complete, gappy)))


def test_energy_gradient_and_hessian_of_the_worked_example():
    objective, weights = worked_example(0.5), np.array([1.0, 0.0])
    cost, gradient = objective.cost_and_gradient(weights)
    hessian = exact_hessian(objective, weights)
    assert_allclose(cost - objective.prior.energy_and_gradient(weights)[0], 1.804761, atol=1e-6)
    assert_allclose(gradient[0] - 1, 4.727182, atol=1e-6)
    assert_allclose(hessian[0, 0] - 1, 54.9373, atol=1e-4)


@pytest.mark.parametrize(("extra_count", "expected"), [(0, 0.278389), (1, 0.248998)])
def test_fixed_point_of_the_noise_in_the_worked_example(extra_count, expected):
    objective = worked_example(0.5)
    objective = replace(objective, prior=replace(objective.prior, precision=np.full(2, 1e14)))
    for _ in range(30):
        updated = Minimum(objective, np.array([1.0, 0.0])).next_objective().likelihood
        # The mode in s, and not in log s, divides by N + 1.
        variance = updated.dispersion * 4 / (4 + extra_count)
        objective = replace(objective, likelihood=replace(updated, dispersion=variance))
    assert_allclose(np.sqrt(objective.likelihood.dispersion), expected, atol=1e-6)


@pytest.mark.parametrize("task", ["regression", 2, 5])
def test_gradient_of_the_mixture(task):
    objective, weights = random_objective(task, completions=5)
    expected = finite_differences(objective.cost, weights)
    assert_allclose(objective.cost_and_gradient(weights)[1], expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("task", ["regression", 2, 5])
def test_identical_completions_are_a_complete_row(task):
    objective, weights = random_objective(task)
    (rows,) = objective.data.blocks
    copies = Rows(rows.inputs.repeat(2, axis=0), rows.targets, np.log([[0.3, 0.7]] * len(rows)))
    plain, mixed = (
        Minimum(objective, weights),
        Minimum(replace(objective, data=Dataset((copies,))), weights),
    )
    assert_allclose(list(mixed.evidence_terms().values()), list(plain.evidence_terms().values()))
    assert_allclose(mixed.loo_log_density(), plain.loo_log_density())


def test_redrawn_completions_keep_the_cost_and_nearly_its_gradient():
    objective, weights = random_objective("regression", 3000, completions=16)
    data = Minimum(objective, weights).data_to_descend_on(redraw=True)
    cost, gradient = replace(objective, data=data).cost_and_gradient(weights)
    full_cost, full_gradient = objective.cost_and_gradient(weights)
    assert data.blocks[0].n_completions == 4
    assert_allclose(cost, full_cost)
    assert np.linalg.norm(gradient - full_gradient) < 0.03 * np.linalg.norm(full_gradient)


@pytest.mark.parametrize("params", [{}, {"hidden_layer_sizes": ()}])
def test_slope_and_noise_are_recovered(params):
    model = BayesianMLPRegressor(random_state=0, **params).fit(*line_with_gaps(1000))
    grid = np.linspace(-1.5, 1.5, 31)
    assert_allclose(np.polyfit(grid, model.predict(grid[:, None]), 1)[0], 2, rtol=0.05)
    assert_allclose(model.noise_std_, 0.3, rtol=0.15)


@pytest.mark.parametrize("redraw", [True, False])
def test_redrawing_does_not_understate_the_noise(redraw):
    completer = MissingValueCompleter(n_completions=16)
    model = BayesianMLPRegressor(2, completer=completer, redraw_completions=redraw, random_state=0)
    model.fit(*line_with_gaps(4000, slope=1, noise=0.5, share=0.5))
    assert_allclose(model.noise_std_**2, 0.26, atol=0.025)


@pytest.mark.parametrize("noise", [0.3, 2.0])
def test_evidence_and_error_bars_agree_with_brute_force_integration(noise):
    X, y = line_with_gaps(120, noise=noise)
    model = BayesianMLPRegressor(
        noise_std=noise, prior_precision=1, missing_indicators=False, **EXACT_LINEAR
    ).fit(X, y)
    completions = model.completer_.complete(X)
    steps = np.linspace(-0.6, 0.6, 41) * noise / 0.3 * 0.5
    slope, shift = np.meshgrid(model.coefs_[0][0] + steps, model.intercepts_[0] + steps)
    means = slope[..., None] * completions.table[:, 0] + shift[..., None]
    each = completions.weights * stats.norm.pdf(y[completions.rows], means, noise)
    starts = np.flatnonzero(np.diff(completions.rows, prepend=-1))
    logs = np.log(np.add.reduceat(each, starts, axis=-1)).sum(axis=-1)
    logs += stats.norm.logpdf(slope) + stats.norm.logpdf(shift)
    total = special.logsumexp(logs)
    std = np.sqrt(np.cov(slope.ravel(), aweights=np.exp(logs - total).ravel(), ddof=0))
    assert_allclose(model.log_evidence_, total + 2 * np.log(steps[1] - steps[0]), atol=0.15)
    assert_allclose(model.coefs_std_[0][0, 0], std, rtol=0.1)


def test_leave_one_out_agrees_with_refitting():
    X, y = line_with_gaps(25, noise=1.0)
    completer = FrozenEstimator(MissingValueCompleter(random_state=0).fit(X))
    settings = {"noise_std": 1, "prior_precision": 1, "missing_indicators": False} | EXACT_LINEAR
    model = BayesianMLPRegressor(completer=completer, **settings)
    refitted = [
        model.fit(X, y, np.arange(25) != row).log_predictive_density(X, y)[row] for row in range(25)
    ]
    assert_allclose(model.fit(X, y).loo_log_density_, refitted, atol=0.06)


@pytest.fixture(scope="module", params=[None, "log"])
def fitted(request):
    """A model that saw no gaps, and rows with none, one and two of them."""
    X, y = noisy_surface(150)
    targets = np.exp(np.column_stack([y, X[:, 0] + 0.2 * np.sin(50 * y)]) / 3)
    model = BayesianMLPRegressor(5, target_transform=request.param, random_state=0).fit(X, targets)
    return model, np.array([[0.5, 1.0], [np.nan, 1.0], [0.5, np.nan], [np.nan, np.nan]]), targets


class TestPredictions:
    def test_are_the_mixture_of_those_at_the_completions(self, fitted):
        model, X, targets = fitted
        table, rows, weights = model.completer_.complete(X).values()
        shares = weights * (rows == np.arange(4)[:, None])
        means, stds = model.predict(table, return_std=True)
        mean, std = model.predict(X, return_std=True)
        assert_allclose([mean, model.predict(X)], [shares @ means] * 2)
        assert_allclose(std**2, shares @ (stds**2 + means**2) - mean**2)
        densities = np.exp(model.log_predictive_density(table, targets[rows]))
        assert_allclose(np.exp(model.log_predictive_density(X, targets[:4])), shares @ densities)
        slopes = np.tensordot(shares, model.predict_gradient(table), 1)
        assert_allclose(model.predict_gradient(X), slopes)

    def test_quantiles_and_covariance_agree_with_samples(self, fitted):
        model, X, _ = fitted
        samples = model.sample_y(X, 20_000)
        below = samples[..., None] < model.predict_quantiles(X, [0.05, 0.6])[:, :, None]
        assert_allclose(below.mean(axis=2), np.broadcast_to([0.05, 0.6], (4, 2, 2)), atol=0.012)
        _, covariance = model.predict(X, return_cov=True)
        assert_allclose(np.diag(covariance[..., 0]), samples[:, 0].var(axis=1), rtol=0.05)
        functions = model.sample_y(X, 20_000, noise=False)[:, 0]
        apart = np.triu_indices(4, 1)
        assert_allclose(covariance[..., 0][apart], np.cov(functions)[apart], rtol=0.1, atol=2e-6)

    def test_an_empty_row_gets_the_marginal(self, fitted):
        model, X, targets = fitted
        assert_allclose(model.predict(X)[3], targets.mean(axis=0), rtol=0.05)
        assert_allclose(model.predict_std(X, "aleatoric")[3], targets.std(axis=0), rtol=0.2)


def test_density_of_a_row_with_gaps_is_normalised():
    model = BayesianMLPRegressor(()).fit(*line_with_gaps(100))
    grid = np.linspace(-10, 10, 401)
    density = np.exp(model.log_predictive_density(np.full((401, 1), np.nan), grid))
    assert_allclose(integrate.trapezoid(density, grid), 1)


def test_classes_with_gaps():
    random = np.random.RandomState(0)
    x = random.randn(1500, 1)
    labels = random.rand(1500) < special.expit(3 * x[:, 0] - 1)
    model = BayesianMLPClassifier((), standardize=False).fit(with_gaps(x, 0.4, seed=1), labels)
    new = [[np.nan], [2.0]]
    assert_allclose(model.coefs_[0][0, 0], 3, rtol=0.15)
    assert_allclose(model.predict_proba(new)[0, 1], labels.mean(), atol=0.04)
    assert model.predict_entropy(new, "aleatoric")[0] > 0.6
    assert model.predict_std(new).max() < 0.05


@pytest.mark.parametrize("estimator", [BayesianMLPRegressor, BayesianMLPClassifier])
def test_integer_weights_equal_repeated_shuffled_rows(estimator):
    X, y = noisy_surface(60)
    X, y, random = with_gaps(X, 0.2), y.round(), np.random.RandomState(0)
    weights = random.randint(4, size=60)
    repeats = random.permutation(np.repeat(np.arange(60), weights))
    weighted = estimator(3, random_state=0).fit(X, y, weights)
    repeated = estimator(3, random_state=0).fit(X[repeats], y[repeats])
    assert_array_equal(weighted.predict_std(X), repeated.predict_std(X))
    assert_array_equal(weighted.loo_log_density_[repeats], repeated.loo_log_density_)
    alone = np.concatenate([weighted.predict_std(X[[row]]) for row in range(60)])
    assert_allclose(alone, weighted.predict_std(X))


def test_indicators_use_gaps_that_depend_on_the_target():
    random = np.random.RandomState(0)
    X, tested = random.randn(400, 2), random.rand(400) < 0.5
    y = X[:, 0] + 2 * tested + 0.1 * random.randn(400)
    X[~tested, 1] = np.nan
    with_them, without = (
        BayesianMLPRegressor(4, missing_indicators=flag, random_state=0).fit(X, y)
        for flag in (True, False)
    )
    assert with_them.noise_std_ < 0.12
    assert with_them.log_evidence_ > without.log_evidence_ + 100


@pytest.mark.parametrize(
    "pool",
    [
        RestartEnsemble(BayesianMLPRegressor(3), n_restarts=3, weighting="uniform"),
        EvidenceSearch(BayesianMLPRegressor(), {"hidden_layer_sizes": [3, 4]}, n_restarts=2),
    ],
)
def test_members_share_one_set_of_completions(pool):
    X, y = noisy_surface(80)
    X = with_gaps(X, 0.2)
    first, *others = pool.set_params(random_state=0).fit(X, y).estimators_
    assert others
    assert all(member.completer_ is first.completer_ for member in others)
    assert first.completer == "auto"
    low, high = pool.predict_interval(X).T
    assert np.mean((low < y) & (y < high)) > 0.85


def test_a_loaded_pool_reads_and_completes_a_table_once(monkeypatch):
    X, y = noisy_surface(60)
    X = with_gaps(X, 0.2)
    grid = {"input_encoding": ["linear", "piecewise"]}
    pool = EvidenceSearch(BayesianMLPClassifier(()), grid, weighting="uniform", random_state=0)
    pool = pickle.loads(pickle.dumps(pool.fit(X, y > np.median(y))))
    apart = [member.predict_proba(X) for member in pool.estimators_]
    assert len(apart) == 2

    calls = []

    def counted(method):
        return lambda *given, **named: calls.append(method.__name__) or method(*given, **named)

    for owner, name in (Schema, "read"), (InputModel, "complete"), (InputModel, "expected"):
        monkeypatch.setattr(owner, name, counted(getattr(owner, name)))
    assert_allclose(pool.predict_proba(X), np.mean(apart, axis=0))
    assert sorted(calls) == ["complete", "expected", "read"]


@pytest.mark.parametrize("most_kept", [0, 2**30])
def test_the_completions_of_many_rows_are_cut_between_rows(monkeypatch, most_kept):
    monkeypatch.setattr("skbayesbp._inputs.shared._MOST_KEPT", most_kept)
    X, y = noisy_surface(60)
    X = with_gaps(X, 0.3)
    model = BayesianMLPRegressor((), input_encoding="piecewise").fit(X, y)
    few = np.array(model.predict(X, return_std=True))
    assert_allclose(model.predict(np.tile(X, (50, 1)), return_std=True), np.tile(few, 50))
