"""Raw rows to ask a teacher about, made up as those for a kernel's student are."""

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._inputs.tables import Table
from skbayesbp._inputs.tables.columns import columns_of
from skbayesbp._inputs.tables.filling import table_like
from skbayesbp._model.made_up_rows import Variations
from skbayesbp.export._reading import Reading

_N_NEIGHBOURS, _MOST_SEARCHED = 10, 4000
_FEWEST_WHOLE_VALUES = 20  # fewer may be codes, between which nothing lies
_ROWS_WITH_GAPS = 0.1


@dataclass(frozen=True)
class RowMaker:
    """A site holds the row that each cell comes from, and then the numbers that may be moved."""

    table: Table
    cells: Floats
    reading: Reading
    moving: Integers  # among the reading's numbers
    sites: Floats
    neighbours: Integers
    random: np.random.Generator

    @classmethod
    def of(
        cls, table: Table, cells: Floats, reading: Reading, random: np.random.Generator
    ) -> "RowMaker":
        def is_continuous(j: int) -> bool:
            values = np.unique(cells[~np.isnan(cells[:, j]), j])
            is_fine = len(values) >= _FEWEST_WHOLE_VALUES or (values % 1).any()
            return bool(is_fine and j not in reading.schema.clocks)

        inputs, moving = (
            reading.inputs(cells),
            np.flatnonzero([*map(is_continuous, reading.numbers)]),
        )
        origins = np.broadcast_to(np.arange(len(cells))[:, None], cells.shape)
        sites, neighbours = (
            np.hstack([origins, inputs[:, moving]]),
            _neighbours(inputs, reading, random),
        )
        return cls(table, cells, reading, moving, sites, neighbours, random)

    def rows(self, n_rows: int, *, are_typical: bool) -> tuple[Table, Floats]:
        """Return a table and its cells. Unless they are typical, some stray or get gaps."""
        reading, random, (n_real, size) = self.reading, self.random, self.cells.shape
        columns = np.append(np.arange(size), reading.numbers[self.moving])
        layout = columns, np.arange(len(columns)) >= size, columns[:0]
        variations = Variations(self.sites, self.neighbours, *layout, random)
        sources = np.resize(random.permutation(n_real), n_rows * (8 if are_typical else 1))
        sites = variations.near(sources) if are_typical else variations.near_and_far(sources)
        if are_typical:  # a new row is no copy of one that was taught
            is_copy = (sites == self.sites[sources]).all(axis=1)
            sites = sites[is_copy.argsort(kind="stable")[:n_rows]]
        origins = sites[:, :size].astype(np.intp)
        cells, numbers = (
            np.take_along_axis(self.cells, origins, axis=0),
            np.zeros((n_rows, len(reading.numbers))),
        )
        numbers[:, self.moving] = np.sinh(sites[:, size:])
        gaps = np.isnan(cells)
        cells[:, columns[size:]] = reading.scaling.undo(numbers).clip(*reading.box)[:, self.moving]
        if not are_typical:
            rates = random.uniform(0, np.clip(4 / size, 0.1, 0.5), (n_rows, 1))
            rates *= random.random((n_rows, 1)) < _ROWS_WITH_GAPS
            gaps |= (random.random(gaps.shape) < rates) & ~np.isin(columns[:size], reading.complete)
        cells[gaps] = np.nan
        cells[:, reading.schema.empty] = 0.0

        raw = []
        for j, column in enumerate(columns_of(self.table)):
            own = np.fromiter(column.objects(), object)[origins[:, j]]
            is_new_gap = gaps[:, j] & ~np.isnan(self.cells[origins[:, j], j])
            own[is_new_gap] = np.nan if isinstance(column.data, np.ndarray) else None
            raw.append((cells[:, j] if j in columns[size:] else own).tolist())
        return table_like(self.table, raw), cells


def _neighbours(inputs: Floats, reading: Reading, random: np.random.Generator) -> Integers:
    """In a long table, each row's are looked for among some of the others."""
    n_rows, sizes = len(inputs), [*map(len, reading.schema.levels.values())]
    numbers, codes = np.hsplit(inputs, [inputs.shape[1] - len(sizes)])
    # Random points put any two levels about equally far apart.
    points = [
        random.normal(0, 0.4, (n + 1, 6))[c]
        for n, c in zip(sizes, codes.T.astype(int), strict=True)
    ]
    places, found = np.hstack([numbers, *points]), np.empty((n_rows, _N_NEIGHBOURS), np.intp)
    for rows in np.array_split(
        random.permutation(n_rows), len(row_slices(n_rows, 1, _MOST_SEARCHED))
    ):
        search = NearestNeighbors(n_neighbors=min(_N_NEIGHBOURS, len(rows) - 1)).fit(places[rows])
        nearest = search.kneighbors(return_distance=False)
        found[rows] = rows[nearest[:, np.arange(_N_NEIGHBOURS) % nearest.shape[1]]]
    return found
