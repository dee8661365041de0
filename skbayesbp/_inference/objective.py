"""The cost that training minimises: minus the log of likelihood times prior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.optimize import minimize_scalar

from skbayesbp import _solvers as forms
from skbayesbp._core.backend import (
    Array,
    Floats,
    add_diagonal,
    moved_to,
    single,
    to_numpy,
    weighted_sum,
)
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Dataset, Rows
from skbayesbp._core.interfaces import Likelihood, Prior
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._inference.completed import RowQuadratic, energy_and_gradient
from skbayesbp._solvers.row_kernel import MOST_KERNEL_VALUES, RowKernelCurvature
from skbayesbp._solvers.weight_space import WeightSpaceCurvature, gauss_newton_matrix
from skbayesbp._terms.networks import MLP, ForwardPass

# A gradient is mostly elementwise passes, which are fastest on chunks that stay in cache.
_CACHED_VALUES = 2**16
_PROBE = 2**-6
_WORK_WORTH_ROUNDING = 2e7  # rows times weights squared
_VALUES_PER_WEIGHT, _FEWEST_VALUES = 12, 5000  # rows times outputs, in a rough curvature
_SIZE_WORTH_FACTORING = 5e5  # of the Jacobian


def _no_deadline() -> None:
    pass


class OtherRows(Protocol):
    """Rows that count in the cost, and are not at hand: earlier batches, or those on a cluster."""

    @property
    def total_count(self) -> float: ...

    @property
    def is_summary(self) -> bool:
        """Whether they are gone, so that their cost stays that of an earlier likelihood."""

    def cost_and_gradient(
        self, objective: "Objective", weights: Floats
    ) -> tuple[float, Floats]: ...

    def information(self, objective: "Objective", weights: Floats, at_hand: Array) -> Array:
        """Return the upper triangle of their Fisher information, given that of the rest."""

    def next_likelihood(self, minimum: Any) -> Likelihood: ...


@dataclass(frozen=True)
class Objective:
    """A network, its rows, and a likelihood and prior at fixed hyperparameters."""

    network: MLP
    likelihood: Likelihood
    prior: Prior
    data: Dataset
    form: str = "gauss_newton"  # of the curvature; or "row_kernel", or a layerwise one
    may_round: bool = False  # whether float32 may serve, where its error is known to be harmless
    couples_effects: bool = True  # whether the curvature correlates level effects with the layers
    others: OtherRows | None = None
    # Whether a sample may stand for the rows in the curvature and in leave-one-out, as it can
    # until the last round. Costs and gradients always use them all.
    is_rough: bool = False
    is_mild: bool = False  # whether a rough curvature is so near the prior's that float32 will do
    check_deadline: Callable[[], None] = _no_deadline

    @property
    def is_exact(self) -> bool:
        """Whether being rough makes no difference."""
        return self.informing is self.data and not (self.informs_in_single or self._kernel_pays)

    @property
    def _kernel_pays(self) -> bool:
        """Whether the rows' factors are a shortcut to the full curvature."""
        network, size = self.network, self.network.n_weights
        if not (self.is_rough and self.form == "gauss_newton" and self.others is None):
            return False
        rank = len(self.data) * network.n_outputs
        is_plain = network.kept is None and all(b.n_completions == 1 for b in self.data.blocks)
        is_few = 2 * rank < size and rank <= MOST_KERNEL_VALUES and not network.n_levels
        is_large = network.has_hidden_layers and rank * size > _SIZE_WORTH_FACTORING
        return is_plain and is_few and is_large and isinstance(self.data.first_input, np.ndarray)

    @property
    def informs_in_single(self) -> bool:
        is_dense = self.form == "gauss_newton" and not (self.network.n_levels or self.others)
        pays = len(self.informing) * self.network.n_weights**2 > _WORK_WORTH_ROUNDING
        may_round = self.is_rough and self.is_mild and self.may_round
        return may_round and is_dense and pays and not self._kernel_pays

    @cached_property
    def informing(self) -> Dataset:
        """The rows that the curvature is taken from."""
        network = self.network
        if not self.is_rough or network.n_levels:
            return self.data
        enough = max(_VALUES_PER_WEIGHT * network.n_weights, _FEWEST_VALUES) / network.n_outputs
        return self.data.head(enough / len(self.data)) if 2 * enough < len(self.data) else self.data

    @property
    def total_count(self) -> float:
        """The rows that gains are measured over."""
        is_live = self.others is not None and not self.others.is_summary
        return self.data.total_count + (self.others.total_count if self.others and is_live else 0)

    def cost(self, weights: Floats, outputs: list[tuple[Array, Rows]] | None = None) -> float:
        """`outputs` are those of `weights`, if they are known."""
        costs = (self.output_cost(*pair)[0] for pair in outputs or self.outputs(weights))
        return self._rest(weights)[0] + sum(costs)

    def _rest(self, weights: Floats) -> tuple[float, Floats]:
        """Return the cost of the prior and of any other rows, and its gradient."""
        cost, gradient = self.prior.energy_and_gradient(weights)
        if self.others is None:
            return cost, gradient
        other_cost, other_gradient = self.others.cost_and_gradient(self, weights)
        return cost + other_cost, gradient + other_gradient

    def cost_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        return self.with_rows_at_hand(weights, *self._rest(weights))

    def with_rows_at_hand(
        self, weights: Floats, cost: float, gradient: Floats
    ) -> tuple[float, Floats]:
        """Add theirs to a cost and its gradient, which is overwritten."""
        for forward, chunk in self._passes(weights):
            own_cost, output_gradient = self.output_cost(forward.outputs, chunk)
            cost += own_cost
            gradient += forward.weight_gradient(output_gradient)
        return cost, gradient

    def rounding_error(self, weights: Floats) -> float:
        """Return how far the cost of the rows at hand moves in float32; NaN if it fails."""
        exact = replace(self, others=None)
        with np.errstate(all="ignore"):
            return abs(replace(exact, data=self.data.rounded).cost(weights) - exact.cost(weights))

    def prior_energy(self, weights: Floats) -> float:
        energy, _ = self.prior.energy_and_gradient(weights)
        if self.prior.entropy_weight:
            energy += sum(
                self.entropy_cost(f.outputs, rows)[0] for f, rows in self._passes(weights)
            )
        return energy

    def output_cost(self, outputs: Array, rows: Rows) -> tuple[float, Array]:
        """Return the part of the cost that some rows' outputs decide, and its gradient in them."""
        energy, gradient = energy_and_gradient(self.likelihood, outputs, rows)
        if not self.prior.entropy_weight:
            return energy, gradient
        entropy, entropy_gradient = self.entropy_cost(outputs, rows)
        return energy + entropy, gradient + entropy_gradient

    def entropy_cost(self, outputs: Array, rows: Rows) -> tuple[float, Array]:
        """Return the same for an entropic prior alone."""
        if not self.prior.entropy_weight:
            return 0.0, 0.0
        entropies, gradient = self.likelihood.entropy_and_gradient(outputs)
        shares = rows.completion_counts * (self.prior.entropy_weight / self.data.total_count)
        return weighted_sum(shares, entropies), shares * gradient

    def outputs(self, weights: Floats) -> list[tuple[Array, Rows]]:
        """Return them by the chunk, each with its rows, whose inputs are let go."""
        passes = self._passes(weights, derivatives=False)
        return [(each.outputs, replace(rows, inputs=None)) for each, rows in passes]

    def curvature(
        self, *states: Floats, damping: float = 1.0, stiffness: Floats | float = 0.0
    ) -> Curvature:
        """Return the Fisher information, as a mean over some weights, plus the prior precision."""
        precision = damping * self.prior.precision_diagonal(states[0]) + stiffness
        precision = moved_to(self.data.first_input, precision)
        precision = single(precision) if self.informs_in_single else precision

        def jacobians() -> Iterator[Jacobian]:
            for weights in states:
                yield from self.fisher_jacobians(weights, 1 / len(states))

        network = self.network
        rank, size = len(states) * len(self.informing) * network.n_outputs, network.n_weights
        if self.others is not None:
            matrix = gauss_newton_matrix(jacobians(), 0 * precision)
            matrix += moved_to(matrix, self.others.information(self, states[0], matrix))
            return WeightSpaceCurvature.of_matrix(add_diagonal(matrix, precision))
        if self.form == "row_kernel" or self._kernel_pays:
            kernel = RowKernelCurvature.build(jacobians(), to_numpy(precision), network.shapes)
            if self.form == "row_kernel" or kernel.keeps_leverages:
                return kernel
        if not network.n_levels:
            return forms.build(self.form, jacobians, precision, network.shapes, rank)
        return forms.build_with_effects(
            self.form,
            jacobians,
            (precision[:size], precision[size:]),
            network.shapes,
            rank,
            network.n_levels,
            network.n_factors,
            is_coupled=self.couples_effects,
        )

    def best_sharpening(
        self, weights: Floats, outputs: list[tuple[Array, Rows]] | None = None
    ) -> float:
        """Return the factor on all precisions, of noise and prior, that the evidence favours.

        A common factor c leaves the minimum where it is, so this update is exact: with n
        targets and Q the quadratic part of the cost, the log evidence is
        (n / 2) log c - c Q plus a constant. With gaps, it is a step of EM.
        """
        probe = self.sharpened(1 + _PROBE)
        if probe is self:
            return 1.0
        n_targets = self.data.total_count * self.network.n_outputs
        normalisers = (n_targets + len(weights)) * np.log1p(_PROBE) / 2
        quadratic = (
            probe.cost(weights, outputs) - self.cost(weights, outputs) + normalisers
        ) / _PROBE
        return float(n_targets / 2 / quadratic) if quadratic > 0 else 1.0

    def sharpened(self, factor: float) -> "Objective":
        """Multiply all precisions by `factor`, or return `self` if one of them may not move."""
        likelihood = self.likelihood.sharpened(factor, self.data.blocks[0].targets)
        prior = self.prior.sharpened(factor)
        if likelihood is None or prior is None or self.others is not None:
            return self
        return replace(self, likelihood=likelihood, prior=prior)

    def stretched(self, weights: Floats) -> tuple["Objective", Floats]:
        """Scale the predictions together with any constants on their scale, as far as that pays.

        Trained in turn, each would hold the other back.
        """
        if self.likelihood.stretched(1.0) is None or self.others is not None:
            return self, weights
        scaled = self.network.prediction_weights()

        def at(log_factor: float) -> tuple[Objective, Floats]:
            likelihood = self.likelihood.stretched(np.exp(log_factor)) or self.likelihood
            return replace(self, likelihood=likelihood), weights * np.exp(log_factor * scaled)

        def cost(log_factor: float) -> float:
            objective, moved = at(log_factor)
            return objective.cost(moved) - objective.likelihood.log_hyperprior()

        return at(minimize_scalar(cost, bounds=(-1, 1), options={"xatol": 1e-4}).x)

    def _passes(
        self, weights: Floats, *, derivatives: bool = True
    ) -> Iterator[tuple[ForwardPass, Rows]]:
        self.check_deadline()
        matrices = self.network.placed(weights, self.data.first_input)
        for chunk in self._small_chunks() if self.data.is_lazy else self._held_chunks:
            yield self.network.forward(matrices, chunk.inputs, derivatives=derivatives), chunk

    @cached_property
    def _held_chunks(self) -> list[Rows]:
        return list(self._small_chunks())

    def _small_chunks(self) -> Iterator[Rows]:
        # Wide networks keep enough rows per chunk for the matrix products to be efficient.
        per_row = max(min(self.network.n_units, 128), self.network.sizes[0] // 32)
        return self.data.chunks(per_row, _CACHED_VALUES)

    def fisher_jacobians(self, weights: Floats, share: float = 1.0) -> Iterator[Jacobian]:
        is_factored = self.form != "gauss_newton" or self._kernel_pays
        share *= self.data.total_count / self.informing.total_count
        for chunk in self.informing.chunks(self.network.jacobian_size(factored=is_factored)):
            self.check_deadline()
            forward = self.network.forward(weights, chunk.inputs)
            quadratic = RowQuadratic.at(self.likelihood, forward.outputs, chunk)
            directions = quadratic.factor * (share * chunk.targets.counts[:, :, None]) ** 0.5
            jacobian = quadratic.mean_jacobian(forward, directions)
            yield jacobian.map(single) if self.informs_in_single else jacobian
