"""Learn a schema from the training table, and find all that would be misread in it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.tables import oddities
from skbayesbp._inputs.tables.cells import Cells, LazyCells, extremes
from skbayesbp._inputs.tables.columns import Column, Table, columns_of, is_numeric_array, names_of
from skbayesbp._inputs.tables.findings import Findings, UnreadableError
from skbayesbp._inputs.tables.kinds import Kind, StrayCellsError, kind_of
from skbayesbp._inputs.tables.labels import RESPELLED, plain_label, respelling_in, sorted_labels
from skbayesbp._inputs.tables.levels import level_counts
from skbayesbp._inputs.tables.schema import Schema
from skbayesbp._inputs.tables.times import Clock

CategoricalFeatures: TypeAlias = str | Sequence[str] | ArrayLike

_MADE_UP_NAME = re.compile(r"Unnamed: \d+|_duplicated_\d+")  # by pandas and by polars
_MARGIN = 5  # rows at either end of a file, where titles and totals stand
_CAUSES = {
    "skiprows": "A title, a header or a row of units was probably read as data. Leave it out with "
    "skiprows in pandas.read_csv.",
    "skipfooter": "A row of totals or notes was probably read as data. Leave it out with "
    "skipfooter in pandas.read_csv.",
}


def learn_schema(
    table: Table, categorical: CategoricalFeatures, weights: Floats, findings: Findings
) -> tuple[Schema, Cells]:
    """Return the schema and the cells. Only rows of positive weight count."""
    names = names_of(table)
    named = _named_positions(categorical, names)
    schema = Schema(tuple(map(plain_label, names)), {}, (), (), {}, None)
    unreadable: dict[int, UnreadableError] = {}
    if named or not is_numeric_array(table):
        for j, column in enumerate(columns_of(table)):
            try:
                schema = _with_column(schema, j, column, j in named, weights, findings)
            except UnreadableError as error:
                unreadable[j] = error
    _refuse_columns(list(unreadable.values()), table.shape[0], findings)
    texts = [str(names[j]) for j in (*schema.levels, *unreadable)]
    if sum(bool(_MADE_UP_NAME.fullmatch(name)) for name in texts) > max(len(names) / 2, 1):
        findings.refuse("Most of the columns have no name, and hold text.", _CAUSES["skiprows"])

    known = replace(schema, empty=(*schema.empty, *unreadable))
    cells = known.read(table, findings, weights > 0)
    schema = with_ranges(known, table, cells, weights, findings)
    empty, constant = _idle_columns(schema, cells, weights)
    empty = sorted({*empty, *known.empty} - {*unreadable})
    if len(empty) == len(names):
        findings.refuse("Every cell of X is missing, so there is nothing to learn from.", "")
    elif empty:
        problem = f"The columns {[names[j] for j in empty]} have no values, and are ignored."
        findings.remark(problem, "Drop them to silence this warning.")
    if idle := tuple(sorted([*empty, *constant])):
        if is_numeric_array(table) and not schema.levels:
            cells = LazyCells(table, idle)
        else:
            cells[:, idle] = 0.0
    return replace(schema, empty=idle), cells


def _end_holding(rows: Any, n_rows: int) -> str:
    return "skiprows" if rows[-1] < _MARGIN else "skipfooter" * bool(rows[0] >= n_rows - _MARGIN)


def cause_of_text_in(rows: Any, n_rows: int) -> str | None:
    """Explain text that is only in these rows, if they lie at one end of a longer table."""
    return _CAUSES.get(_end_holding(rows, n_rows)) if n_rows > 2 * _MARGIN else None


def _refuse_columns(errors: list[UnreadableError], n_rows: int, findings: Findings) -> None:
    """Text at one end of the table is a row that is no data, if more than one column has it."""
    causes = [
        _end_holding(e.rows, n_rows) if isinstance(e, StrayCellsError) else "" for e in errors
    ]
    for error, cause in zip(errors, causes, strict=True):
        problem, fix = error.args
        if cause and causes.count(cause) > 1:
            fix = _CAUSES[cause]
        elif cause:
            fix += f" If the whole row is no data, use {cause} instead."
        findings.refuse(problem, fix)


def _idle_columns(schema: Schema, cells: Cells, weights: Floats) -> tuple[list[int], list[int]]:
    """Return the columns of nothing but gaps, and those that vary by rounding alone."""
    assert schema.ranges is not None
    unbounded = np.isinf(schema.ranges.ordinary[0]) & (schema.n_levels == 0)
    if not unbounded.any():
        return [], []
    low, high = extremes(cells, np.flatnonzero(weights > 0))
    return np.flatnonzero(np.isnan(low)).tolist(), np.flatnonzero(unbounded & (low < high)).tolist()


def with_ranges(
    schema: Schema, table: Table, cells: Cells, weights: Floats, findings: Findings
) -> Schema:
    schema = schema.with_ranges_of(cells, weights)
    oddities.find_in_training(schema, table, cells, weights, findings)
    return schema


def _with_column(
    schema: Schema, j: int, column: Column, is_named: bool, weights: Floats, findings: Findings
) -> Schema:
    if column.has_numeric_dtype and not is_named:
        return schema
    if column.has_time_dtype and not is_named:
        return replace(schema, clocks=schema.clocks | {j: Clock.of(column)})
    if not (counts := level_counts(column, weights)):
        return replace(schema, empty=(*schema.empty, j))
    kind = Kind.LEVELS if is_named else kind_of(column, counts, findings)
    if kind is Kind.NUMBERS:
        return schema
    if kind is Kind.TIMES:
        return replace(schema, clocks=schema.clocks | {j: Clock.of(column)})
    if problem := respelling_in(levels := sorted_labels(counts), f"{column} has levels"):
        findings.remark(problem, RESPELLED)
    if (order := column.declared_order) and len(order) > 2:
        levels = tuple(map(plain_label, order))
        schema = replace(schema, ordered=(*schema.ordered, j))
    return replace(schema, levels=schema.levels | {j: levels})


def _named_positions(categorical: Any, names: list[str | int]) -> set[int]:
    if isinstance(categorical, str) and categorical == "from_dtype":
        return set()
    if isinstance(categorical, str) or not np.iterable(categorical):
        raise ValueError(
            "categorical_features must be 'from_dtype', or a list of column names, of positions "
            f"or of one boolean per column; got {categorical!r}."
        )
    keys = list(categorical)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(names):
            raise ValueError(
                f"categorical_features has {len(keys)} booleans, but X has {len(names)} columns."
            )
        return {j for j, flag in enumerate(keys) if flag}
    positions = set()
    for key in keys:
        if isinstance(key, Integral) and 0 <= int(key) < len(names):
            positions.add(int(key))
        elif isinstance(key, str) and key in names:
            positions.add(names.index(key))
        else:
            raise ValueError(f"categorical_features names {key!r}, but X has the columns {names}.")
    return positions
