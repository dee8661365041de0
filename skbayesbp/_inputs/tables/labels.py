"""The one form in which the level of a column, a group and a class are kept and compared."""

import datetime as dt
import enum
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from numbers import Integral
from typing import Any

import numpy as np

from skbayesbp._core.backend import Integers
from skbayesbp._inputs.tables.columns import is_number
from skbayesbp._inputs.tables.time_text import parsed_times, year_first
from skbayesbp._inputs.tables.times import as_time

Label = bool | int | float | str

_INTERVAL = re.compile(r"([(\[])([^,]+), ([^,]+)([)\]])")
RESPELLED = "They are kept apart. To merge them, apply .str.strip().str.lower()."


def plain_label(value: Any) -> Label:
    """Return Python's own number or text, which any saver can save. Equal values get one label."""
    if type(value) in (str, int, float, bool):
        return value  # type: ignore[no-any-return]
    if (time := as_time(value)) is not None:
        return _text_of_time(time)
    if isinstance(value, np.generic | enum.Enum):
        return plain_label(value.item() if isinstance(value, np.generic) else value.value)
    if isinstance(value, Integral) or (isinstance(value, Decimal) and value == value // 1):
        return int(value)
    if is_number(value) and str(float(value)) == str(value).rstrip("0"):
        return float(value)
    if isinstance(value, tuple):
        return str(tuple(map(plain_label, value)))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _text_of_time(time: Any) -> str:
    if isinstance(time, dt.timedelta):
        rest = dt.datetime.min + dt.timedelta(0, time.seconds, time.microseconds)
        return f"{time.days} days {rest.time()}"
    if isinstance(time, dt.time):
        return str(time)
    moment = time.astimezone(dt.UTC) if time.tzinfo else time
    return dt.datetime.isoformat(moment, " ").removesuffix(" 00:00:00")


def sorted_labels(values: Iterable[Any]) -> tuple[Label, ...]:
    """A value that also occurs as text, as 1 beside "1", is one label with it."""
    labels = dict.fromkeys(map(plain_label, values))
    if len({isinstance(label, str) for label in labels}) > 1:
        texts = {_meaning(label) for label in labels if isinstance(label, str)}
        labels = {v: None for v in labels if isinstance(v, str) or _meaning(v) not in texts}
    return tuple(sorted(labels, key=lambda v: (False, v) if is_number(v) else (True, str(v))))


def positions_among(labels: Sequence[Label], values: Iterable[Any]) -> Integers:
    """Return where each value stands among `labels`, or -1.

    A reader gives 2 or "2" by what else a file's column holds, so text matches what it spells.
    """
    exact, asked = {label: i for i, label in enumerate(labels)}, [*map(plain_label, values)]
    positions = np.array([exact.get(label, -1) for label in asked], dtype=np.intp)
    if len(unmatched := np.flatnonzero(positions < 0)):
        by_meaning = defaultdict(list)
        our_order, their_order = map(_order_of_dates, (labels, asked))
        for label, position in exact.items():
            by_meaning[_meaning(label, our_order)].append(position)
        for i in unmatched.tolist():
            alike = by_meaning[meaning := _meaning(asked[i], their_order)]
            if isinstance(asked[i], str) and not isinstance(meaning, tuple):  # "02" is not "2"
                alike = [j for j in alike if not isinstance(labels[j], str)]
            positions[i] = alike[0] if len(alike) == 1 else -1
    return positions


def _order_of_dates(labels: Sequence[Label]) -> bool | None:
    with suppress(ValueError):
        return year_first([label.strip() for label in labels if isinstance(label, str)], None)[1]
    return None


def _meaning(label: Label, day_first: bool | None = None) -> Hashable:
    # A fraction that came as float32 means the digits that it was written with.
    is_single = isinstance(label, float) and label % 1 and float(np.float32(label)) == label
    text = str(np.float32(label) if is_single else label).strip()
    with suppress(InvalidOperation):
        return number if (number := Decimal(text)).is_finite() else text
    if interval := _INTERVAL.fullmatch(text):  # pandas writes 20.0 for 20 in a column with a gap
        return tuple(map(_meaning, interval.groups()))
    if text[:1].isdigit():
        with suppress(ValueError, OverflowError):
            return "time", _text_of_time(parsed_times([text], day_first)[0][0])
    return text.lower() if text.lower() in ("true", "false") else text


def _plain_spelling(label: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(label)).split()).casefold().rstrip(".")


def respelling_in(labels: Iterable[Any], subject: str) -> str | None:
    """Describe the first set of labels that are spelt almost alike, if there is one."""
    spellings = defaultdict(list)
    for label in labels:
        spellings[_plain_spelling(label)].append(label)
    alike = next((group for group in spellings.values() if len(group) > 1), None)
    if alike is None:
        return None
    return f"{subject} that differ only in case, spaces or encoding, such as {alike}."


def lookalikes(labels: Iterable[Label], new: Sequence[Any]) -> list[Any]:
    """Return those of the `new` values that differ from a label only in that way."""
    known = set(map(_plain_spelling, labels)) if new else set()
    return [value for value in new if _plain_spelling(value) in known]
