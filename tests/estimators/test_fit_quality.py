"""What a default fit must get right, on ordinary and on awkward data."""

import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, make_blobs
from sklearn.linear_model import BayesianRidge

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch
from skbayesbp._terms.networks import ACTIVATIONS

from support import noisy_plane, noisy_surface


def fit(X, y, **parameters):
    return BayesianMLPRegressor(**{"random_state": 0} | parameters).fit(X, y)


@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_gives_the_mean_and_the_right_spread(seed):
    random = np.random.RandomState(seed)
    X, y = random.randn(200, 5), 10 + 3 * random.randn(200)
    mean, std = fit(X, y).predict(random.randn(500, 5), return_std=True)
    assert np.sqrt(np.mean((mean - y.mean()) ** 2)) < 0.15 * y.std()
    assert_allclose(std, y.std(), rtol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_sine_with_a_gap(seed):
    random = np.random.RandomState(seed)
    x = random.uniform(1, 4, 200) * random.choice([-1, 1], 200)
    model = fit(x[:, None], np.sin(2 * x) + 0.1 * random.randn(200))
    assert_allclose(model.noise_std_, 0.1, rtol=0.15)
    inside = model.predict_std([[-2.5], [2.5]]).max()
    assert (model.predict_std([[-6], [0], [6]]) > 2 * inside).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_fast_oscillation_is_not_mistaken_for_noise(seed):
    random = np.random.RandomState(seed)
    x = random.uniform(-3, 3, 150)
    assert fit(x[:, None], np.sin(5 * x) + 0.1 * random.randn(150)).noise_std_ < 0.13


@pytest.mark.parametrize("wrap", [lambda model: model, partial(EvidenceSearch, n_restarts=1)])
def test_a_table_of_a_few_distinct_rows_is_learned(wrap):
    random = np.random.RandomState(0)
    X = random.randint(2, size=(1000, 2))
    y = X[:, 0] ^ X[:, 1] ^ (random.rand(1000) < 0.1)
    model = wrap(BayesianMLPClassifier(random_state=0)).fit(X, y)
    proba = model.predict_proba([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 1]
    assert_allclose(proba, [0.1, 0.9, 0.9, 0.1], atol=0.05)


def test_small_noisy_data_are_not_overfitted():
    X, y = load_diabetes(return_X_y=True)
    linear = BayesianRidge().fit(X[:300], y[:300])
    assert fit(X[:300], y[:300]).score(X[300:], y[300:]) > linear.score(X[300:], y[300:]) - 0.03


@pytest.mark.parametrize("prior", ["isotropic", "layerwise", "ard"])
@pytest.mark.parametrize("activation", [name for name in ACTIVATIONS if name != "identity"])
def test_every_unit_and_prior_fits_with_honest_intervals(activation, prior):
    model = fit(*noisy_surface(200), hidden_layer_sizes=12, activation=activation, prior=prior)
    X, y = noisy_surface(1000, seed=1)
    lower, upper = model.predict_interval(X).T
    assert model.score(X, y) > 0.97
    assert 0.84 < np.mean((lower < y) & (y < upper)) < 0.96


def test_identity_units_give_a_plane():
    X, y = noisy_plane()
    slopes = fit(X, y, hidden_layer_sizes=3, activation="identity").predict_gradient(X)
    assert_allclose(slopes, np.tile(np.linalg.lstsq(X, y)[0], (60, 1)), atol=0.05)


@pytest.mark.parametrize("unit", [1e-9, 7.0, 1e9])
def test_linear_model_follows_a_change_of_units(unit):
    X, y = noisy_plane()
    moved = (X + np.array([5, -300, 0])) * [1e-8, 3, -1e12]
    plain, scaled = (
        fit(X, y, hidden_layer_sizes=()),
        fit(moved, unit * (y + 40), hidden_layer_sizes=()),
    )
    assert_allclose(scaled.predict(moved) / unit - 40, plain.predict(X), atol=1e-8)
    assert_allclose(scaled.predict_std(moved) / unit, plain.predict_std(X), rtol=1e-8)
    assert_allclose(scaled.log_evidence_ + 60 * np.log(unit), plain.log_evidence_, atol=1e-8)
    assert_allclose(scaled.loo_log_density_ + np.log(unit), plain.loo_log_density_, atol=1e-8)
    plain, scaled = (BayesianMLPClassifier((), random_state=0).fit(x, y > 0) for x in (X, moved))
    assert_allclose(scaled.predict_proba(moved), plain.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_network_follows_a_change_of_units_within_the_spread_over_seeds(unit):
    X, y = noisy_surface()
    moved, seeds = (X + 3) / unit, [{"hidden_layer_sizes": 8, "random_state": s} for s in range(5)]
    plain = np.array([fit(X, y, **seed).predict(X) for seed in seeds])
    scaled = np.array([fit(moved, unit * (y - 5), **seed).predict(moved) for seed in seeds])
    # Training is chaotic, so rounding alone can move any one fit as far as another seed does.
    changes = np.std(scaled / unit + 5 - plain, axis=1)
    assert np.median(changes) < max(np.std(other - plain[0]) for other in plain[1:4])


@pytest.mark.parametrize("sizes", [(), (16, 16)])
class TestAwkwardTargetsAndColumns:
    @pytest.mark.parametrize("value", [0.0, 0.1, -3e9, 1e-9])
    def test_constant_target(self, sizes, value):
        X, _ = noisy_plane()
        model = fit(X, np.full(60, value), hidden_layer_sizes=sizes)
        mean, std = model.predict(2 * X, return_std=True)
        size = abs(value) or 1.0
        assert_allclose(mean, value, atol=1e-6 * size)
        assert ((std > 0) & (std < 1e-4 * size)).all()
        assert np.isfinite(model.log_evidence_)

    def test_noise_free_target(self, sizes):
        X, _ = noisy_plane(200)
        y = X @ [1, 2, 3]
        mean, std = fit(X[:100], y[:100], hidden_layer_sizes=sizes).predict(
            X[100:], return_std=True
        )
        assert_allclose(mean, y[100:], atol=0.02)
        assert np.median(std) < 0.01
        assert np.mean(np.abs(mean - y[100:]) < 3 * std) > 0.95

    def test_constant_and_duplicate_columns(self, sizes):
        X, y = noisy_plane(400)
        X = np.column_stack([X, X[:, 0], np.full(400, 0.1)])
        model = fit(X[:100], y[:100], hidden_layer_sizes=sizes)
        assert model.score(X[100:], y[100:]) > 0.92
        assert model.feature_importances_[-1] == 0
        assert_array_equal(model.predict(X + np.eye(5)[-1]), model.predict(X))

    def test_more_weights_than_rows(self, sizes):
        random = np.random.RandomState(0)
        X = random.randn(530, 50)
        y = X[:, :3].sum(axis=1) + 0.5 * random.randn(530)
        model = fit(X[:30], y[:30], hidden_layer_sizes=sizes)
        lower, upper = model.predict_interval(X[30:]).T
        assert model.score(X[30:], y[30:]) > 0.2
        assert np.mean((lower < y[30:]) & (y[30:] < upper)) > 0.75
        assert model.effective_n_params_ < 30

    @pytest.mark.filterwarnings("ignore:Column 1 holds 7.9")  # that row, which is set apart
    def test_separable_classes_and_a_class_with_one_row(self, sizes):
        X, y = make_blobs([30, 30, 1], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
        for rows in (y < 2, y < 3):
            model = BayesianMLPClassifier(sizes, random_state=0).fit(X[rows], y[rows])
            own = np.exp(model.log_predictive_density(X[y < 2], y[y < 2]))
            assert ((own > 0.6) & (own < 1)).all()
            assert np.isfinite([model.log_evidence_, *model.loo_log_density_]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8])
def test_narrow_types_equal_their_float64_values(dtype):
    X, y = (np.round(20 * part + 120) for part in noisy_surface(40))
    narrow, wide = (
        fit(X.astype(dtype), y.astype(dtype), hidden_layer_sizes=4),
        fit(X, y, hidden_layer_sizes=4),
    )
    assert_array_equal(
        narrow.predict(X.astype(dtype), return_std=True), wide.predict(X, return_std=True)
    )


def test_a_network_does_not_chase_the_few_large_errors_of_a_skewed_target():
    random = np.random.RandomState(0)
    X = random.randn(2400, 12)
    y = np.exp(X[:, 0] / 2 + X[:, 1] / 2 + 0.7 * random.randn(2400))
    line, network = (BayesianMLPRegressor(sizes, random_state=0) for sizes in [(), (16, 16)])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of those errors
        scores = [each.fit(X[:400], y[:400]).score(X[400:], y[400:]) for each in (line, network)]
    assert scores[1] > scores[0] - 0.1
