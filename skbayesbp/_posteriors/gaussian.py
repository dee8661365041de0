"""The Gaussian posterior of the weights, and what it implies for a linearised network."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import chunk_budget, row_slices
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.interfaces import FeatureMap
from skbayesbp._solvers.effects import EffectsCurvature
from skbayesbp._terms.networks import MLP, ForwardPass

_CACHED_VALUES = 2**16


@dataclass(frozen=True)
class GaussianPosterior:
    """A `Posterior` around the most probable weights, with the curvature there as precision."""

    network: MLP
    weights: Floats
    curvature: Curvature
    features: FeatureMap | None = None  # what the network reads, if not the inputs
    reference: Array = field(default_factory=lambda: np.zeros(0))  # shows where to compute

    def on(self, reference: Array) -> "GaussianPosterior":
        """Return the posterior in the namespace and on the device of `reference`."""
        if isinstance(reference, np.ndarray) and isinstance(self.reference, np.ndarray):
            return self
        if (device := reference.device) not in self._by_device:
            curvature = self.curvature.map(partial(moved_to, reference))
            self._by_device[device] = replace(self, curvature=curvature, reference=reference)
        return self._by_device[device]

    @cached_property
    def _by_device(self) -> dict[object, "GaussianPosterior"]:
        """The curvature goes to a device once. These copies are not saved."""
        return {}

    @property
    def n_dimensions(self) -> int:
        return len(self.weights)

    @property
    def new_level_stds(self) -> Floats:
        if isinstance(self.curvature, EffectsCurvature):
            return np.sqrt(self.curvature.new_variances)
        return np.zeros(0)

    def mean(self, inputs: Floats) -> Floats:
        per_row = min(self.network.n_units, 128) + self.network.sizes[0] // 32
        passes = self._passes(inputs, per_row, _CACHED_VALUES, derivatives=False)
        return np.concatenate([to_numpy(forward.outputs) for forward in passes])

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        if order == 2 and self.network.has_hidden_layers:
            return self._second_order_moments(inputs)
        means, covariances, read = [], [], self.curvature.covariance_reader(len(inputs))
        for forward in self._passes(inputs, self.values_per_row):
            means.append(to_numpy(forward.outputs))
            covariances.append(to_numpy(read(forward.jacobian())))
        return np.concatenate(means), np.concatenate(covariances)

    def _second_order_moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the `moments` of the network's quadratic expansion in its weights."""
        mean, covariance = self.moments(inputs)

        def projected(gradients: Floats) -> Floats:
            flat = self.curvature.of_layers.project(gradients.reshape(-1, gradients.shape[-1]))
            return np.asarray(flat.reshape(gradients.shape))

        for rows in row_slices(len(inputs), self.network.n_units * self._dense_size):
            forward = self.network.forward(self.weights, inputs[rows])
            along = np.eye(self.network.n_outputs)[:, None] * np.ones_like(forward.outputs)
            factors = np.stack([forward.hessian_factor(each) for each in along], axis=1)
            shift, extra = quadratic_moments(
                projected(forward.preactivation_jacobian()), projected(factors)
            )
            mean[rows] += shift
            covariance[rows] += extra
        return mean, covariance

    def factors(self, inputs: Floats) -> Floats:
        passes, shape = self._passes(inputs, self._dense_size), (len(inputs), -1, len(self.weights))
        parts = [to_numpy(self.curvature.project(self._gradients(forward))) for forward in passes]
        return np.concatenate(parts).reshape(shape)

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        deviations = moved_to(self.reference, self.curvature.displace(normal_draws)).T
        passes = self._passes(inputs, self._dense_size)
        parts = [to_numpy(self._gradients(forward) @ deviations) for forward in passes]
        return np.concatenate(parts).reshape(len(inputs), -1, len(normal_draws))

    def mean_gradient(self, inputs: Floats) -> Floats:
        if self.features is not None:
            return row_slopes(self.mean, inputs)
        passes = self._passes(inputs, self.network.n_outputs * self.network.n_units)
        return np.concatenate([to_numpy(forward.input_jacobian()) for forward in passes])

    @property
    def values_per_row(self) -> int:
        """What a row counts for in finding covariances, when rows are cut into chunks."""
        return self.network.jacobian_size(factored=self.curvature.is_layerwise)

    @property
    def _dense_size(self) -> int:
        return self.network.n_outputs * (self.network.n_entries + self.network.n_effects)

    def _gradients(self, forward: ForwardPass) -> Array:
        return self.curvature.rows_of(forward.jacobian())

    def _passes(
        self, inputs: Floats, values_per_row: int, budget: int = 2**20, *, derivatives: bool = True
    ) -> Iterator[ForwardPass]:
        matrices = self.network.placed(self.weights, self.reference)
        for rows in row_slices(len(inputs), values_per_row, chunk_budget(self.reference, budget)):
            chunk = inputs[rows]
            if self.features:
                chunk = expand(self.features, chunk, self.network.n_trailing)
            yield self.network.forward(
                matrices, moved_to(self.reference, chunk), derivatives=derivatives
            )


def expand(features: FeatureMap, inputs: Floats, n_looked_up: int) -> Floats:
    """Return the `features` of the inputs, with any positions of levels still behind them."""
    if not n_looked_up:
        return features(inputs)
    return np.hstack([features(inputs[:, :-n_looked_up]), inputs[:, -n_looked_up:]])


def quadratic_moments(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Return the (n, m) means and (n, m, m) covariances of z'Gz / 2, for standard normal z.

    Each output's G is P'Q + Q'P, with the (n, r, k) `left` as P and the (n, m, r, k) `right` as Q.
    The moments are tr(G) / 2 and tr(GG) / 2.
    """
    crossed, own = right @ left.mT[:, None], (left @ left.mT)[:, None] @ right
    covariance = np.einsum("naij,nbji->nab", crossed, crossed)
    return np.trace(crossed, axis1=2, axis2=3), covariance + np.einsum("naik,nbik->nab", own, right)
