"""The effects of levels that training did not see, which the rows of one level share."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.tables.cells import Cells


@dataclass(frozen=True)
class NewLevels:
    # For each column that has any: the number of each row's new level, or -1, and their spread.
    columns: list[tuple[Integers, float]]
    n_outputs: int

    @classmethod
    def of(cls, encoding: Encoding, cells: Cells, stds: Floats, n_outputs: int) -> "NewLevels":
        """Every gap is a new level of its own."""
        columns = []
        for j, std in zip(encoding.lookups, stds.tolist(), strict=True):
            numbers = cells[:, j] - len(encoding.schema.levels[j])
            gaps = np.isnan(numbers)
            numbers[gaps] = np.nanmax(numbers, initial=-1) + 1 + np.arange(gaps.sum())
            if numbers.max() >= 0:
                columns.append((np.maximum(numbers, -1).astype(np.intp), std))
        return cls(columns, n_outputs)

    def factors(self) -> list[Floats]:
        """Return what `Posterior.factors` leaves out, for each of the columns."""
        factors = []
        for numbers, std in self.columns:
            members = numbers[:, None] == np.arange(numbers.max() + 1)
            factors.append(std * np.kron(members[:, None, :], np.eye(self.n_outputs)))
        return factors

    def shifts(self, n_samples: int, random: np.random.RandomState) -> Floats | None:
        """Return what `Posterior.shifts` leaves out, if anything."""
        shifts = []
        for numbers, std in self.columns:
            effects = std * random.standard_normal((numbers.max() + 1, self.n_outputs, n_samples))
            shifts.append((numbers >= 0)[:, None, None] * effects[numbers])
        return np.sum(shifts, axis=0) if shifts else None
