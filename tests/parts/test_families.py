"""The families' mathematics, against SciPy, finite differences and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._families.beta import BetaDensity
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.gamma import GammaDensity
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.negative_binomial import NegativeBinomialDensity
from skbayesbp._families.ordinal import Ordinal
from skbayesbp._families.shapes import Normal
from skbayesbp._families.switching import SwitchedLikelihood
from skbayesbp._families.variation import Variation
from skbayesbp.distributions import Distribution
from skbayesbp.distributions._linked import Linked
from skbayesbp.likelihoods import StudentT

from support import finite_differences, started

NORMAL, STUDENT = Normal(), started(StudentT(6), [0.3, 0.5])
# Each with SciPy's distribution at a location f, and at the square v of the dispersion.
DENSITIES = {
    "gamma": (GammaDensity(), lambda f, v: stats.gamma(1 / v, scale=v * np.exp(f))),
    "counts": (
        NegativeBinomialDensity(),
        lambda f, v: stats.nbinom(1 / v, 1 / (1 + v * np.exp(f))),
    ),
    "beta": (BetaDensity(), lambda f, v: stats.beta(special.expit(f) / v, special.expit(-f) / v)),
    "normal": (NORMAL, lambda f, v: stats.norm(f, v**0.5)),
    "t": (STUDENT.density, lambda f, v: stats.t(6, f, (v * 4 / 6) ** 0.5)),
}


def log_density_of(reference, y):
    return reference.logpmf(y) if hasattr(reference.dist, "pmf") else reference.logpdf(y)


@pytest.mark.parametrize(("f", "d"), [(0.4, -1.0), (-1.0, -2.5), (1.0, -0.6)])
@pytest.mark.parametrize("name", DENSITIES)
def test_a_density_is_scipys_with_its_own_slopes_and_information(name, f, d):
    density, reference = DENSITIES[name][0], DENSITIES[name][1](f, np.exp(2 * d))
    scores = np.linspace(-5.5, 5.5, 801)
    y, masses = reference.ppf(special.ndtr(scores)), special.softmax(-(scores**2) / 2)
    if name == "counts":
        y, masses = np.arange(60.0), reference.pmf(np.arange(60))
    f, d = np.array([f]), np.array([d])
    assert_allclose(density.log_density(y, f, d), log_density_of(reference, y), atol=1e-6)
    assert_allclose(np.exp(density.log_tail(y, f, d, -1)), reference.cdf(y), atol=1e-5)
    assert_allclose(np.exp(density.log_tail(y, f, d, 1)), reference.sf(y), rtol=1e-3)
    assert_allclose(density.variance(f, d), reference.var())

    slopes = finite_differences(lambda p: density.log_density(y, p[:1], p[1:]), np.append(f, d))
    expected, tolerances = slopes.T * masses @ slopes, {"rtol": 2e-3, "atol": 2e-3}
    assert_allclose(density.location_slope(y, f, d), slopes[:, 0], rtol=1e-5, atol=1e-5)
    assert_allclose(density.location_information(f, d), expected[0, 0], **tolerances)
    if name != "t":  # whose dispersion cannot vary
        assert_allclose(density.dispersion_slope(y, f, d), slopes[:, 1], rtol=1e-5, atol=1e-5)
        assert_allclose(np.hstack(density.dispersion_information(f, d)), expected[1], **tolerances)


@pytest.mark.parametrize(("f", "shape"), [(3.0, 0.3), (6.0, 1.0), (1.0, 0.1)])
def test_information_about_the_dispersion_of_long_tailed_counts(f, shape):
    y, d, density = np.arange(20_000.0), np.array([-np.log(shape) / 2]), NegativeBinomialDensity()
    masses = stats.nbinom.pmf(y, shape, shape / (shape + np.exp(f)))
    expected = masses @ density.dispersion_slope(y, np.array([f]), d) ** 2
    assert_allclose(density.dispersion_information(np.array([f]), d)[1], expected, rtol=0.1)


@pytest.mark.parametrize("std", [1e-6, 0.1, 0.7])
@pytest.mark.parametrize("d", [-4.0, -0.7])
@pytest.mark.parametrize("name", ["gamma", "counts", "beta"])
def test_the_average_over_a_gaussian_location_is_near_that_by_quadrature(name, d, std):
    (density, reference), f = DENSITIES[name], 4.0 if name == "counts" else 0.5
    one = np.ones((1, 1))
    law = Distribution(Linked(density, f * one, std**2 * one, d * one[None], one[0]))[0]
    scores = np.linspace(-7, 7, 2001)
    each, weights = reference(f + std * scores, np.exp(2 * d)), special.softmax(-(scores**2) / 2)
    y = law.ppf(np.linspace(0.02, 0.98, 25))
    assert_allclose(law.cdf(y), each.cdf(y[:, None]) @ weights, atol=0.01)
    errors = law.logpdf(y) - np.log(np.exp(log_density_of(each, y[:, None])) @ weights)
    assert np.abs(errors).mean() < min(0.1 * std, 0.04) + 1e-5
    assert_allclose(law.mean(), each.mean() @ weights, rtol=1e-5)
    assert_allclose(law.var(), (each.var() + (each.mean() - law.mean()) ** 2) @ weights, rtol=1e-3)


def dispersed(density, n_targets=2, varying=True):
    kind = GaussianLikelihood if density is NORMAL else DispersedLikelihood
    return kind(
        np.linspace(0.2, 0.35, n_targets),
        np.tile([1e-4, 50.0], (n_targets, 1)),
        density=density,
        base=0.0 if density is NORMAL else np.linspace(0, 0.3, n_targets),
        variation=Variation() if varying else None,
    )


def modes(n_modes, n_targets):
    shifts = np.linspace(0, 0.3, n_modes * n_targets).reshape(n_modes, -1)
    return SwitchedLikelihood(dispersed(NORMAL, n_targets), np.zeros(n_modes - 1), shifts)


def ordinal(varying):
    return Ordinal.start(np.array([2, 0, 3, 1]), np.array([5.0, 9, 2, 4]), 1.0, is_varying=varying)


RANDOM = np.random.RandomState(0)
SHARES, ONES = RANDOM.uniform(0.05, 0.95, (9, 2)), np.ones((9, 1))
PLAIN, SIDES = Targets(SHARES, ONES), np.resize([0.0, 1, -1, 0, 1], (9, 2))
CENSORED, MEASURED = replace(PLAIN, censoring=SIDES), replace(PLAIN, known_variance=SHARES / 9)
COUNTS = Targets(np.round(6 * SHARES), ONES, log_exposure=SHARES[:, :1])
SOURCES = np.resize([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]], (9, 3))
LABELS = Targets(np.resize(np.eye(4), (9, 4)), ONES)


def heaped(inner, targets):
    one = replace(targets.map(lambda array: array[:, :1]), sources=SOURCES)
    return SwitchedLikelihood(inner, np.array([0.3, -0.4])), one


LIKELIHOODS = {
    **{name: (dispersed(DENSITIES[name][0]), CENSORED) for name in ("gamma", "beta", "normal")},
    "t": (STUDENT, replace(MEASURED, censoring=SIDES)),
    "measured and censored": (dispersed(NORMAL), replace(MEASURED, censoring=SIDES)),
    "constant": (dispersed(GammaDensity(), varying=False), CENSORED),
    "counts": (dispersed(NegativeBinomialDensity()), COUNTS),
    "measured": (dispersed(NORMAL), MEASURED),
    "modes": (modes(3, 2), MEASURED),
    "censored modes": (modes(2, 2), CENSORED),
    "heaped modes": heaped(modes(2, 1), PLAIN),
    "hurdle": heaped(dispersed(GammaDensity(), 1), CENSORED),
    "inflated": heaped(dispersed(NegativeBinomialDensity(), 1), COUNTS),
    "heaped gaussian": heaped(GaussianLikelihood(np.array([0.4])), MEASURED),
    "ordinal": (ordinal(varying=False), LABELS),
    "varying ordinal": (ordinal(varying=True), LABELS),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
class TestEveryLikelihood:
    @pytest.mark.parametrize("is_blurred", [False, True])
    def test_the_gradient_is_the_energys(self, name, is_blurred):
        likelihood, targets = LIKELIHOODS[name]
        outputs = np.random.RandomState(0).randn(9, likelihood.n_outputs) / 2
        targets = replace(targets, output_variance=outputs**2 if is_blurred else None)
        slopes = finite_differences(
            lambda o: likelihood.energy_and_gradient(o, targets)[0], outputs
        )
        gradient = likelihood.energy_and_gradient(outputs, targets)[1]
        assert_allclose(gradient, slopes[:, 0], rtol=1e-5, atol=1e-5)

    def test_the_predictive_density_is_the_average_over_the_outputs(self, name):
        likelihood, targets = LIKELIHOODS[name]
        size, n_draws = likelihood.n_outputs, 2**10
        draws = 0.2 * stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(n_draws)
        energies, _ = likelihood.energy_and_gradient(
            np.tile(draws, (9, 1)), targets.repeat(n_draws)
        )
        fit = OutputMoments(np.zeros((9, size)), np.tile(0.04 * np.eye(size), (9, 1, 1)), targets)
        expected = np.log(np.exp(-energies).reshape(9, -1).mean(axis=1))
        assert_allclose(likelihood.log_predictive_density(fit), expected, atol=0.01)


def outcomes(name):
    """Return a likelihood, targets that cover all that it can give, and the measure of each."""
    if "ordinal" in name:
        return LIKELIHOODS[name][0], Targets(np.eye(4), np.ones((4, 1))), np.ones(4)
    y = special.expit(np.linspace(-25, 25, 4000))
    targets = Targets(np.append(y, [0.5, 0.5])[:, None], np.ones((4002, 1)))
    sources = np.vstack([np.tile([1.0, 0, 0], (4000, 1)), np.eye(3)[1:]])
    likelihood = SwitchedLikelihood(dispersed(BetaDensity(), 1), np.array([0.3, -0.4]))
    return likelihood, replace(targets, sources=sources), np.append(np.gradient(y), [1, 1])


@pytest.mark.parametrize("name", ["ordinal", "varying ordinal", "beta with two masses"])
def test_is_normalised_with_its_fisher_information(name):
    likelihood, targets, measure = outcomes(name)
    outputs = np.tile(np.linspace(0.2, -0.5, likelihood.n_outputs), (len(measure), 1))
    energies, gradients = likelihood.energy_and_gradient(outputs, targets)
    proba, factors = np.exp(-energies[:, 0]) * measure, likelihood.fisher_factor(outputs, targets)
    assert_allclose(proba.sum(), 1, rtol=1e-4)
    information = np.tensordot(proba, factors.mT @ factors, 1)
    assert_allclose(information, gradients.T * proba @ gradients, rtol=1e-3, atol=1e-5)


def test_a_censored_cells_information_is_the_curvature_of_its_tail():
    likelihood, limits = (
        dispersed(NORMAL, 1, varying=False),
        np.array([[-3.0], [0.2], [9.0], [40.0]]),
    )
    targets, std = Targets(limits, ONES[:4], censoring=ONES[:4]), np.sqrt(likelihood.dispersion)
    scores = limits / std
    hazard = np.exp(stats.norm.logpdf(scores) - stats.norm.logsf(scores))
    factor = likelihood.fisher_factor(np.zeros((4, 1)), targets)[:, 0]
    assert_allclose(factor**2, hazard * (hazard - scores) / std**2, rtol=1e-3, atol=1e-6)


def _tiny(name):
    """Return an estimator, y, fit's arguments, and the log likelihood of intercept and level."""
    random, regressor = np.random.RandomState(0), BayesianMLPRegressor
    if name == "ordinal":
        y = random.choice(3, 80, p=[0.45, 0.35, 0.2])

        def logs(f, log_gap):
            below = special.expit(-f), special.expit(np.exp(log_gap) - f)
            counts = np.bincount(y)
            return np.log([below[0], below[1] - below[0], 1 - below[1]]).T @ counts

        return BayesianMLPClassifier((), output="ordinal"), y, {}, logs
    reference = DENSITIES["gamma" if name == "censored" else name][1]
    y = reference(0.8, 0.4).rvs(80, random_state=random)
    is_above = (y > 3) & (name == "censored")
    y = np.where(is_above, 3, y)

    def logs(f, level):
        each = reference(f.T[..., None], np.exp(2 * level.T[..., None]))
        return log_density_of(each, y[~is_above]).sum(-1) + is_above.sum() * each.logsf(3)[
            ..., 0
        ].clip(-1e9)

    noise = {"counts": "negative_binomial", "censored": "gamma"}.get(name, name)
    return regressor((), noise=noise), y, {"censored": is_above}, logs


@pytest.mark.parametrize("name", ["gamma", "counts", "beta", "censored", "ordinal"])
def test_the_evidence_of_a_tiny_model_agrees_with_integration(name):
    model, y, arguments, log_likelihood = _tiny(name)
    model.set_params(prior_precision=0.5, standardize=False, curvature="exact", tol=1e-7)
    model.fit(np.zeros((80, 1)), y, **arguments)
    if name == "ordinal":
        levels, level_prior = np.linspace(-1, 2, 150), stats.norm(np.log(4 / 3), 2)
    else:
        low, high = np.log(DENSITIES.get(name, DENSITIES["gamma"])[0].dispersion_range) / 2
        levels, level_prior = np.linspace(low, 1, 250), stats.uniform(low, high - low)
    intercepts = np.linspace(-1.5, 2, 120)
    logs = log_likelihood(*np.meshgrid(intercepts, levels)) + level_prior.logpdf(levels)
    joint = np.exp(logs - logs.max()) * stats.norm.pdf(intercepts[:, None], 0, 2**0.5)
    evidence = integrate.trapezoid(integrate.trapezoid(joint, levels), intercepts)
    assert_allclose(model.log_evidence_, np.log(evidence) + logs.max(), atol=0.05)


def test_the_evidence_of_a_hurdle_is_that_of_its_two_parts():
    random = np.random.RandomState(0)
    X = random.randn(150, 2)
    y = random.gamma(2, np.exp(X[:, 0])) * (random.rand(150) < special.expit(X[:, 1]))
    fixed = {"prior_precision": 0.7, "standardize": False, "tol": 1e-7}
    whole = BayesianMLPRegressor((), noise="hurdle", **fixed).fit(X, y)
    amounts = BayesianMLPRegressor((), noise="gamma", **fixed).fit(X[y > 0], y[y > 0])
    zeros = BayesianMLPClassifier((), **fixed).fit(X, y == 0)
    assert_allclose(whole.log_evidence_, amounts.log_evidence_ + zeros.log_evidence_, atol=1e-3)
    assert_allclose(whole.predict(X), amounts.predict(X) * zeros.predict_proba(X)[:, 0], rtol=1e-3)


@pytest.mark.parametrize("side", [-1, 1])
def test_huge_counts_have_the_tails_of_a_gamma(side):
    y, f, d = np.array([1e15, 2e16, 1e17]), np.log(2e16), np.log(0.8)
    expected = GammaDensity().tail(y, f, d, side)
    assert_allclose(NegativeBinomialDensity().tail(y, f, d, side), expected, rtol=1e-6)
