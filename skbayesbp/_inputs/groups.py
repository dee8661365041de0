"""Rows of one group share an effect, and perhaps a slope or a curve along some inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.user_warnings import Warn
from skbayesbp._inputs.group_slopes import Slope
from skbayesbp._inputs.tables.columns import Column, cells_of, columns_of, is_frame
from skbayesbp._inputs.tables.labels import (
    RESPELLED,
    Label,
    lookalikes,
    positions_among,
    respelling_in,
    sorted_labels,
)


def group_columns(groups: Any, n_rows: int) -> dict[str, Column]:
    """Return each grouping's labels, by its name."""
    labels = cells_of(groups)
    if labels.ndim not in (1, 2) or len(labels) != n_rows or not labels.size:
        raise ValueError(
            f"groups must have one label for each of the {n_rows} rows, or a column of them for "
            f"each grouping; got shape {labels.shape}."
        )
    if labels.size == n_rows:
        return {"groups": columns_of(labels.reshape(-1, 1))[0]}
    columns = columns_of(groups if is_frame(groups) else labels)
    return {
        each.name if isinstance(each.name, str) else f"groups{each.name}": each for each in columns
    }


@dataclass(frozen=True)
class Grouping:
    name: str
    levels: tuple[Label, ...]
    n_effects: int  # for the levels, and for each training row that has no group

    @classmethod
    def of(cls, name: str, column: Column, weights: Floats, warn: Warn) -> "Grouping":
        values, codes = column.distinct
        levels = sorted_labels([values[i] for i in np.unique(codes[weights > 0]) if i >= 0])
        said = name if name == "groups" else f"groups[{name!r}]"
        if len(levels) < 2:
            raise ValueError(
                f"{said} needs at least 2 groups to tell how they vary, but has {len(levels)}."
            )
        if problem := respelling_in(levels, f"{said} has labels"):
            warn(UserWarning(f"{problem} {RESPELLED}"))
        return cls(name, levels, len(levels))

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


@dataclass(frozen=True)
class Groups:
    """Each group has an effect; in the last grouping, also one for each factor of `slopes`."""

    groupings: tuple[Grouping, ...]  # the user's first one comes last
    slopes: tuple[Slope, ...]

    @classmethod
    def of(cls, groups: Any, weights: Floats, warn: Warn) -> "Groups":
        first, *others = (
            Grouping.of(*each, weights, warn)
            for each in group_columns(groups, len(weights)).items()
        )
        return cls((*others, first), ())

    def codes(self, groups: Any, n_rows: int, warn: Warn) -> Integers:
        """Return the (n, n_groupings) codes of the user's labels."""
        columns, names = group_columns(groups, n_rows), [each.name for each in self.groupings]
        if len(columns) == len(names) and not is_frame(groups):
            columns = dict(zip([names[-1], *names[:-1]], columns.values(), strict=True))
        if set(columns) != set(names):
            given = list(columns) if len(columns) > 1 else "one column"
            raise ValueError(
                f"This model was fitted with the groupings {[names[-1], *names[:-1]]}, but groups "
                f"has {given}. Pass them all; a column of None stands for new groups."
            )
        return np.column_stack([each.codes(columns[each.name], warn) for each in self.groupings])

    @property
    def n_known(self) -> Integers:
        return np.array([len(each.levels) for each in self.groupings])

    @property
    def n_effects(self) -> list[int]:
        """Of each column that is looked up."""
        sizes = [each.n_effects for each in self.groupings]
        return sizes + sizes[-1:] * self.n_factors

    @property
    def n_factors(self) -> int:
        return sum(slope.n_factors for slope in self.slopes)

    def terms(self, input_names: list[str]) -> dict[str, int]:
        """Name the terms, each of which has a variance of its own, and count their factors."""
        terms, last = {each.name: 1 for each in self.groupings}, self.groupings[-1].name
        owner = last + ("'" if last.endswith("s") else "'s")
        for slope in self.slopes:
            kind = "slopes" if slope.knots is None else "curves"
            terms[f"{owner} {kind} in {input_names[slope.input]}"] = slope.n_factors
        return terms

    def factors(self, inputs: Floats) -> Floats:
        """Return what a group's effects, after the first, are multiplied by."""
        own = (slope.factors(inputs[:, slope.input]) for slope in self.slopes)
        return np.hstack([inputs[:, :0], *own])

    def appended(self, inputs: Floats, codes: Integers) -> Floats:
        """Add the position of each of a row's effects, and then the `factors`."""
        return np.hstack(
            [inputs, codes, codes[:, -1:].repeat(self.n_factors, 1), self.factors(inputs)]
        )
