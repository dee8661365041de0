"""The Gaussian posterior of the weights, and what it implies for a linearised network."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, to_numpy
from skbayesbp._core.data import chunk_budget, row_slices
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.interfaces import Curvature, FeatureMap
from skbayesbp._parts.networks import MLP, ForwardPass

_CACHED_VALUES = 2**16


@dataclass(frozen=True)
class GaussianPosterior:
    """Methods take (n, n_inputs) scaled inputs, and describe the m raw outputs in NumPy."""

    network: MLP
    weights: Floats
    curvature: Curvature
    features: FeatureMap | None = None  # what the network reads, if not the inputs
    reference: Array = field(default_factory=lambda: np.zeros(0))  # shows where to compute

    def on(self, reference: Array) -> "GaussianPosterior":
        """Return the posterior in the namespace and on the device of `reference`."""
        curvature = self.curvature.map(partial(moved_to, reference))
        return replace(self, curvature=curvature, reference=reference)

    def mean(self, inputs: Floats) -> Floats:
        """Return the (n, m) outputs at the most probable weights."""
        per_row = min(self.network.n_units, 128) + self.network.sizes[0] // 32
        passes = self._passes(inputs, per_row, _CACHED_VALUES, derivatives=False)
        return np.concatenate([to_numpy(forward.outputs) for forward in passes])

    def moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the (n, m) mean and the (n, m, m) covariance within each row."""
        means, covariances, read = [], [], self.curvature.covariance_reader(len(inputs))
        for forward in self._passes(inputs, self.values_per_row):
            means.append(to_numpy(forward.outputs))
            covariances.append(to_numpy(read(forward.jacobian())))
        return np.concatenate(means), np.concatenate(covariances)

    def second_order_moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the `moments` of the network's quadratic expansion in its weights."""
        mean, covariance = self.moments(inputs)
        if not self.network.has_hidden_layers:
            return mean, covariance

        def projected(gradients: Floats) -> Floats:
            flat = self.curvature.project(gradients.reshape(-1, len(self.weights)))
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
        """Return (n, m, k) vectors whose inner products are covariances, between rows too."""
        passes, shape = self._passes(inputs, self._dense_size), (len(inputs), -1, len(self.weights))
        parts = [to_numpy(self.curvature.project(forward.jacobian().dense())) for forward in passes]
        return np.concatenate(parts).reshape(shape)

    def sample(self, inputs: Floats, normal_draws: Floats) -> Floats:
        """Return (n, m, s) functions, one for each of (s, k) standard normal draws."""
        deviations = moved_to(self.reference, self.curvature.displace(normal_draws)).T
        samples = []
        for forward in self._passes(inputs, self._dense_size):
            changes = to_numpy(forward.jacobian().dense() @ deviations)
            outputs = to_numpy(forward.outputs)
            samples.append(outputs[..., None] + changes.reshape(*outputs.shape, -1))
        return np.concatenate(samples)

    def mean_gradient(self, inputs: Floats) -> Floats:
        """Return the (n, m, n_inputs) slopes of the mean."""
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
        return self.network.n_outputs * self.network.n_entries

    def _passes(
        self, inputs: Floats, values_per_row: int, budget: int = 2**20, *, derivatives: bool = True
    ) -> Iterator[ForwardPass]:
        matrices = self.network.placed(self.weights, self.reference)
        for rows in row_slices(len(inputs), values_per_row, chunk_budget(self.reference, budget)):
            chunk = self.features(inputs[rows]) if self.features else inputs[rows]
            yield self.network.forward(
                matrices, moved_to(self.reference, chunk), derivatives=derivatives
            )


def quadratic_moments(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Return the (n, m) means and (n, m, m) covariances of z'Gz / 2, for standard normal z.

    Each output's G is P'Q + Q'P, with the (n, r, k) `left` as P and the (n, m, r, k) `right` as Q.
    The moments are tr(G) / 2 and tr(GG) / 2.
    """
    crossed, own = right @ left.mT[:, None], (left @ left.mT)[:, None] @ right
    covariance = np.einsum("naij,nbji->nab", crossed, crossed)
    return np.trace(crossed, axis1=2, axis2=3), covariance + np.einsum("naik,nbik->nab", own, right)
