"""The fitted model of a table's inputs, on cells that a schema has read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from scipy.special import softmax

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.memory import require_memory
from skbayesbp._core.segments import Segments
from skbayesbp._inputs.completion.clusters import Clusters, fit_clusters
from skbayesbp._inputs.completion.draws import GroupCompleter, fixed_uniforms
from skbayesbp._inputs.completion.embedding import Embedding
from skbayesbp._inputs.completion.gaussians import GapGroup, rows_by_key
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.cells import Cells, ColumnStatistics

METHODS = ("auto", "mean", "gaussian", "mixture")
_MOST_ROWS, _MOST_CELLS = 10_000, 2**20  # that the clusters are fitted to
_MOST_DIMENSIONS = 1000  # for "auto" to model their correlations
_USUAL_COMPLETIONS, _FEWEST_COMPLETIONS = 64, 4
_MOST_COMPLETED_ROWS = 2**21


@dataclass(frozen=True)
class InputModel:
    """Without clusters, each gap has one completion: its column's mean or mode."""

    embedding: Embedding
    clusters: Clusters | None
    uniforms: Floats  # (n_completions, dimensions), the same for every row
    bounds: Floats | None  # (2, n_columns): a cell further out tells no more about its row's gaps

    @classmethod
    def fit(
        cls,
        values: Cells,
        weights: Floats,
        schema: Schema,
        *,
        most_levels: float,
        method: str,
        n_completions: int | None,
        seed: int,
    ) -> "InputModel":
        assert schema.ranges is not None
        values, n_levels = schema.ranges.without_wild_cells(values), schema.n_levels
        low, high = schema.ranges.ordinary
        bounds = np.array([low - (high - low), high + (high - low)])
        merged = merge_rows([values], weights)
        statistics = ColumnStatistics.of(values, merged.counts, merged.index, n_levels)
        embedding = Embedding.of(statistics, n_levels, most_levels)
        is_too_wide = method == "auto" and embedding.size > _MOST_DIMENSIONS
        if method == "mean" or is_too_wide or not embedding.size:
            return cls(embedding, None, np.zeros((1, 0)), bounds)
        advice = "Use MissingValueCompleter(method='mean'), or fewer columns and levels."
        require_memory(8 * embedding.size**2, f"A model of {embedding.size:,} inputs", advice)
        n_rows = int(np.clip(_MOST_CELLS // values.shape[1], _MOST_DIMENSIONS, _MOST_ROWS))
        points = embedding.points(values[merged.index[:n_rows]])
        incomplete = np.isnan(points).any(axis=1).mean()
        several = method == "mixture" or (method == "auto" and incomplete > 0)
        counts = merged.counts[:n_rows]
        clusters = fit_clusters(embedding, points, counts, several=several, seed=seed)
        if n_completions is None:
            room = _MOST_COMPLETED_ROWS / max(incomplete * len(merged.index), 1)
            n_completions = 2 ** int(
                np.log2(np.clip(room, _FEWEST_COMPLETIONS, _USUAL_COMPLETIONS))
            )
        what = f"Drawing {n_completions:,} completions of {values.shape[1]:,} columns"
        require_memory(8 * n_completions * values.shape[1], what, "Use fewer n_completions.")
        uniforms = fixed_uniforms(n_completions, 1 + values.shape[1], seed)
        return cls(embedding, clusters, uniforms, bounds)

    def complete(self, values: Floats, unseen: Sequence[int] = ()) -> tuple[Floats, Segments]:
        """Return the completions of each row in turn; a complete row is its own.

        They do not depend on the cells of the `unseen` columns.
        """
        if unseen:
            hidden = values.copy()
            hidden[np.ix_(np.isnan(values).sum(axis=1) > 0, unseen)] = np.nan
            completed, segments = self.complete(hidden)
            given = segments.repeat(values)
            return np.where(np.isnan(given), completed, given), segments
        parts = list(self._completions(values))
        sizes = np.ones(len(values), dtype=np.intp)
        for rows, _, _, weights in parts:
            sizes[rows] = weights.shape[1]
        segments = Segments(sizes, np.ones(sizes.sum()))
        completed = segments.repeat(np.where(np.isnan(values), self.embedding.typical, values))
        for rows, cells, columns, weights in parts:
            places = segments.starts[rows, None] + np.arange(weights.shape[1])
            completed[places[..., None], columns[:, None, :]] = cells
            segments.weights[places] = weights
        return completed, segments

    def expected(self, values: Floats) -> Floats:
        """Fill each gap with its conditional mean, or with its most probable level."""
        filled = np.where(np.isnan(values), self.embedding.typical, values)
        for completer in self._groups(values):
            rows, missing = completer.group.rows[:, None], completer.group.missing
            numeric = missing[0] >= self.embedding.n_dummies
            means = (completer.membership[..., None] * completer.conditional.means).sum(axis=0)
            numbers, columns = self.embedding.numbers(means[:, numeric], missing[:, numeric])
            filled[rows, columns] = numbers
            if len(completer.variables):
                cells, columns, weights = self._complete_group(completer)
                for step, variable in enumerate(completer.variables):
                    levels = np.arange(len(self.embedding.frequencies[variable]))
                    proba = weights[:, None, :] @ (cells[..., step, None] == levels)
                    filled[rows, columns[0, step]] = proba.argmax(axis=-1)
        return filled

    def _completions(self, values: Floats) -> Iterator[tuple[Integers, Floats, Integers, Floats]]:
        for completer in self._groups(values):
            yield completer.group.rows, *self._complete_group(completer)

    def _complete_group(self, completer: GroupCompleter) -> tuple[Floats, Integers, Floats]:
        n_combinations = prod(len(self.embedding.frequencies[v]) for v in completer.variables)
        only_levels = completer.group.patterns.max() < self.embedding.n_dummies
        if only_levels and n_combinations <= len(self.uniforms):
            return completer.enumerated()
        return completer.drawn(self.uniforms)

    def _groups(self, values: Floats) -> Iterator[GroupCompleter]:
        embedding, clusters = self.embedding, self.clusters
        lacks_level = np.isnan(values[:, embedding.categorical])
        n_numbers = np.isnan(values[:, embedding.numeric]).sum(axis=1)
        incomplete = np.flatnonzero(lacks_level.any(axis=1) | (n_numbers > 0))
        if clusters is None or not len(incomplete):
            return
        known = values[incomplete]
        points = embedding.points(known if self.bounds is None else known.clip(*self.bounds))
        gaps, log_weights = np.isnan(points), clusters.log_weights(points)
        condition = clusters.gaussians.inverted()
        for alike in rows_by_key(np.column_stack([lacks_level, n_numbers])[incomplete]):
            n_gaps = gaps[alike[0]].sum()
            per_row = len(clusters.shares) * (
                (len(self.uniforms) + n_gaps) * n_gaps + gaps.shape[1]
            )
            for part in row_slices(len(alike), per_row):
                group = GapGroup.of(alike[part], gaps)
                conditional = condition(points, group)
                yield GroupCompleter(
                    clusters,
                    replace(group, rows=incomplete[group.rows]),
                    conditional,
                    softmax(log_weights[:, group.rows] + conditional.log_density, axis=0),
                    np.flatnonzero(lacks_level[incomplete[alike[0]]]),
                )
