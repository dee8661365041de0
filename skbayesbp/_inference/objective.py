"""The cost that training minimises: minus the log of likelihood times prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skbayesbp._backend import Floats, moved_to
from skbayesbp._curvature import gauss_newton
from skbayesbp._data import Rows
from skbayesbp._interfaces import Curvature, Likelihood, Prior
from skbayesbp._jacobian import Jacobian
from skbayesbp._networks import MLP

# A gradient is mostly elementwise passes, which are fastest on chunks that stay in cache.
_CACHED_VALUES = 2**15


@dataclass(frozen=True)
class Objective:
    """A network, its rows, and a likelihood and prior at fixed hyperparameters."""

    network: MLP
    likelihood: Likelihood
    prior: Prior
    rows: Rows

    def cost_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        cost, gradient = self.prior.energy_and_gradient(weights)
        for chunk in self._small_chunks:
            forward = self.network.forward(weights, chunk.inputs)
            energy, output_gradient = self.likelihood.energy_and_gradient(forward.outputs, chunk)
            cost += energy
            gradient += forward.weight_gradient(output_gradient)
        return cost, gradient

    def curvature(self, weights: Floats) -> Curvature:
        """Return the Fisher information plus the prior's precision."""
        precision = moved_to(self.rows.inputs, self.prior.precision_diagonal())
        rank = len(self.rows) * self.network.n_outputs
        return gauss_newton(self._fisher_jacobians(weights), precision, rank)

    def at_best_scale(self, weights: Floats) -> "Objective":
        """Scale the noise and prior precisions by the one factor that the evidence favours.

        A common factor c leaves the minimum where it is, so this update is exact: with n
        targets and Q the quadratic part of the cost, the log evidence is
        (n / 2) log c - c Q plus a constant.
        """
        doubled = self._sharpened(2.0)
        if doubled is None:
            return self
        n_targets = self.rows.total_count * self.network.n_outputs
        # Doubling adds Q to the cost, and takes log(2) / 2 from each normaliser.
        increase = doubled.cost_and_gradient(weights)[0] - self.cost_and_gradient(weights)[0]
        quadratic = increase + (n_targets + len(weights)) * np.log(2) / 2
        return (self._sharpened(n_targets / 2 / quadratic) if quadratic > 0 else None) or self

    def _sharpened(self, factor: float) -> "Objective | None":
        likelihood = self.likelihood.sharpened(factor, self.rows)
        prior = self.prior.sharpened(factor)
        if likelihood is None or prior is None:
            return None
        return replace(self, likelihood=likelihood, prior=prior)

    @cached_property
    def _small_chunks(self) -> list[Rows]:
        # Wide networks keep enough rows per chunk for the matrix products to be efficient.
        return list(self.rows.chunks(min(self.network.n_units, 128), _CACHED_VALUES))

    def _fisher_jacobians(self, weights: Floats) -> Iterator[Jacobian]:
        first_row = self.network.forward(weights, self.rows[:1].inputs).jacobian()
        for chunk in self.rows.chunks(first_row.values_per_row()):
            forward = self.network.forward(weights, chunk.inputs)
            yield forward.jacobian(self.likelihood.fisher_factor(forward.outputs, chunk))
