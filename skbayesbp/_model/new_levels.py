"""The effects of levels and groups that training did not see, which the rows of each share."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.asked import AskedRows


@dataclass(frozen=True)
class NewLevels:
    # For each column or term that has any: the number of each row's new level, or -1, and the
    # standard deviation of its effect at that row.
    columns: list[tuple[Integers, Floats]]
    n_rows: int
    n_outputs: int

    @classmethod
    def of(cls, rows: AskedRows, stds: Floats, n_outputs: int) -> "NewLevels":
        """Every gap is a new level of its own."""
        pipeline, cells, group_codes = rows.pipeline, rows.cells, rows.group_codes
        levels, ones = pipeline.encoding.schema.levels, np.ones(len(cells))
        terms = [(cells[:, j] - len(levels[j]), ones) for j in pipeline.encoding.lookups]
        if (groups := pipeline.groups) is not None:
            codes = -ones[:, None] if group_codes is None else group_codes
            new = np.where(codes < 0, np.nan, codes - groups.n_known).T
            terms += [(each, ones) for each in new]
            terms += [(new[-1], each) for each in pipeline.average(cells, groups.factors).T]
        columns = []
        for (positions, factors), std in zip(terms, stds.tolist(), strict=True):
            gaps = np.isnan(positions)
            numbers = np.where(gaps, np.nanmax(positions, initial=-1) + gaps.cumsum(), positions)
            if numbers.max() >= 0:
                columns.append((np.maximum(numbers, -1).astype(np.intp), std * factors))
        return cls(columns, len(cells), n_outputs)

    def factors(self) -> list[Floats]:
        """Return what `Posterior.factors` leaves out, for each of the columns."""
        factors = []
        for numbers, stds in self.columns:
            members = (numbers[:, None] == np.arange(numbers.max() + 1)) * stds[:, None]
            factors.append(np.asarray(np.kron(members[:, None, :], np.eye(self.n_outputs))))
        return factors

    def shifts(self, n_samples: int, random: np.random.RandomState) -> Floats:
        """Return what `Posterior.shifts` leaves out."""
        shifts = np.zeros((self.n_rows, self.n_outputs, n_samples))
        for numbers, stds in self.columns:
            effects = random.standard_normal((numbers.max() + 1, self.n_outputs, n_samples))
            shifts += ((numbers >= 0) * stds)[:, None, None] * effects[numbers]
        return shifts
