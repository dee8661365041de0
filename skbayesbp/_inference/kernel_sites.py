"""Gather rows that have the same inputs into sites, and condition a kernel on those."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inference.kernel_evidence import inverse_of
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._posteriors.kernel import KernelPosterior, covariance_root
from skbayesbp._posteriors.local_scale import local_sizes, neighbour_weights
from skbayesbp._posteriors.partition import Partition
from skbayesbp._terms.kernel import RoughKernel

_MOST_SITES = 2500  # in one region
# Repeats that agree exactly would otherwise earn a density without bound.
_LEAST_SCATTER = 0.01


@dataclass(frozen=True)
class Sites:
    """A row's target is the function, plus an effect of its site, plus its own scatter."""

    inputs: Floats  # (n, d)
    means: Floats  # (n, m)
    precisions: Floats  # (n,): the sum of the rows'
    n_observations: Floats  # (n,)
    squares: Floats  # (m,): of the rows about their sites' means
    of_rows: Integers  # the site of each row

    @classmethod
    def of(
        cls, inputs: Floats, values: Floats, precisions: Floats, n_observations: Floats
    ) -> "Sites":
        merged = merge_rows([inputs], precisions)
        sums = np.zeros((len(merged.index), values.shape[1]))
        np.add.at(sums, merged.position, precisions[:, None] * values)
        means = sums / merged.counts[:, None]
        squares = precisions @ (values - means[merged.position]) ** 2
        counts = np.bincount(merged.position, n_observations).astype(np.float64)
        return cls(inputs[merged.index], means, merged.counts, counts, squares, merged.position)

    @property
    def noise_factors(self) -> Floats:
        """What the noise's variance is multiplied by, if a site were one row of its own weight."""
        return self.n_observations / self.precisions

    def split_noise(self, noise: float, variance: float) -> tuple[float, float]:
        """Return the variances of the sites' effects and of the scatter, in the kernel's units.

        `noise` is what the evidence gave the sites' means, and `variance` is that unit.
        """
        n_repeats, shrinkage = (self.n_observations - 1).sum(), np.mean(1 / self.n_observations)
        squares, all_scatter = self.squares.mean() / variance, noise / shrinkage
        # The prior is that of one more repeat, at a site that has no effect.
        scatter = max((squares + all_scatter) / (n_repeats + 1), _LEAST_SCATTER * noise)
        if scatter < all_scatter:
            return float(noise - scatter * shrinkage), float(scatter)
        n_sites = len(self.inputs)
        return 0.0, float((squares + n_sites * all_scatter) / (n_repeats + n_sites))


@dataclass(frozen=True)
class Conditioned:
    """A kernel's posterior in its own units, and what each site would be without its rows."""

    sites: Sites
    posterior: KernelPosterior
    scatter: float
    inverse_diagonal: Floats

    @classmethod
    def of(
        cls,
        kernel: RoughKernel,
        sites: Sites,
        noise: float,
        variance: float,
        check_deadline: Callable[[], object] = bool,
    ) -> "Conditioned":
        site_variance, scatter = sites.split_noise(noise, variance)
        nuggets = site_variance + scatter / sites.precisions
        scales = np.sqrt(kernel.rates)
        scales[np.flatnonzero(kernel.is_absolute)] **= 2
        scales[kernel.looked_up] /= 1 + np.ptp(sites.inputs[:, kernel.looked_up], axis=0)
        partition = Partition.of(sites.inputs, scales, _MOST_SITES)
        regions = partition.regions_of(sites.inputs)
        coefficients, diagonal = np.empty_like(sites.means), np.empty(len(nuggets))
        for region in np.unique(regions):
            check_deadline()
            own = regions == region
            inverse = inverse_of(covariance_root(kernel, sites.inputs[own], nuggets[own]))
            coefficients[own], diagonal[own] = inverse @ sites.means[own], inverse.diagonal()
        size = sites.means.shape[1]
        given = sites.inputs, regions, nuggets, site_variance, coefficients
        posterior = KernelPosterior(kernel, partition, *given, np.zeros(size), np.ones(size))
        return cls(sites, posterior, scatter, diagonal)

    @property
    def noise(self) -> float:
        """The variance of a new row about the function."""
        return self.posterior.site_variance + self.scatter

    @property
    def effective_n_params(self) -> float:
        return float(np.sum(1 - self.posterior.nuggets * self.inverse_diagonal))

    def error_sizes(self) -> tuple[Floats, Floats]:
        """Return the relative size of each site's error, and that which its neighbours foretell.

        An outlier would enlarge its neighbours' errors, so it is left out of theirs too.
        """
        posterior, coefficients = self.posterior, self.posterior.coefficients
        sizes = np.abs(coefficients) / np.sqrt(self.inverse_diagonal)[:, None]
        unit = sizes.mean(axis=0) + 1e-100
        foretold = np.empty_like(sizes)
        for region in np.unique(posterior.regions):
            own = posterior.regions == region
            sites, diagonal = posterior.sites[own], self.inverse_diagonal[own]
            inverse = inverse_of(covariance_root(posterior.kernel, sites, posterior.nuggets[own]))
            distances = posterior.kernel.among(sites)
            np.fill_diagonal(distances, distances.max())
            weights = neighbour_weights(distances)
            np.fill_diagonal(weights, 0.0)
            pulls = inverse / diagonal[:, None]
            says = weights / np.sqrt(np.maximum(diagonal - pulls * inverse, 1e-12 * diagonal))
            sums = [np.vecdot(says, np.abs(c - pulls * c[:, None])) for c in coefficients[own].T]
            foretold[own] = local_sizes(np.transpose(sums) / unit, weights)
        return sizes / unit, foretold

    def without(self, values: Floats, precisions: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance at each row, once `precisions` of it are left out."""
        sites, at = self.sites, self.sites.of_rows
        total, diagonal = sites.precisions[at], self.inverse_diagonal[at]
        mean = sites.means[at] - self.posterior.coefficients[at] / diagonal[:, None]
        least = np.finfo(float).eps * self.posterior.kernel.variance
        variance = np.maximum(1 / diagonal - self.posterior.nuggets[at], least)

        # The site's other rows then tell of the function and the site's effect together.
        is_shared = ~np.isclose(precisions, total, rtol=1e-9, atol=0)
        others = is_shared * (total - precisions)
        sums = is_shared[:, None] * (
            total[:, None] * sites.means[at] - precisions[:, None] * values
        )
        variance += is_shared * self.posterior.site_variance
        gain = variance / (self.scatter + others * variance)
        return mean + gain[:, None] * (sums - others[:, None] * mean), self.scatter * gain
