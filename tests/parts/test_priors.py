import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize, stats
from sklearn.exceptions import ConvergenceWarning

from skbayesbp import (
    BayesianBasisRegressor,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
)
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.layouts import InputLayout
from skbayesbp._families.categorical import Categorical
from skbayesbp._inference.objective import Objective
from skbayesbp._terms.networks import MLP
from skbayesbp.bases import Polynomial
from skbayesbp.priors import (
    Entropic,
    HalfCauchy,
    IntegratedScale,
    LogUniform,
    Smoothness,
    WeightDecay,
    WeightElimination,
)

from support import EXACT_LINEAR, CauchyPrior, noisy_plane, random_objective

LAYERS = ["intercepts[0]", "coefs[1]", "intercepts[1]"]


@pytest.mark.parametrize(
    ("prior", "names", "sizes"),
    [
        ("isotropic", ["all"], [21]),
        ("layerwise", ["coefs[0]", *LAYERS], [12, 4, 4, 1]),
        ("ard", ["a", "b", "c", *LAYERS], [4, 4, 4, 4, 4, 1]),
    ],
)
def test_groups_and_their_normal_density(prior, names, sizes):
    objective, weights = random_objective(2, hidden=(4,), prior=prior)
    std = np.repeat(objective.prior.precision, sizes) ** -0.5
    assert list(objective.prior.names) == names
    energy, _ = objective.prior.energy_and_gradient(weights)
    assert_allclose(energy, -stats.norm.logpdf(weights, scale=std).sum())


@pytest.mark.parametrize("hyperprior", [HalfCauchy(), LogUniform(-3, 5)])
class TestHyperprior:
    def test_is_normalised(self, hyperprior):
        grid = np.linspace(*hyperprior.bounds, 2001)
        assert_allclose(integrate.trapezoid(np.exp(hyperprior.log_density(grid)), grid), 1)

    @pytest.mark.parametrize(
        ("gamma", "squares"), [(0, 1e-9), (0.3, 2), (5, 1e-6), (40, 7), (1, 1e8)]
    )
    def test_update_maximises_the_same_density(self, hyperprior, gamma, squares):
        def loss(t):
            return (squares * np.exp(t) - gamma * t) / 2 - hyperprior.log_density(np.array(t))

        best = optimize.minimize_scalar(loss, bounds=hyperprior.bounds, options={"xatol": 1e-9})
        actual = hyperprior.best_precision(np.array(float(gamma)), np.array(float(squares)))
        assert_allclose(np.log(actual), best.x, atol=1e-4)


def test_half_cauchy_is_on_the_standard_deviation():
    std = np.array([0.01, 1.0, 30.0])
    expected = stats.halfcauchy.logpdf(std) + np.log(std / 2)
    assert_allclose(HalfCauchy().log_density(-2 * np.log(std)), expected)


def test_bad_priors_are_refused():
    with pytest.raises(ValueError, match="groups must be one of"):
        WeightDecay("lasso")
    with pytest.raises(TypeError, match="hyperprior must be"):
        WeightDecay(hyperprior="gamma")
    with pytest.raises(ValueError, match="low < high"):
        LogUniform(3, 3)


def test_entropic_energy_is_the_mean_entropy():
    network = MLP((1, 1))
    prior = Entropic()._start(network.layout(InputLayout.plain("x")), 1.0)
    rows = Rows(np.c_[[1.0, 0.0]], Targets(np.eye(2), np.ones((2, 1))))
    objective = Objective(network, Categorical.for_classes(2), prior, Dataset((rows,)))
    weights = np.array([np.log(9), 0.0])
    entropy = objective.prior_energy(weights) - prior.energy_and_gradient(weights)[0]
    assert_allclose(entropy, 0.509115, atol=1e-6)


def test_an_entropic_prior_makes_predictions_more_confident():
    X, y = noisy_plane(100)
    plain, entropic = (
        BayesianMLPClassifier((), prior=prior, prior_precision=1).fit(X, y > 0)
        for prior in ("layerwise", Entropic(50))
    )
    assert entropic.predict_entropy(X).mean() < 0.85 * plain.predict_entropy(X).mean()


@pytest.mark.parametrize(("shape", "rate", "energy"), [(0, 0, 1.256302), (2, 0.25, 4.328995)])
def test_energy_with_the_scale_integrated_out(shape, rate, energy):
    penalty, X = np.array([[2.0, 1], [1, 3]]), noisy_plane()[0][:, :2]
    basis = Polynomial(degree=1)
    model = BayesianBasisRegressor(basis, prior=Smoothness(penalty)).fit(X, X[:, 0] + X[:, 1] ** 2)
    design = model._model.posterior.features
    family = IntegratedScale(Smoothness(penalty), shape, rate)
    prior = family._start(MLP((2, 1)).layout(design.layout), 1.0).successor().restricted([0, 1])
    whitened, _ = prior.energy_and_gradient(np.linalg.solve(design.mixing, [0.5, -1]))
    assert_allclose(whitened + np.linalg.slogdet(design.mixing)[1], energy, atol=1e-6)


def shrinkage(squared_norm, prior):
    """Fit ten weights whose misfit is |w - z|^2 / 2; return the model, and w / z."""
    design = linalg.hadamard(16)[:, :10].astype(float)
    z = np.full(10, np.sqrt(squared_norm / 10))
    model = BayesianMLPRegressor(noise_std=4, prior=prior, tol=1e-12, max_iter=500, **EXACT_LINEAR)
    model.fit(design[:, 1:], design @ z)
    return model, np.append(model.coefs_[0], model.intercepts_[0]) / z


def test_integrating_the_scale_out_shrinks_more_than_the_evidence():
    base = WeightDecay("isotropic", LogUniform())
    model, ratios = shrinkage(50, base)
    assert_allclose(model.prior_precision_, 0.25, rtol=1e-4)
    assert_allclose(ratios, 0.8, rtol=1e-4)
    assert_allclose(shrinkage(50, IntegratedScale(base))[1], 0.723607, rtol=1e-4)


def test_collapse_is_reported_and_the_first_fit_kept():
    with pytest.warns(ConvergenceWarning, match=r"collapsed the weights of the groups \['all'\]"):
        model, _ = shrinkage(30, IntegratedScale(WeightDecay("isotropic", LogUniform())))
    assert_allclose(model.prior_precision_, 0.5, rtol=1e-4)
    assert not model.converged_


def test_weight_elimination_zeroes_small_weights_and_spares_large_ones():
    X, y = noisy_plane(100)
    model = BayesianMLPRegressor(prior=WeightElimination(5, 0.01), **EXACT_LINEAR).fit(X, y)
    assert_allclose(model.coefs_[0][:2, 0], np.linalg.lstsq(X[:, :2], y)[0], rtol=0.01)
    assert abs(model.coefs_[0][2, 0]) < 1e-3


@pytest.mark.parametrize("prior", ["entropic", "integrated", WeightElimination()])
@pytest.mark.parametrize("grid", [None, {"hidden_layer_sizes": [(), (2,)]}])
def test_the_search_will_not_rank_by_an_improper_prior(prior, grid):
    X, y = noisy_plane()
    with pytest.raises(ValueError, match="cannot be normalised"):
        EvidenceSearch(BayesianMLPClassifier(prior=prior), grid).fit(X, y > 0)


def test_a_wrong_slope_in_a_users_prior_is_caught():
    wrong = type("Wrong", (CauchyPrior,), {"slope": lambda self, weights: weights})
    with pytest.raises(ValueError, match="not its energy's derivative"):
        BayesianMLPRegressor(prior=wrong()).fit(*noisy_plane())


def test_one_fixed_precision_leaves_the_spread_between_groups_to_the_evidence():
    random, groups = np.random.RandomState(0), np.arange(400) % 80
    X, effects = random.randn(400, 2), 0.5 * random.randn(80)
    y = X[:, 0] + effects[groups] + 0.3 * random.randn(400)
    model = BayesianMLPRegressor((), prior_precision=1e-6).fit(X, y, groups=groups)
    assert_allclose(model.prior_precision_[:2], 1e-6)
    assert_allclose([*model.group_stds_.values()], [effects.std()], rtol=0.1)
