"""Dates, durations and times of day, as a number of days on the wall clock."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.tables.columns import Column
from skbayesbp._inputs.tables.findings import UnreadableError
from skbayesbp._inputs.tables.time_text import parsed_times
from skbayesbp._inputs.tables.zones import Spans, name_of, offsets_in, zone_named, zone_showing

_EPOCH, _DAY, _HOUR = dt.datetime(1970, 1, 1), np.timedelta64(1, "D"), np.timedelta64(1, "h")
_LAST_SECOND = (dt.datetime.max.replace(microsecond=0) - _EPOCH).total_seconds()
_GREENWICH = zone_named("Europe/London")
_LOCAL = "local"  # in place of a zone, if the rows come from several
_CONVERT = (
    "Convert it with a format of your own, as in pandas.to_datetime(column, format='%d/%m/%Y'), "
    "or with pandas.to_timedelta. If these are labels, name the column in categorical_features."
)


class _Times(NamedTuple):
    """The cells of a column, in one form whatever their type. Gaps are left out."""

    kind: str
    places: NDArray[np.intp]  # of each row among the `spans`, or -1
    spans: Spans  # on each cell's own clock
    offsets: Spans | None = None  # of those clocks from UTC
    zone: str | None = None  # if the cells declare one, and do not merely show offsets
    day_first: bool | None = None


@dataclass(frozen=True)
class Clock:
    """How a column tells the time. Dates count from 1970, by the wall clock of their zone."""

    kind: str  # "dates", "durations" or "times of day"
    zone: str | None = None
    day_first: bool | None = None  # in text such as 03/04/2024, if there was any
    # If the zone was only inferred from offsets: the first and last day, in UTC, that showed it.
    seen: tuple[float, float] | None = None

    @classmethod
    def of(cls, column: Column) -> "Clock":
        times = _times_in(column, None)
        if times.offsets is None or times.zone:
            return cls(times.kind, times.zone, times.day_first)
        moments = times.spans - times.offsets
        seen = float(moments.min() / _DAY), float(moments.max() / _DAY)
        zone = zone_showing(moments, times.offsets) or _LOCAL
        return cls(times.kind, zone, times.day_first, seen)

    def __str__(self) -> str:
        return _described(self.kind, self.zone)

    def read(self, column: Column) -> Floats:
        times = _times_in(column, self.day_first)
        if not len(times.spans):
            return np.full(len(times.places), np.nan)
        if (found := _described(times.kind, times.offsets is not None)) != str(self):
            problem = f"{column} holds {found}, but held {self} in training."
            raise UnreadableError(problem, "Give it the type that it had then.")
        if self.zone == _LOCAL and times.zone == "UTC":
            problem = f"{column} is in UTC, but held the local times of several zones in training."
            raise UnreadableError(problem, "Read it as text, which keeps each row's offset.")
        return np.append(self._on_this_clock(times) / _DAY, np.nan)[times.places]

    def _on_this_clock(self, times: _Times) -> Spans:
        if self.zone in (None, _LOCAL, times.zone) or times.offsets is None:
            return times.spans
        moments = times.spans - times.offsets
        ours, theirs = offsets_in(zone := zone_named(self.zone), moments), times.offsets
        if self.seen:
            # A change of an hour that training could not show is daylight saving.
            is_unseen = (moments / _DAY < self.seen[0]) | (moments / _DAY > self.seen[1])
            is_local = ours.astype(bool) & theirs.astype(bool)
            # An offset of zero is that of UTC, unless both are those of Greenwich's own clock.
            trained = (np.linspace(*self.seen, 50) * 86400).astype("m8[s]").astype("m8[us]")
            if (offsets_in(_GREENWICH, trained) == offsets_in(zone, trained)).all():
                is_local |= offsets_in(_GREENWICH, moments) == theirs
            ours = np.where(is_unseen & is_local & (abs(ours - theirs) <= _HOUR), theirs, ours)
        return moments + ours

    def values(self, days: Floats, *, with_zone: bool = False) -> NDArray[Any]:
        """Reverse `read`, to the second."""
        spans = [dt.timedelta(0, min(round(each * 86400), _LAST_SECOND)) for each in days]
        if self.kind == "durations":
            return np.fromiter(spans, dtype=object)
        start = _EPOCH
        if with_zone and self.zone:
            start = start.replace(tzinfo=dt.UTC if self.zone == _LOCAL else zone_named(self.zone))
        moments = (start + span for span in spans)
        is_dated = self.kind == "dates"
        return np.fromiter((each if is_dated else each.time() for each in moments), dtype=object)


def _described(kind: str, has_zone: object) -> str:
    return f"{kind} with a time zone" if has_zone else kind


def as_time(value: Any) -> Any:
    """Return a datetime, a time or a timedelta, to the microsecond; or None for anything else."""
    if isinstance(value, dt.datetime | dt.time | dt.timedelta):
        return value
    if isinstance(value, np.timedelta64):
        return value.astype("m8[us]").item()
    if isinstance(value, dt.date | np.datetime64):
        return np.array(value, "M8[us]").item()
    return value.to_timestamp() if hasattr(value, "to_timestamp") else None  # a pandas.Period


def _times_in(column: Column, day_first: bool | None) -> _Times:
    data = column.data
    if column.has_time_dtype:
        cells = data if isinstance(data, np.ndarray) else data.to_numpy()  # which is in UTC
        if cells.dtype.kind in "mM":
            return _of_array(cells, data.min() if getattr(data.dtype, "time_zone", None) else None)
    values, places = column.distinct
    if any(getattr(value, "tzinfo", None) for value in values):
        # One moment on two clocks is one distinct value, but two times.
        values = [cell for cell, place in zip(column.objects(), places, strict=True) if place >= 0]
        places = np.where(places < 0, -1, np.cumsum(places >= 0) - 1)
    texts = [value for value in values if isinstance(value, str)]
    try:
        parsed, day_first = parsed_times(texts, day_first)
    except (ValueError, OverflowError) as error:
        problem = f"{column} looks like dates or times, such as {texts[0]!r}, but: {error}."
        raise UnreadableError(problem, _CONVERT) from None
    by_text = dict(zip(texts, parsed, strict=True))
    times = [as_time(by_text.get(value, value)) for value in values]
    if others := [value for value, time in zip(values, times, strict=True) if time is None]:
        raise UnreadableError(f"{column} should hold times, but holds {others[0]!r}.", _CONVERT)
    read = _of_objects(column, times, places)
    is_offset = any(text.rstrip().endswith("+00:00") for text in texts)  # which declares no zone
    return read._replace(day_first=day_first, zone=None if is_offset else read.zone)


def _of_array(cells: NDArray[Any], zoned_example: Any) -> _Times:
    is_gap, is_dated = np.isnat(cells), cells.dtype.kind == "M"
    places = np.where(is_gap, -1, np.cumsum(~is_gap) - 1)
    spans = cells[~is_gap].astype(f"{cells.dtype.kind}8[us]").view("m8[us]")
    if zoned_example is None or not len(spans):
        return _Times("dates" if is_dated else "durations", places, spans)
    offsets = offsets_in(zoned_example.tzinfo, spans)
    return _Times("dates", places, spans + offsets, offsets, name_of(zoned_example.tzinfo))


def _of_objects(column: Column, times: list[Any], places: NDArray[np.intp]) -> _Times:
    def kind_of(time: Any) -> tuple[str, bool]:
        if isinstance(time, dt.datetime):
            return "dates", time.tzinfo is not None
        return "durations" if isinstance(time, dt.timedelta) else "times of day", False

    if len(kinds := sorted(set(map(kind_of, times)))) > 1:
        problem = f"{column} mixes {' and '.join(_described(*each) for each in kinds)}."
        raise UnreadableError(problem, "Keep to one kind.")
    kind, has_zone = kinds[0] if kinds else ("dates", False)
    if kind == "durations":
        return _Times(kind, places, np.array(times, "m8[us]"))
    if kind == "times of day":
        times = [dt.datetime.combine(_EPOCH, time) for time in times]
    spans = np.array([time.replace(tzinfo=None) for time in times], "M8[us]").view("m8[us]")
    if not has_zone:
        return _Times(kind, places, spans)
    names = {name_of(zone) for zone in {id(time.tzinfo): time.tzinfo for time in times}.values()}
    zone = names.pop() if len(names) == 1 else None
    offsets = np.array([time.utcoffset() for time in times], "m8[us]")
    return _Times(kind, places, spans, offsets, zone if zone and zone[0] not in "+-" else None)
