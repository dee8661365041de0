"""Dates, durations and times of day, as a number of days."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.tables.columns import Column
from skbayesbp._inputs.tables.findings import UnreadableError

_EPOCH, _DAY = dt.datetime(1970, 1, 1), dt.timedelta(days=1)
_MONTH = (
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?=$|[ T,])")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?$", re.IGNORECASE)
# Libraries make up any part that a date lacks, so only these are handed to them.
_WHOLE = re.compile(
    rf"{_YEAR_LAST.pattern}|{_TIME_OF_DAY.pattern}|\d{{4}}[-/.]\d\d?[-/.]\d\d?(?!\d)"
    rf"|(19|20)\d\d[-/]\d\d$|.*{_MONTH}.*\b\d{{4}}\b|\d\d?[-. ]{_MONTH}[-. ]\d\d\b",
    re.IGNORECASE,
)
_PART = re.compile(rf"{_MONTH}.*\d|\d.*{_MONTH}|\d:\d\d|^\d\d?/\d{{4}}$", re.IGNORECASE)
_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d:?\d\d)$")
# Years of two digits between these could lie in either century.
_LAST_OF_THIS_CENTURY, _FIRST_OF_THE_LAST = 49, 69
_CONVERT = (
    "Convert it with a format of your own, as in pandas.to_datetime(column, format='%d/%m/%Y'), "
    "or with pandas.to_timedelta. If these are labels, name the column in categorical_features."
)


@dataclass(frozen=True)
class Clock:
    """How a column tells the time. Dates count from 1970, by the wall clock of their zone."""

    kind: str  # "dates", "durations" or "times of day"
    zone: str | None = None
    day_first: bool | None = None  # in text such as 03/04/2024, if there was any

    def __str__(self) -> str:
        return f"{self.kind} with a time zone" if self.zone else self.kind

    def read(self, column: Column) -> Floats:
        if not (column.has_time_dtype or column.distinct[0]):
            return np.full(len(column.data), np.nan)
        clock, days = read_times(column, self)
        if (clock.kind, clock.zone) != (self.kind, self.zone):
            raise UnreadableError(
                f"{column} holds {clock}, but held {self} in training.",
                "Give it the type that it had then.",
            )
        return days

    def values(self, days: Floats) -> NDArray[Any]:
        """Reverse `read`, to the second. Dates come with no zone."""
        spans = (dt.timedelta(seconds=round(each * _DAY.total_seconds())) for each in days)
        if self.kind == "durations":
            return np.fromiter(spans, dtype=object)
        moments = (_EPOCH + span for span in spans)
        is_dated = self.kind == "dates"
        return np.fromiter((each if is_dated else each.time() for each in moments), dtype=object)


def is_time(value: Any) -> bool:
    kinds = dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64
    return isinstance(value, kinds) or hasattr(value, "to_timestamp")


def looks_like_time(text: str) -> bool:
    return bool(_WHOLE.match(text) or _PART.search(text))


def read_times(column: Column, known: Clock | None = None) -> tuple[Clock, Floats]:
    """Return a column's clock and its days. `known` is the clock that it had in training."""
    data, zone = column.data, getattr(column.data.dtype, "time_zone", None)
    if zone:
        zone = (known and known.zone) or zone
        data = data.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    if column.has_time_dtype and (cells := np.asarray(data)).dtype.kind in "mM":
        kind, days = _array_days(cells)
        return Clock(kind, zone), days
    values, codes = Column(column.name, data).distinct
    if all(isinstance(value, str) for value in values):
        clock, days = _read_text(column, [value.strip() for value in values], known)
    elif others := [value for value in values if not is_time(value)]:
        raise UnreadableError(f"{column} should hold times, but holds {others[0]!r}.", _CONVERT)
    else:
        clocks, each = zip(*map(_object_days, values), strict=True)
        if len(kinds := sorted(set(map(str, clocks)))) > 1:
            raise UnreadableError(f"{column} mixes {' and '.join(kinds)}.", "Keep to one kind.")
        clock, days = replace(clocks[0], zone=zone or clocks[0].zone), np.array(each)
    return clock, np.append(days, np.nan)[codes]


def _array_days(cells: NDArray[Any]) -> tuple[str, Floats]:
    """Go through microseconds, so that the result does not depend on the array's own unit."""
    if cells.dtype.kind == "m":
        return "durations", cells.astype("m8[us]") / np.timedelta64(1, "D")
    return "dates", (cells.astype("M8[us]") - np.datetime64(_EPOCH)) / np.timedelta64(1, "D")


def _object_days(value: Any) -> tuple[Clock, float]:
    value = value.to_timestamp() if hasattr(value, "to_timestamp") else value
    if isinstance(value, dt.time):
        return Clock("times of day"), (dt.datetime.combine(_EPOCH, value, None) - _EPOCH) / _DAY
    zone = "UTC" if getattr(value, "tzinfo", None) else None
    if zone:
        value = value.astimezone(dt.timezone.utc).replace(tzinfo=None)
    is_span = isinstance(value, dt.timedelta | np.timedelta64)
    kind, days = _array_days(np.array([value], dtype="m8[us]" if is_span else "M8[us]"))
    return Clock(kind, zone), float(days[0])


def _read_text(column: Column, texts: list[str], known: Clock | None) -> tuple[Clock, Floats]:
    if partial := [text for text in texts if not _WHOLE.match(text)]:
        problem = f"{column} looks like dates or times, but {partial[0]!r} is not a whole one."
        raise UnreadableError(problem, _CONVERT)
    example = texts[0]
    texts, day_first = _year_first(column, texts, known.day_first if known else None)
    is_undated = [bool(_TIME_OF_DAY.match(text)) for text in texts]
    if all(is_undated):
        texts = [f"{_EPOCH.date()} {text}" for text in texts]
    elif any(is_undated):
        raise UnreadableError(f"{column} mixes dates and times of day.", "Keep to one kind.")
    try:
        parsed = _parsed(column, texts)
    except Exception as error:  # each library has errors of its own
        reason = str(error).partition("\n")[0].rstrip(".")
        problem = f"{column} looks like dates or times, such as {example!r}, but: {reason}."
        raise UnreadableError(problem, _CONVERT) from None
    clock, days = read_times(Column(column.name, parsed), known)
    return Clock("times of day" if all(is_undated) else clock.kind, clock.zone, day_first), days


def _parsed(column: Column, texts: list[str]) -> Any:
    if isinstance(column.data, np.ndarray):
        return np.fromiter(map(dt.datetime.fromisoformat, texts), dtype=object)
    library = column.data.implementation
    if not library.is_pandas():
        return nw.new_series("text", texts, backend=library).str.to_datetime()
    # Left to itself, pandas holds every value to the form of the first, and to its offset.
    pandas, has_offsets = library.to_native_namespace(), bool(_OFFSET.search(texts[0]))
    parsed = pandas.to_datetime(pandas.Series(texts), format="mixed", utc=has_offsets)
    return nw.from_native(parsed, series_only=True)


def _year_first(
    column: Column, texts: list[str], day_first: bool | None
) -> tuple[list[str], bool | None]:
    """Reorder dates such as 03/04/2024, which each library would guess at in its own way."""
    matches = [_YEAR_LAST.match(text) for text in texts]
    if not (found := [match for match in matches if match]):
        return texts, day_first
    first, second, year = np.array([match.group(1, 3, 4) for match in found], dtype=int).T

    def ambiguous(part: str) -> UnreadableError:
        problem = f"{column} holds dates such as {found[0].string!r}, in which {part} is ambiguous."
        return UnreadableError(problem, _CONVERT)

    if day_first is None:
        if (day_first := bool(first.max() > 12)) == (second.max() > 12):
            raise ambiguous("the order of day and month")
        if day_first and year.max() <= 31 and len(set(first)) <= len(set(year)):
            raise ambiguous("the order of day and year")
    if ((year > _LAST_OF_THIS_CENTURY) & (year < _FIRST_OF_THE_LAST)).any():
        raise ambiguous("the century")

    def reordered(match: re.Match[str]) -> str:
        day, month, year = map(int, match.group(1, 3, 4) if day_first else match.group(3, 1, 4))
        year += 0 if len(match[4]) == 4 else 2000 if year <= _LAST_OF_THIS_CENTURY else 1900
        return f"{year:04}-{month:02}-{day:02}{match.string[match.end() :]}"

    pairs = zip(texts, matches, strict=True)
    return [reordered(match) if match else text for text, match in pairs], day_first
