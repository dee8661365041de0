"""Small problems and independent references that several test files use."""

from dataclasses import replace

import numpy as np
from scipy import stats

from skbayesbp._core.backend import to_numpy
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._core.layouts import InputLayout
from skbayesbp._core.validation import check_skips
from skbayesbp._families.base import Start
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.optimiser import descend
from skbayesbp._terms.networks import MLP, layer_activation
from skbayesbp.likelihoods import AdditiveNoise
from skbayesbp.priors import IndependentPrior, WeightDecay

LINE_X = np.arange(-3.0, 5.0)[:, None]
LINE_Y = np.array([-2.1, -0.4, -0.6, 1.2, 1.1, 2.9, 2.6, 4.3])
EXACT_LINEAR = {"hidden_layer_sizes": (), "standardize": False, "random_state": 0}


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def linear_log_evidence(X, y, precision, noise_variance):
    """The marginal likelihood of a linear model, as a Gaussian process."""
    design = with_ones(X)
    covariance = (design / precision) @ design.T + np.eye(len(y)) * noise_variance
    return stats.multivariate_normal(cov=covariance).logpdf(y)


def finite_differences(function, point, step=1e-6):
    """Central differences; the last axis of the result runs over the last axis of `point`."""
    shifts = step * np.eye(point.shape[-1])
    slopes = [(function(point + shift) - function(point - shift)) / (2 * step) for shift in shifts]
    return np.stack(slopes, axis=-1)


def random_objective(
    task, n_rows=12, hidden=(4, 3), activation="tanh", prior="ard", completions=1, direct=False
):
    """Return an objective and weights; `task` is "regression", or a number of classes."""
    random = np.random.RandomState(0)
    inputs = random.randn(n_rows * completions, 3)
    counts = random.randint(1, 4, (n_rows, 1)).astype(float)
    if task == "regression":
        likelihood = GaussianLikelihood(np.array([0.3, 0.7]), np.array([[1e-6, 100.0]] * 2))
        targets = Targets(random.randn(n_rows, 2), counts, random.rand(n_rows, 2))
    else:
        likelihood = Categorical.for_classes(task)
        targets = Targets(np.eye(task)[np.arange(n_rows) % task], counts)
    network = MLP(
        (3, *hidden, likelihood.n_outputs),
        tuple(layer_activation(activation.split(), width) for width in hidden),
        tuple(sorted(check_skips(direct, len(hidden)))),
    )
    start = WeightDecay(prior)._start(network.layout(InputLayout.plain("abc")), 1.0)
    start = start.with_precision(random.uniform(0.5, 3, len(start.names)))
    weights = random.randn(network.n_weights)
    log_weights = np.log(random.dirichlet([1] * completions, n_rows)) if completions > 1 else None
    data = Dataset((Rows(inputs, targets, log_weights),))
    return Objective(network, likelihood, start, data), weights


class LogisticNoise(AdditiveNoise):
    """A user's own noise."""

    def log_density(self, errors):
        return -np.logaddexp(0, errors) - np.logaddexp(0, -errors)

    def slope(self, errors):
        return -np.tanh(errors / 2)


class CauchyPrior(IndependentPrior):
    """A user's own prior."""

    def energy(self, weights):
        return np.log(np.pi * (1 + weights**2))

    def slope(self, weights):
        return 2 * weights / (1 + weights**2)


def one_round(objective, weights):
    weights, _ = descend(objective, weights, objective.curvature(weights), 5, ftol=0)
    minimum = Minimum(objective, weights)
    posterior, inputs = minimum.posterior, to_numpy(rows_of(objective).inputs)
    return [
        list(minimum.evidence_terms().values()),
        minimum.loo_log_density(),
        minimum.next_objective().cost_and_gradient(weights)[1],
        posterior.mean_gradient(inputs),
        posterior.factors(inputs) @ posterior.factors(inputs).mT,
        replace(objective, data=minimum.data_to_descend_on(redraw=True)).cost(weights),
        posterior.moments(inputs)[1],
        posterior.curvature.map(to_numpy).dense_inverse(),
    ]


def rows_of(objective):
    (rows,) = objective.data.blocks
    return rows


def with_gaps(X, share, seed=0):
    return np.where(np.random.RandomState(seed).rand(*X.shape) < share, np.nan, X)


def noisy_plane(n_rows=60, seed=0):
    random = np.random.RandomState(seed)
    X = random.randn(n_rows, 3)
    return X, X @ [1.0, -2.0, 0.0] + 0.5 * random.randn(n_rows)


def noisy_surface(n_rows=120, seed=0):
    random = np.random.RandomState(seed)
    X = random.uniform(-2, 2, (n_rows, 2))
    return X, np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] + 0.1 * random.randn(n_rows)


def mostly_zeros(n_rows, seed=0):
    """Three rows in four are zero, and the mean is 100."""
    random = np.random.RandomState(seed)
    X = random.rand(n_rows, 2)
    return X, random.gamma(2, 100 + 200 * X[:, 1]) * (random.rand(n_rows) < X[:, 0] / 2)


def started(noise, variance):
    """Return the likelihood of a noise that adds to y, at these variances."""
    plenty = Targets(np.zeros((1, len(variance))), np.full((1, 1), 1e9))
    return noise._likelihood(Start(plenty, np.array(variance), np.ones(len(variance))))
