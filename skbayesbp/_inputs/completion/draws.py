"""Turn what the clusters say about a group of incomplete rows into completions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod

import numpy as np
from scipy import special, stats

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.completion.clusters import LEAST_MEMBERSHIP, Clusters
from skbayesbp._inputs.completion.gaussians import Conditional, GapGroup


def fixed_uniforms(n_draws: int, n_dimensions: int, seed: int) -> Floats:
    """Return Sobol points, moved to the centres of `n_draws` equal strata on every axis."""
    sobol = stats.qmc.Sobol(min(n_dimensions, stats.qmc.Sobol.MAXDIM), rng=seed)
    points = sobol.random_base2((n_draws - 1).bit_length())[:n_draws]
    return np.asarray((points.argsort(axis=0).argsort(axis=0) + 0.5) / n_draws)


@dataclass(frozen=True)
class GroupCompleter:
    """Completes n rows that lack categorical columns of the same sizes, and equally many numbers.

    Each missing level follows from what is known so far, by linear discriminant analysis
    within a cluster. The numbers then follow from all the levels.
    """

    clusters: Clusters
    group: GapGroup
    conditional: Conditional
    membership: Floats  # (K, n): the probability of each cluster
    sizes: list[int]  # how many levels each of the missing categorical columns has

    def completions(self, uniforms: Floats) -> tuple[Floats, Floats]:
        """Return (n, c, g) cells for the `columns`, and their (n, c) weights."""
        lacks_numbers = self._numeric.start < self.group.patterns.shape[1]
        if lacks_numbers or prod(self.sizes) > len(uniforms):
            return self._drawn(uniforms)
        return self._enumerated()

    def expected(self, uniforms: Floats) -> Floats:
        """Return the (n, g) most probable levels and mean numbers."""
        means = (self.membership[..., None] * self.conditional.means[..., self._numeric]).sum(0)
        modes = []
        if self.sizes:
            cells, weights = self.completions(uniforms)
            for step, size in enumerate(self.sizes):
                places = cells[..., step].astype(np.intp) + size * np.arange(len(cells))[:, None]
                proba = np.bincount(places.ravel(), weights.ravel(), size * len(cells))
                modes.append(proba.reshape(-1, size).argmax(axis=1))
        return np.column_stack([*modes, self._numbers(means[:, None])[:, 0]])

    @property
    def columns(self) -> Integers:
        """The (n, g) columns that the rows lack."""
        firsts = [span.start for span in self._spans]
        firsts += range(self._numeric.start, self.group.patterns.shape[1])
        return self.clusters.embedding.columns[self.group.missing[:, firsts]]

    def _enumerated(self) -> tuple[Floats, Floats]:
        levels = np.indices(self.sizes).reshape(len(self.sizes), -1)
        rows, clusters = np.nonzero(self.membership.T > LEAST_MEMBERSHIP)
        weights = self.membership[clusters, rows, None] * np.ones(levels.shape[1])

        def choose(step: int, proba: Floats) -> Integers:
            weights[:] *= np.take_along_axis(proba, levels[None, None, step], axis=0)[0]
            return np.asarray(levels[step])

        self._walk(clusters[:, None], rows[:, None], choose)
        totals = np.add.reduceat(weights, np.flatnonzero(np.diff(rows, prepend=-1)))
        return np.broadcast_to(levels.T.astype(float), (len(totals), *levels.T.shape)), totals

    def _drawn(self, uniforms: Floats) -> tuple[Floats, Floats]:
        clusters, n_steps = (
            _inverse_cdf(self.membership[..., None], uniforms[:, 0]),
            len(self.sizes),
        )
        levels = np.empty((*clusters.shape, n_steps))

        def choose(step: int, proba: Floats) -> Integers:
            levels[..., step] = chosen = _inverse_cdf(proba, uniforms[:, 1 + step])
            return chosen

        means = self._walk(clusters, np.arange(len(clusters))[:, None], choose)
        normal = special.ndtri(uniforms[:, 1 + n_steps :][:, : len(means)])
        if len(uniforms) > 1:
            normal /= normal.std(axis=0)  # the centres of the strata fall short of the tails
        noise = normal @ self._readers[..., self._numeric, self._numeric].mT
        own = noise[clusters, self.group.pattern_of_row[:, None], np.arange(len(uniforms))]
        cells = np.concatenate([levels, self._numbers(np.moveaxis(means, 0, -1) + own)], axis=-1)
        return cells, np.full(clusters.shape, 1 / len(uniforms))

    def _walk(
        self, clusters: Integers, rows: Integers, choose: Callable[[int, Floats], Integers]
    ) -> Floats:
        """Let `choose` pick each level by its probabilities; return the numbers' means after that.

        A column's logits and the numbers' means are linear in the dummies before them, so each
        choice adds a row of one table. Dimensions come first, since NumPy is slow along a short
        last axis, and are followed by those of `clusters` and `rows`.
        """
        group, readers, dummies = self.group, self._readers, slice(self._numeric.start)
        if not self.sizes:
            return np.moveaxis(self.conditional.means, -1, 0)[:, clusters, rows]
        table = self.conditional.roots @ readers.mT
        own = self.clusters.log_odds[:, group.patterns[:, dummies]]
        own -= np.vecdot(readers, readers)[..., dummies] / 2
        start = group.times(self.conditional.means, table)
        start[..., dummies] += own[:, group.pattern_of_row]
        state = np.moveaxis(start, -1, 0)[:, clusters, rows]
        places = clusters * len(group.patterns) + group.pattern_of_row[rows]
        for step, (span, size) in enumerate(zip(self._spans, self.sizes, strict=True)):
            logits = np.concatenate([np.zeros_like(state[:1]), state[: size - 1]])
            proba = np.exp(logits - logits.max(axis=0))
            chosen = choose(step, proba / proba.sum(axis=0))
            effects = np.zeros((len(state) - size + 1, *table.shape[:2], size))
            effects[..., 1:] = np.moveaxis(table[..., span, span.stop :], -1, 0)
            effects = effects.reshape(len(effects), table[..., 0, 0].size * size)
            state = state[size - 1 :] - effects.take(places * size + chosen, axis=1)
        return state

    @cached_property
    def _readers(self) -> Floats:
        """The diagonal blocks that turn whitened offsets into logits, or into numbers."""
        roots, numeric = self.conditional.roots, self._numeric
        readers = np.zeros(roots.shape)
        for span in self._spans:
            readers[..., span, span] = roots[..., span, span]
        # This is the Cholesky factor of the numbers' covariance, given the levels.
        readers[..., numeric, numeric] = (
            self.conditional.covariances[..., numeric, :] @ roots[..., numeric]
        )
        return readers

    @cached_property
    def _spans(self) -> list[slice]:
        """Where the dummies of each missing column lie among the missing dimensions."""
        ends = accumulate((size - 1 for size in self.sizes), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def _numeric(self) -> slice:
        return slice(sum(self.sizes) - len(self.sizes), None)

    def _numbers(self, coordinates: Floats) -> Floats:
        return self.clusters.embedding.numbers(
            coordinates, self.group.missing[:, None, self._numeric]
        )


def _inverse_cdf(proba: Floats, uniforms: Floats) -> Integers:
    """The probabilities run along the first axis."""
    return np.asarray((proba[:-1].cumsum(axis=0) < uniforms).sum(axis=0))
