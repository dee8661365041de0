"""The likelihood of rows with gaps: a mixture over their completions, for any likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from skbayesbp._core.backend import (
    Array,
    eigh,
    log_sum_and_softmax,
    moved_to,
    namespace,
    weighted_sum,
)
from skbayesbp._core.data import Rows, Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.quadrature import coarse_rule
from skbayesbp._terms.networks import ForwardPass


def energy_and_gradient(likelihood: Likelihood, outputs: Array, rows: Rows) -> tuple[float, Array]:
    """Return minus the log likelihood of all `rows`, and its gradient in the outputs."""
    xp = namespace(outputs)
    energies, gradient = _energies(likelihood, outputs, rows.repeated_targets)
    counts = shares = rows.targets.counts
    if rows.log_weights is not None:
        energies, responsibilities = _mix(energies, rows.log_weights)
        shares = xp.reshape(counts * responsibilities, (-1, 1))
    return weighted_sum(counts, energies), shares * gradient


def responsibilities_at(likelihood: Likelihood, outputs: Array, rows: Rows) -> Array:
    """Return the (n, c) probabilities of the completions, given y."""
    energies, _ = _energies(likelihood, outputs, rows.repeated_targets)
    return _mix(energies, rows.log_weights)[1]


def _energies(likelihood: Likelihood, outputs: Array, targets: Targets) -> tuple[Array, Array]:
    if targets.effect_variance is None:
        return likelihood.energy_and_gradient(outputs, targets)
    energies: Any = 0.0
    gradient: Any = 0.0
    for weight, at in _blurred(outputs, targets):
        own, slopes = likelihood.energy_and_gradient(at, targets)
        energies, gradient = energies + weight * own, gradient + weight * slopes
    return energies, gradient


def _factors(likelihood: Likelihood, outputs: Array, targets: Targets) -> Array:
    if targets.effect_variance is None:
        return likelihood.fisher_factor(outputs, targets)
    factors = (
        w**0.5 * likelihood.fisher_factor(at, targets) for w, at in _blurred(outputs, targets)
    )
    return _root(sum(each.mT @ each for each in factors))


def _blurred(outputs: Array, targets: Targets) -> Iterator[tuple[float, Array]]:
    """Yield the weights and nodes of a rule, about the outputs."""
    (nodes, weights), xp = coarse_rule(outputs.shape[1]), namespace(outputs)
    stds = xp.sqrt(targets.effect_variance)
    for weight, node in zip(weights.tolist(), nodes, strict=True):
        yield weight, outputs + stds * moved_to(outputs, node)


def _root(information: Array) -> Array:
    """Leave out any directions in which it is negative."""
    xp = namespace(information)
    sizes, axes = eigh(information)
    return xp.sqrt(xp.clip(sizes, min=0.0))[:, :, None] * axes.mT


def _mix(energies: Array, log_weights: Array) -> tuple[Array, Array]:
    """Return the (n, 1) energies of the rows, and their completions' (n, c) responsibilities."""
    logs = log_weights - namespace(energies).reshape(energies, log_weights.shape)
    log_likelihoods, responsibilities = log_sum_and_softmax(logs)
    return -log_likelihoods, responsibilities


@dataclass(frozen=True)
class RowQuadratic:
    """One copy of each row's energy, as a quadratic in a shift of all its completions' outputs.

    The curvature is the completions' mean information, less the variance of their gradients:
    what the row would tell if it were complete, less what its gaps hide.
    """

    responsibilities: Array  # (n, c)
    gradient: Array  # (n, m)
    factor: Array  # (n, m, m), a root of the curvature
    observed_share: Array  # (n, 1), of the information that the complete row would have

    @classmethod
    def at(cls, likelihood: Likelihood, outputs: Array, rows: Rows) -> "RowQuadratic":
        xp = namespace(outputs)
        energies, gradients = _energies(likelihood, outputs, rows.repeated_targets)
        factors = _factors(likelihood, outputs, rows.repeated_targets)
        if rows.log_weights is None:
            ones = xp.ones_like(energies)
            return cls(ones, gradients, factors, ones)

        _, responsibilities = _mix(energies, rows.log_weights)
        n_rows, n_outputs = len(rows), outputs.shape[1]
        roots = xp.sqrt(responsibilities)[:, :, None]
        factors = roots * xp.reshape(factors, (n_rows, -1, n_outputs**2))
        factors = xp.reshape(factors, (n_rows, -1, n_outputs))
        gradients = xp.reshape(gradients, (n_rows, -1, n_outputs))
        gradient = responsibilities[:, None, :] @ gradients
        spread = roots * (gradients - gradient)
        complete = factors.mT @ factors
        # Between two completions that explain y equally well, the energy curves downwards.
        factor = _root(complete - spread.mT @ spread)
        share = xp.sum(factor**2, axis=(1, 2))[:, None] / (
            xp.linalg.trace(complete)[:, None] + 1e-300
        )
        return cls(responsibilities, gradient[:, 0, :], factor, share)

    def mean_jacobian(self, forward: ForwardPass, directions: Array | None = None) -> Jacobian:
        """Differentiate each row's mean output, by responsibility, along (n, d, m) `directions`."""
        n_completions = self.responsibilities.shape[1]
        if n_completions == 1:
            return forward.jacobian(directions)
        if directions is not None:
            directions = namespace(directions).repeat(directions, n_completions, axis=0)
        return replace(forward.jacobian(directions), shares=self.responsibilities)
