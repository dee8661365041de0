"""The rules that say whether a column holds numbers, times or levels."""

import re
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import numpy as np

from skbayesbp._core.backend import Integers
from skbayesbp._inputs.tables.columns import Column, is_number
from skbayesbp._inputs.tables.findings import Findings, UnreadableError
from skbayesbp._inputs.tables.time_text import (
    DATE,
    DURATION,
    MONTH_AND_NUMBER,
    TIME_OF_DAY,
    looks_like_time,
)
from skbayesbp._inputs.tables.times import as_time

# A column has few levels if it has this many, or up to the second number and most repeat.
_ALWAYS_FEW, _FEW_IF_REPEATED, _REPEATS = 10, 40, 3
_FEWEST_ROWS_TO_JUDGE, _MOST_LEVELS_PER_ROW = 20, 0.8
_FEWEST_SHARING, _LEAST_SHARED = 200, 0.1  # rows with a level that recurs, to learn from
_SHORTEST_CODE = 4  # digits; fewer are as likely to be an age or a height
_MOST_ADDITIONS = 3  # kinds of unit or sign; the letters of a postcode vary far more
# Signs, a currency, or a word before a fraction; then the number; then anything. Other words
# before a number make a name of it, as in "shop 12".
_NUMBER_WITH_ADDITIONS = re.compile(
    r"([^\w#]*?(?:[A-Z]{3} |[A-Z]{0,2}\$ ?|[^\W\d_]+\.? (?=\d+[.,]\d))?[^\w#]*?)"
    r"[-+\u2212]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[eE][-+]?\d+)?(.*)"
)
_OVERRIDE = "If they really are categories, name the column in categorical_features."
_TO_NUMBERS = (
    "Convert such a column to numbers, with NaN for gaps: pandas.read_csv takes na_values, decimal "
    "and thousands, and pandas.to_numeric converts it once units and signs are stripped."
)


class StrayCellsError(UnreadableError):
    """Some cells of a column are unlike the rest."""

    def __init__(self, problem: str, fix: str, rows: Integers) -> None:
        super().__init__(problem, fix)
        self.rows = rows


class Kind(Enum):
    NUMBERS = auto()
    TIMES = auto()
    LEVELS = auto()


def kind_of(column: Column, counts: dict[Any, float], findings: Findings) -> Kind:
    """Judge a column by the `counts` of its values. Raises `UnreadableError` if it is unclear."""
    values, n_rows = list(counts), sum(counts.values())
    if any(isinstance(value, complex) for value in values):
        problem = f"Complex data not supported: {column} holds complex numbers."
        raise UnreadableError(problem, "Split it into its real and imaginary parts.")
    if not column.has_category_dtype:
        if all(map(is_number, column.distinct[0])):
            return Kind.NUMBERS
        if all(as_time(value) is not None for value in column.distinct[0]):
            return Kind.TIMES
        repeat = np.median(list(counts.values())) >= _REPEATS
        is_few = len(values) <= (_FEW_IF_REPEATED if repeat else _ALWAYS_FEW)
        if (kind := _kind_of_text(column, values, is_few, findings)) is not Kind.LEVELS:
            return kind
    n_sharing = sum(count for count in counts.values() if count >= 2)
    is_shared = n_sharing >= max(_FEWEST_SHARING, _LEAST_SHARED * n_rows)
    is_scattered = n_rows >= _FEWEST_ROWS_TO_JUDGE and len(values) > _MOST_LEVELS_PER_ROW * n_rows
    if is_scattered and not is_shared:
        fix = "That looks like an identifier or free text, from which nothing can be learned: "
        fix += "drop it, or make it the index. "
        if re.search(r"[;\t|,]", str(column.name)):
            fix += "If it is several columns run together, read the file with the right sep. "
        raise UnreadableError(
            f"{column} has {len(values)} different values in {n_rows:.0f} rows, such as "
            f"{values[0]!r}.",
            fix + _OVERRIDE,
        )
    return Kind.LEVELS


def _kind_of_text(column: Column, values: list[Any], is_few: bool, findings: Findings) -> Kind:
    texts = [str(value).strip() for value in values]
    figures = [text for text in texts if re.search(r"\d", text)]  # and not words for a gap
    n_times = sum(map(looks_like_time, texts))
    forms = DATE, MONTH_AND_NUMBER, TIME_OF_DAY, DURATION
    is_one_form = any(all(map(form.match, figures)) for form in forms)
    # A few labels may hold a colon or a month by chance, but not all in the form of a time.
    if n_times > len(texts) / 2 and (is_one_form or not is_few):
        if n_times == len(texts):
            return Kind.TIMES
        fix = f"Make gaps of such cells, as with na_values in pandas.read_csv. {_OVERRIDE}"
        raise _strays(column, "like dates", lambda v: looks_like_time(str(v).strip()), fix)
    if len(texts) <= _ALWAYS_FEW:
        return Kind.LEVELS
    if (n_numbers := sum(map(reads_as_number, values))) == len(texts):
        # No program writes numbers as text of one width, or with leading zeros.
        are_digits, widths = all(map(str.isdigit, texts)), set(map(len, texts))
        is_padded = any(text.startswith("0") and len(text) > 1 for text in texts)
        if are_digits and (is_padded or (len(widths) == 1 and min(widths) >= _SHORTEST_CODE)):
            return Kind.LEVELS
        if not (is_few or (are_digits and len(widths) == 1)):
            return Kind.NUMBERS
    else:
        matches = filter(None, map(_NUMBER_WITH_ADDITIONS.fullmatch, texts))
        additions = Counter(match.groups() for match in matches).most_common(_MOST_ADDITIONS)
        if sum(count for _, count in additions) <= len(texts) / 2:
            return Kind.LEVELS
        if not is_few or n_numbers >= len(figures):
            raise text_among_numbers(column, _OVERRIDE)
        if n_numbers > len(texts) / 2:  # a scale with ends like "<18"
            return Kind.LEVELS
    problem = f"{column} holds {len(texts)} numbers as text, such as {values[0]!r}"
    findings.remark(f"{problem}, and each is taken for a level.", f"{_TO_NUMBERS} {_OVERRIDE}")
    return Kind.LEVELS


def reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    # Python alone takes "1_2" for a number.
    return "_" not in value if isinstance(value, str) else as_time(value) is None


def text_among_numbers(column: Column, remark: str) -> UnreadableError:
    return _strays(column, "numeric", reads_as_number, f"{_TO_NUMBERS} {remark}")


def _strays(column: Column, look: str, fits: Callable[[Any], bool], fix: str) -> UnreadableError:
    values, codes = column.distinct
    strays = [position for position, value in enumerate(values) if not fits(value)]
    rows = np.flatnonzero(np.isin(codes, strays))
    examples = ", ".join(repr(values[position]) for position in strays[:3])
    problem = f"{column} looks {look}, but holds text, such as {examples}. See row {rows[0]}."
    return StrayCellsError(problem, fix, rows)
