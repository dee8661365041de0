import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._families.categorical import Categorical

from support import finite_differences, random_objective, rows_of


def test_gaussian_energy_is_the_normal_density():
    objective, _ = random_objective("regression")
    rows, outputs = rows_of(objective), np.random.RandomState(1).randn(12, 2)
    scale = np.sqrt(objective.likelihood.dispersion + rows.targets.known_variance)
    expected = -stats.norm.logpdf(rows.targets.values, outputs, scale).sum(axis=1, keepdims=True)
    assert_allclose(objective.likelihood.energy_and_gradient(outputs, rows.targets)[0], expected)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_fisher_is_the_expected_outer_product_of_gradients(n_classes):
    likelihood = Categorical.for_classes(n_classes)
    logits = np.random.RandomState(0).randn(likelihood.n_outputs)
    one = np.ones((1, 1))
    expected, total = 0.0, 0.0
    for label in np.eye(n_classes):
        rows = Targets(label[None], one)

        def energy(point, rows=rows):
            return likelihood.energy_and_gradient(point[None], rows)[0].item()

        gradient, proba = finite_differences(energy, logits), np.exp(-energy(logits))
        expected += proba * np.outer(gradient, gradient)
        total += proba
    factor = likelihood.fisher_factor(logits[None], rows)[0]
    assert_allclose(total, 1)
    assert_allclose(factor.T @ factor, expected, atol=1e-8)


@pytest.mark.parametrize(("mean", "std"), [(0.2, 1), (-3, 0.1), (4, 5), (-20, 2), (10, 30)])
def test_binary_average_matches_quadrature(mean, std):
    expected, _ = integrate.quad(
        lambda z: special.expit(mean + std * z) * stats.norm.pdf(z), -12, 12, epsabs=0, limit=200
    )
    likelihood = Categorical.for_classes(2).refined()
    log_proba = likelihood.log_proba(np.array([[mean]], float), np.array([[[std**2]]], float))
    assert_allclose(np.exp(log_proba[0]), [1 - expected, expected], rtol=1e-4)


def test_multiclass_average_uses_the_full_covariance():
    random = np.random.RandomState(0)
    mean, root = np.array([2.0, 0.0, -1.0, 0.5]), random.randn(4, 4) + 3
    draws = mean + random.randn(400_000, 4) @ root.T
    likelihood = Categorical.for_classes(4).refined()
    full = np.exp(likelihood.log_proba(mean[None], (root @ root.T)[None]))[0]
    diagonal = np.exp(likelihood.log_proba(mean[None], np.diag((root**2).sum(axis=1))[None]))[0]
    assert_allclose(full, special.softmax(draws, axis=1).mean(axis=0), atol=0.004)
    assert np.abs(full - diagonal).max() > 0.1


def test_log_probabilities_stay_finite_beyond_underflow():
    log_proba = Categorical.for_classes(2).log_proba(np.array([[5000.0]]), np.ones((1, 1, 1)))
    assert_allclose(log_proba, [[-5000, 0]], rtol=1e-3, atol=1e-12)


@pytest.mark.parametrize("true_scale", [1.0, 0.25])
def test_calibration_recovers_the_scale_of_the_covariance(true_scale):
    random = np.random.RandomState(0)
    mean, variance = 4 * random.randn(5000, 1), np.full((5000, 1, 1), 36.0)
    logits = mean[:, 0] + 6 * np.sqrt(true_scale) * random.randn(5000)
    labels = random.rand(5000) < special.expit(logits)
    fit = OutputMoments(mean, variance, Targets(np.eye(2)[labels.astype(int)], np.ones((5000, 1))))
    calibrated = Categorical.for_classes(2, None).calibrated(
        lambda each: each.log_predictive_density(fit).sum()
    )
    assert calibrated.covariance_scale == true_scale
