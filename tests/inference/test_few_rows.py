import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor

from support import EXACT_LINEAR, LINE_X, LINE_Y, with_ones

NEW = np.array([[-1.0], [0.5], [3.0]])


def test_the_noise_is_integrated_as_quadrature_does_it():
    counts = np.array([1, 2, 1, 1, 3, 1, 1, 1])
    model = BayesianMLPRegressor(**EXACT_LINEAR, prior_precision=0.5)
    model.fit(LINE_X, LINE_Y, sample_weight=counts)
    design, y = with_ones(LINE_X).repeat(counts, axis=0), LINE_Y.repeat(counts)
    noises = np.exp(np.linspace(-6, 4, 400))
    weights = noises / (y.var() + noises) ** 2
    for i, noise in enumerate(noises):
        covariance = 2 * design @ design.T + noise * np.eye(len(y))
        weights[i] *= stats.multivariate_normal.pdf(y, cov=covariance)
    assert_allclose(model.noise_std_**2, np.average(noises, weights=weights), rtol=0.02)
    assert_allclose(model.predict_std(NEW, kind="aleatoric"), model.noise_std_)


def test_intervals_are_nearly_students():
    random = np.random.RandomState(0)
    X = random.randn(12, 1)
    y = 3 * X[:, 0] + 0.1 * random.randn(12)
    model, design = BayesianMLPRegressor(()).fit(X, y), with_ones(X)
    # A prior that is flat in a small noise's variance takes two degrees of freedom.
    scale = np.sqrt(
        np.linalg.lstsq(design, y)[1] / 8 * (1 + np.linalg.inv(design.T @ design)[1, 1])
    )
    for coverage in (0.5, 0.9, 0.99):
        low, high = model.predict_interval([[0.0]], coverage).T
        assert_allclose(high - low, 2 * scale * stats.t.ppf(0.5 + coverage / 2, 8), rtol=0.04)


@pytest.mark.parametrize("sizes", [(), (4,)])
@pytest.mark.parametrize("n_rows", [2, 3])
def test_the_noise_of_two_or_three_rows_does_not_collapse(sizes, n_rows):
    X = np.arange(n_rows)[:, None]
    y = np.array([0.0, 1.0, 2.1])[:n_rows]
    assert BayesianMLPRegressor(sizes, random_state=0).fit(X, y).noise_std_ > 0.2 * y.std()


@pytest.mark.parametrize(
    ("sizes", "curvature", "n_inputs"),
    [((), "auto", 20), ((), "diagonal", 40), ((6,), "kronecker", 10), ((6,), "auto", 60)],
)
def test_coverage_with_about_as_many_inputs_as_rows(sizes, curvature, n_inputs):
    covered = []
    for seed in range(12):
        random = np.random.RandomState(seed)
        X = random.randn(220, n_inputs)
        y = X @ random.randn(n_inputs) / np.sqrt(n_inputs) + 0.5 * random.randn(220)
        model = BayesianMLPRegressor(sizes, curvature=curvature, random_state=0).fit(X[:20], y[:20])
        low, high = model.predict_interval(X[20:], 0.9).T
        covered.append((low < y[20:]) & (y[20:] < high))
    assert 0.83 < np.mean(covered) < 0.97


@pytest.mark.parametrize("form", ["kronecker", "block", "diagonal"])
@pytest.mark.parametrize("n_inputs", [5, 50])
def test_with_few_rows_a_layerwise_curvature_does_not_change_the_fit(form, n_inputs):
    X = np.random.RandomState(0).randn(30, n_inputs)
    y = X[:, :5].sum(axis=1) + np.random.RandomState(1).randn(30)
    full, own = (BayesianMLPRegressor((), curvature=c).fit(X, y) for c in ("gauss_newton", form))
    assert_allclose(own.predict(X), full.predict(X), atol=1e-5)
    assert_allclose(own.loo_log_density_, full.loo_log_density_, atol=1e-5)
    assert_allclose(own.effective_n_params_, full.effective_n_params_, rtol=1e-5)


def test_a_diagonal_curvature_errs_on_the_wide_side():
    random = np.random.RandomState(0)
    X = random.randn(400, 160)
    y = X.sum(axis=1) + random.randn(400)
    exact, diagonal = (
        BayesianMLPRegressor((), curvature=each).fit(X[:200], y[:200]).predict_std(X[200:]).mean()
        for each in ("gauss_newton", "diagonal")
    )
    assert diagonal > 0.9 * exact


@pytest.mark.filterwarnings("ignore::FutureWarning")  # of the peer's defaults
def test_separable_classes_are_not_timid():
    random, y = np.random.RandomState(0), np.arange(360) % 3
    X = random.randn(360, 200) + 0.4 * random.randn(3, 200)[y]
    model = BayesianMLPClassifier(()).fit(X[:60], y[:60])
    peer = LogisticRegressionCV(scoring="neg_log_loss").fit(X[:60], y[:60])
    losses = [log_loss(y[60:], each.predict_proba(X[60:])) for each in (model, peer)]
    assert losses[0] < losses[1] + 0.05
    assert model.predict_entropy(X[60:], "epistemic").mean() > 0.005


def test_separable_noise_stays_near_the_base_rates():
    random = np.random.RandomState(0)
    X, y = random.randn(360, 200), random.randint(3, size=360)
    model = BayesianMLPClassifier(()).fit(X[:60], y[:60])
    assert log_loss(y[60:], model.predict_proba(X[60:])) < np.log(3) + 0.1
