"""A Gaussian function plus noise, which is a mixture of Gaussians."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._law import OutputLaw, Variances, inner_products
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
        return Variances(self.noise.variance, self._within, np.zeros_like(self._within))

    def noise_cumulant(self, factors: Floats) -> Floats:
        """Return log E exp(factor * noise), for the noise less its mean and (m,) `factors`."""
        noise, factor = self.noise, factors[:, None]
        logs = noise.log_weights + factor * noise.shifts + factor**2 * noise.variances / 2
        return np.asarray(np.logaddexp.reduce(logs, axis=-1) - factors * noise.mean)

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        def of_components(value: Floats, means: Floats, stds: Floats) -> Floats:
            logs = -(((value - means) / stds) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * stds)
            return np.asarray(np.logaddexp.reduce(logs + self.noise.log_weights, axis=1))

        return self._by_chunks(of_components, values, cells)

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        return self.noise.log_density(y - self.location, self.covariance, y_std**2)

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
            cell = np.divmod(cells[part], self.location.shape[1])
            means = self.location[cell][:, None] + _at(self.noise.shifts, cell)
            stds = np.sqrt(self._within[cell][:, None] + _at(self.noise.variances, cell))
            results.append(function(values[part, None], means, stds))
        return np.concatenate(results)


def _at(components: Floats, cell: tuple[Integers, Integers]) -> Floats:
    """Copying from a broadcast view is slow, and one row of it broadcasts too."""
    return (
        components[0]
        if components.strides[0] == 0 and components.shape[1] == 1
        else components[cell]
    )


def normal_draws(covariance: Floats, rows: Integers, random: np.random.RandomState) -> Floats:
    """Draw once for each of `rows`, from (n, m, m) covariances that may be singular."""
    sizes, axes = np.linalg.eigh(covariance)
    roots = (axes * np.sqrt(sizes.clip(0))[:, None])[rows]
    return np.asarray((roots @ random.standard_normal((*roots.shape[:2], 1)))[..., 0])
