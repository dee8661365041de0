"""The posterior of a bag of wide networks: their disagreement, and Laplace over each last layer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.differences import leading_slopes
from skbayesbp._terms.networks.wide import Pass, WideNetworks


def features_of(done: Pass) -> Floats:
    """Return the (k, n, h) values that the outputs weigh, with a 1 for their biases."""
    return np.concatenate([last := done.layers[-1], np.ones_like(last[..., :1])], axis=2)


@dataclass(frozen=True)
class BaggedPosterior:
    """A `Posterior`: the Gaussian that has the moments of the k networks' mixture."""

    networks: WideNetworks
    roots: Floats  # (k, m, h, h), of the covariance of each output's weights
    new_level_stds: Floats
    n_mean_outputs: int

    def on(self, reference: Array) -> "BaggedPosterior":
        return self

    @property
    def n_dimensions(self) -> int:
        return len(self.roots) + self.roots[..., 0].size

    def mean(self, inputs: Floats) -> Floats:
        return np.concatenate([done.outputs.mean(axis=0) for done in self._passes(inputs)])

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        outputs, covariance = self.outputs_and_covariance(inputs)
        return outputs.mean(axis=0), covariance

    def outputs_and_covariance(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return each network's (k, n, m) outputs, and the mixture's covariance."""
        outputs, covariances, size = [], [], self.roots.shape[1]
        for done in self._passes(inputs):
            between, within = self._factors(done)
            variances = np.vecdot(within, within).sum(axis=0).T
            outputs.append(done.outputs)
            covariances.append(between @ between.mT + variances[..., None] * np.eye(size))
        of_levels = (inputs[:, self.networks.n_inputs :] < 0) @ self.new_level_stds**2
        is_mean = np.diag(np.arange(size) < self.n_mean_outputs)
        covariance = np.concatenate(covariances) + of_levels[:, None, None] * is_mean
        return np.concatenate(outputs, axis=1), covariance

    def factors(self, inputs: Floats) -> Floats:
        parts, identity = [], np.eye(self.roots.shape[1])
        for between, within in map(self._factors, self._passes(inputs)):
            apart = np.einsum("kmnh,mj->nmkjh", within, identity).reshape(*between.shape[:2], -1)
            parts.append(np.concatenate([between, apart], axis=2))
        return np.concatenate(parts)

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        of_networks, of_weights = np.split(normal_draws.T, [len(self.roots)])
        of_weights = of_weights.reshape(*self.roots.shape[:3], -1)
        parts = []
        for between, within in map(self._factors, self._passes(inputs)):
            parts.append(between @ of_networks)
            for own, draws in zip(within, of_weights, strict=True):
                parts[-1] += (own @ draws).swapaxes(0, 1)
        return np.concatenate(parts)

    def mean_gradient(self, inputs: Floats) -> Floats:
        return leading_slopes(self.mean, inputs, self.networks.n_inputs)

    def _factors(self, done: Pass) -> tuple[Floats, Floats]:
        """Return the (n, m, k) offsets of the networks, and their own (k, m, n, h) factors."""
        share = len(self.roots) ** -0.5
        between = np.moveaxis(done.outputs - done.outputs.mean(axis=0), 0, -1)
        return share * between, (share * features_of(done))[:, None] @ self.roots

    def _passes(self, inputs: Floats) -> Iterator[Pass]:
        for rows in row_slices(
            len(inputs), self.networks.values_per_row + self.n_dimensions, 2**19
        ):
            yield self.networks.of_same_rows(inputs[rows])
