"""Rows of one group share an effect, and perhaps a slope or a curve along some inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.user_warnings import Warn
from skbayesbp._inputs.group_slopes import Slope
from skbayesbp._inputs.tables.columns import Column, cells_of, columns_of
from skbayesbp._inputs.tables.labels import (
    RESPELLED,
    Label,
    lookalikes,
    positions_among,
    respelling_in,
    sorted_labels,
)


def group_column(groups: Any, n_rows: int) -> Column:
    labels = cells_of(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must have one label for each of the {n_rows} rows; got shape {labels.shape}. "
            "For nested or crossed groups, pass the outermost, and keep the others as text columns."
        )
    return columns_of(labels.reshape(-1, 1))[0]


@dataclass(frozen=True)
class Groups:
    """Each group has an effect, and one more for each factor of the `slopes`."""

    levels: tuple[Label, ...]
    n_effects: int  # of one factor: for the levels, and for each training row that has no group
    slopes: tuple[Slope, ...]

    @classmethod
    def of(cls, column: Column, weights: Floats, warn: Warn) -> "Groups":
        values, codes = column.distinct
        levels = sorted_labels([values[i] for i in np.unique(codes[weights > 0]) if i >= 0])
        if len(levels) < 2:
            raise ValueError(
                f"groups needs at least 2 groups to tell how they vary, but has {len(levels)}."
            )
        if problem := respelling_in(levels, "groups has labels"):
            warn(UserWarning(f"{problem} {RESPELLED}"))
        return cls(levels, len(levels), ())

    def codes(self, column: Column, warn: Warn) -> Integers:
        """Return each row's level. New groups are numbered on from those, and no group is -1."""
        values, codes = column.distinct
        positions = positions_among(self.levels, values)
        new = np.flatnonzero(positions < 0)
        if alike := lookalikes(self.levels, [values[i] for i in new]):
            problem = f"The groups {alike[:5]} count as new, but differ from those of training"
            warn(UserWarning(f"{problem} only in case, spaces or encoding. Spell them as in fit."))
        positions[new] = len(self.levels) + np.arange(len(new))
        return np.append(positions, -1)[codes]

    @property
    def n_factors(self) -> int:
        return sum(slope.n_factors for slope in self.slopes)

    def terms(self, input_names: list[str]) -> dict[str, int]:
        """Name the terms, each of which has a variance of its own, and count their factors."""
        terms = {"groups": 1}
        for slope in self.slopes:
            kind = "slopes" if slope.knots is None else "curves"
            terms[f"groups' {kind} in {input_names[slope.input]}"] = slope.n_factors
        return terms

    def factors(self, inputs: Floats) -> Floats:
        """Return what a group's effects, after the first, are multiplied by."""
        own = (slope.factors(inputs[:, slope.input]) for slope in self.slopes)
        return np.hstack([inputs[:, :0], *own])

    def appended(self, inputs: Floats, codes: Integers) -> Floats:
        """Add the position of each of a row's effects, and then the `factors`."""
        return np.hstack(
            [inputs, np.repeat(codes[:, None], 1 + self.n_factors, 1), self.factors(inputs)]
        )
