"""Turn what the clusters say about a group of incomplete rows into completions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special, stats

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.completion.clusters import Clusters
from skbayesbp._inputs.completion.gaussians import Conditional, GapGroup


def fixed_uniforms(n_draws: int, n_dimensions: int, seed: int) -> Floats:
    """Return Sobol points, moved to the centres of `n_draws` equal strata on every axis."""
    sobol = stats.qmc.Sobol(min(n_dimensions, stats.qmc.Sobol.MAXDIM), rng=seed)
    points = sobol.random_base2((n_draws - 1).bit_length())[:n_draws]
    return np.asarray((points.argsort(axis=0).argsort(axis=0) + 0.5) / n_draws)


@dataclass(frozen=True)
class GroupCompleter:
    """Completes n rows that lack the same categorical columns, and equally many numbers.

    Each missing level follows from what is known so far, by linear discriminant analysis
    within a cluster. The numbers then follow from all the levels. Arrays run over
    (clusters, rows, completions, missing dimensions).
    """

    clusters: Clusters
    group: GapGroup
    conditional: Conditional
    membership: Floats  # (K, n): the probability of each cluster
    variables: Integers  # which of the embedding's categorical columns are missing

    def enumerated(self) -> tuple[Floats, Integers, Floats]:
        """Return like `drawn`, with every combination of levels; no number may be missing."""
        n_levels = [len(self.clusters.embedding.frequencies[v]) for v in self.variables]
        levels = np.array(list(product(*map(range, n_levels))))
        scores = np.zeros((*self.membership.shape, len(levels), self.group.patterns.shape[1]))
        weights = self.membership[..., None]
        for step, chosen in enumerate(levels.T):
            proba, whitened = self._level_step(step, scores)
            weights = weights * proba[:, :, np.arange(len(levels)), chosen]
            scores[..., self._span(step)] = whitened(chosen)
        cells = np.broadcast_to(levels, (len(self.group.rows), *levels.shape))
        return cells.astype(float), self._level_columns(), weights.sum(axis=0)

    def drawn(self, uniforms: Floats) -> tuple[Floats, Integers, Floats]:
        """Return (n, c, g) cells, the (n, g) columns that they fill, and (n, c) weights."""
        n_rows, n_draws, n_steps = len(self.group.rows), len(uniforms), len(self.variables)
        cluster = _inverse_cdf(self.membership.T[:, None, :], uniforms[:, 0])
        own = (cluster, np.arange(n_rows)[:, None], np.arange(n_draws))
        scores = np.zeros((*self.membership.shape, n_draws, self.group.patterns.shape[1]))
        levels = np.empty((n_rows, n_draws, n_steps))
        for step in range(n_steps):
            proba, whitened = self._level_step(step, scores)
            levels[..., step] = chosen = _inverse_cdf(proba[own], uniforms[:, 1 + step])
            scores[..., self._span(step)] = whitened(chosen)

        numeric = slice(self._span(n_steps - 1).stop if n_steps else 0, None)
        normal = special.ndtri(uniforms[:, 1 + n_steps :][:, : scores[..., numeric].shape[-1]])
        if n_draws > 1:
            normal /= normal.std(axis=0)  # the centres of the strata fall short of the tails
        scores[..., numeric] = normal
        numbers, columns = self.clusters.embedding.numbers(
            self._mean_given(scores, numeric)[own], self.group.missing[:, None, numeric]
        )
        return (
            np.concatenate([levels, numbers], axis=-1),
            np.hstack([self._level_columns(), columns[:, 0]]),
            np.full((n_rows, n_draws), 1 / n_draws),
        )

    def _level_columns(self) -> Integers:
        columns = self.clusters.embedding.categorical[self.variables]
        return np.tile(columns, (len(self.group.rows), 1))

    def _span(self, step: int) -> slice:
        """Return where the dummies of one missing column lie among the missing dimensions."""
        sizes = [len(self.clusters.embedding.frequencies[v]) - 1 for v in self.variables]
        return slice(sum(sizes[:step]), sum(sizes[: step + 1]))

    @cached_property
    def _roots(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.conditional.covariances))

    def _mean_given(self, scores: Floats, span: slice) -> Floats:
        """Return the entries in `span` that standard normal `scores` stand for."""
        roots = self._roots[:, self.group.pattern_of_row, span]
        return np.asarray(self.conditional.means[:, :, None, span] + scores @ roots.mT)

    def _level_step(self, step: int, scores: Floats) -> tuple[Floats, Callable[[Integers], Floats]]:
        """Return the next column's level probabilities, and a map from levels to scores."""
        span, block = self._span(step), self.clusters.embedding.blocks[self.variables[step]]
        vertices = np.eye(span.stop - span.start + 1)[:, 1:]
        whitener = np.linalg.inv(self._roots[..., span, span])[:, self.group.pattern_of_row].mT
        mean = self._mean_given(scores, span)
        corners = vertices @ whitener
        # By Bayes' rule, the Gaussian's likelihood of a level is its conditional density
        # there over its marginal density.
        marginal = self.clusters.gaussians.marginal(block)
        offsets = vertices - marginal.means[:, None, :]
        surprise = np.vecdot(offsets, np.linalg.solve(marginal.covariances, offsets.mT).mT) / 2
        logs = (mean @ whitener) @ corners.mT - np.vecdot(corners, corners)[:, :, None] / 2
        logs += (surprise + np.log(self.clusters.level_probabilities(block)))[:, None, None]
        return special.softmax(logs, axis=-1), lambda chosen: (vertices[chosen] - mean) @ whitener


def _inverse_cdf(proba: Floats, uniforms: Floats) -> Integers:
    return np.asarray((proba.cumsum(axis=-1)[..., :-1] < uniforms[:, None]).sum(axis=-1))
