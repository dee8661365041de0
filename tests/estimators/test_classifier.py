import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.datasets import load_digits, make_blobs, make_classification, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils import compute_sample_weight

from skbayesbp import BayesianMLPClassifier, RestartEnsemble

from support import EXACT_LINEAR, with_ones


def overlapping(n_classes, n_rows=60):
    return make_blobs(n_rows, centers=np.eye(3)[:n_classes] * 1.5, random_state=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_linear_weights_are_logistic_regression(n_classes):
    X, y = overlapping(n_classes)
    model = BayesianMLPClassifier(prior_precision=2, **EXACT_LINEAR).fit(X, y)
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(with_ones(X), y)
    assert_allclose(np.vstack([model.coefs_[0], model.intercepts_[0]]), peer.coef_.T, atol=1e-5)


def test_predictions_are_averages_over_the_posterior():
    X, y = overlapping(3, 30)
    model = BayesianMLPClassifier(prior_precision=0.5, **EXACT_LINEAR).fit(X, y)
    weights, design = np.vstack([model.coefs_[0], model.intercepts_[0]]), with_ones(X)
    hessian = 0.5 * np.eye(12)
    for row, p in zip(design, special.softmax(design @ weights, axis=1), strict=True):
        hessian += np.kron(np.outer(row, row), np.diag(p) - np.outer(p, p))
    draws = np.random.RandomState(0).multivariate_normal(
        weights.ravel(), np.linalg.inv(hessian), 100_000
    )
    new = 3 * X[:6]
    proba = special.softmax(with_ones(new) @ draws.reshape(-1, 4, 3), axis=2)
    total, aleatoric = (
        stats.entropy(proba.mean(axis=0), axis=1),
        stats.entropy(proba, axis=2).mean(axis=0),
    )

    assert_allclose(model.predict_proba(new), proba.mean(axis=0), atol=0.005)
    assert_allclose(model.predict_std(new), proba.std(axis=0), atol=0.01)
    assert_allclose(model.predict_entropy(new), total, atol=0.01)
    assert_allclose(model.predict_entropy(new, "aleatoric"), aleatoric, atol=0.01)
    assert_allclose(model.predict_entropy(new, "epistemic"), total - aleatoric, atol=0.01)


def test_evidence_of_logistic_regression_agrees_with_quadrature():
    X, y = overlapping(2, 200)
    model = BayesianMLPClassifier(prior_precision=1, **EXACT_LINEAR).fit(X[:, :1], y)
    grid = np.linspace(-4, 4, 161)
    slope, bias = np.meshgrid(grid, grid)
    heights = special.log_expit((2 * y - 1) * (slope[..., None] * X[:, 0] + bias[..., None])).sum(
        -1
    )
    heights += stats.norm.logpdf(slope) + stats.norm.logpdf(bias)
    assert_allclose(model.log_evidence_, special.logsumexp(heights) + 2 * np.log(0.05), atol=0.02)


@pytest.mark.filterwarnings("ignore::skbayesbp.ExtrapolationWarning")
def test_learns_a_curved_boundary_and_doubts_more_away_from_the_data():
    X, y = make_moons(1200, noise=0.2, random_state=0)
    labels = np.array(["upper", "lower"])[y]
    model = BayesianMLPClassifier(random_state=0).fit(X[:200], labels[:200])
    assert model.score(X[200:], labels[200:]) > 0.94
    densities = model.log_predictive_density(X[200:], labels[200:])
    assert_allclose(-densities.mean(), log_loss(labels[200:], model.predict_proba(X[200:])))
    angles = np.linspace(0, 2 * np.pi, 100)
    far = 8 * np.column_stack([np.cos(angles), np.sin(angles)])
    assert (
        model.predict_entropy(far, "epistemic").mean()
        > 2 * model.predict_entropy(X, "epistemic").mean()
    )


def test_leave_one_out_corrects_underconfidence_on_separable_classes():
    X, y = load_digits(n_class=4, return_X_y=True)
    X_train, y_train, X_test, y_test = X[:600:2, ::2], y[:600:2], X[1::2, ::2], y[1::2]
    fitted, plain = (
        BayesianMLPClassifier(8, covariance_scale=scale, random_state=0).fit(X_train, y_train)
        for scale in (None, 1.0)
    )
    assert fitted.covariance_scale_ < plain.covariance_scale_ == 1
    losses = [log_loss(y_test, model.predict_proba(X_test)) for model in (fitted, plain)]
    assert losses[0] < 0.8 * losses[1]


def test_class_weights_are_counts_of_each_row():
    X, y = overlapping(2, 40)
    y = (np.arange(40) < 10).astype(int)

    def proba(class_weight, sample_weight=None):
        model = BayesianMLPClassifier(4, class_weight=class_weight, random_state=0)
        return model.fit(X, y, sample_weight).predict_proba(X)

    assert_array_equal(proba({1: 3}), proba(None, np.where(y, 3, 1)))
    assert_array_equal(proba("balanced"), proba({0: 2 / 3, 1: 2.0}))


def test_heavy_class_weights_do_not_fool_leave_one_out():
    X, y = make_classification(
        3000, 8, n_informative=3, weights=[0.95], flip_y=0.02, random_state=1
    )
    weights = compute_sample_weight("balanced", y[600:])
    network, linear = (
        log_loss(y[600:], model.fit(X[:600], y[:600]).predict_proba(X[600:]), sample_weight=weights)
        for model in (
            BayesianMLPClassifier(class_weight="balanced", random_state=0),
            LogisticRegression(class_weight="balanced"),
        )
    )
    assert network < linear + 0.1


def test_a_class_of_zero_weight_keeps_its_column():
    X, y = overlapping(3)
    model = BayesianMLPClassifier((), class_weight={2: 0}, random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 2].mean() < 0.1
    assert_array_equal(np.isnan(model.loo_log_density_), y == 2)


def test_class_weights_of_labels_that_look_like_numbers():
    X, y = np.zeros((40, 1)), np.array(["1", "2"] * 20)
    model = BayesianMLPClassifier((), class_weight={"1": 3.0, "2": 1.0}).fit(X, y)
    assert_allclose(model.predict_proba(X[:1]), [[0.75, 0.25]], atol=0.02)


@pytest.mark.parametrize(
    "model",
    [
        BayesianMLPClassifier(()),
        BayesianMLPClassifier((), output="ordinal"),
        BayesianMLPClassifier(kernel="euclidean", max_iter=10),
        RestartEnsemble(BayesianMLPClassifier(2), n_restarts=2, random_state=0),
    ],
    ids=repr,
)
def test_joint_draws_have_the_predicted_means_and_spreads(model):
    random, groups = np.random.RandomState(0), np.arange(200) // 10
    X = random.randn(200, 2)
    y = np.digitize(X[:, 0] + random.randn(20)[groups] + random.randn(200), [-0.7, 0.7])
    rows, labels = X[[0, 1, 1, 1]], [0, 99, 99, 98]
    draws = model.fit(X, y, groups=groups).sample_proba(rows, 4000, groups=labels)
    assert_allclose(draws.mean(axis=2), model.predict_proba(rows, groups=labels), atol=0.02)
    assert_allclose(draws.std(axis=2), model.predict_std(rows, groups=labels), atol=0.02)
    assert_allclose(draws[1], draws[2])  # one new group has one effect
    assert np.corrcoef(draws[2:, 0])[0, 1] < 0.7
    shares = (model.sample_y(rows, 4000, groups=labels)[:, None] == np.arange(3)[:, None]).mean(
        axis=2
    )
    assert_allclose(shares, draws.mean(axis=2), atol=0.03)
