import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch
from skbayesbp.likelihoods import NegativeBinomial

from support import EXACT_LINEAR, with_gaps, with_ones

pytestmark = pytest.mark.filterwarnings("ignore::skbayesbp.ExtrapolationWarning")

DIRECTIONS = [1, -1, 0]


def contrary(n_rows=90):
    """The truth breaks both constraints, so that only they can keep a fit monotone."""
    random = np.random.RandomState(0)
    X = random.randn(n_rows, 3)
    X[:, 2] += X[:, 0]
    return X, np.sin(2 * X[:, 0]) + np.cos(2 * X[:, 1]) + X[:, 2] / 2 + random.randn(n_rows) / 5


def worst_fall(predict, reach=30, gaps=0.0, n_rows=1000):
    """Return the largest relative step against the constraints, near the data and far out."""
    random = np.random.RandomState(1)
    X = random.randn(n_rows, 3) * random.choice([1, reach], (n_rows, 1))
    X[:, 2] = with_gaps(X[:, 2], gaps)
    before, falls = predict(X), []
    for step in np.diag(DIRECTIONS)[:2]:
        after = predict(X + step * random.exponential(0.5, (n_rows, 1)))
        falls.append(np.max((before - after) / (1 + np.abs(before))))
    return max(falls)


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": ()},
        {"activation": ("tanh", "gaussian", "relu"), "direct_connections": "all"},
        {"input_encoding": "piecewise", "prior": "ard"},
        {"input_encoding": "quantile", "curvature": "kronecker"},
        {"noise": "heteroscedastic"},
        {"noise": "student_t", "prior": "weight_elimination"},
    ],
    ids=str,
)
def test_the_mean_is_monotone_everywhere(options):
    model = BayesianMLPRegressor((6, 4), monotonic_cst=DIRECTIONS, random_state=0)
    model.set_params(**options).fit(*contrary())
    assert worst_fall(model.predict) < 1e-12
    assert worst_fall(model.predict, gaps=0.5, n_rows=200) < 1e-12


def test_a_free_model_is_not():
    assert worst_fall(BayesianMLPRegressor(6, random_state=0).fit(*contrary()).predict) > 0.1


@pytest.mark.parametrize(
    "options", [{"noise": "poisson"}, {"noise": "gamma"}, {"target_transform": "log"}], ids=str
)
def test_an_exponential_mean_does_not_follow_its_error_bar(options):
    X, y = contrary()
    y = 1 + np.random.RandomState(0).poisson(np.exp(y / 2))
    model = BayesianMLPRegressor(4, monotonic_cst=DIRECTIONS, random_state=0, **options).fit(X, y)
    assert worst_fall(model.predict, reach=4) < 1e-9
    assert_allclose(model.predict_distribution(X).mean(), model.predict(X))
    assert_allclose(model.predict(X).mean(), y.mean(), rtol=0.05)


@pytest.mark.parametrize(("output", "cuts"), [("softmax", [0.3]), ("ordinal", [-0.3, 0.8])])
def test_probabilities_are_monotone_everywhere(output, cuts):
    X, y = contrary()
    model = BayesianMLPClassifier(6, output=output, monotonic_cst=DIRECTIONS, random_state=0)
    model.fit(X, np.digitize(y, cuts))
    assert worst_fall(lambda rows: 1 - model.predict_proba(rows).cumsum(axis=1)) < 1e-12
    entropy = special.entr(model.predict_proba(X)).sum(axis=1)
    assert_allclose(model.predict_entropy(X), entropy)


def test_known_groups_get_no_slope_that_could_break_it():
    X, y = contrary(200)
    groups = np.arange(200) % 10
    model = BayesianMLPRegressor((), monotonic_cst=DIRECTIONS)
    model.fit(X, y + (groups - 4.5) * X[:, 0], groups=groups)
    assert worst_fall(lambda rows: model.predict(rows, groups=np.zeros(len(rows), int))) < 1e-12


@pytest.mark.slow
def test_the_search_pools_only_monotone_members():
    X, y = contrary(40)
    network = BayesianMLPRegressor(monotonic_cst=DIRECTIONS, tol=0.05)
    search = EvidenceSearch(network, random_state=0).fit(X, np.maximum(y, 0))
    assert set(search.results_["status"]) == {"fitted"}
    assert worst_fall(search.predict, reach=4) < 1e-9


def test_a_linear_model_solves_bounded_least_squares():
    X, y = contrary()
    y = y - 2 * X[:, 0] - X[:, 1]
    fixed = {"noise_std": 1.0, "prior_precision": 1.0, "tol": 1e-9}
    model = BayesianMLPRegressor(**EXACT_LINEAR, **fixed, monotonic_cst=DIRECTIONS).fit(X, y)
    bounds = [0, -np.inf, -np.inf, -np.inf], [np.inf, 0, np.inf, np.inf]
    expected = optimize.lsq_linear(np.vstack([with_ones(X), np.eye(4)]), [*y, 0, 0, 0, 0], bounds)
    assert list(expected.active_mask) == [-1, 0, 0, 0]
    assert_allclose([*model.coefs_[0][:, 0], *model.intercepts_[0]], expected.x, atol=1e-5)


def test_the_evidence_is_that_of_a_half_normal_prior():
    x, y = np.linspace(-1, 1, 9), np.array([0.1, -0.9, 0.4, 0, -0.3, 0.8, 0.2, -0.2, 0.6])
    fixed = {"noise_std": 1.0, "prior_precision": 1.0, "tol": 1e-9}
    model = BayesianMLPRegressor(**EXACT_LINEAR, **fixed, monotonic_cst=[1]).fit(x[:, None], y)
    slopes = (np.arange(6000) + 0.5) / 1000
    likelihoods = stats.multivariate_normal(cov=1 + np.eye(9)).pdf(y - np.outer(slopes, x))
    expected = np.log(likelihoods @ stats.halfnorm.pdf(slopes) / 1000)
    assert_allclose(model.log_evidence_, expected, atol=1e-4)


def test_names_flags_ranks_and_dates_can_be_constrained():
    random, days = np.random.RandomState(0), np.arange(120)
    table = pd.DataFrame(
        {
            "flag": random.rand(120) < 0.5,
            "grade": pd.Categorical.from_codes(days % 3, ["low", "mid", "top"], ordered=True),
            "day": pd.date_range("2024-01-01", periods=120),
        }
    )
    y = -1.0 * table["flag"] + (days % 3 == 1) + np.sin(2 * np.pi * days / 7) + days / 50
    model = BayesianMLPRegressor(3, monotonic_cst=dict.fromkeys(table, 1), random_state=0)
    model.fit(table, y)
    for name in table:
        rows = table.iloc[[0] * 120].assign(**{name: table[name].sort_values().array})
        assert np.diff(model.predict(rows)).min() > -1e-12


def test_zeros_constrain_nothing():
    X, y = contrary(30)
    models = (BayesianMLPRegressor(3, monotonic_cst=c, random_state=0) for c in (None, [0, 0, 0]))
    assert_array_equal(*(model.fit(X, y).predict(X) for model in models))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "2 values, but X has 3 columns"),
        ({"monotonic_cst": [2, 0, 0]}, "-1, 0 or 1"),
        ({"monotonic_cst": {"b": 1}}, r"names \['b'\]"),
        ({"monotonic_cst": {"site": 1}}, "levels have no order"),
        ({"activation": "gaussian"}, "units that rise"),
        ({"kernel": "euclidean"}, "kernel=None"),
        ({"solver": "adam"}, "solver='lbfgs'"),
        ({"prune": "wald"}, "prune=None"),
        ({"inference": "mcmc"}, "inference='laplace'"),
        ({"noise": NegativeBinomial(inflated=True)}, "inflated counts"),
    ],
)
def test_what_cannot_be_kept_monotone_is_refused(options, message):
    table = pd.DataFrame({"u": np.linspace(0, 1, 12), "v": [1.0, 2] * 6, "site": ["a", "b"] * 6})
    model = BayesianMLPRegressor(monotonic_cst=[1, 0, 0]).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(table, np.arange(12))


def test_unordered_classes_are_refused():
    with pytest.raises(ValueError, match="two classes, or output='ordinal'"):
        BayesianMLPClassifier(monotonic_cst=DIRECTIONS).fit(contrary(30)[0], np.arange(30) % 3)
