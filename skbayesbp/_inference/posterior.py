"""The Gaussian posterior of the weights, and what it implies for a linearised network."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skbayesbp._backend import Array, Floats, moved_to, namespace, to_numpy
from skbayesbp._data import row_slices
from skbayesbp._differences import row_slopes
from skbayesbp._interfaces import Curvature, FeatureMap
from skbayesbp._jacobian import Jacobian
from skbayesbp._networks import MLP, ForwardPass

# Large networks keep enough rows in a chunk to pay for each pass over the curvature.
_MOST_COUNTED_PER_ROW = 2**13


@dataclass(frozen=True)
class GaussianPosterior:
    """Methods take (n, n_inputs) scaled inputs, and describe the m raw outputs in NumPy."""

    network: MLP
    weights: Floats
    curvature: Curvature
    features: FeatureMap | None = None  # what the network reads, if not the inputs

    def mean(self, inputs: Array) -> Floats:
        """Return the (n, m) outputs at the most probable weights."""
        passes = self._passes(inputs, 16 * self.network.n_units + self.network.sizes[0])
        return np.concatenate([to_numpy(forward.outputs) for forward in passes])

    def moments(self, inputs: Array) -> tuple[Floats, Floats]:
        """Return the (n, m) mean and the (n, m, m) covariance within each row."""
        means, covariances = [], []
        for forward, factor in self._factors(inputs):
            means.append(to_numpy(forward.outputs))
            covariances.append(to_numpy(factor @ factor.mT))
        return np.concatenate(means), np.concatenate(covariances)

    def second_order_moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the `moments` of the network's quadratic expansion in its weights."""
        mean, covariance = self.moments(inputs)
        if self.network.is_linear:
            return mean, covariance

        def projected(gradients: Floats) -> Floats:
            flat = self.curvature.project(gradients.reshape(-1, len(self.weights)))
            return np.asarray(flat.reshape(gradients.shape))

        for rows in row_slices(len(inputs), self.network.n_units * self.values_per_row):
            forward = self.network.forward(self.weights, inputs[rows])
            along = np.eye(self.network.n_outputs)[:, None] * np.ones_like(forward.outputs)
            factors = np.stack([forward.hessian_factor(each) for each in along], axis=1)
            shift, extra = quadratic_moments(
                projected(forward.drive_jacobian()), projected(factors)
            )
            mean[rows] += shift
            covariance[rows] += extra
        return mean, covariance

    def factors(self, inputs: Array) -> Floats:
        """Return (n, m, k) vectors whose inner products are covariances, between rows too."""
        return np.concatenate([to_numpy(factor) for _, factor in self._factors(inputs)])

    def sample(self, inputs: Array, normal_draws: Floats) -> Floats:
        """Return (n, m, s) functions, one for each of (s, k) standard normal draws."""
        deviations = moved_to(inputs, self.curvature.displace(normal_draws)).T
        samples = []
        for forward in self._passes(inputs, self.values_per_row):
            changes = to_numpy(forward.jacobian().dense() @ deviations)
            outputs = to_numpy(forward.outputs)
            samples.append(outputs[..., None] + changes.reshape(*outputs.shape, -1))
        return np.concatenate(samples)

    def mean_gradient(self, inputs: Array) -> Floats:
        """Return the (n, m, n_inputs) slopes of the mean."""
        if self.features is not None:
            return row_slopes(self.mean, inputs)
        passes = self._passes(inputs, self.network.n_outputs * self.network.n_units)
        return np.concatenate([to_numpy(forward.input_jacobian()) for forward in passes])

    def project(self, jacobian: Jacobian) -> Array:
        """Return the (n, m, k) `factors` of a Jacobian of the outputs."""
        factor = self.curvature.project_jacobian(jacobian)
        return namespace(factor).reshape(factor, (-1, self.network.n_outputs, factor.shape[1]))

    @property
    def values_per_row(self) -> int:
        """What a row of a Jacobian counts for, in cutting rows into chunks."""
        return min(self.network.n_outputs * self.network.n_entries, _MOST_COUNTED_PER_ROW)

    def _passes(self, inputs: Array, values_per_row: int) -> Iterator[ForwardPass]:
        matrices = self.network.placed(self.weights, inputs)
        for rows in row_slices(inputs.shape[0], min(values_per_row, _MOST_COUNTED_PER_ROW)):
            chunk = inputs[rows, :]
            yield self.network.forward(matrices, self.features(chunk) if self.features else chunk)

    def _factors(self, inputs: Array) -> Iterator[tuple[ForwardPass, Array]]:
        """Yield chunks of (n, m, k) vectors whose inner products are covariances."""
        for forward in self._passes(inputs, self.values_per_row):
            yield forward, self.project(forward.jacobian())


def quadratic_moments(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Return the (n, m) means and (n, m, m) covariances of z'Gz / 2, for standard normal z.

    Each output's G is P'Q + Q'P, with the (n, r, k) `left` as P and the (n, m, r, k) `right` as Q.
    The moments are tr(G) / 2 and tr(GG) / 2.
    """
    crossed, own = right @ left.mT[:, None], (left @ left.mT)[:, None] @ right
    covariance = np.einsum("naij,nbji->nab", crossed, crossed)
    return np.trace(crossed, axis1=2, axis2=3), covariance + np.einsum("naik,nbik->nab", own, right)
