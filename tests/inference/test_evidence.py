"""The evidence and its updates, against closed forms and numerical integration."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from skbayesbp import BayesianMLPRegressor
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.layouts import InputLayout
from skbayesbp._core.quadrature import gaussian_log_width
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._inference.evidence_loop import Schedule, train
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._terms.networks import MLP
from skbayesbp.priors import HalfCauchy, LogUniform, WeightDecay

from support import (
    EXACT_LINEAR,
    LINE_X,
    LINE_Y,
    linear_log_evidence,
    noisy_plane,
    random_objective,
)


def log_integral(log_values, *grids):
    return special.logsumexp(log_values) + sum(np.log(grid[1] - grid[0]) for grid in grids)


def train_line(groups):
    """MacKay's setting: both log precisions are uniform on [-10, 10]."""
    network = MLP((1, 1))
    prior = WeightDecay(groups, LogUniform())._start(network.layout(InputLayout.plain("x")), 1.0)
    likelihood = GaussianLikelihood(np.ones(1), np.exp([[-10.0, 10.0]]))
    objective = Objective(
        network,
        likelihood,
        prior,
        Dataset((Rows(LINE_X, Targets(LINE_Y[:, None], np.ones((8, 1)))),)),
    )
    # A negative tolerance plays every round.
    return train(objective, np.zeros(2), Schedule(max_rounds=40, tol=-1)).minimum


def test_linear_model_with_fixed_hyperparameters():
    model = BayesianMLPRegressor(noise_std=0.5, prior_precision=1, **EXACT_LINEAR).fit(
        LINE_X, LINE_Y
    )
    assert_allclose(
        [model.intercepts_[0][0], model.coefs_[0][0, 0]], [0.687126, 0.832802], atol=1e-6
    )
    assert_allclose(model.log_evidence_, -10.274048, atol=1e-6)
    assert_allclose(model.log_evidence_, linear_log_evidence(LINE_X, LINE_Y, 1, 0.25), rtol=1e-12)
    assert_allclose(model.evidence_terms_["likelihood"], -5.377278, atol=1e-6)
    assert_allclose(model.evidence_terms_["prior"], -2.420728, atol=1e-6)
    assert_allclose(model.predict_std([[5]], "epistemic") ** 2, 0.150761, atol=1e-6)


def test_updates_reach_the_evidence_maximum_with_one_precision():
    minimum = train_line("isotropic")
    assert_allclose(minimum.objective.prior.precision, 1.697413, atol=2e-6)
    assert_allclose(1 / minimum.objective.likelihood.dispersion, 3.379816, atol=2e-6)
    assert_allclose(minimum.effective_n_params, 1.926539, atol=1e-6)
    assert_allclose(minimum.log_evidence, -10.115269, atol=1e-6)


def test_updates_reach_the_evidence_maximum_with_a_precision_per_weight():
    minimum = train_line("layerwise")
    assert_allclose(minimum.objective.prior.precision, [1.429281, 2.140496], atol=2e-6)
    assert_allclose(1 / minimum.objective.likelihood.dispersion, 3.374668, atol=2e-6)
    assert_allclose(minimum.log_evidence, -10.096964, atol=1e-6)


def test_hyperparameters_are_integrated_out():
    minimum = train_line("isotropic")
    gamma, exact = minimum.effective_n_params, -14.6763
    widths = gaussian_log_width(gamma) + gaussian_log_width(8 - gamma)
    assert_allclose(minimum.log_evidence + minimum.log_hyperprior + widths, -14.8055, atol=1e-4)
    # Quadrature, which weak groups get, is closer than that Gaussian approximation.
    assert_allclose(sum(minimum.evidence_terms().values()), exact, atol=0.03)


@pytest.mark.parametrize(
    ("n_rows", "n_inputs", "signal", "tolerance"),
    [
        (30, 3, 0.0, 1e-3),
        (30, 3, 1.0, 1e-3),
        (12, 90, 0.1, 1e-3),
        (200, 90, 0.0, 0.1),
        (200, 40, 1.0, 0.05),
    ],
)
def test_integral_over_a_precision_matches_quadrature(n_rows, n_inputs, signal, tolerance):
    random = np.random.RandomState(0)
    X = random.randn(n_rows, n_inputs)
    y = signal * X @ random.randn(n_inputs) + random.randn(n_rows)
    model = BayesianMLPRegressor(prior="isotropic", noise_std=1, tol=1e-10, **EXACT_LINEAR).fit(
        X, y
    )
    typical_variance = 2 / (n_inputs + 1)
    grid = np.linspace(-10, 30, 401)
    spectrum, axes = np.linalg.eigh(X @ X.T + 1)
    variances = 1 + np.outer(typical_variance * np.exp(-grid), spectrum)
    heights = stats.norm.logpdf(y @ axes, scale=np.sqrt(variances)).sum(axis=1)
    expected = log_integral(heights + HalfCauchy().log_density(grid), grid)
    assert_allclose(model.log_evidence_, expected, atol=tolerance)


@pytest.mark.parametrize("extra_noise", [0.0, 1.0])
def test_noise_beside_known_errors_is_fitted_and_integrated_out(extra_noise):
    random = np.random.RandomState(0)
    X, errors = random.randn(80, 2), random.uniform(0.3, 1.5, 80)
    y = X[:, 0] + np.hypot(errors, extra_noise) * random.randn(80)
    model = BayesianMLPRegressor(prior_precision=1, tol=1e-7, **EXACT_LINEAR).fit(
        X, y, y_std=errors
    )
    grid = np.linspace(*np.log(y.var() * np.array([1e-12, 100])), 300)
    heights = [linear_log_evidence(X, y, 1, errors**2 + np.exp(t)) for t in grid]
    assert_allclose(
        model.log_evidence_, log_integral(heights, grid) - np.log(np.ptp(grid)), atol=0.05
    )
    assert_allclose(model.noise_std_, np.exp(grid[np.argmax(heights)] / 2), rtol=0.03, atol=0.02)


def test_each_output_gets_the_noise_that_maximises_its_evidence():
    X, y = noisy_plane(15)
    Y = np.column_stack([y, X[:, 0] + 3 * np.random.RandomState(1).randn(15)])
    model = BayesianMLPRegressor(prior_precision=1, tol=1e-12, **EXACT_LINEAR).fit(X, Y)
    (peak,) = model.history_["noise_std"][model.history_["chosen"]]
    assert (model.noise_std_ > peak).all()  # which is a mean over so few rows' posterior
    for column, noise in zip(Y.T, peak, strict=True):
        best = optimize.minimize_scalar(
            lambda std, y=column: -linear_log_evidence(X, y, 1, std**2), bounds=(0.1, 10)
        )
        assert_allclose(noise, best.x, rtol=1e-4)


def test_common_scale_of_the_precisions_maximises_the_evidence():
    objective, weights = random_objective("regression")
    (rows,) = objective.data.blocks
    rows = replace(rows, targets=replace(rows.targets, known_variance=None))
    objective = replace(objective, data=Dataset((rows,)))
    objective = objective.sharpened(objective.best_sharpening(weights / 3))

    def loss(log_factor):
        return -Minimum(objective.sharpened(np.exp(log_factor)), weights / 3).log_evidence

    assert_allclose(optimize.minimize_scalar(loss, bounds=(-2, 2)).x, 0, atol=1e-4)


def test_nonlinear_network_agrees_with_brute_force_integration():
    random = np.random.RandomState(0)
    x = random.uniform(-3, 3, 100)
    y = 1.5 * np.tanh(1.2 * x + 0.4) - 0.3 + 0.2 * random.randn(100)
    model = BayesianMLPRegressor(
        1, activation="tanh", noise_std=0.2, prior_precision=1, standardize=False, random_state=0
    ).fit(x[:, None], y)

    # A grid over the hidden unit's two weights; the output layer integrates in closed form.
    grid = np.linspace(-3, 3, 241)
    slope, bias = np.meshgrid(grid, grid)
    hidden = np.tanh(slope[..., None] * x + bias[..., None])
    design = np.stack([hidden, np.ones_like(hidden)], axis=-1) / 0.2
    precision, pull = design.mT @ design + np.eye(2), design.mT @ (y / 0.2)[:, None]
    heights = (pull.mT @ np.linalg.solve(precision, pull))[..., 0, 0] / 2
    heights += stats.norm.logpdf(y, scale=0.2).sum() - np.linalg.slogdet(precision)[1] / 2
    heights += stats.norm.logpdf(slope) + stats.norm.logpdf(bias)

    assert_allclose(model.evidence_terms_["symmetry"], np.log(2))
    assert_allclose(model.log_evidence_, log_integral(heights, grid, grid), atol=0.1)


def evidence(X, y, **parameters):
    return BayesianMLPRegressor(random_state=0, **parameters).fit(X, y).log_evidence_


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("signal", [0.0, 1.0])
class TestOccamsRazor:
    @pytest.fixture
    def data(self, signal, seed):
        random = np.random.RandomState(seed)
        X = random.randn(150, 23)
        return X, signal * (X[:, 0] - 2 * X[:, 1]) + 0.5 * random.randn(150)

    @pytest.mark.parametrize("activation", ["tanh", "smooth_relu"])
    def test_width_adds_no_evidence(self, data, activation):
        X, y = data[0][:, :3], data[1]
        linear, *networks = (
            evidence(X, y, hidden_layer_sizes=sizes, activation=activation)
            for sizes in [(), (3,), (12,), (50,)]
        )
        # On pure noise, a network that is switched off is the constant model, which beats the line.
        constant = evidence(0 * X, y, hidden_layer_sizes=())
        assert max(networks) < min(linear + 3, max(linear, constant) + 0.5)

    @pytest.mark.parametrize("sizes", [(), (8,)])
    def test_junk_inputs_add_no_evidence(self, data, sizes):
        X, y = data
        with_junk = evidence(X, y, hidden_layer_sizes=sizes, prior="ard")
        assert with_junk < evidence(X[:, :3], y, hidden_layer_sizes=sizes, prior="ard") + 1
