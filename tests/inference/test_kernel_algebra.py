"""Kernels against dense algebra, finite differences, quadrature and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LogisticRegression

from skbayesbp._core.data import Targets
from skbayesbp._core.lookup import Levels
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.poisson import PoissonLikelihood
from skbayesbp._inference.kernel_block import Block
from skbayesbp._inference.kernel_prior import KernelPrior
from skbayesbp._inference.kernel_training import KernelTraining
from skbayesbp._inference.regressed_labels import LabelTraining
from skbayesbp._posteriors import kernel as posteriors
from skbayesbp._posteriors.kernel import KernelPosterior
from skbayesbp._terms.kernel import METRICS, ROUNDED, KernelFeatures

from support import finite_differences

N_LEVELS = 6


def rows(n_rows, seed=0):
    """Three numbers, a level that is sometimes new, and the same level with a slope's factor."""
    random = np.random.RandomState(seed)
    level = random.randint(-1, N_LEVELS, n_rows)
    return np.column_stack([random.randn(n_rows, 3), level, level, random.randn(n_rows)])


def prior_of(inputs, likelihood=None, *, has_levels=True, **more):
    is_trend = np.array([False, False, True])
    features = KernelFeatures.of(inputs, np.ones(3, bool), is_trend)
    levels, terms = (
        (Levels((N_LEVELS,) * 2, 1), np.arange(2)) if has_levels else (Levels(), np.arange(0))
    )
    likelihood = likelihood or GaussianLikelihood(np.ones(2))
    return KernelPrior.of(
        features, METRICS, np.arange(3), is_trend, levels, terms, likelihood, 1000, **more
    )


def some_kernel(prior):
    return prior.kernel_at(0.5 * np.random.RandomState(1).randn(prior.size))


def dense_parts(kernel, left, right, j):
    """Return the layers' covariance, that of the straight weights, and that of known levels."""
    a, b, layers = kernel.features(left), kernel.features(right), 0.0
    for k, power in enumerate(kernel.powers):
        squares = cdist(a, b, "sqeuclidean", w=kernel.rates[k])
        squares += (k == 0) * cdist(
            a[:, :3] @ kernel.mixing, b[:, :3] @ kernel.mixing, "sqeuclidean"
        )
        layers += kernel.variances[j, k] * np.exp(ROUNDED**power - (squares + ROUNDED) ** power)
    straight = kernel.variances[j, 2] * (a * kernel.rates[2]) @ b.T + kernel.constant
    if not kernel.levels.sizes:
        return layers, straight, 0.0
    is_same = (left[:, [3]] == right[:, 3]) & (right[:, 3] >= 0)
    first, second = kernel.level_variances
    return layers, straight, is_same * (first + second * np.outer(left[:, 5], right[:, 5]))


def of_new_levels(kernel, inputs):
    if not kernel.levels.sizes:
        return np.zeros(len(inputs))
    return (inputs[:, 3] < 0) * (kernel.level_variances @ [np.ones(len(inputs)), inputs[:, 5] ** 2])


def dense(kernel, inputs, j):
    return sum(dense_parts(kernel, inputs, inputs, j)) + np.diag(of_new_levels(kernel, inputs))


def test_the_slopes_of_a_block_are_those_of_its_gaussian_density():
    inputs, random = rows(25), np.random.RandomState(0)
    prior, y, noise = prior_of(inputs), random.randn(25, 2), random.uniform(0.1, 1, (25, 2))
    z = 0.5 * random.randn(prior.size)
    assert prior.typical.mixing.any()

    def log_density(z):
        covariances = (dense(prior.kernel_at(z), inputs, j) + np.diag(noise[:, j]) for j in (0, 1))
        return sum(
            stats.multivariate_normal.logpdf(own, cov=c)
            for own, c in zip(y.T, covariances, strict=True)
        )

    block = Block(prior.kernel_at(z), inputs, np.zeros(0))
    inverses = block.inverses(1 / noise)
    weights = {j: np.outer(c @ y[:, j], c @ y[:, j]) - c for j, c in enumerate(inverses)}
    slopes = block.slopes(weights).sum(axis=0) / 2 @ prior.root
    assert_allclose(slopes, finite_differences(log_density, z), atol=1e-5)

    # Each row's slopes are those of the covariance times a vector, which the Occam factor needs.
    step = 1e-6 * random.randn(prior.size)
    change = (
        dense(prior.kernel_at(z + step), inputs, 0) - dense(prior.kernel_at(z - step), inputs, 0)
    ) @ y[:, 0]
    by_row = block.slopes({0: np.broadcast_to(y[:, 0], (25, 25))}) @ prior.root
    assert_allclose(by_row @ step, change / 2, atol=1e-10)


@pytest.mark.parametrize("n_regions", [1, 4])
@pytest.mark.parametrize("most_shared", [100, 2])
def test_the_posterior_is_that_of_its_dense_covariance(n_regions, most_shared, monkeypatch):
    limits = {"_ONE_REGION": 200 // n_regions, "_PER_REGION": 50, "_N_INDUCING": 15}
    for name, value in (limits | {"_MOST_SHARED_LEVELS": most_shared}).items():
        monkeypatch.setattr(posteriors, name, value)
    random, both = np.random.RandomState(0), rows(190)
    if most_shared == 2:  # levels that are small enough to stay in one region
        both[70:180, 3:5] = -1
    inputs, new, kernel = both[:180], both[180:], some_kernel(prior_of(both))
    y, noise, offsets = random.randn(180, 2), random.uniform(0.1, 1, (180, 2)), np.array([1, -2.0])
    posterior, diagonal, log_evidence = KernelPosterior.given(kernel, inputs, offsets, y, noise)
    layout, expected = posterior.layout, 0.0
    assert len(layout.partition) == n_regions
    regions = layout.regions_of(kernel.features(both), kernel.levels.lookup(both))
    assert (layout.homes >= 0).any() == (n_regions > 1 and most_shared == 2)
    assert not layout.is_dropped.any()

    mean, covariance = posterior.moments(new)
    for j in (0, 1):
        total, layers = dense(kernel, both, j), dense_parts(kernel, both, both, j)[0]
        if n_regions > 1:  # other regions are reached through the inducing rows alone
            among = layers[:15, :15] + 1e-6 * layers[0, 0] * np.eye(15)
            projection = layers[:, :15] @ np.linalg.solve(among, layers[:15])
            total -= (regions[:, None] != regions) * (layers - projection)
        seen = total[:180, :180] + np.diag(noise[:, j])
        inverse, across = np.linalg.inv(seen), total[180:, :180]
        expected += stats.multivariate_normal.logpdf(y[:, j] - offsets[j], cov=seen)
        assert_allclose(diagonal[:, j], inverse.diagonal(), rtol=1e-6)
        assert_allclose(
            mean[:, j], offsets[j] + across @ inverse @ (y[:, j] - offsets[j]), atol=1e-6
        )
        left = total[180:, 180:] - across @ inverse @ across.T
        assert_allclose(covariance[:, j, j], left.diagonal(), rtol=1e-5)
        factors = posterior.factors(new)[:, j]
        left -= np.diag(of_new_levels(kernel, new))
        # Draws go on smoothly across a border, where the solved covariance is cut.
        is_near = regions[180:, None] == regions[180:]
        assert_allclose((factors @ factors.T)[is_near], left[is_near], atol=0.15 * left.max())
    assert_allclose(log_evidence, expected)


@pytest.mark.parametrize("n_regions", [1, 4])
def test_outputs_that_share_a_covariance_get_what_each_would_alone(n_regions, monkeypatch):
    for name, value in {
        "_ONE_REGION": 200 // n_regions,
        "_PER_REGION": 50,
        "_N_INDUCING": 15,
    }.items():
        monkeypatch.setattr(posteriors, name, value)
    inputs, new, random = rows(180), rows(9, seed=1), np.random.RandomState(0)
    tied, offsets = some_kernel(prior_of(inputs, ties_outputs=True)), np.array([1, -2.0, 0])
    y, noise = random.randn(180, 3), random.uniform(0.1, 1, (180, 1))
    apart = replace(tied, variances=tied.variances.repeat(3, axis=0))
    ours, _, log_evidence = KernelPosterior.given(tied, inputs, offsets, y, noise)
    theirs, _, expected = KernelPosterior.given(apart, inputs, offsets, y, noise.repeat(3, axis=1))
    assert_allclose(log_evidence, expected)
    mean, covariance = theirs.moments(new)
    assert_allclose(ours.factors(new), theirs.factors(new), atol=1e-9)

    stretched = ours.stretched(3.0, offsets).moments(new)
    assert_allclose(stretched[0], 3 * mean + offsets, atol=1e-8)
    assert_allclose(stretched[1], 9 * covariance, atol=1e-8)


def test_regressed_labels_become_logits_by_a_logistic_regression_on_leave_one_out():
    inputs, likelihood = rows(500)[:, :3], Categorical.for_classes(2)
    labels = np.random.RandomState(1).rand(500) < special.expit(2 * inputs[:, 0] - 2)
    prior = prior_of(inputs, likelihood, has_levels=False, ties_outputs=True)
    targets = Targets(np.eye(2)[1 * labels], np.ones((500, 1)))
    fit = LabelTraining(prior, likelihood, inputs, targets).conditioned(1e-6, bool)
    assert_allclose(fit.posterior.mean(inputs), fit.outputs.mean, atol=1e-6)
    again = LogisticRegression(C=1e6).fit(fit.outputs.times(fit.sites, -1).mean, labels)
    assert_allclose([again.coef_[0, 0], again.intercept_[0]], [1, 0], atol=0.02)


def test_a_smooth_layer_alone_is_scikit_learns_process():
    inputs, y = rows(40)[:, :3], np.random.RandomState(0).randn(40)
    typical = prior_of(inputs, GaussianLikelihood(np.ones(1)), has_levels=False).typical
    rates = typical.rates * [[1], [0], [0]]
    kernel = replace(typical, rates=rates, mixing=0 * typical.mixing, constant=0.0)
    posterior, _, log_evidence = KernelPosterior.given(
        kernel, inputs, np.zeros(1), y[:, None], np.full((40, 1), 0.3)
    )
    reference = kernel.variances[0, 0] * kernels.RBF((2 * rates[0, :3]) ** -0.5)
    process = GaussianProcessRegressor(reference, alpha=0.3, optimizer=None).fit(inputs, y)
    mean, covariance = posterior.moments(new := rows(5, seed=1)[:, :3])
    assert_allclose([mean[:, 0], covariance[:, 0, 0] ** 0.5], process.predict(new, return_std=True))
    assert_allclose(log_evidence, process.log_marginal_likelihood_value_)


def conditioned(likelihood, inputs, targets):
    training = KernelTraining(
        prior_of(inputs, likelihood, has_levels=False), likelihood, inputs, targets
    )
    fit = training.conditioned(1e-12, bool)
    terms = training.evidence_terms(fit)
    return fit, terms["likelihood"] + terms["prior"] + terms["posterior_volume"], terms


def test_the_evidence_of_gaussian_noise_is_the_closed_form_with_every_copy_and_repeat():
    inputs, random = rows(30)[:, :3], np.random.RandomState(0)
    inputs[:5] = inputs[5:10]
    y, copies, known = random.randn(30, 1), random.randint(1, 4, 30), random.rand(30, 1)
    targets = Targets(y, 1.0 * copies[:, None], known)
    fit, log_evidence, terms = conditioned(GaussianLikelihood(np.array([0.4])), inputs, targets)
    each = np.arange(30).repeat(copies)
    covariance = dense(fit.posterior.kernel, inputs[each], 0) + np.diag(0.4 + known[each, 0])
    assert_allclose(log_evidence, stats.multivariate_normal.logpdf(y[each, 0], cov=covariance))
    assert terms["hyperparameters"] < -1

    # Leaving a row out is refitting without any of its copies.
    others, prior = each != 3, dense(fit.posterior.kernel, inputs, 0)
    gains = np.linalg.solve(covariance[np.ix_(others, others)], prior[each[others], 3])
    mean, variance = fit.outputs.times(fit.sites, -1)
    expected = gains @ y[each[others], 0], prior[3, 3] - gains @ prior[each[others], 3]
    assert_allclose([mean[3, 0], variance[3, 0]], expected)


@pytest.mark.parametrize("family", ["counts", "two classes"])
def test_the_evidence_of_other_families_is_that_of_quadrature(family):
    inputs = rows(3)[:, :3]
    likelihood, values = PoissonLikelihood.about(np.zeros(1)), np.array([[0.0], [3], [7]])
    if family == "two classes":
        likelihood, values = Categorical.for_classes(2), np.eye(2)[[0, 1, 1]]
    fit, log_evidence, _ = conditioned(likelihood, inputs, Targets(values, np.ones((3, 1))))

    steps = np.linspace(-5, 5, 81)
    normals = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    outputs = normals @ np.linalg.cholesky(dense(fit.posterior.kernel, inputs, 0)).T
    logs = stats.poisson.logpmf(values[:, 0], np.exp(outputs))
    if family == "two classes":
        logs = special.log_expit(outputs * [-1, 1, 1])
    logs = logs.sum(axis=1) + special.log_softmax(-(normals**2).sum(axis=1) / 2)
    assert_allclose(log_evidence, special.logsumexp(logs), atol=0.05)
    assert_allclose(fit.outputs.mean[:, 0], special.softmax(logs) @ outputs, atol=0.06)


@pytest.mark.parametrize("power", [0.3, 0.6, 1.0])
def test_random_units_have_a_layers_correlations(power):
    kernel = replace(some_kernel(prior_of(inputs := rows(8))), powers=np.full(2, power))
    features = kernel.features(inputs)
    for k, correlations in enumerate(kernel.layers(features, features)):
        units = kernel.units(features, k, 100_000)
        assert_allclose(units @ units.T, correlations, atol=0.04)
