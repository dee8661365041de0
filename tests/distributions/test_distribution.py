"""One battery, which every kind of predictive distribution has to pass."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    MissingValueCompleter,
    RestartEnsemble,
)
from skbayesbp.distributions._law import Law
from skbayesbp.inference import MCMC
from skbayesbp.likelihoods import _NOISES as NOISES
from skbayesbp.likelihoods import Gamma, Hurdle, NegativeBinomial

from stored_models.user_parts import SkewLogistic

RANDOM = np.random.RandomState(0)
X = np.column_stack([RANDOM.randn(60), RANDOM.rand(60) < 0.5])
SIGNAL = 0.5 * X[:, 0] + 2 * X[:, 1]
Y = 20 + 3 * SIGNAL + RANDOM.standard_t(4, 60)
COUNTS = RANDOM.poisson(np.exp(SIGNAL))
# The last row lacks a level that matters, which gives it two modes.
NEW = np.array([[0.3, 0.0], [4.0, 1.0], [np.nan, 1.0], [0.0, np.nan]])
N_DRAWS = 100_000


def linear(**parameters):
    completer = MissingValueCompleter(n_completions=4, categorical_features=[1])
    return BayesianMLPRegressor((), completer=completer, **parameters)


BOUNDED = {
    "poisson": COUNTS,
    "negative_binomial": COUNTS * RANDOM.poisson(2, 60),
    "hurdle": (Y - 21).clip(0),
    "beta": np.select([Y < 19.5, Y > 27], [0, 1], Y / 50),
}
MODELS = {name: (linear(noise=name), BOUNDED.get(name, Y)) for name in NOISES} | {
    "inflated": (linear(noise=NegativeBinomial(varying=True, inflated=True)), COUNTS * (Y > 21)),
    "below a ceiling": (
        linear(noise=Hurdle(at=26, amounts="lognormal")),
        26 - np.exp(Y / 9) * (Y > 21),
    ),
    "heaped": (linear(noise="student_t"), np.where(abs(Y - 22) < 1.5, 22, Y)),
    "two amounts": (linear(noise=Gamma(varying=True)), np.column_stack([Y, Y[::-1] ** 3])),
    "sampled": (linear(inference=MCMC(1, 80, 40), random_state=0), Y),
    "skewed": (linear(noise=SkewLogistic()), Y),
    "log": (linear(target_transform="log"), np.exp(Y / 3)),
    "log, varying": (linear(target_transform="log", noise="heteroscedastic"), np.exp(Y / 5)),
    "two targets": (linear(), np.column_stack([Y, 1e-6 * Y[::-1]])),
    "two counts": (linear(noise="poisson"), np.column_stack([COUNTS, 300 + COUNTS[::-1]])),
    "calibrated pool": (RestartEnsemble(linear(), n_restarts=1), Y + 9 * (np.arange(60) < 3)),
    "pool of two kinds": (
        EvidenceSearch(linear(), {"target_transform": [None, "log"]}, weighting="uniform"),
        Y,
    ),
    "pool of counts": (
        EvidenceSearch(linear(noise="poisson"), {"prior": ["ard", "isotropic"]}),
        COUNTS,
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    model, y = MODELS[request.param]
    distribution = model.fit(X, y).predict_distribution(NEW)
    return model, distribution, y.dtype.kind == "i", distribution.rvs(N_DRAWS, random_state=0)


def along_first_axis(values, distribution):
    return np.reshape(values, (-1, *[1] * len(distribution.shape)))


def support(distribution, is_discrete):
    """Return values that cover nearly all the mass, along a first axis."""
    if is_discrete:
        return along_first_axis(np.arange(distribution.ppf(1 - 1e-9).max() + 1), distribution)
    knots = distribution.ppf(along_first_axis(stats.norm.cdf(np.linspace(-6, 6, 49)), distribution))
    atoms = along_first_axis(distribution._law.atoms, distribution) + 0 * knots[:1]
    knots = np.sort(np.concatenate([knots, atoms]), axis=0)
    return np.linspace(knots[:-1], knots[1:], 400 if len(atoms) else 100, axis=1).reshape(
        -1, *distribution.shape
    )


def masses(distribution, values):
    """Return the probabilities of exactly those values, in a law that is not discrete."""
    return np.where(
        np.isin(values, distribution._law.atoms), np.exp(distribution.logpdf(values)), 0
    )


def test_far_tails_are_those_of_scipy():
    distribution = linear().fit(X, Y).predict_distribution(NEW[:1])[0]
    exact = stats.norm(distribution.mean(), distribution.std())
    values = exact.mean() + exact.std() * np.array([-np.inf, -200, -40, -10, 0, 10, 40, np.inf])
    for name in ("pdf", "logcdf", "logsf"):
        assert_allclose(getattr(distribution, name)(values), getattr(exact, name)(values), 1e-5)
    levels = [0, 1e-200, 1e-20, 0.3, 0.9, 1]
    assert_allclose(distribution.isf(levels), exact.isf(levels))
    assert distribution.support() == exact.support()


def test_a_far_tail_of_counts_is_the_sum_of_its_probabilities():
    distribution = linear(noise="poisson").fit(X, COUNTS).predict_distribution(NEW[:1])[0]
    expected = np.logaddexp.reduce(distribution.logpdf(np.arange(901, 1500)))
    assert expected < -700
    assert_allclose(distribution.logsf(900), expected, rtol=1e-5)
    assert_array_equal(distribution.logcdf([-1, -0.5]), -np.inf)


class TestEveryDistribution:
    def test_the_two_tails_agree_and_end_at_the_support(self, case):
        _, distribution, _, draws = case
        levels = along_first_axis([0.125, 0.5, 0.875], distribution)
        assert_allclose(values := distribution.isf(levels), distribution.ppf(1 - levels), 1e-8)
        assert_allclose(np.exp(distribution.logsf(values)), distribution.sf(values), atol=1e-6)
        assert_allclose(np.exp(distribution.logcdf(values)), distribution.cdf(values), atol=1e-6)
        low, high = distribution.support()
        assert ((low <= draws) & (draws <= high)).all()
        assert_array_equal([distribution.logcdf(low - 1), distribution.logsf(high)], -np.inf)

    def test_the_density_integrates_to_one_and_to_the_cdf(self, case):
        _, distribution, is_discrete, _ = case
        grid = support(distribution, is_discrete)
        density = np.exp(distribution.logpdf(grid))
        if is_discrete:
            below = density.cumsum(axis=0)
        else:
            middles = (grid[1:] + grid[:-1]) / 2
            steps = np.diff(grid, axis=0) * np.exp(distribution.logpdf(middles))
            below = np.insert(steps.cumsum(axis=0), 0, 0, axis=0)
            below += sum(masses(distribution, a) * (grid >= a) for a in distribution._law.atoms)
        assert_allclose(below[-1], 1, atol=1e-4)
        assert_allclose(distribution.cdf(grid), below, atol=1e-4)
        assert_allclose(distribution.sf(grid), 1 - below, atol=1e-4)

    def test_levels_of_0_and_1_give_the_ends_of_the_support(self, case):
        _, distribution, _, draws = case
        low, median, high = distribution.ppf(along_first_axis([0, 0.5, 1], distribution))
        assert_array_equal(median, distribution.median())
        assert_array_equal(distribution.interval(1), [low, high])
        assert ((low <= draws) & (draws <= high)).all()
        assert not distribution.cdf(low - 1e-9).any()
        assert not distribution.sf(high).any()
        assert {*low.flat} <= {-np.inf, 0}
        assert {*high.flat} <= {1, 26, np.inf}

    def test_a_value_far_beyond_the_data_is_unlikely(self, case):
        distribution = case[1]
        assert (distribution.logpdf(along_first_axis([1e18, 1e30, 1e90], distribution)) < -20).all()

    def test_a_generator_is_a_seed(self, case):
        distribution, shared = case[1], np.random.default_rng(0)
        first, second = (distribution.rvs(9, shared) for _ in range(2))
        assert_array_equal(distribution.rvs(9, np.random.default_rng(0)), first)
        assert (first != second).any()

    def test_cdf_and_ppf_invert(self, case):
        _, distribution, is_discrete, _ = case
        levels = along_first_axis([1e-9, 0.01, 0.3, 0.5, 0.7, 0.99, 1 - 1e-9], distribution)
        found = distribution.ppf(levels)
        if is_discrete:
            assert not (found % 1).any()
            assert (distribution.cdf(found - 1) < levels).all()
            assert (distribution.sf(found) <= 1 - levels).all()
        else:
            jumps = masses(distribution, found)
            assert_allclose(distribution.cdf(found)[jumps == 0], (levels + jumps)[jumps == 0], 1e-8)
            assert_allclose(
                distribution.sf(found)[jumps == 0], (1 - levels + jumps)[jumps == 0], 1e-8
            )
            assert (abs(distribution.cdf(found) - jumps / 2 - levels) <= jumps / 2 + 1e-8).all()

    def test_moments_and_quantiles_match_draws(self, case):
        _, distribution, _, draws = case
        assert_allclose(
            (draws.mean(axis=0) - distribution.mean()) / distribution.std(), 0, atol=0.015
        )
        squares = (draws - distribution.mean()) ** 2 / distribution.var()
        assert (abs(squares.mean(axis=0) - 1) < 4 * squares.std(axis=0) / N_DRAWS**0.5).all()
        for values in (*distribution.interval(0.9), distribution.median()):
            assert_allclose((draws <= values).mean(axis=0), distribution.cdf(values), atol=0.007)

    @pytest.mark.parametrize("score", [-8.0, 0.2, 1.5])
    def test_crps_matches_draws(self, case, score):
        _, distribution, _, draws = case
        y = distribution.mean() + score * distribution.std()
        ranks = along_first_axis(np.linspace(-1, 1, N_DRAWS), distribution)
        half_mean_distance = np.mean(ranks * np.sort(draws, axis=0), axis=0)
        expected = np.abs(draws - y).mean(axis=0) - half_mean_distance
        assert_allclose(distribution.crps(y), expected, rtol=0.015)

    def test_crps_matches_its_definition(self, case):
        _, distribution, is_discrete, _ = case
        grid, y = support(distribution, is_discrete), distribution.ppf(stats.norm.cdf(1))
        squares = (distribution.cdf(grid) - (grid >= y)) ** 2
        if is_discrete:
            expected = squares.sum(axis=0)
        else:  # y is one of the knots, where the grid has a point on each side of the step
            ends = distribution.cdf((grid[1:] + grid[:-1]) / 2) - (grid[1:] + grid[:-1] >= 2 * y)
            expected = np.sum(ends**2 * np.diff(grid, axis=0), axis=0)
        assert_allclose(distribution.crps(y), expected, rtol=3e-3)

    def test_the_estimators_own_methods_agree(self, case):
        model, distribution, _, draws = case
        assert_allclose(model.predict(NEW), distribution.mean())
        assert_allclose(model.predict_std(NEW), distribution.std())
        assert_allclose(np.moveaxis(model.predict_interval(NEW), -1, 0), distribution.interval(0.9))
        if len(distribution.shape) == 1:
            assert_allclose(
                model.log_predictive_density(NEW, draws[0]), distribution.logpdf(draws[0])
            )

    def test_rows_are_selected_as_in_an_array(self, case):
        model, distribution, _, draws = case
        for rows in (2, -1, slice(1, 3), [3, 0, 3], np.array([True, False, False, True]), []):
            part, y = distribution[rows], draws[0][rows]
            assert_allclose(part.std(), distribution.std()[rows])
            assert_allclose(part.cdf(y), distribution.cdf(draws[0])[rows])
            assert_allclose(part.crps(y), distribution.crps(draws[0])[rows])
            assert np.shape(part.rvs()) == part.shape == y.shape
        assert_allclose([each.mean() for each in distribution], distribution.mean())
        assert len(distribution) == len(NEW)
        assert_allclose(model.predict_distribution(NEW[2:3]).median(), distribution.median()[2:3])

    def test_the_ends_of_the_line(self, case):
        distribution = case[1]
        ends = along_first_axis([-np.inf, np.inf], distribution)
        assert_allclose(distribution.cdf(ends) - (ends > 0), 0, atol=1e-12)
        assert_allclose(distribution.sf(ends) - (ends < 0), 0, atol=1e-12)
        assert (distribution.logpdf(ends) == -np.inf).all()

    def test_pickles(self, case):
        assert_array_equal(pickle.loads(pickle.dumps(case[1])).median(), case[1].median())


def test_the_battery_reaches_every_kind_of_law():
    def kinds(law):
        inner = [getattr(law, name, None) for name in ("inner", "completions")]
        inner = filter(
            None, [*inner, *getattr(law, "members", ()), *getattr(law, "components", ())]
        )
        return {type(law)}.union(*map(kinds, inner))

    def concrete(cls):
        own = set() if cls.__abstractmethods__ or "export" in cls.__module__ else {cls}
        return own.union(*map(concrete, cls.__subclasses__()))

    laws = (model.fit(X, y).predict_distribution(NEW)._law for model, y in MODELS.values())
    assert set().union(*map(kinds, laws)) == concrete(Law)


def test_a_gaussian_prediction_is_scipys_normal():
    model = make_pipeline(StandardScaler(), BayesianMLPRegressor(())).fit(X, Y)
    ours = model[-1].predict_distribution(model[:-1].transform(X))
    normal, far = stats.norm(*model.predict(X, return_std=True)), Y + 30
    for name, argument in [("logpdf", Y), ("cdf", Y), ("sf", far), ("ppf", [[1e-200], [0.6]])]:
        assert_allclose(getattr(ours, name)(argument), getattr(normal, name)(argument))
    assert_allclose(ours.interval(0.8), normal.interval(0.8))
    z = (Y - normal.mean()) / normal.std()
    crps = normal.std() * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert_allclose(ours.crps(Y), crps, rtol=1e-6)


def test_draws_take_a_rows_targets_jointly():
    model = linear().fit(X, np.column_stack([Y, -Y]))
    draws = model.predict_distribution(NEW)[3].rvs(5000, random_state=0)
    assert np.corrcoef(draws.T)[0, 1] < -0.7


@pytest.mark.parametrize(("size", "shape"), [(None, (4,)), (4, (4, 4)), ((2, 3, 4), (2, 3, 4))])
def test_the_size_of_draws(size, shape):
    distribution = linear().fit(X, Y).predict_distribution(NEW)
    assert distribution.rvs(size, 0).shape == shape
    assert_array_equal(distribution.rvs(size, 0), distribution.rvs(size, 0))


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("ppf", [0.1, 0.9], r"does not broadcast.*reshape\(-1, 1\)"),
        ("ppf", 1.01, "between 0 and 1"),
        ("interval", 90, "confidence must lie between 0 and 1; got 90"),
        ("cdf", [1, np.nan, 1, 1], "NaN"),
        ("logpdf", "high", "must be a number"),
        ("crps", np.inf, "must be finite"),
        ("rvs", (4, 3), r"end in \(4,\)"),
    ],
)
def test_bad_arguments_are_named(method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(linear().fit(X, Y).predict_distribution(NEW), method)(argument)


def test_only_regressors_have_a_distribution():
    assert not hasattr(RestartEnsemble(BayesianMLPClassifier()), "predict_distribution")
