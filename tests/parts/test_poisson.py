"""Poisson regression, against statsmodels, SciPy and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPRegressor,
    EvidenceSearch,
    RestartEnsemble,
)
from skbayesbp._core.data import Dataset, Targets
from skbayesbp._families.poisson import PoissonLikelihood
from skbayesbp._inference.exact import exact_hessian
from skbayesbp.distributions import Distribution
from skbayesbp.distributions._poisson import PoissonLogNormal, log_probability
from skbayesbp.inspection import summary

from support import finite_differences, random_objective, rows_of, with_gaps, with_ones


def counts(n_rows=300, level=1.0, seed=0):
    random = np.random.RandomState(seed)
    X = random.randn(n_rows, 3)
    return X, random.poisson(np.exp(level + X @ [0.5, -0.3, 0.0]))


def curved(n_rows, seed=0):
    random = np.random.RandomState(seed)
    X = random.uniform(-2, 2, (n_rows, 2))
    rates = np.exp(1.5 + np.sin(2 * X[:, 0]) + 0.4 * X[:, 1])
    return X, random.poisson(rates), rates


def glm(**parameters):
    return BayesianMLPRegressor((), noise="poisson", **parameters)


@pytest.mark.parametrize("level", [-2.0, 1.0, 12.0])
def test_with_a_weak_prior_it_is_statsmodels_glm(level):
    (X, y), weights = counts(level=level), 1 + np.arange(300) % 3
    reference = sm.GLM(y, with_ones(X), sm.families.Poisson(), freq_weights=weights).fit(tol=1e-12)
    model = glm(prior_precision=1e-10, standardize=False).fit(X, y, weights)
    coefficients = np.append(model.coefs_[0], model.intercepts_[0])
    assert_allclose((coefficients - reference.params) / reference.bse, 0, atol=1e-3)
    assert_allclose(np.append(model.coefs_std_[0], model.intercepts_std_), reference.bse, rtol=1e-4)
    assert_allclose(model.evidence_terms_["likelihood"], reference.llf, rtol=1e-6)

    scaled = glm(prior_precision=1e-10).fit(100 * X + 7, y, weights)
    log_rate = reference.get_prediction(with_ones(X), which="linear")
    expected = np.exp(log_rate.predicted + log_rate.se**2 / 2)
    assert_allclose(scaled.predict(100 * X + 7), expected, rtol=1e-4)


@pytest.mark.parametrize("completions", [1, 3])
def test_derivatives_of_the_cost(completions):
    objective, weights = random_objective("regression", completions=completions)
    rows = rows_of(objective)
    targets = Targets(np.random.RandomState(0).poisson(2.0, (12, 2)) * 1.0, rows.targets.counts)
    objective = replace(
        objective,
        likelihood=PoissonLikelihood.about(np.array([0.3, -1.0])),
        data=Dataset((replace(rows, targets=targets),)),
    )
    gradient = finite_differences(objective.cost, weights)
    assert_allclose(objective.cost_and_gradient(weights)[1], gradient, rtol=1e-5, atol=1e-6)
    hessian = finite_differences(lambda w: objective.cost_and_gradient(w)[1], weights)
    assert_allclose(exact_hessian(objective, weights), hessian, rtol=1e-5, atol=1e-4)


def test_energy_and_fisher_information_are_scipys():
    likelihood, values = PoissonLikelihood.about(np.array([1.0])), np.arange(60.0)[:, None]
    outputs, targets = np.full((60, 1), 0.5), Targets(values, np.ones((60, 1)))
    energies, gradients = likelihood.energy_and_gradient(outputs, targets)
    assert_allclose(-energies, stats.poisson.logpmf(values, np.exp(1.5)))
    information = np.sum(np.exp(-energies) * gradients**2)
    assert_allclose(likelihood.fisher_factor(outputs, targets) ** 2, information)


@pytest.mark.parametrize("std", [1e-7, 0.05, 0.7, 3.0])
@pytest.mark.parametrize("mean", [-6.0, 0.0, 3.0, 9.0])
def test_probabilities_and_tails_match_quadrature(mean, std):
    law = Distribution(PoissonLogNormal(np.array([[mean]]), np.array([[[std**2]]])))[0]

    def average(log_function, k):
        def logs(z):
            return log_function(k, np.exp(mean + std * z)) + stats.norm.logpdf(z)

        step = np.clip((np.log(k + 0.5) - mean) / std, -11, 11)
        marks = step + np.array([-10, -3, 0, 3, 10]) / (std * np.sqrt(k + 1))
        ends = np.unique([-12, 0, 12, *marks.clip(-12, 12)])
        rule = {"points": ends[1:-1], "epsabs": 0, "epsrel": 2e-6}
        return integrate.quad(lambda z: np.exp(logs(z)), -12, 12, **rule)[0]

    for k in np.unique(law.ppf([1e-4, 0.5, 1 - 1e-4])):
        assert_allclose(np.exp(law.logpdf(k)), average(stats.poisson.logpmf, k), rtol=1e-5)
        assert_allclose(law.cdf(k), average(stats.poisson.logcdf, k), rtol=1e-5)
        assert_allclose(law.sf(k), average(stats.poisson.logsf, k), rtol=1e-4, atol=1e-12)


def test_a_wild_count_keeps_a_finite_log_probability():
    law = Distribution(PoissonLogNormal(np.zeros((1, 1)), np.full((1, 1, 1), 0.01)))[0]

    def energy(log_rate):
        return -stats.poisson.logpmf(1e6, np.exp(log_rate)) - stats.norm.logpdf(log_rate, 0, 0.1)

    peak = optimize.minimize_scalar(energy, bounds=(13, 14), options={"xatol": 1e-9})
    laplace = -peak.fun + np.log(2 * np.pi / (np.exp(peak.x) + 100)) / 2
    assert_allclose(law.logpdf(1e6), laplace, atol=1e-3)
    assert law.logpdf([-1, 0.5, np.inf]).tolist() == [-np.inf] * 3


def test_evidence_of_a_rate_agrees_with_integration():
    y, X = np.random.RandomState(0).poisson(4.0, 50), np.zeros((50, 1))
    model = glm(prior_precision=0.5, standardize=False).fit(X, y)
    grid = np.linspace(0.5, 2.5, 2001)
    logs = stats.poisson.logpmf(y[:, None], np.exp(grid)).sum(axis=0)
    evidence = integrate.trapezoid(np.exp(logs) * stats.norm.pdf(grid, 0, 2**0.5), grid)
    assert_allclose(model.log_evidence_, np.log(evidence), atol=0.002)


def test_leave_one_out_agrees_with_refitting():
    X, y = counts(80)
    model = glm(prior_precision=1.0, standardize=False)
    loo = model.fit(X, y).loo_log_density_[:10]
    refitted = [
        model.fit(np.delete(X, i, 0), np.delete(y, i)).log_predictive_density(X[[i]], y[[i]])[0]
        for i in range(10)
    ]
    assert_allclose(loo, refitted, atol=0.01)


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPRegressor(8, noise="poisson", random_state=0),
        BayesianBasisRegressor("spline", noise="poisson"),
        RestartEnsemble(BayesianMLPRegressor(8, noise="poisson"), n_restarts=2, random_state=0),
    ],
)
def test_a_curved_rate_is_learnt_nearly_as_an_oracle_knows_it(model):
    (X, y, _), (X_test, y_test, rates) = curved(500), curved(2000, seed=1)
    density = model.fit(with_gaps(X, 0.01), y).log_predictive_density(X_test, y_test).mean()
    assert density > stats.poisson.logpmf(y_test, rates).mean() - 0.05
    low, high = model.predict_interval(X_test).T
    assert 0.9 < np.mean((low <= y_test) & (y_test <= high)) < 0.97
    slopes = finite_differences(model.predict, X_test[:5], 1e-4)
    assert_allclose(model.predict_gradient(X_test[:5]), slopes, rtol=1e-4, atol=1e-6)


def test_rows_are_drawn_jointly_with_the_stated_covariance():
    X, y = counts(15)
    model = glm().fit(X, y)
    mean, covariance = model.predict(X[:3], return_cov=True)
    draws, functions = (model.sample_y(X[:3], 200_000, noise=noise) for noise in (True, False))
    assert not (draws % 1).any()
    assert_allclose(draws.mean(axis=1), mean, rtol=0.01)
    assert_allclose(np.cov(draws), covariance, atol=0.02 * covariance.max())
    assert_allclose(functions.std(axis=1), model.predict_std(X[:3], "epistemic"), rtol=0.02)


def test_a_warm_start_resumes_at_another_typical_rate():
    X, y, _ = curved(300)
    model = BayesianMLPRegressor(6, noise="poisson", warm_start=True, random_state=0)
    last = model.fit(X[X[:, 1] < 0], y[X[:, 1] < 0]).prior_precision_
    assert_allclose(model.fit(X, y).history_["prior_precision"][0], last)
    assert model.score(X, y) > 0.7


def test_no_events_at_all_give_a_small_rate():
    X, _ = counts(100)
    assert glm().fit(X, np.zeros(100)).predict(X).max() < 0.05


@pytest.mark.parametrize("extra", [0.0, 0.7])
def test_summary_says_if_counts_vary_more_than_poisson_ones(extra):
    X, random = counts()[0], np.random.RandomState(1)
    y = random.poisson(np.exp(2 + 0.5 * X[:, 0] + extra * random.randn(300)))
    assert ("times as much as Poisson" in summary(glm().fit(X, y))) == bool(extra)


@pytest.mark.parametrize(
    ("parameters", "change", "arguments", "message"),
    [
        ({}, -1, {}, "needs counts.*holds -1"),
        ({}, 0.5, {}, r"needs counts.*\.5"),
        ({}, 0, {"y_std": 0.1}, "no measurement errors"),
        ({"noise_std": 1.0}, 0, {}, "cannot have a fixed noise_std"),
        ({"target_transform": "log"}, 1, {}, "cannot have a log target"),
        ({"prior": "entropic"}, 0, {}, "needs a varying entropy"),
    ],
)
def test_what_does_not_go_with_counts_is_refused(parameters, change, arguments, message):
    X, y = counts(40)
    with pytest.raises(ValueError, match=message):
        glm(**parameters).fit(X, y + change, **arguments)


def test_a_search_keeps_to_counts_and_does_not_rank_them_against_densities():
    X, y = counts(60)
    found = EvidenceSearch(glm(tol=0.1), n_restarts=1, random_state=0).fit(X, y)
    assert {member.noise for member in found.estimators_} == {"poisson"}
    with pytest.raises(ValueError, match="not comparable between counts and real targets"):
        EvidenceSearch(glm(), {"noise": ["poisson", "gaussian"]}).fit(X, y)


@pytest.mark.parametrize("count", [9_999.0, 1e4, 1e9, 1e17, 1e30, 1e200])
def test_a_large_count_has_the_density_of_its_rate(count):
    """Its own noise is then negligible beside that of the rate, which is log-normal."""
    actual = log_probability(np.array([count]), np.array([3.0]), np.array([4.0]))
    assert_allclose(
        actual, stats.lognorm(2.0, scale=np.exp(3.0)).logpdf(count), atol=10 / count + 1e-6
    )
