"""The same derivative, normalisation and pickling tests, over every likelihood and prior."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from skbayesbp import BayesianBasisRegressor, BayesianMLPClassifier, BayesianMLPRegressor, priors
from skbayesbp import likelihoods as noises
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.layouts import InputLayout
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.categorical import Categorical
from skbayesbp._inference.exact import exact_hessian
from skbayesbp._inference.objective import Objective
from skbayesbp._priors.resolve import PRIORS
from skbayesbp._terms.networks import ACTIVATIONS, MLP
from skbayesbp.likelihoods import _NOISES as NOISES

from support import (
    CauchyPrior,
    LogisticNoise,
    finite_differences,
    noisy_surface,
    started,
    with_gaps,
)


class SkewedNoise(noises.AdditiveNoise):
    def log_density(self, errors):
        return stats.genlogistic.logpdf(errors, 3)

    def slope(self, errors):
        return 4 * special.expit(-errors) - 1


# test_poisson.py and test_families.py put the noises that do not add to the same tests.
ALL_NOISES = {
    name: NOISES[name] for name in ("gaussian", "laplace", "student_t", "heteroscedastic")
} | {
    "integrated gaussian": noises.Gaussian(integrate_scale=True),
    "integrated laplace": noises.Laplace(integrate_scale=True),
    "nearly gaussian t": noises.StudentT(200),
    "own": LogisticNoise(),
    "own skewed": SkewedNoise(),
}
CLASSES = {
    f"{n} {output}": Categorical.for_classes(n, output=output)
    for n in (2, 4)
    for output in ("softmax", "pinned_softmax", "normalized")
}
ALL_PRIORS = PRIORS | {"gamma": priors.IntegratedScale(shape=2, rate=0.25), "own": CauchyPrior()}
GRID = np.sinh(np.linspace(-6, 6, 6000))


def likelihood_named(name, n_targets=1):
    if name in CLASSES:
        return CLASSES[name]
    return started(ALL_NOISES[name], [0.3, 0.7][:n_targets])


def all_targets(name, known=None):
    """Return targets that cover every outcome, and the measure of each."""
    if name in CLASSES:
        values = np.eye(int(name[0]))
        return Targets(values, np.ones((len(values), 1))), np.ones(len(values))
    ones = np.ones((len(GRID), 1))
    return Targets(GRID[:, None], ones, known and known * ones), np.gradient(GRID)


def objective_with(name="gaussian", prior="layerwise", completions=1):
    random, likelihood = np.random.RandomState(0), likelihood_named(name, 2)
    values = np.eye(int(name[0]))[np.arange(6) % 2] if name in CLASSES else random.randn(6, 2)
    log_weights = np.log(random.dirichlet([1] * completions, 6)) if completions > 1 else None
    targets = Targets(values, random.randint(1, 4, (6, 1)).astype(float))
    network = MLP((2, 3, likelihood.n_outputs), (ACTIVATIONS["tanh"],))
    bound = ALL_PRIORS[prior]._start(network.layout(InputLayout.plain("ab")), 1.0)
    data = Dataset((Rows(random.randn(6 * completions, 2), targets, log_weights),))
    objective = Objective(network, likelihood, bound.successor() or bound, data)
    return objective, random.randn(network.n_weights)


def assert_derivatives(objective, weights, *, hessian):
    gradient = finite_differences(objective.cost, weights)
    assert_allclose(objective.cost_and_gradient(weights)[1], gradient, rtol=1e-5, atol=1e-6)
    if hessian:
        expected = finite_differences(lambda w: objective.cost_and_gradient(w)[1], weights)
        assert_allclose(exact_hessian(objective, weights), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", [*ALL_NOISES, *CLASSES])
class TestEveryLikelihood:
    @pytest.mark.parametrize("completions", [1, 3])
    def test_derivatives_of_the_cost(self, name, completions):
        objective, weights = objective_with(name, "entropic", completions)
        assert_derivatives(objective, weights, hessian="integrated" not in name)

    @pytest.mark.parametrize("known", [None, 0.2])
    def test_is_normalised_with_its_own_gradient_and_fisher_information(self, name, known):
        likelihood, (targets, measure) = likelihood_named(name), all_targets(name, known)
        outputs = np.tile(np.linspace(0, -0.5, likelihood.n_outputs), (len(measure), 1))
        energies, gradients = likelihood.energy_and_gradient(outputs, targets)
        proba = np.exp(-energies[:, 0]) * measure
        factor = likelihood.fisher_factor(outputs, targets)[0]
        slopes = finite_differences(
            lambda o: likelihood.energy_and_gradient(o, targets)[0], outputs
        )
        assert_allclose(proba.sum(), 1, rtol=1e-4)
        assert_allclose(gradients, slopes[:, 0], rtol=1e-4, atol=1e-3)
        information = gradients.T @ (proba[:, None] * gradients)
        assert_allclose(factor.T @ factor, information, rtol=2e-3, atol=1e-8)

    def test_predictive_density_is_the_average_over_the_outputs(self, name):
        likelihood, (targets, _) = likelihood_named(name), all_targets(name)
        likelihood = likelihood.refined() if name in CLASSES else likelihood
        targets = targets if name in CLASSES else Targets(np.c_[[-2.0, 0.1, 3]], np.ones((3, 1)))
        size, n_rows = likelihood.n_outputs, len(targets.values)
        draws = 0.5 * stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(2**14)
        energies, _ = likelihood.energy_and_gradient(
            np.tile(draws, (n_rows, 1)), targets.repeat(2**14)
        )
        fit = OutputMoments(
            np.zeros((n_rows, size)), np.tile(0.25 * np.eye(size), (n_rows, 1, 1)), targets
        )
        expected = np.log(np.exp(-energies).reshape(n_rows, -1).mean(axis=1))
        assert_allclose(likelihood.log_predictive_density(fit), expected, atol=0.02)


def test_a_calibration_stretches_skewed_noise_about_its_mean():
    noise, widths = likelihood_named("own skewed", 2), Calibration(1.0, (0.5, 3.0), (0.9, 0.1))
    law = noise.predictive(np.zeros((1, 2)), np.zeros((1, 2, 2)), widths)
    mean, variance = stats.genlogistic.stats(3)
    assert_allclose(law.mean[0], mean * np.sqrt(noise.dispersion / variance), rtol=5e-3)
    assert_allclose(law.variances.aleatoric[0], widths.noise_scale**2 * noise.dispersion)


@pytest.fixture(scope="module", params=ALL_NOISES)
def fitted(request):
    X, y = noisy_surface(80)
    model = BayesianMLPRegressor(3, noise=ALL_NOISES[request.param], random_state=0)
    return model.fit(with_gaps(X, 0.03), 10 * y), np.array([[0.5, 1.0], [0.5, np.nan]])


class TestEveryFittedNoise:
    @pytest.mark.parametrize("row", [0, 1])
    def test_density_moments_quantiles_and_samples_agree(self, fitted, row):
        model, X = fitted[0], fitted[1][[row]]
        (mean,), (std,) = model.predict(X, return_std=True)
        grid = mean + std * GRID[::10]
        density = np.exp(model.log_predictive_density(X.repeat(len(grid), axis=0), grid))
        moments = [
            integrate.trapezoid(density * (grid - mean) ** n, grid) / std**n for n in range(3)
        ]
        assert_allclose(moments, [1, 0, 1], atol=2e-3)
        assert_allclose(model.predict(X), mean)
        (quantiles,) = model.predict_quantiles(X, [0.02, 0.5, 0.8])
        below = np.interp(quantiles, grid, integrate.cumulative_trapezoid(density, grid, initial=0))
        assert_allclose(below, [0.02, 0.5, 0.8], atol=1e-3)
        assert_allclose(np.mean(quantiles > model.sample_y(X, 10_000).T, axis=0), below, atol=0.015)

    def test_pickles(self, fitted):
        model, X = fitted
        copy = pickle.loads(pickle.dumps(model))
        assert_array_equal(copy.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("name", ALL_PRIORS)
class TestEveryPrior:
    def test_derivatives_of_the_cost(self, name):
        assert_derivatives(*objective_with("heteroscedastic", name), hessian=True)

    def test_is_normalised_if_it_says_so(self, name):
        objective, _ = objective_with("2 softmax", name)
        prior = objective.prior.restricted(np.array([0]))
        grid = np.sinh(np.linspace(-9, 9, 3000))
        density = [np.exp(-prior.energy_and_gradient(w)[0]) for w in grid[:, None]]
        # The entropy is apart from this energy, and positive: the product has less mass.
        is_one = np.isclose(integrate.trapezoid(density, grid), 1, atol=1e-3)
        assert (is_one and not prior.entropy_weight) == ALL_PRIORS[name].is_normalized

    def test_fits_and_pickles(self, name):
        (X, y), prior = noisy_surface(100), ALL_PRIORS[name]
        if name == "smoothness":
            model = BayesianBasisRegressor("spline", prior=prior).fit(X, y)
        elif name == "entropic":
            model = BayesianMLPClassifier(8, prior=prior, random_state=0).fit(X, y := y > 0)
        else:
            model = BayesianMLPRegressor(4, prior=prior, random_state=0).fit(X, y)
        assert model.score(X, y) > 0.9
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict_std(X), model.predict_std(X))


def test_exact_hessian_follows_a_noise_level_that_is_integrated_out():
    objective, weights = objective_with("integrated gaussian")
    (rows,) = objective.data.blocks

    def at_mode(w):
        errors = objective.network.forward(w, rows.inputs).outputs - rows.targets.values
        variance = np.average(errors**2, axis=0, weights=objective.data.counts)
        return replace(objective, likelihood=replace(objective.likelihood, dispersion=variance))

    expected = finite_differences(lambda w: at_mode(w).cost_and_gradient(w)[1], weights)
    assert_allclose(exact_hessian(at_mode(weights), weights), expected, rtol=1e-5, atol=1e-5)
