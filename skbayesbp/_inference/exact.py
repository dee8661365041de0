"""The exact Hessian of the cost, in place of the Fisher information."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Rows
from skbayesbp._core.differences import hessian_of, row_slopes
from skbayesbp._inference.completed import RowQuadratic
from skbayesbp._inference.objective import Objective
from skbayesbp._solvers.effects import EffectSums
from skbayesbp._solvers.weight_space import WeightSpaceCurvature
from skbayesbp._terms.networks import ForwardPass

_ROWS = ((0, 1), (0, 1))  # sums over the rows, and over the units or outputs of each


def exact_curvature(objective: Objective, weights: Floats) -> tuple[Curvature, int]:
    """Return the factored Hessian, and the number of its eigenvalues that were not positive.

    If there are any, the weights are not at a strict minimum. Measured against the prior's
    precision, the curvature is then raised to the prior's wherever it falls short.
    """
    network, precision = objective.network, objective.prior.precision_diagonal(weights)
    hessian, std = exact_hessian(objective, weights), precision[: network.n_weights] ** -0.5
    scale, n_indefinite = np.outer(std, std), 0

    def factored(absorbed: Floats | float) -> WeightSpaceCurvature:
        nonlocal n_indefinite
        sizes, axes = np.linalg.eigh((hessian - absorbed) * scale)
        n_indefinite = int(np.sum(sizes <= len(sizes) * np.finfo(float).eps * sizes[-1]))
        if n_indefinite:
            sizes = np.maximum(sizes, 1.0)
        return WeightSpaceCurvature.of_matrix((axes * sizes) @ axes.T / scale)

    if not network.n_levels:
        return factored(0.0), n_indefinite
    # The outputs are linear in the effects, whose blocks stay those of the Fisher information.
    sums = EffectSums(
        precision[network.n_weights :], network.n_levels, network.n_factors, network.n_weights
    )
    for _ in sums.adding(objective.fisher_jacobians(weights)):
        pass
    return sums.curvature(factored), n_indefinite


def exact_hessian(objective: Objective, weights: Floats) -> Floats:
    """Return the Hessian in the layers' weights."""
    network, data = objective.network, objective.data.map(to_numpy)
    hessian = objective.prior.hessian(weights)
    for chunk in data.chunks(network.n_units * network.n_entries):
        forward = network.forward(weights, chunk.inputs)
        jacobian = forward.jacobian().dense().reshape(len(chunk.inputs), network.n_outputs, -1)
        _, gradient = objective.output_cost(forward.outputs, chunk)
        hessian += _through_outputs(objective, forward, chunk, jacobian)
        bending = np.tensordot(
            forward.preactivation_jacobian(), forward.hessian_factor(gradient), _ROWS
        )
        hessian += bending + bending.T
    if len(objective.likelihood.constants):
        hessian -= _absorbed_by_constants(objective, weights)
    return np.asarray((hessian + hessian.T) / 2)


def _absorbed_by_constants(objective: Objective, weights: Floats) -> Floats:
    """Return the curvature that is lost if the likelihood's constants follow the weights."""

    def at(constants: Floats) -> Objective:
        return replace(objective, likelihood=objective.likelihood.with_constants(constants))

    def gradient(constants: Floats) -> Floats:
        return at(constants[0]).cost_and_gradient(weights)[1][: objective.network.n_weights]

    constants = objective.likelihood.constants
    sizes, axes = np.linalg.eigh(hessian_of(lambda trial: at(trial).cost(weights), constants))
    coupling = row_slopes(gradient, constants[None]) @ axes
    return np.asarray(coupling / np.maximum(sizes, 1.0) @ coupling.T)  # the hyperprior bounds them


def _through_outputs(
    objective: Objective, forward: ForwardPass, rows: Rows, jacobian: Floats
) -> Floats:
    """Return the Hessian that a network with no second derivatives would have.

    For a row with gaps, it is its completions' mean Hessian, less their gradients' covariance.
    """
    likelihood, counts = objective.likelihood, rows.targets.counts
    responsibilities = RowQuadratic.at(likelihood, forward.outputs, rows).responsibilities
    shares = (counts * responsibilities).reshape(-1, 1)

    def own_gradient(outputs: Floats) -> Floats:
        return np.asarray(likelihood.energy_and_gradient(outputs, rows.repeated_targets)[1])

    def total_gradient(outputs: Floats) -> Floats:
        return np.asarray(shares * own_gradient(outputs) + objective.entropy_cost(outputs, rows)[1])

    bends = row_slopes(total_gradient, forward.outputs)
    hessian = np.tensordot(jacobian, bends @ jacobian, _ROWS)
    if rows.n_completions > 1:
        gradients = (own_gradient(forward.outputs)[:, None] @ jacobian).reshape(
            *responsibilities.shape, -1
        )
        spread = (gradients - responsibilities[:, None] @ gradients).reshape(len(shares), -1)
        hessian -= spread.T @ (shares * spread)
    return np.asarray(hessian)
