"""Recognise columns that would be misread, and say what to do about them."""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import Warn
from skbayesbp._inputs.tables.columns import Column

_DIGITS = r"(\d[\d.,'_\u2019\s]*|[.,]\d+)([eE][-+]?\d+)?"
_SIGNS = r"[-+\u2212($\u20ac\u00a3\u00a5\s]*"
_NUMBER = re.compile(rf"['=\"]*{_SIGNS}{_DIGITS}[-%)$\u20ac\u00a3\u00a5\"\s]*")
_NUMBER_WITH_UNIT = re.compile(rf"{_SIGNS}{_DIGITS}(?P<unit>\D{{1,8}})")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d{4}|\d\d)|(19|20)\d\d-(0\d|1[0-2])"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} (\d\d?,? )?\d{{4}}"
    r"|\d\d?:\d\d(:\d\d)?)([ T].*)?",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\W*|n\.?/?a\.?|n\.?d\.?|nan|null|none|missing|unknown|#.*", re.I)
_ROW_LABEL = re.compile(r"(?i:unnamed: \d+|index|(.*[\W_])?id)|.*[a-z]I[dD]")
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_FEWEST_ROWS_TO_JUDGE = 20
_MOST_LEVELS_PER_ROW = 0.8
_FEWEST_MEASURED_VALUES = 10  # fewer values with a unit, such as "2 doors", are levels
_OVERRIDE = "If they really are categories, name the column in categorical_features."


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)


def check_levels(column: Column, levels: Sequence[Any], counts: Floats) -> None:
    """Refuse a column that nobody named as categorical, unless it looks it."""
    if any(isinstance(level, complex) for level in levels):
        raise ValueError(f"Complex data not supported: {column} holds complex numbers.")
    if not column.has_category_dtype:
        _refuse_dates(column, levels, counts)
        _refuse_numbers_as_text(column, levels, counts)
    n_rows = counts.sum()
    if n_rows >= _FEWEST_ROWS_TO_JUDGE and len(levels) > _MOST_LEVELS_PER_ROW * n_rows:
        raise ValueError(
            f"{column} has {len(levels)} different values in {n_rows:.0f} rows, such as "
            f"{levels[0]!r}. It looks like an identifier or free text, from which nothing can be "
            f"learned: drop it, or make it the index. {_separator_advice(column)}{_OVERRIDE}"
        )


def _separator_advice(column: Column) -> str:
    if re.search(r"[;\t|]", str(column.name)):
        return "If it is several columns run together, read the file with the right sep. "
    return ""


def _refuse_dates(column: Column, levels: Sequence[Any], counts: Floats) -> None:
    dates = [
        isinstance(level, _TIMES)
        or type(level).__name__ == "Period"
        or bool(isinstance(level, str) and _DATE.fullmatch(level.strip()))
        for level in levels
    ]
    if counts @ dates > counts.sum() / 2:
        raise ValueError(
            f"{column} holds dates or times, such as {levels[dates.index(True)]!r}. Replace it "
            "with the numbers that matter, such as the days since a start, the month or the "
            f"hour. {_OVERRIDE}"
        )


def _refuse_numbers_as_text(column: Column, levels: Sequence[Any], counts: Floats) -> None:
    texts = [str(level).strip() for level in levels]
    numeric = [bool(_NUMBER.fullmatch(text)) for text in texts]
    units = [match and match["unit"] for match in map(_NUMBER_WITH_UNIT.fullmatch, texts)]
    if not any(numeric) and len(levels) >= _FEWEST_MEASURED_VALUES and len(set(units) - {None}) < 3:
        numeric = [unit is not None for unit in units]
    informative = [not _PLACEHOLDER.fullmatch(text) for text in texts]
    if counts @ numeric > counts @ informative / 2:
        raise text_among_numbers(column, levels, _OVERRIDE)


def text_among_numbers(column: Column, values: Sequence[Any], remark: str) -> ValueError:
    """Return the error for a column that should be numeric, showing the values at fault."""
    others = [value for value in values if not is_number(value)]
    unreadable = [value for value in others if not _parses(value)]
    examples = ", ".join(map(repr, (unreadable or others)[:3]))
    return ValueError(
        f"{column} looks numeric, but holds text, such as {examples}. Convert it to numbers, with "
        "NaN for gaps: pandas.read_csv takes na_values, decimal and thousands, and "
        f"pandas.to_numeric converts a column once signs such as % are stripped. {remark}"
    )


def _parses(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _plain_spelling(level: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(level)).split()).casefold().rstrip(".")


def warn_of_near_duplicates(column: Column, levels: Sequence[Any], warn: Warn) -> None:
    spellings = defaultdict(list)
    for level in levels:
        spellings[_plain_spelling(level)].append(level)
    if alike := [group for group in spellings.values() if len(group) > 1]:
        warn(
            UserWarning(
                f"{column} has levels that differ only in case, spaces or encoding, such as "
                f"{alike[0]}. They are kept apart. To merge them, apply .str.strip().str.lower()."
            )
        )


def warn_of_row_numbers(column: Column, numbers: Floats, warn: Warn) -> None:
    """Distinct integers may well be measurements, so the name has to give them away too."""
    if (
        _ROW_LABEL.fullmatch(str(column.name))
        and len(numbers) >= _FEWEST_ROWS_TO_JUDGE
        and not (numbers % 1).any()
        and len(np.unique(numbers)) > _MOST_LEVELS_PER_ROW * len(numbers)
    ):
        warn(
            UserWarning(
                f"{column} looks like an identifier, but is used as a numeric input. Drop it, or "
                "make it the index (index_col in pandas.read_csv). If it is a measurement, "
                "rename it."
            )
        )
