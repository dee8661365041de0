import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from skbayesbp.priors import HalfCauchy, LogUniform, WeightDecay

from support import random_objective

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
