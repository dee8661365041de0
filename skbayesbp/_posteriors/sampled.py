"""A posterior that is a set of draws of the weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.interfaces import FeatureMap
from skbayesbp._posteriors.gaussian import expand
from skbayesbp._terms.networks import MLP

TINY_VARIANCE = 1e-14  # of an output that is known, so that its covariance has a root


@dataclass(frozen=True)
class SampledPosterior:
    """A `Posterior` whose moments are those of its s draws."""

    network: MLP
    weights: Floats  # (s, k)
    level_variances: Floats  # (s, n_columns), of a new level's effect in each looked-up column
    features: FeatureMap | None = None

    def on(self, reference: Array) -> "SampledPosterior":
        return self

    @property
    def n_dimensions(self) -> int:
        return len(self.weights)

    @property
    def new_level_stds(self) -> Floats:
        return np.asarray(np.sqrt(self.level_variances.mean(axis=0)))

    def outputs(self, inputs: Floats) -> Floats:
        """Return the (n, m, s) outputs of every draw."""
        return np.concatenate(list(self._outputs_by_chunk(inputs)))

    def new_level_variances(self, inputs: Floats) -> Floats:
        """Return the (n, s) variances that new levels add to each output that predicts y."""
        if not self.network.n_levels:
            return np.broadcast_to(0.0, (len(inputs), len(self.weights)))
        lookup = self.network.lookup(inputs)
        return np.asarray(((lookup.slots < 0) * lookup.factors**2) @ self.level_variances.T)

    def of_means(self, variances: Floats) -> Floats:
        """Return the (n, m, m) covariances that add (n,) `variances` to those outputs."""
        network = self.network
        is_mean = np.arange(network.n_outputs) < network.n_mean_outputs
        return variances[:, None, None] * np.diag(is_mean) + TINY_VARIANCE * np.eye(len(is_mean))

    def mean(self, inputs: Floats) -> Floats:
        return np.concatenate([each.mean(axis=2) for each in self._outputs_by_chunk(inputs)])

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        outputs = self.outputs(inputs)
        factors, of_levels = factors_of(outputs), self.new_level_variances(inputs).mean(axis=1)
        return outputs.mean(axis=2), factors @ factors.mT + self.of_means(of_levels)

    def factors(self, inputs: Floats) -> Floats:
        return factors_of(self.outputs(inputs))

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        return self.factors(inputs) @ normal_draws.T

    def mean_gradient(self, inputs: Floats) -> Floats:
        if self.features is not None:
            return row_slopes(self.mean, inputs)
        each = (self.network.forward(weights, inputs).input_jacobian() for weights in self.weights)
        return np.asarray(sum(each) / len(self.weights))

    def _outputs_by_chunk(self, inputs: Floats) -> Iterator[Floats]:
        network = self.network
        per_row = len(self.weights) * network.n_outputs + network.sizes[0] + network.n_units
        for rows in row_slices(len(inputs), per_row):
            chunk = inputs[rows]
            chunk = expand(self.features, chunk, network.n_trailing) if self.features else chunk
            passes = (network.forward(each, chunk, derivatives=False) for each in self.weights)
            yield np.stack([each.outputs for each in passes], axis=2)


def factors_of(outputs: Floats) -> Floats:
    return np.asarray((outputs - outputs.mean(axis=2, keepdims=True)) / np.sqrt(outputs.shape[2]))
