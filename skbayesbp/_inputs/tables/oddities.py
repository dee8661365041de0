"""Cells, rows and columns that can be read, but are probably not what their user meant."""

import re
from itertools import compress

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.user_warnings import ExtrapolationWarning, Warn
from skbayesbp._inputs.tables.cells import Cells, chunks_of
from skbayesbp._inputs.tables.columns import Table, is_frame, row_name
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._inputs.tables.ranges import rows_beyond
from skbayesbp._inputs.tables.schema import Schema

_FEWEST_ROWS_TO_JUDGE = 20
_FEWEST_TERMS, _ROUNDING_OF_TOTALS = 5, 1e-3
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
_CALENDAR_YEARS = (1500, 2200)
# In widths of the training range. Further out, the squares in an error bar can overflow.
_FURTHEST = 1e12
_MISSING_CODE = "If that is a mistake, or a code for a missing value, replace it with NaN."


def find_in_training(
    schema: Schema, table: Table, cells: Cells, weights: Floats, findings: Findings
) -> None:
    assert schema.ranges is not None
    varying = np.flatnonzero(np.isfinite(schema.ranges.ordinary[0]))
    wild = schema.ranges.wild_rows(cells, weights)

    suspects = {len(cells) - 1, *(int(rows[0]) for rows in wild.values())}
    numeric = np.setdiff1d(varying, list(schema.clocks))
    totals = _rows_of_totals(cells, [row for row in suspects if weights[row]], numeric)
    for row in totals:
        findings.remark(
            f"The cells of {row_name(table, row)} are the totals of their columns.",
            "Drop that row, or leave it out with skipfooter in pandas.read_csv.",
        )
    for j, rows in wild.items():
        if len(rows := np.setdiff1d(rows, totals)):
            findings.remark(
                _far_cells(schema, table, cells, j, rows, "its other values"),
                f"{_MISSING_CODE} A network limits the pull of such a cell, but a model with no "
                "hidden layer takes it as it is.",
            )

    for j in numeric if is_frame(table) and len(schema.names) > 1 else ():
        if _numbers_the_rows(cells[weights > 0, j], str(schema.names[j])):
            findings.remark(
                f"Column {schema.names[j]!r} looks like an identifier or a row number.",
                "It is used as a numeric input, and in a sorted file it gives the target away. "
                "Unless it is a measurement, drop it, or make it the index (index_col in "
                "pandas.read_csv).",
            )


def _rows_of_totals(cells: Cells, rows: list[int], columns: Integers) -> list[int]:
    """Return those of `rows` in which most numbers are the sums of the others in their columns."""
    own = cells[np.array(rows, dtype=np.intp)][:, columns].astype(np.float64)
    sums, n_terms = np.zeros((2, len(columns)))
    with np.errstate(over="ignore", invalid="ignore"):
        for chunk, _ in chunks_of(cells, None):
            terms = np.nan_to_num(chunk[:, columns].astype(np.float64))
            sums, n_terms = sums + terms.sum(axis=0), n_terms + np.count_nonzero(terms, axis=0)
        is_sum = np.abs(sums - 2 * own) < _ROUNDING_OF_TOTALS * np.abs(own)
    n_sums = np.sum(is_sum & (n_terms > _FEWEST_TERMS), axis=1)
    return list(compress(rows, 2 * n_sums > np.sum(~np.isnan(own), axis=1)))


def _numbers_the_rows(cells: Floats, name: str) -> bool:
    """Whether they are distinct whole numbers that leave few out, as after a split of the rows."""
    cells = cells[np.isfinite(cells)]
    if len(cells) < _FEWEST_ROWS_TO_JUDGE or (cells % 1).any() or len(set(cells)) < len(cells):
        return False
    are_years = _CALENDAR_YEARS[0] < cells.min() and cells.max() < _CALENDAR_YEARS[1]
    return bool((np.ptp(cells) < 3 * len(cells) and not are_years) or _ID_NAME.fullmatch(name))


def check_new_cells(schema: Schema, table: Table, cells: Cells, warn: Warn) -> None:
    """Warn of cells far outside the training range, and refuse any too far to compute with."""
    if schema.ranges is None:
        return
    findings, ranges = Findings(), schema.ranges
    for j, rows in rows_beyond(cells, ranges.limits).items():
        (low, high), own = ranges.limits[:, j], cells[rows][:, j].astype(np.float64)
        distances = np.abs(own / 2 - own.clip(low, high) / 2) / _FURTHEST
        if len(hopeless := rows[distances > np.ptp(ranges.ordinary[:, j]) / 2]):
            problem = _far_cells(schema, table, cells, j, hopeless, "the training values")
            findings.refuse(problem, f"Nothing can be predicted so far out. {_MISSING_CODE}")
        else:
            problem = _far_cells(schema, table, cells, j, rows, "the training values")
            findings.remark(problem, f"Predictions there are guesses. {_MISSING_CODE}")
    findings.report(warn, ExtrapolationWarning)


def furthest_cell(schema: Schema, table: Table, cells: Cells, row: int) -> str:
    """Describe the cell of `row` that lies furthest outside the training values."""
    assert schema.ranges is not None
    (low, high), own = schema.ranges.ordinary, cells[row : row + 1][0]
    j = int(np.nanargmax(np.abs(own - own.clip(low, high)) / (high - low)))
    problem = _far_cells(schema, table, cells, j, np.array([row]), "the training values")
    return f"{problem} {_MISSING_CODE}"


def _far_cells(schema: Schema, table: Table, cells: Cells, j: int, rows: Integers, of: str) -> str:
    assert schema.ranges is not None
    low, high = (schema.shown(j, end, digits=6) for end in schema.ranges.ordinary[:, j])
    value, more = schema.shown(j, cells[rows[:1]][0, j]), len(rows) - 1
    others = f", as in {more + 1:,} rows in all" if more else ""
    return (
        f"Column {schema.names[j]!r} holds {value} in {row_name(table, int(rows[0]))}. That lies "
        f"far outside {of}, {low} to {high}{others}."
    )
