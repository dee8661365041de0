"""Each kind of noise, against SciPy and worked values, and on the data that it is for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skbayesbp import BayesianMLPRegressor, EvidenceSearch, RestartEnsemble
from skbayesbp._core.data import Targets
from skbayesbp.likelihoods import Gaussian, Heteroscedastic, Laplace, StudentT

from support import EXACT_LINEAR, LINE_X, LINE_Y, CauchyPrior, LogisticNoise, noisy_surface, started

LOG_RANGE = np.log(np.log(1e7))  # of the uniform prior on the log noise level


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        (Laplace(), stats.laplace(scale=0.7 / 2**0.5)),
        (StudentT(5), stats.t(5, scale=0.7 * 0.6**0.5)),
        (LogisticNoise(), stats.logistic(scale=0.7 * 3**0.5 / np.pi)),
    ],
)
def test_densities_and_intervals_are_scipys(noise, reference):
    errors = np.array([-3.0, -0.2, 0.05, 1.5])
    likelihood = started(noise, [0.49])
    energies, _ = likelihood.energy_and_gradient(np.zeros((4, 1)), Targets(errors[:, None], None))
    assert_allclose(-energies[:, 0], reference.logpdf(errors), atol=1e-3)
    model = BayesianMLPRegressor(noise=noise, noise_std=0.7, prior_precision=1e14, **EXACT_LINEAR)
    model.fit(LINE_X, LINE_Y)
    assert_allclose(
        model.log_predictive_density(LINE_X[:4], errors), reference.logpdf(errors), atol=0.02
    )
    assert_allclose(model.predict_interval([[0]], 0.99)[0], reference.interval(0.99), rtol=1e-3)


def test_a_gross_outlier_keeps_its_student_density():
    model = BayesianMLPRegressor(
        noise="student_t", noise_std=2**0.5, prior_precision=1e14, **EXACT_LINEAR
    )
    density = model.fit(LINE_X, LINE_Y).log_predictive_density([[0]], [1e5])
    assert_allclose(density, stats.t.logpdf(1e5, 4), atol=0.01)


@pytest.mark.parametrize(
    ("noise", "energy", "std"),
    [(Gaussian(True), 7.697054, 1.958333**0.5), (Laplace(True), 7.808069, 1.125 * 2**0.5)],
)
def test_integrating_the_scale_out(noise, energy, std):
    model = BayesianMLPRegressor(noise=noise, prior_precision=1e14, **EXACT_LINEAR)
    terms = model.fit(np.zeros((5, 1)), [0.5, -1, 0.25, 2, -0.75]).evidence_terms_
    # The range of the hyperprior cuts 3.5e-4 off the Laplace integral, and less off the other.
    assert_allclose(terms["likelihood"] + terms["hyperparameters"] + LOG_RANGE, -energy, atol=4e-4)
    assert_allclose(model.noise_std_, std, rtol=1e-5)


def test_evidence_of_a_line_with_the_scale_integrated_out_and_a_flat_prior():
    model = BayesianMLPRegressor(noise=Gaussian(True), prior_precision=1e-10, **EXACT_LINEAR)
    terms = model.fit(LINE_X, LINE_Y).evidence_terms_
    assert_allclose(model.log_evidence_ - terms["prior"] + LOG_RANGE, -8.362674, atol=1e-5)


@pytest.mark.parametrize(("n_rows", "ratio"), [(21, 1.4), (201, 1.05)])
def test_fisher_information_stands_in_for_the_curvature_of_absolute_errors(n_rows, ratio):
    random, grid = np.random.RandomState(0), np.linspace(-10, 10, 801) / n_rows**0.5
    model = BayesianMLPRegressor(
        noise="laplace", noise_std=2**0.5, prior_precision=1e-6, **EXACT_LINEAR
    )
    model.fit(np.zeros((n_rows, 1)), random.laplace(size=n_rows))
    draws = random.laplace(size=(200, n_rows))
    proba = [special.softmax(-np.abs(y[:, None] - grid).sum(axis=0)) for y in draws]
    variance = np.mean([np.cov(grid, aweights=p, ddof=0) for p in proba])
    assert_allclose(variance / model.intercepts_std_[0] ** 2, ratio, rtol=0.1)


@pytest.mark.parametrize(
    ("noise", "shape"), [("laplace", stats.laplace), ("student_t", stats.t(4))]
)
def test_evidence_of_a_location_agrees_with_integration(noise, shape):
    y = 0.5 + 0.3 * shape.rvs(size=200, random_state=0)
    model = BayesianMLPRegressor(noise=noise, prior_precision=1, **EXACT_LINEAR).fit(
        np.zeros((200, 1)), y
    )
    location, log_scale = np.linspace(0.3, 0.7, 81), np.linspace(-1.7, -0.7, 61)
    logs = shape.logpdf((y - location[:, None, None]) / np.exp(log_scale)[:, None]).sum(axis=2)
    logs += stats.norm.logpdf(location)[:, None] - 200 * log_scale - LOG_RANGE
    assert_allclose(model.log_evidence_, special.logsumexp(logs) + np.log(0.005 / 60), atol=0.4)


@pytest.mark.parametrize("hidden", [(), (4,)])
@pytest.mark.parametrize("family", ["gaussian", "student_t", "heteroscedastic"])
@pytest.mark.slow
def test_the_evidence_picks_the_noise_that_made_the_data(family, hidden):
    random = np.random.RandomState(0)
    x = random.uniform(-2, 2, (500, 1))
    noises = {
        "gaussian": random.randn(500),
        "student_t": random.standard_t(3, 500),
        "heteroscedastic": random.randn(500) * 1.5 ** x[:, 0],
    }
    y = (np.sin(x[:, 0]) if hidden else x[:, 0]) + 0.2 * noises[family]
    search = EvidenceSearch(
        BayesianMLPRegressor(hidden), {"noise": list(noises)}, n_restarts=1, random_state=0
    )
    assert search.fit(x, y).best_params_["noise"] == family


def test_student_noise_resists_outliers():
    X, y = noisy_surface(800)
    spoiled = y[:400] + 30 * (np.arange(400) < 20)
    model = BayesianMLPRegressor(8, noise="student_t", random_state=0).fit(X[:400], spoiled)
    assert np.std(model.predict(X[400:]) - y[400:]) < 0.12


@pytest.mark.parametrize("slope", [0, 3])
def test_intervals_follow_growing_noise_even_if_the_mean_is_flat(slope):
    random = np.random.RandomState(0)
    x = random.uniform(0, 1, (4000, 1))
    y = np.sin(slope * x[:, 0]) + 0.05 * (1 + 9 * x[:, 0]) * random.randn(4000)
    model = BayesianMLPRegressor(6, noise="heteroscedastic", random_state=0).fit(x[:1000], y[:1000])
    low, high = model.predict_interval(x).T
    third = (3 * x[:, 0]).astype(int)
    assert_allclose(np.bincount(third, (low < y) & (y < high)) / np.bincount(third), 0.9, atol=0.04)


@pytest.mark.parametrize("copies", [1, 3])
def test_input_dependent_noise_does_not_collapse_onto_points(copies):
    X, y = noisy_surface(25)
    model = BayesianMLPRegressor(noise=Heteroscedastic(floor=0.2), random_state=0)
    model.fit(X, y, np.where(np.arange(25) < 3, copies, 1))
    noise = model.predict_std(X, "aleatoric")
    assert noise.min() > 0.2 * np.median(noise)


def test_varying_noise_on_exact_targets_stays_above_rounding():
    X = np.random.RandomState(0).randn(200, 2)
    model = BayesianMLPRegressor((), noise="heteroscedastic").fit(X, X[:, 0])
    assert 1e-7 < model.predict_std(X).min() < model.predict_std(X).max() < 1e-4


def test_a_noisy_row_where_all_were_quiet_is_unlikely_but_not_impossible():
    random = np.random.RandomState(0)
    x = np.arange(400)[:, None] % 2
    y = random.randn(400) * np.where(x[:, 0], 1.0, 0.03)
    model = BayesianMLPRegressor((), noise="heteroscedastic").fit(x, y)
    assert_allclose(model.predict_interval([[0]])[0], [-0.05, 0.05], atol=0.012)
    expected = np.log(1 / 402) + stats.norm.logpdf(1, 0, y.std())
    assert_allclose(model.log_predictive_density([[0]], [1]), expected, atol=0.1)


@pytest.mark.parametrize("noise", ["gaussian", "student_t", "laplace", "heteroscedastic"])
def test_a_censored_row_that_says_nothing_changes_nothing(noise):
    random = np.random.RandomState(0)
    X = random.randn(200, 2)
    y = X[:, 0] + random.randn(200) / 2
    model = BayesianMLPRegressor((), noise=noise, prior_precision=0.1, standardize=False, tol=1e-6)
    plain = model.fit(X[1:], y[1:]).predict_interval(X)
    model.fit(X, np.append(-8.0, y[1:]), censored=np.arange(200) == 0)
    assert_allclose(model.predict_interval(X), plain, atol=0.01)


def test_censored_rows_may_first_come_in_a_later_batch():
    random = np.random.RandomState(0)
    X = random.randn(600, 2)
    y = X[:, 0] + random.randn(600) / 2
    is_above = (y > 0) & (np.arange(600) >= 100)
    y[is_above] = 0.0
    whole = BayesianMLPRegressor(()).fit(X, y, censored=is_above)
    model = BayesianMLPRegressor(()).fit(X[:100], y[:100])
    model.partial_fit(X[100:], y[100:], censored=is_above[100:])
    assert_allclose(model.predict_interval(X), whole.predict_interval(X), atol=0.1)


def test_input_dependent_noise_with_two_log_targets_and_measurement_errors():
    random = np.random.RandomState(0)
    x = random.uniform(-1, 1, (1500, 1))
    std, errors = 0.2 * 2 ** (x * [1, -1]), random.uniform(0, 0.2, (1500, 1))
    y = np.exp(x + np.hypot(std, errors) * random.randn(1500, 2))
    model = BayesianMLPRegressor((), noise="heteroscedastic", target_transform="log")
    low, high = np.log(model.fit(x, y, y_std=errors * y).predict_interval(x, 0.6827)).T
    assert_allclose((high - low).T / 2, std, rtol=0.2)


@pytest.mark.parametrize(
    "pool",
    [
        lambda model: RestartEnsemble(model, n_restarts=2),
        lambda model: EvidenceSearch(model, {"hidden_layer_sizes": [(), (4,)]}, n_restarts=1),
    ],
)
def test_a_users_noise_and_prior_work_in_pools(pool):
    X, y = noisy_surface(300)
    model = pool(
        BayesianMLPRegressor(4, noise=LogisticNoise(), prior=CauchyPrior(), random_state=0)
    )
    low, high = model.fit(X[:100], y[:100]).predict_interval(X[100:]).T
    assert np.mean((low < y[100:]) & (y[100:] < high)) > 0.8
    assert np.mean(high - low) < 0.5


@pytest.mark.parametrize(
    ("method", "message"), [("log_density", "integrates to"), ("slope", "not its log density's")]
)
def test_mistakes_in_a_users_noise_are_caught(method, message):
    wrong = type("Wrong", (LogisticNoise,), {method: lambda self, errors: -(errors**2)})
    with pytest.raises(ValueError, match=message):
        BayesianMLPRegressor(noise=wrong()).fit(LINE_X, LINE_Y)


@pytest.mark.parametrize("build", [lambda: StudentT(2), lambda: Heteroscedastic(0)])
def test_bad_noise_parameters(build):
    with pytest.raises(ValueError, match="must"):
        build()
