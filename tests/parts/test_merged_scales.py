import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skbayesbp._families.calibration import Calibration
from skbayesbp.distributions._numerics import quantiles
from skbayesbp.likelihoods import Laplace, StudentT

from support import started

SCALES, WEIGHTS = np.array([0.25, 0.5, 0.7, 1, 3]), np.array([0.3, 0.1, 0.2, 0.35, 0.05])
CALIBRATION = Calibration(1.0, tuple(SCALES), tuple(WEIGHTS))


@pytest.mark.parametrize(("noise", "law"), [(StudentT(), stats.t(4)), (Laplace(), stats.laplace())])
def test_a_calibrated_noise_has_the_quantiles_of_the_mixture(noise, law):
    likelihood = started(noise, [law.var()])
    ours = likelihood.predictive(np.zeros((1, 1)), np.zeros((1, 1, 1)), CALIBRATION)
    levels = np.array([1e-4, 0.05, 0.3, 0.5, 0.95])
    for own in (levels, levels[1:2]):  # which set different components aside
        found = quantiles(ours, own, np.zeros(len(own), int))
        assert_allclose(law.cdf(found[:, None] / SCALES) @ WEIGHTS, own, rtol=1e-3)
    assert_allclose(sum(ours.variances), law.var() * SCALES**2 @ WEIGHTS, rtol=1e-5)


def test_two_mixtures_of_scales_merge_into_few_components():
    scales = np.geomspace(0.1, 3, 40)
    merged = Calibration(1.0, tuple(scales), (1 / 40,) * 40).then(CALIBRATION)
    values = np.linspace(0, 8, 50)[:, None]
    expected = special.ndtr(values[..., None] / np.outer(scales, SCALES)).mean(axis=1) @ WEIGHTS
    assert len(merged.noise_scales) < 35
    assert_allclose(
        special.ndtr(values / merged.noise_scales) @ merged.noise_weights, expected, atol=5e-5
    )
