"""Stand in for any likelihood by Gaussian sites: a response and a precision for each output.

Each row's site gives its outputs the slope and the information that its likelihood has on average
under their posterior. That is variational inference, and for Gaussian noise it is exact.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets, row_slices
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.quadrature import coarse_rule
from skbayesbp._posteriors.local_scale import LocalScale

_LEAST_PRECISION = 1e-4  # so that a site's variance is finite; the mean does not depend on it


class Marginals(NamedTuple):
    """Independent ones, for the m outputs at each of n rows. They may share one variance."""

    mean: Floats
    variance: Floats

    def at(self, rows: Any) -> "Marginals":
        return Marginals(self.mean[rows], self.variance[rows])

    def moments(self, targets: Targets) -> OutputMoments:
        covariance = self.variance[..., None] * np.eye(self.mean.shape[1])
        return OutputMoments(self.mean, covariance, targets)

    def times(self, sites: "Marginals", power: Floats | float = 1.0) -> "Marginals":
        """A power of -1 divides the sites out, which leaves what the other rows say."""
        leverage = power * self.variance / sites.variance
        slack = np.maximum(1 + leverage, 1e-12)
        return Marginals(
            self.mean + leverage / slack * (sites.mean - self.mean), self.variance / slack
        )


def _at_nodes(outputs: Marginals, targets: Targets) -> Iterator[tuple[slice, Floats, Targets]]:
    nodes, _ = coarse_rule(size := outputs.mean.shape[1])
    for rows in row_slices(len(outputs.mean), nodes.size * size, budget=2**16):
        points = outputs.mean[rows, None] + np.sqrt(outputs.variance[rows, None]) * nodes
        yield rows, points.reshape(-1, size), targets.map(itemgetter(rows)).repeat(len(nodes))


def redundancy(likelihood: Likelihood) -> float:
    """Return how many times over independent sites count what a row tells.

    Two rival classes show only the difference of their logits. For that to get its whole precision,
    each logit needs twice its own, which fixes their sum as well.
    """
    return 2.0 if likelihood.is_categorical and likelihood.n_mean_outputs > 1 else 1.0


def sites_at(likelihood: Likelihood, targets: Targets, outputs: Marginals) -> Marginals:
    """A row that bends its likelihood more than was to be expected gets that precision instead."""
    (nodes, weights), (slopes, precisions) = (
        coarse_rule(outputs.mean.shape[1]),
        np.empty_like(outputs),
    )
    for rows, points, own in _at_nodes(outputs, targets):
        gradients = likelihood.energy_and_gradient(points, own)[1].reshape(-1, *nodes.shape)
        factors = likelihood.fisher_factor(points, own)
        expected = weights @ np.einsum("nij,nij->nj", factors, factors).reshape(gradients.shape)
        slopes[rows], noise = -weights @ gradients, slice(likelihood.n_mean_outputs, None)
        observed = (
            weights @ (gradients * nodes) / np.sqrt(outputs.variance[rows] + 1e-100)
        )  # by Stein's lemma
        expected[:, noise] = np.maximum(expected, observed)[:, noise]
        precisions[rows] = expected
    precisions *= redundancy(likelihood)
    variances = 1 / np.maximum(targets.counts * precisions, _LEAST_PRECISION)
    return Marginals(outputs.mean + targets.counts * slopes * variances, variances)


def sites_given(
    likelihood: Likelihood, targets: Targets, others: Marginals, start: Marginals, n_steps: int
) -> Marginals:
    """Fit each row's site to what the `others` say of it, in steps that no link can overshoot."""
    outputs, sites = start, sites_at(likelihood, targets, start)
    for _ in range(n_steps):
        mean, variance = others.times(sites)
        outputs = Marginals(
            mean.clip(outputs.mean - 1, outputs.mean + 1),
            np.minimum(variance, 4 * outputs.variance),
        )
        last, sites = sites, sites_at(likelihood, targets, outputs)
        if divergence(last, sites) < 1e-4:
            break
    return sites


def with_scale_sites(
    likelihood: Likelihood,
    targets: Targets,
    others: Marginals,
    start: Marginals,
    sites: Marginals,
    scale: LocalScale,
    n_steps: int,
) -> Marginals:
    """Let the outputs that set the noise explain each row's whole error when it is left out.

    The means are pinned where that error has shrunk to the noise's share of it.
    """
    size = len(scale.usual)
    noise = sites.variance[:, :size] / scale.squares(start.mean)
    shares = np.sqrt(noise / (noise + others.variance[:, :size]))
    pinned = sites.mean[:, :size] + shares * (others.mean - sites.mean)[:, :size]
    others, start = (
        Marginals(
            np.hstack([pinned, mean[:, size:]]), np.hstack([1e-12 * noise, variance[:, size:]])
        )
        for mean, variance in (others, start)
    )
    pairs = zip(sites, sites_given(likelihood, targets, others, start, n_steps), strict=True)
    return Marginals(*(np.hstack([old[:, :-size], new[:, -size:]]) for old, new in pairs))


def divergence(old: Marginals, new: Marginals, outputs: Marginals | None = None) -> float:
    """Bound the nats per row that `new` sites can gain at the `outputs` of the `old` ones."""
    at = old.mean if outputs is None else outputs.mean
    pulls = (new.mean - at) / new.variance - (old.mean - at) / old.variance
    widths = np.log(new.variance / old.variance) ** 2 / 2
    if outputs is not None:
        widths *= outputs.variance / old.variance
    return float((pulls**2 * new.variance + widths).sum(axis=1).mean() / 2)


def log_ratio(
    likelihood: Likelihood, targets: Targets, outputs: Marginals, sites: Marginals
) -> float:
    """Return what takes the log evidence of the sites to that of the targets.

    As in expectation propagation, a row adds the log of the mean of its likelihood over its site.
    """
    (nodes, weights), total = coarse_rule(outputs.mean.shape[1]), 0.0
    for rows, points, own in _at_nodes(outputs, targets):
        mean, variance = (each[rows].repeat(len(nodes), axis=0) for each in sites)
        logs = ((points - mean) ** 2 / variance + np.log(2 * np.pi * variance)).sum(axis=1) / 2
        logs -= (own.counts * likelihood.energy_and_gradient(points, own)[0])[:, 0]
        total += special.logsumexp(logs.reshape(-1, len(nodes)), axis=1, b=weights).sum()
    return float(total)
