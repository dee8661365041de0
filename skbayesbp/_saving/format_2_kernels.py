"""The kernels of format 2, which have no equal among today's. They only predict, and never change.

Each is exp(-D ** power), with a Gaussian process of its own in each region of the inputs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

from skbayesbp._core.backend import Array, Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.differences import leading_slopes
from skbayesbp._core.memory import working_memory
from skbayesbp._posteriors.partition import Partition

_N_UNITS = 1024  # that stand in for them all, in draws of whole functions
_NEAR = 1e-6  # a squared distance below this share of a squared length has lost too many digits
_LEVEL_STEP = 4.0  # as far as two levels lie apart in squared dummies


@dataclass(frozen=True)
class RoughKernel:
    """Rows are inputs, followed by the positions of any levels that are looked up."""

    rates: Floats  # of each input and each of those columns
    is_absolute: NDArray[np.bool_]  # of each input
    power: float
    constant: float  # the variance of an intercept, relative to that of the rest

    def __call__(self, left: Floats, right: Floats) -> Floats:
        return self.of_distances(self.distances(left, right))

    @property
    def variance(self) -> float:
        return 1 + self.constant

    def of_distances(self, distances: Floats) -> Floats:
        if self.power == 1:
            values = -distances
        else:  # NumPy's power is slower than these three steps
            with np.errstate(divide="ignore"):
                values = np.log(distances)
            values *= self.power
            np.negative(np.exp(values, out=values), out=values)
        np.exp(values, out=values)
        values += self.constant
        return values

    def distances(self, left: Floats, right: Floats) -> Floats:
        """A level at position -1 is unknown, and differs from every other."""
        squared, absolute = self.squared_inputs, np.flatnonzero(self.is_absolute)
        a, b = (rows[:, squared] * np.sqrt(self.rates[squared]) for rows in (left, right))
        total = _squared_distances(a, b)
        if len(absolute):
            a, b = (rows[:, absolute] * self.rates[absolute] for rows in (left, right))
            total += cdist(np.ascontiguousarray(a), np.ascontiguousarray(b), "cityblock")
        for j in self.looked_up:
            total += _LEVEL_STEP * self.rates[j] * differ(left[:, j], right[:, j])
        return np.asarray(total)

    def among(self, rows: Floats) -> Floats:
        """Return the distances of `rows` from each other."""
        distances = self.distances(rows, rows)
        np.fill_diagonal(distances, 0.0)
        return distances

    @property
    def squared_inputs(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.is_absolute)

    @property
    def looked_up(self) -> range:
        return range(len(self.is_absolute), len(self.rates))

    def units(self, rows: Floats) -> Floats:
        """Return (n, _N_UNITS) values whose inner products approximate the kernel."""
        weights, phases, reacts = self._random_units
        angles = rows[:, : len(weights)] @ weights + phases
        for j, own in zip(self.looked_up, reacts, strict=True):
            # Steps of irrational size give each level a phase of its own.
            angles += (rows[:, [j]] + 2) * own
        values = np.cos(angles) * np.sqrt(2 / (_N_UNITS - 1))
        values[:, 0] = np.sqrt(self.constant)
        return np.asarray(values)

    @cached_property
    def _random_units(self) -> tuple[Floats, Floats, Floats]:
        """exp(-D ** power) is the mean of exp(-s D) over a stable s, drawn by Kanter's method."""
        random, power = np.random.default_rng(0), self.power
        angles, waits = random.uniform(0, np.pi, _N_UNITS), random.standard_exponential(_N_UNITS)
        scales = np.sin(power * angles) / np.sin(angles) ** (1 / power)
        scales *= (np.sin((1 - power) * angles) / waits) ** (1 / power - 1)
        rates, n_inputs = self.rates[:, None] * scales, len(self.is_absolute)
        shape = n_inputs, _N_UNITS
        weights = np.where(
            self.is_absolute[:, None],
            rates[:n_inputs] * random.standard_cauchy(shape),
            np.sqrt(2 * rates[:n_inputs]) * random.standard_normal(shape),
        )
        steps, chances = random.random((2, len(self.looked_up), _N_UNITS))
        reacts = 2 * np.pi * steps * (chances > np.exp(-_LEVEL_STEP * rates[n_inputs:]))
        return weights, random.uniform(0, 2 * np.pi, _N_UNITS), reacts


def differ(left: Floats, right: Floats) -> NDArray[np.bool_]:
    return np.asarray((left[:, None] != right) | (right < 0))


def _squared_distances(left: Floats, right: Floats) -> Floats:
    """Take them from products, and again from differences where a rough kernel would notice."""
    lengths = np.vecdot(left, left)[:, None]
    total = (-2 * left) @ right.T
    total += lengths
    total += np.vecdot(right, right)
    rows, columns = np.nonzero(total < _NEAR * lengths)
    for part in row_slices(len(rows), left.shape[1] + 1):
        gaps = left[rows[part]] - right[columns[part]]
        total[rows[part], columns[part]] = np.vecdot(gaps, gaps)
    return np.asarray(total)


_CACHED_VALUES = 2**17


def covariance_root(kernel: RoughKernel, sites: Floats, nuggets: Floats) -> Floats:
    """Return the lower Cholesky factor of the covariance of what was observed at `sites`."""
    covariance = kernel.of_distances(kernel.among(sites))
    covariance[np.diag_indices(len(sites))] += nuggets
    return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))


@dataclass(frozen=True)
class RegionalKernel:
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

    def on(self, reference: Array) -> "RegionalKernel":
        return self

    @property
    def n_dimensions(self) -> int:
        return _N_UNITS * len(self.intercepts)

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
        shifts = self._factors(inputs) @ normal_draws.reshape(-1, _N_UNITS).T
        by_output = shifts.reshape(len(inputs), len(normal_draws), -1)
        return np.asarray((by_output * np.sqrt(self.variance_scales)).mT)

    def mean_gradient(self, inputs: Floats) -> Floats:
        return leading_slopes(self.mean, inputs, len(self.kernel.is_absolute))

    def _factors(self, inputs: Floats) -> Floats:
        """Correct a finite prior by the data, as Matheron's rule does, and keep exact variances."""
        factors = self.kernel.units(inputs)
        for region, own, chunks in self.by_region(inputs):
            noise = np.random.default_rng(region).standard_normal((len(own), _N_UNITS))
            noise *= np.sqrt(self.nuggets[own, None] / _N_UNITS)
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

    plain: RegionalKernel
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
