"""Weights and mixtures, against worked values and independent solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from skbayesbp._model.validation import HeldOutRows
from skbayesbp._pooling.stacking import HeldOutTable, stacked_weights
from skbayesbp._pooling.weighting import Scores, mixture_weights, pool_weights
from skbayesbp.distributions import Distribution
from skbayesbp.distributions._mixtures import Mixture
from skbayesbp.distributions._noise_mixture import NoiseMixture
from skbayesbp.distributions._noisy_function import NoisyFunction
from skbayesbp.distributions._transforms import Exponentiated


def point(location, variance, noise=0.0):
    gaussian = NoiseMixture(np.zeros(1), np.zeros((1, 1, 1)), np.full((1, 1, 1), noise))
    return NoisyFunction(np.array([[location]]), np.array([[[variance]]]), gaussian)


def evidence_only(*log_evidences):
    zeros = np.zeros(len(log_evidences))
    return Scores(np.array(log_evidences), zeros[:, None], np.ones(1))


def test_pooled_mean_and_variance():
    weights = pool_weights(evidence_only(0, -np.log(3)), "evidence")
    mixture = Mixture(weights, [point(1.0, 0.5), point(3.0, 1.0)])
    parts = mixture.variances
    assert_allclose(mixture.mean, 1.5)
    assert_allclose(sum(parts), 1.375)
    assert_allclose([parts.within.item(), parts.between.item()], [0.625, 0.75])


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [("uniform", [1 / 3] * 3), ("best", [0, 1, 0]), ("evidence", [0.25, 0.75, 0])],
)
def test_weights_from_evidences(weighting, expected):
    assert_allclose(pool_weights(evidence_only(0, np.log(3), -20), weighting), expected)


def test_mixture_weights_recover_the_proportions_that_made_the_rows():
    densities = stats.norm.pdf(np.linspace(-9, 9, 500), [[-1], [1.5], [7]])
    counts = 1000 * np.array([0.7, 0.3, 0]) @ densities
    weights = mixture_weights(np.log(densities), counts, np.zeros(3))
    assert_allclose(weights, [0.7, 0.3, 0], atol=1e-6)


def test_prior_counts_act_as_rows_that_only_their_component_explains():
    logs = np.array([[0.0, -50.0], [-50.0, 0.0]])
    assert_allclose(mixture_weights(logs, np.array([6.0, 1.0]), np.array([0.0, 3.0])), [0.6, 0.4])


def test_stacking_of_restarts_leaves_out_the_hopeless():
    rows = np.linspace(-4, 4, 200)
    logs = stats.norm.logpdf(rows, 0, [[1], [1], [4]])
    first, twin, wide = pool_weights(
        Scores(np.zeros(3), logs, 10 * stats.t.pdf(rows, 8)), "stacking"
    )
    assert first == twin > wide == 0


def test_held_out_weights_recover_the_proportions_that_made_the_rows():
    densities = stats.norm.pdf(np.linspace(-9, 9, 500), [[-1], [1.5], [7]])
    counts = 1e5 * np.array([0.7, 0.3, 0]) @ densities
    weights = stacked_weights(np.log(densities), np.zeros((3, 500, 0)), counts, np.ones(3))
    assert_allclose(weights, [0.7, 0.3, 0], atol=1e-3)


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e60])
def test_where_densities_tie_the_errors_give_the_least_squares_weights(unit):
    errors = np.random.RandomState(0).randn(3, 5000, 1) * np.array([1, 2, 1e30])[:, None, None]
    expected = np.linalg.solve(errors[:2, :, 0] @ errors[:2, :, 0].T, np.ones(2))
    weights = stacked_weights(np.zeros((3, 5000)), unit * errors, np.ones(5000), np.ones(3))
    assert_allclose(weights, [*expected / expected.sum(), 0], atol=2e-3)


def test_a_bag_predicts_each_row_by_the_fits_that_held_it_out():
    def record(rows, densities, fold):
        ones, values = np.ones(len(rows)), np.array(densities)
        return HeldOutRows(
            np.array(rows), ones, ones > 0, 0 * ones, np.log(values), values[:, None], fold=fold
        )

    folded = [record([7, 2], [0.1, 0.2], 0), record([5], [0.3], 1), record([7, 2], [0.3, 0.6], 0)]
    table = HeldOutTable.of([folded, [record([2, 3, 5, 7], [0.5, 0.6, 0.7, 0.8], 0)]])
    expected = [[0.2, 0.4, 0.3], [0.8, 0.5, 0.7]]
    assert table.rows.tolist() == [7, 2, 5]
    assert_allclose(table.counts, 1)
    assert_allclose(np.exp(table.log_densities()), expected)
    assert_allclose(np.array([*table.errors()])[..., 0], expected)


@pytest.mark.parametrize("level", [1e-9, 0.05, 0.39, 0.5, 0.999])
def test_quantiles_of_a_bimodal_mixture_of_two_families(level):
    mixture = Mixture(
        np.array([0.4, 0.6]),
        [point(-3.0, 0.2, 0.05), Exponentiated(point(1.0, 0.04, 0.05), np.zeros(1), np.ones(1))],
    )

    def excess(y):
        return (
            0.4 * stats.norm.cdf(y, -3, 0.5) + 0.6 * stats.lognorm.cdf(y, 0.3, scale=np.e) - level
        )

    assert_allclose(Distribution(mixture).ppf(level), optimize.brentq(excess, -20, 20), rtol=1e-5)
    density = mixture.joint_log_density(np.array([[-3.0]]), np.zeros((1, 1)))
    assert_allclose(density, np.log(0.4) + stats.norm.logpdf(0, scale=0.5))


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_quantiles_of_members_that_agree(unit):
    levels, member = np.linspace(0.01, 0.99, 50), point(2 * unit, unit**2)
    pooled = Distribution(Mixture(np.array([0.3, 0.7]), [member, member])).ppf(levels)
    assert_allclose(pooled, stats.norm.ppf(levels, 2 * unit, unit))
