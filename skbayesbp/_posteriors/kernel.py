"""The posterior of an infinitely wide layer: a Gaussian process in each region of the inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from skbayesbp._core.backend import Array, Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.differences import leading_slopes
from skbayesbp._core.memory import working_memory
from skbayesbp._posteriors.partition import Partition
from skbayesbp._terms.kernel import N_UNITS, RoughKernel

_CACHED_VALUES = 2**17


def covariance_root(kernel: RoughKernel, sites: Floats, nuggets: Floats) -> Floats:
    """Return the lower Cholesky factor of the covariance of what was observed at `sites`."""
    covariance = kernel.of_distances(kernel.among(sites))
    covariance[np.diag_indices(len(sites))] += nuggets
    return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))


@dataclass(frozen=True)
class KernelPosterior:
    """A `Posterior` whose outputs are independent, and have proportional variances."""

    kernel: RoughKernel
    partition: Partition
    sites: Floats  # (n, d): the distinct training inputs
    regions: Integers  # of each site
    nuggets: Floats  # what each site's mean target varies by, besides the kernel
    # The part of that which belongs to the site, and is shared by any new row that repeats it.
    site_variance: float
    coefficients: Floats  # (n, m)
    intercepts: Floats  # (m,)
    variance_scales: Floats  # (m,)

    def on(self, reference: Array) -> "KernelPosterior":
        return self

    @property
    def n_dimensions(self) -> int:
        return N_UNITS * len(self.intercepts)

    @property
    def new_level_stds(self) -> Floats:
        return np.zeros(len(self.kernel.looked_up))

    def mean(self, inputs: Floats) -> Floats:
        means = np.empty((len(inputs), len(self.intercepts)))
        for _, own, chunks in self.by_region(inputs, _CACHED_VALUES):
            for rows in chunks:
                means[rows] = self._covariances(inputs[rows], own)[0] @ self.coefficients[own]
        return means + self.intercepts

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        means, variances = np.empty((len(inputs), len(self.intercepts))), np.empty(len(inputs))
        for region, own, chunks in self.by_region(inputs):
            root = self._root(region)
            for rows in chunks:
                covariances, prior = self._covariances(inputs[rows], own)
                means[rows] = covariances @ self.coefficients[own]
                explained = solve_triangular(root, covariances.T, lower=True, check_finite=False)
                variances[rows] = prior - np.vecdot(explained.T, explained.T)
        least = np.finfo(float).eps * self.kernel.variance
        covariance = np.maximum(variances, least)[:, None, None] * np.diag(self.variance_scales)
        return means + self.intercepts, covariance

    def factors(self, inputs: Floats) -> Floats:
        return np.kron(np.diag(np.sqrt(self.variance_scales)), self._factors(inputs)[:, None])

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        shifts = self._factors(inputs) @ normal_draws.reshape(-1, N_UNITS).T
        by_output = shifts.reshape(len(inputs), len(normal_draws), -1)
        return np.asarray((by_output * np.sqrt(self.variance_scales)).mT)

    def mean_gradient(self, inputs: Floats) -> Floats:
        return leading_slopes(self.mean, inputs, len(self.kernel.is_absolute))

    def _factors(self, inputs: Floats) -> Floats:
        """Correct a finite prior by the data, as Matheron's rule does, and keep exact variances."""
        factors = self.kernel.units(inputs)
        for region, own, chunks in self.by_region(inputs):
            noise = np.random.default_rng(region).standard_normal((len(own), N_UNITS))
            noise *= np.sqrt(self.nuggets[own, None] / N_UNITS)
            observed = self.kernel.units(self.sites[own]) + noise
            solved = cho_solve((self._root(region), True), observed, check_finite=False)
            for rows in chunks:
                factors[rows] -= self._covariances(inputs[rows], own)[0] @ solved
        variances = self.moments(inputs)[1][:, 0, 0] / self.variance_scales[0]
        return np.asarray(factors * np.sqrt(variances / np.vecdot(factors, factors))[:, None])

    def _covariances(self, inputs: Floats, own: Integers) -> tuple[Floats, Floats]:
        """Return the covariances of `inputs` with the sites `own`, and their prior variances."""
        distances = self.kernel.distances(inputs, self.sites[own])
        covariances = self.kernel.of_distances(distances)
        prior = np.full(len(inputs), self.kernel.variance)
        if self.site_variance:
            rows, near = np.nonzero(distances == 0)
            is_same = (inputs[rows] == self.sites[own[near]]).all(axis=1)
            covariances[rows[is_same], near[is_same]] += self.site_variance
            prior[rows[is_same]] += self.site_variance
        return covariances, prior

    def by_region(
        self, inputs: Floats, budget: int = 2**20
    ) -> Iterator[tuple[int, Integers, list[Integers]]]:
        """Yield each region that `inputs` reach, its sites, and its rows in chunks."""
        regions = self.partition.regions_of(inputs)
        for region in np.unique(regions).tolist():
            own, rows = np.flatnonzero(self.regions == region), np.flatnonzero(regions == region)
            yield region, own, [rows[part] for part in row_slices(len(rows), len(own), budget)]

    def _root(self, region: int) -> Floats:
        """A factor is far larger than its sites, so it is never saved, and kept only if all fit."""
        if (root := self._roots.get(region)) is None:
            own = self.regions == region
            root = covariance_root(self.kernel, self.sites[own], self.nuggets[own])
            if 8 * (np.bincount(self.regions) ** 2).sum() <= working_memory() / 4:
                self._roots[region] = root
        return root

    @cached_property
    def _roots(self) -> dict[int, Floats]:
        return {}
