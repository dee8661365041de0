"""The fitted model of a table's inputs, on cells that a schema has read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.memory import require_memory
from skbayesbp._core.segments import Segments
from skbayesbp._inputs.completion.clusters import Clusters, fit_clusters
from skbayesbp._inputs.completion.draws import GroupCompleter, fixed_uniforms
from skbayesbp._inputs.completion.embedding import Embedding
from skbayesbp._inputs.completion.gaussians import GapGroup, rows_by_key
from skbayesbp._inputs.merging import merge_rows
from skbayesbp._inputs.shared import Fingerprinted
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.cells import Cells, ColumnStatistics

METHODS = ("auto", "mean", "gaussian", "mixture")
_MOST_ROWS, _MOST_CELLS = 10_000, 2**20  # that the clusters are fitted to
_MOST_DIMENSIONS = 1000  # for "auto" to model their correlations
_USUAL_COMPLETIONS, _FEWEST_COMPLETIONS = 64, 4
_MOST_COMPLETED_ROWS = 2**21
_MOST_VALUES = 2**21  # that are worked on at a time


@dataclass(frozen=True)
class InputModel(Fingerprinted):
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
        parts = [
            (each.group.rows, each.columns, *each.completions(self.uniforms))
            for each in self._groups(values)
        ]
        sizes = np.ones(len(values), dtype=np.intp)
        for rows, _, _, weights in parts:
            sizes[rows] = weights.shape[1]
        segments = Segments(sizes, np.ones(sizes.sum()))
        completed = segments.repeat(np.where(np.isnan(values), self.embedding.typical, values))
        for rows, columns, cells, weights in parts:
            places = segments.starts[rows, None] + np.arange(weights.shape[1])
            completed[places[..., None], columns[:, None, :]] = cells
            segments.weights[places] = weights
        return completed, segments

    def expected(self, values: Floats) -> Floats:
        """Fill each gap with its conditional mean, or with its most probable level."""
        filled = np.where(np.isnan(values), self.embedding.typical, values)
        for each in self._groups(values):
            filled[each.group.rows[:, None], each.columns] = each.expected(self.uniforms)
        return filled

    def _groups(self, values: Floats) -> Iterator[GroupCompleter]:
        embedding, clusters = self.embedding, self.clusters
        lacks_level = np.isnan(values[:, embedding.categorical])
        n_numbers = np.isnan(values[:, embedding.numeric]).sum(axis=1)
        incomplete = np.flatnonzero(lacks_level.any(axis=1) | (n_numbers > 0))
        if clusters is None or not len(incomplete):
            return
        known, lacks_level = values[incomplete], lacks_level[incomplete]
        points = embedding.points(known if self.bounds is None else known.clip(*self.bounds))
        gaps, log_weights = np.isnan(points), clusters.log_weights(points)
        sizes = np.take_along_axis(
            lacks_level * embedding.n_levels, np.argsort(~lacks_level, kind="stable"), axis=1
        )
        for alike in rows_by_key(np.column_stack([sizes, n_numbers[incomplete]])):
            n_gaps, own_sizes = gaps[alike[0]].sum(), [n for n in sizes[alike[0]].tolist() if n]
            per_row = 3 * clusters.gaussians.means.size + 4 * len(self.uniforms) * n_gaps
            per_pattern = len(clusters.shares) * (len(self.uniforms) + 6 * n_gaps) * n_gaps
            if per_pattern * len(GapGroup.of(alike, gaps).patterns) > _MOST_VALUES:
                per_row += per_pattern
            for part in row_slices(len(alike), per_row, _MOST_VALUES):
                group = GapGroup.of(alike[part], gaps)
                conditional = clusters.gaussians.given(points, group)
                logs = log_weights[:, group.rows] + conditional.log_density
                odds = np.exp(logs - logs.max(axis=0))
                group = replace(group, rows=incomplete[group.rows])
                yield GroupCompleter(
                    clusters, group, conditional, odds / odds.sum(axis=0), own_sizes
                )
