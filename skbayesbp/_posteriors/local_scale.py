"""Stretch a kernel's error bars by the size of its leave-one-out errors at nearby sites."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.differences import leading_slopes
from skbayesbp._posteriors.base import Posterior
from skbayesbp._posteriors.kernel import KernelPosterior

_N_NEIGHBOURS = 8  # within which a site's say falls to exp(-2)
_PRIOR_SITES = 2.0  # so many more neighbours, whose errors are of the usual size


def neighbour_weights(distances: Floats) -> Floats:
    nearest = min(_N_NEIGHBOURS, distances.shape[1] - 1)
    reach = np.partition(distances, nearest, axis=1)[:, [nearest]]
    return np.asarray(np.exp(-2 * distances / (reach + 1e-100)))


def local_sizes(sums: Floats, weights: Floats) -> Floats:
    """Return the mean of the neighbours' relative error sizes, given their weighted `sums`."""
    return np.asarray((sums + _PRIOR_SITES) / (weights.sum(axis=1, keepdims=True) + _PRIOR_SITES))


@dataclass(frozen=True)
class LocallyScaledPosterior:
    """A `Posterior` of m means, and then of m log standard deviations of the noise, held known."""

    plain: KernelPosterior
    error_sizes: Floats  # (n_sites, m), relative to their mean
    exponents: Floats  # (m,): on the neighbours' sizes; 0 ignores them
    noise_stds: Floats  # (m,), where the errors are of the usual size

    def on(self, reference: Array) -> "LocallyScaledPosterior":
        return self

    @property
    def n_dimensions(self) -> int:
        return self.plain.n_dimensions

    @property
    def new_level_stds(self) -> Floats:
        return self.plain.new_level_stds

    def mean(self, inputs: Floats) -> Floats:
        return np.hstack([self.plain.mean(inputs), np.log(self._scales(inputs) * self.noise_stds)])

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        return self.stretched(*self.plain.moments(inputs), self._scales(inputs))

    def stretched(self, mean: Floats, covariance: Floats, scales: Floats) -> tuple[Floats, Floats]:
        margin = 0, len(self.noise_stds)
        covariance = np.pad(covariance * scales[..., None] ** 2, [(0, 0), margin, margin])
        return np.hstack([mean, np.log(scales * self.noise_stds)]), covariance

    def factors(self, inputs: Floats) -> Floats:
        return self._of_all_outputs(self.plain.factors(inputs), inputs)

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        return self._of_all_outputs(self.plain.shifts(inputs, normal_draws), inputs)

    def mean_gradient(self, inputs: Floats) -> Floats:
        return leading_slopes(self.mean, inputs, len(self.plain.kernel.is_absolute))

    def _of_all_outputs(self, deviations: Floats, inputs: Floats) -> Floats:
        scaled = deviations * self._scales(inputs)[..., None]
        return np.concatenate([scaled, np.zeros_like(scaled)], axis=1)

    def _scales(self, inputs: Floats) -> Floats:
        sizes, plain = np.empty((len(inputs), len(self.exponents))), self.plain
        for _, own, chunks in plain.by_region(inputs):
            for rows in chunks:
                weights = neighbour_weights(plain.kernel.distances(inputs[rows], plain.sites[own]))
                sizes[rows] = local_sizes(weights @ self.error_sizes[own], weights)
        return np.asarray(sizes**self.exponents)


def without_noise(posterior: Posterior) -> Posterior:
    """Return what gives the outputs that predict y most cheaply."""
    return posterior.plain if isinstance(posterior, LocallyScaledPosterior) else posterior
