"""Read `monotonic_cst` against the columns of a table."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from skbayesbp._inputs.tables import Schema


def has_directions(constraints: Any) -> bool:
    """Check the values of `monotonic_cst`, and return whether it constrains any column."""
    if constraints is None:
        return False
    if hasattr(constraints, "to_dict"):  # whose index would be ignored
        raise TypeError("monotonic_cst must be a list or a dict. Pass monotonic_cst.to_dict().")
    values = constraints.values() if isinstance(constraints, Mapping) else constraints
    values = list(values) if np.iterable(values) else [None]
    if not all(isinstance(each, Real) and each in (-1, 0, 1) for each in values):
        raise ValueError(
            "monotonic_cst must hold -1, 0 or 1 for each column, in a list or in a dict by column "
            f"name; got {constraints!r}."
        )
    return any(values)


def directions_of(constraints: Any, schema: Schema) -> dict[int, int]:
    """Return the direction of each constrained column, by its position."""
    if constraints is None:
        return {}
    names = schema.names
    if isinstance(constraints, Mapping):
        if unknown := [name for name in constraints if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, but X has the columns {[*names]}.")
        constraints = [constraints.get(name, 0) for name in names]
    if len(constraints) != len(names):
        raise ValueError(
            f"monotonic_cst has {len(constraints)} values, but X has {len(names)} columns."
        )
    directions = {j: int(each) for j, each in enumerate(constraints) if each}
    for j in directions:
        levels = schema.levels.get(j, ())
        if j not in schema.ordered and (len(levels) > 2 or any(isinstance(v, str) for v in levels)):
            raise ValueError(
                f"monotonic_cst constrains column {names[j]!r}, whose levels have no order. Make "
                "it numeric or boolean, or an ordered category of three or more levels."
            )
    return directions
