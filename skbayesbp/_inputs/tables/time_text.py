"""Which texts spell a time, and the time that they spell."""

import datetime as dt
import re
from contextlib import suppress

import numpy as np
from dateutil import parser

Time = dt.datetime | dt.time | dt.timedelta

_MONTH = (
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?=$|[ T,])")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])$")
# The parser makes up any part that a date lacks, so only these are handed to it.
DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?(?!\d)|{_YEAR_LAST.pattern}|(19|20)\d\d[-/](0\d|1[0-2])$"
    rf"|{_QUARTER.pattern}|\d{{4}}-W\d\d$|(0?\d|1[0-2])/(19|20)\d\d$"
    rf"|.*{_MONTH}.*\b\d{{4}}\b|\d\d?[-. ]{_MONTH}[-. ]\d\d\b",
    re.IGNORECASE,
)
MONTH_AND_NUMBER = re.compile(rf"{_MONTH}[-' ]\d\d$", re.IGNORECASE)  # a year, or a day
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:\d\d(\.\d+)?)?( ?[ap]m)?$", re.IGNORECASE)
DURATION = re.compile(r"(-?\d+) days?(?:,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?))?$")
_PART = re.compile(rf"{_MONTH}.*\d|\d.*{_MONTH}|\d:\d\d", re.IGNORECASE)
# Years of two digits between these could lie in either century.
_LAST_OF_THIS_CENTURY, _FIRST_OF_THE_LAST = 49, 69


def looks_like_time(text: str) -> bool:
    return bool(DATE.match(text) or DURATION.match(text) or _PART.search(text))


def parsed_times(texts: list[str], day_first: bool | None) -> tuple[list[Time], bool | None]:
    """Return the times, and the order of day and month. Raises ValueError rather than guess."""
    texts, day_first = year_first([text.strip() for text in texts], day_first)
    if any(map(DURATION.match, texts)):  # Python writes no days for a duration of under one
        texts = [f"0 days {text}" if DURATION.match(f"0 days {text}") else text for text in texts]
    return [*map(_parsed, texts)], day_first


def _parsed(text: str) -> Time:
    if DATE.match(text):
        with suppress(ValueError):  # forty times as fast, for the form that programs write
            return dt.datetime.fromisoformat(text)
    elif span := DURATION.match(text):
        days, hours, minutes, seconds = map(float, span.groups("0"))
        return dt.timedelta(days, seconds, minutes=minutes, hours=hours)
    elif not TIME_OF_DAY.match(text):
        raise ValueError(f"{text!r} is not a whole one")
    if quarter := _QUARTER.match(text):
        return dt.datetime(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
    # The parser would take GMT+2 for two hours behind.
    plain = re.sub(r"(GMT|UTC)(?=[-+])", "", text)
    moment: dt.datetime = parser.parse(
        plain, default=dt.datetime(1970, 1, 1), tzinfos=_written_zone
    )
    return moment.time() if TIME_OF_DAY.match(text) else moment


def _written_zone(name: str | None, seconds: int | None) -> dt.timezone | None:
    if name and seconds is None:
        raise ValueError(f"the time zone {name!r} is ambiguous without its offset")
    return None if seconds is None else dt.timezone(dt.timedelta(seconds=seconds))


def year_first(texts: list[str], day_first: bool | None) -> tuple[list[str], bool | None]:
    """Reorder dates such as 03/04/2024 by the whole column; the parser would guess at each."""
    matches = [_YEAR_LAST.match(text) for text in texts]
    if not (found := [match for match in matches if match]):
        return texts, day_first
    first, second, year = np.array([match.group(1, 3, 4) for match in found], dtype=int).T

    def ambiguous(part: str) -> ValueError:
        return ValueError(f"in {found[0].string!r}, {part} is ambiguous")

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
        return f"{dt.date(year, month, day)}{match.string[match.end() :]}"

    pairs = zip(texts, matches, strict=True)
    return [reordered(match) if match else text for text, match in pairs], day_first
