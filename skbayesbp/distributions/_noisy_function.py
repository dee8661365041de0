"""A Gaussian function plus noise, which is a mixture of Gaussians."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._law import OutputLaw, Variances, inner_products, log_sum
from skbayesbp.distributions._noise_mixture import NoiseMixture


@dataclass(frozen=True)
class NoisyFunction(OutputLaw):
    location: Floats  # (n, m)
    covariance: Floats  # (n, m, m), of the function
    noise: NoiseMixture

    @cached_property
    def mean(self) -> Floats:
        return self.location + self.noise.mean

    @property
    def variances(self) -> Variances:
        zeros = np.zeros_like(self._within)
        return Variances(self.noise.variance + zeros, self._within, zeros)

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        def of_components(value: Floats, means: Floats, stds: Floats) -> Floats:
            logs = -(((value - means) / stds) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * stds)
            return log_sum(logs + self.noise.log_weights)

        return self._by_chunks(of_components, values, cells)

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        """Independent noises of several components leave out the covariance between targets."""
        noise, size = self.noise, y.shape[1]
        covariance = self.covariance + y_std[..., None] ** 2 * np.eye(size)
        if size > 1 and (len(noise.log_weights) == 1 or noise.correlation is not None):
            return noise.joint_log_density(y - self.location, covariance)
        logs = replace(self, covariance=covariance).log_density(y.ravel(), np.arange(y.size))
        return np.asarray(logs.reshape(y.shape).sum(axis=1))

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        def of_components(value: Floats, means: Floats, stds: Floats) -> Floats:
            return np.asarray(special.ndtr(side * (means - value) / stds) @ self.noise.weights)

        return self._by_chunks(of_components, values, cells)

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        if np.isinf(scores).all():
            return -np.abs(scores), np.abs(scores)
        # A mixture's quantile lies between the lowest and the highest of its components'. Light
        # ones can be very wide, so they are set aside, and the level allows for their weight.
        weights, order = self.noise.weights, self.noise.log_weights.argsort()
        n_light = np.searchsorted(weights[order].cumsum(), special.ndtr(-np.abs(scores).max()) / 8)
        light, heavy = weights[order[:n_light]].sum(), order[n_light:]

        def of_components(score: Floats, means: Floats, stds: Floats) -> Floats:
            tails = special.ndtr(-np.abs(score)) - np.array([0, light])
            ends = np.where(score > 0, -1, 1) * special.ndtri(tails / (1 - light))
            ends = np.sort(ends) if light else score
            means, stds = means[:, heavy], stds[:, heavy]
            low, high = (means + ends[:, [i]] * stds for i in (0, -1))
            return np.column_stack([low.min(axis=1), high.max(axis=1)])

        low, high = self._by_chunks(of_components, scores, cells).T
        return low, high

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        noise = self.noise.draw(random, rows, 1)[..., 0]
        return self.location[rows] + normal_draws(self.covariance, rows, random) + noise

    def mean_given(self, shifts: Floats) -> Floats:
        return self.mean[..., None] + shifts

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        noise = self.noise.draw(random, np.arange(len(shifts)), shifts.shape[2])
        return self.location[..., None] + shifts + noise

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        return inner_products(segments.mean(factors))

    @cached_property
    def _within(self) -> Floats:
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()

    def _by_chunks(
        self, function: Callable[[Floats, Floats, Floats], Floats], values: Floats, cells: Integers
    ) -> Floats:
        """Apply `function` to a column of values, and their components' means and deviations."""
        results = []
        for part in row_slices(len(cells), len(self.noise.log_weights), budget=2**16):
            shifts, variances = self.noise.at(own := cells[part])
            means = self.location.take(own)[:, None] + shifts
            stds = np.sqrt(self._within.take(own)[:, None] + variances)
            results.append(function(values[part, None], means, stds))
        return np.concatenate(results)


def normal_draws(covariance: Floats, rows: Integers, random: np.random.RandomState) -> Floats:
    """Draw once for each of `rows`, from (n, m, m) covariances that may be singular."""
    sizes, axes = np.linalg.eigh(covariance)
    roots = (axes * np.sqrt(sizes.clip(0))[:, None])[rows]
    return np.asarray((roots @ random.standard_normal((*roots.shape[:2], 1)))[..., 0])
