"""Exact covariances at the training rows, for a curvature that is taken layer by layer.

Such a curvature lets each layer explain the same rows anew. With few rows, it then misjudges how
much of their noise the weights have absorbed. The rows' own kernel has no such fault.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from skbayesbp._core.backend import Floats, to_numpy
from skbayesbp._inference.completed import RowQuadratic
from skbayesbp._inference.objective import Objective
from skbayesbp._parts.curvature import LAYERWISE

_MOST_VALUES = 2000  # rows times outputs; the kernel's cost is their cube
_MOST_VALUES_PER_WEIGHT = 4  # beyond which every leverage is small


def needs_kernel(objective: Objective) -> bool:
    network = objective.network
    is_few = len(objective.data) * network.n_outputs <= _MOST_VALUES_PER_WEIGHT * network.n_weights
    return objective.form in LAYERWISE and is_few and fits_kernel(objective)


def fits_kernel(objective: Objective) -> bool:
    network = objective.network
    is_whole = objective.others is None and not network.n_levels
    return is_whole and len(objective.data) * network.n_outputs <= _MOST_VALUES


def exact_covariances(objective: Objective, weights: Floats) -> Floats:
    """Return the (n, m, m) Gauss-Newton covariances of the rows' outputs."""
    kernel, factors = prior_kernel(objective, weights)
    n_rows, size, _ = factors.shape
    reach = (factors @ kernel.reshape(n_rows, size, -1)).reshape(len(kernel), n_rows, size)
    seen = np.einsum("anj,nij->ani", reach, factors).reshape(kernel.shape)
    root = cholesky(seen + np.eye(len(seen)), lower=True, overwrite_a=True)
    learnt = solve_triangular(root, reach.reshape(kernel.shape), lower=True).reshape(reach.shape)
    prior = np.einsum("ninj->nij", kernel.reshape(n_rows, size, n_rows, size))
    sizes, axes = np.linalg.eigh(prior - np.einsum("ani,anj->nij", learnt, learnt))
    return np.asarray((axes * sizes.clip(1e-15 * prior.max())[:, None]) @ axes.mT)


def prior_kernel(objective: Objective, weights: Floats) -> tuple[Floats, Floats]:
    """Return the linearised network's (n m, n m) prior covariance, and (n, m, m) Fisher factors."""
    network, layers, factors = objective.network, [], []
    for chunk in objective.data.chunks(network.jacobian_size(factored=True)):
        forward = network.forward(weights, chunk.inputs)
        quadratic = RowQuadratic.at(objective.likelihood, forward.outputs, chunk)
        layers.append(quadratic.mean_jacobian(forward).layers())
        factors.append(to_numpy(quadratic.factor * chunk.targets.counts[:, :, None] ** 0.5))
    n_rows, size = len(objective.data), network.n_outputs
    kernel = np.zeros((n_rows, size, n_rows, size))
    variances = network.matrices(1 / objective.prior.precision_diagonal(weights))
    for chunks, matrix in zip(zip(*layers, strict=True), variances, strict=True):
        inputs, slopes = (
            np.concatenate([*map(to_numpy, each)]) for each in zip(*chunks, strict=True)
        )
        columns, kinds = np.unique(matrix.T, axis=0, return_inverse=True)
        for kind, column in enumerate(columns):  # the units that share a prior
            own = slopes[..., kinds.ravel() == kind].reshape(n_rows * size, -1)
            of_inputs = (inputs * column) @ inputs.T
            kernel += (own @ own.T).reshape(kernel.shape) * of_inputs[:, None, :, None]
    return kernel.reshape(n_rows * size, -1), np.concatenate(factors)
