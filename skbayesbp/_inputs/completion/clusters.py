"""A mixture model of embedded rows, and its fit to rows with gaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.completion.embedding import Embedding
from skbayesbp._inputs.completion.gaussians import Gaussians, gap_groups

LEAST_MEMBERSHIP = 1e-12  # of a row, in a cluster that is worth the work
_MOST_STEPS = 40
_LEAST_GAIN = 2e-3  # nats per row: for a step, and ten times that for twice the clusters
_MOST_CLUSTERS = 32
_FEWEST_ROWS_PER_CLUSTER = 15
_MOST_WORK = 2**28  # clusters x rows x dimensions^2, in one step
_LEAST_VARIANCE = 1e-4  # relative to the column's own


@dataclass(frozen=True)
class Clusters:
    """Each cluster has a mean and a full covariance, over the dummies and the numbers.

    Within one, the numbers are Gaussian around a linear function of the levels.
    """

    embedding: Embedding
    shares: Floats  # (K,)
    gaussians: Gaussians

    def log_weights(self, points: Floats) -> Floats:
        """Return the (K, n) logs that turn Gaussian densities of `points` into joint ones.

        A Gaussian is no density for dummies, so its part for them is divided out, and the
        probabilities of the observed levels take its place.
        """
        logs = np.log(self.shares)[:, None] + np.zeros(len(points))
        if n_dummies := self.embedding.n_dummies:
            dummies = points[:, :n_dummies]
            for group in gap_groups(dummies):
                logs[:, group.rows] -= self._of_dummies.given(dummies, group).log_density
            firsts, others = self._log_levels
            is_seen = ~np.isnan(dummies[:, [block.start for block in self.embedding.blocks]])
            logs += firsts @ is_seen.T + others @ (dummies == 1).T
        return logs

    @cached_property
    def log_odds(self) -> Floats:
        """What each dummy's level gains on its column's first, besides its conditional density.

        By Bayes' rule, that is its probability over the Gaussian's marginal density there.
        """
        odds = self._log_levels[1].copy()
        for block in self.embedding.blocks:
            own = self.gaussians.marginal(block)
            odds[:, block] += np.linalg.diagonal(own.precisions) / 2
            odds[:, block] -= np.vecdot(own.precisions, own.means[:, None])
        return odds

    @cached_property
    def _of_dummies(self) -> Gaussians:
        return self.gaussians.marginal(slice(self.embedding.n_dummies))

    @cached_property
    def _log_levels(self) -> tuple[Floats, Floats]:
        """The log probability of each column's first level, and each dummy's odds against it."""
        means, starts = self._of_dummies.means, [block.start for block in self.embedding.blocks]
        firsts, others = (1 - np.add.reduceat(means, starts, axis=1)).clip(1e-6), means.clip(1e-6)
        totals = firsts + np.add.reduceat(others, starts, axis=1)
        return np.log(firsts / totals), np.log(
            others / firsts.repeat(self.embedding.n_levels - 1, 1)
        )


class _Sample:
    """Weighted points, and expectation-maximisation on them."""

    def __init__(self, embedding: Embedding, points: Floats, counts: Floats) -> None:
        self.embedding, self.points, self.counts = embedding, points, counts
        self.groups = gap_groups(points)
        levels = [frequencies[1:] for frequencies in embedding.frequencies]
        self.centre = np.concatenate([*levels, np.zeros(len(embedding.numeric))])
        self.independent = block_diag(
            *(np.diag(p) - np.outer(p, p) for p in levels), np.eye(len(embedding.numeric))
        )

    def start(self, n_clusters: int, seed: int) -> Clusters:
        filled = np.where(np.isnan(self.points), self.centre, self.points)
        members = np.zeros(len(filled), dtype=int)
        if n_clusters > 1:
            centres, _ = kmeans_plusplus(filled, n_clusters, random_state=seed)
            members = pairwise_distances_argmin(filled, centres)
        weights = (members == np.arange(n_clusters)[:, None]) * self.counts
        unexplained = np.diag(self.independent) * (weights @ np.isnan(self.points))
        return self._maximise(
            weights,
            np.broadcast_to(filled, (n_clusters, *filled.shape)),
            unexplained[:, None] * np.eye(len(self.centre)),
        )

    def improve(self, clusters: Clusters) -> Clusters:
        if len(clusters.shares) == 1 and not np.isnan(self.points).any():
            return self.start(1, 0)
        # One cluster is cheap, and moves slowly if its gaps depend on the other columns.
        previous, least_gain = -np.inf, _LEAST_GAIN / (1 if len(clusters.shares) > 1 else 100)
        for _ in range(_MOST_STEPS):
            log_density, statistics = self._expect(clusters)
            clusters = self._maximise(*statistics)
            if (score := np.average(log_density, weights=self.counts)) < previous + least_gain:
                break
            previous = score
        return clusters

    def score(self, clusters: Clusters) -> float:
        """Return the mean log density, in which no few outliers can have the last word."""
        log_density, _ = self._expect(clusters)
        floor = np.quantile(log_density, 0.02)
        return float(np.average(np.maximum(log_density, floor), weights=self.counts))

    def _expect(self, clusters: Clusters) -> tuple[Floats, tuple[Floats, Floats, Floats]]:
        n_clusters, size = clusters.gaussians.means.shape
        logs = clusters.log_weights(self.points)
        filled = np.tile(self.points, (n_clusters, 1, 1))
        conditionals = [clusters.gaussians.given(self.points, group) for group in self.groups]
        for group, conditional in zip(self.groups, conditionals, strict=True):
            logs[:, group.rows] += conditional.log_density
            filled[:, group.rows[:, None], group.missing] = conditional.means
        weights = np.exp(logs - (peaks := logs.max(axis=0)))
        log_density = peaks + np.log(totals := weights.sum(axis=0))
        weights *= self.counts / totals

        unexplained, each = np.zeros(n_clusters * size**2), np.arange(n_clusters)[:, None]
        for group, conditional in zip(self.groups, conditionals, strict=True):
            places = each * len(group.patterns) + group.pattern_of_row
            totals = np.bincount(places.ravel(), weights[:, group.rows].ravel())
            cells = size * group.patterns[:, :, None] + group.patterns[:, None, :]
            values = conditional.covariances * totals.reshape(n_clusters, -1, 1, 1)
            places = each * size**2 + cells.ravel()
            unexplained += np.bincount(places.ravel(), values.ravel(), len(unexplained))
        return log_density, (weights, filled, unexplained.reshape(-1, size, size))

    def _maximise(self, weights: Floats, filled: Floats, unexplained: Floats) -> Clusters:
        """Each cluster also gets a few imagined rows, whose columns are independent."""
        n_dummies, size = self.embedding.n_dummies, len(self.centre)
        imagined = 1 + size / 8
        totals = weights.sum(axis=1)[:, None] + 1e-10
        own_means = (weights[:, None, :] @ filled)[:, 0] / totals
        scatter = unexplained.copy()
        for k, own in enumerate(weights > LEAST_MEMBERSHIP * self.counts):
            offsets = (filled[k, own] - own_means[k]) * np.sqrt(weights[k, own, None])
            scatter[k] += offsets.T @ offsets

        # They have the whole table's levels, and the clusters' usual spread around their own
        # numbers. Columns of a few discrete values can then be resolved.
        usual = np.diagonal(scatter.sum(axis=0)) / totals.sum() + _LEAST_VARIANCE
        is_dummy = np.arange(size) < n_dummies
        spread = self.independent * np.where(is_dummy, 1.0, usual)
        gap = np.where(is_dummy, self.centre - own_means, 0.0)
        share = imagined / (totals + imagined)
        covariances = (scatter + imagined * spread) / (totals + imagined)[..., None]
        covariances += (share * (1 - share) * gap)[:, :, None] * gap[:, None, :]
        covariances += _LEAST_VARIANCE * self.independent
        shares = (totals[:, 0] + imagined) / (totals + imagined).sum()
        return Clusters(self.embedding, shares, Gaussians(own_means + share * gap, covariances))


def fit_clusters(
    embedding: Embedding, points: Floats, counts: Floats, *, several: bool, seed: int
) -> Clusters:
    """Fit one cluster; or, if `several`, double them for as long as held-out rows gain."""
    everything = _Sample(embedding, points, counts)
    most = min(len(points) / _FEWEST_ROWS_PER_CLUSTER, _MOST_WORK / points.size / points.shape[1])
    if not several or most < 2:
        return everything.improve(everything.start(1, seed))

    is_held_out = np.arange(len(points)) % 4 == 0  # the rows' order is as good as random
    held_out = _Sample(embedding, points[is_held_out], counts[is_held_out])
    rest = _Sample(embedding, points[~is_held_out], counts[~is_held_out])
    best = rest.improve(rest.start(1, seed))
    best_score, n_clusters = held_out.score(best), 2
    # One doubling may fail from a poor start, so it takes two to end the search.
    while n_clusters <= min(most, _MOST_CLUSTERS, 4 * len(best.shares)):
        clusters = rest.improve(rest.start(n_clusters, seed))
        if (score := held_out.score(clusters)) > best_score + 10 * _LEAST_GAIN:
            best, best_score = clusters, score
        n_clusters *= 2
    return everything.improve(best)
