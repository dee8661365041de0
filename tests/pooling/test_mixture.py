"""Weights and mixtures, against worked values and independent solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from skbayesbp._pooling.weighting import Scores, mixture_weights, pool_weights
from skbayesbp.distributions import Distribution
from skbayesbp.distributions._mixtures import Mixture
from skbayesbp.distributions._noise_mixture import NoiseMixture
from skbayesbp.distributions._noisy_function import NoisyFunction
from skbayesbp.distributions._transforms import Exponentiated


def point(location, variance, noise=0.0):
    gaussian = NoiseMixture.constant(np.zeros(1), np.zeros(1), np.array([[noise]]), 1)
    return NoisyFunction(np.array([[location]]), np.array([[[variance]]]), gaussian)


def evidence_only(*log_evidences):
    zeros = np.zeros(len(log_evidences))
    return Scores(np.array(log_evidences), zeros[:, None], np.ones(1), zeros)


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


def test_stacking_discounts_optimism_and_leaves_out_the_hopeless():
    rows = np.linspace(-4, 4, 200)
    logs = stats.norm.logpdf(rows, 0, [[1], [1], [1], [4]])
    counts, optimism = 10 * stats.t.pdf(rows, 8), np.array([0, 0, 0.3, 0])
    first, twin, flattered, wide = pool_weights(
        Scores(np.zeros(4), logs, counts, optimism), "stacking"
    )
    assert first == twin > 8 * flattered > wide == 0


def test_the_evidence_revises_the_optimism():
    members = [  # is it linear; its evidence, leave-one-out density, optimism and revised optimism
        (True, -110, -0.5, 0.6, 0.6),
        (True, -100, -1.0, 0.1, 0.1),  # the plainest, which expects -1.1
        (True, -90, -0.5, 0.8, 0.5),  # leads by 0.1 per row, and so may expect -1.0
        (True, -10, -0.5, 0.8, 0.0),  # never more than leave-one-out says
        (True, -90, -0.5, 0.2, 0.2),
        (False, -90, -0.5, 0.8, 0.8),
        (False, -125, -0.5, 0.0, 0.14),
        (False, -900, -0.5, 0.0, 0.28),
    ]
    is_linear, evidence, loo, optimism, expected = map(np.array, zip(*members, strict=True))
    scores = Scores(evidence, loo[:, None], np.array([100.0]), optimism)
    n_params = np.full(8, 40)
    assert_allclose(scores.checked_by_evidence(~is_linear, n_params).optimism, expected)
    assert_allclose(scores.checked_by_evidence(np.ones(8, bool), n_params).optimism, optimism)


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
