"""A time zone is an IANA name or an offset such as "+02:00", whichever library it came from."""

import datetime as dt
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

Spans = NDArray[np.timedelta64]  # in microseconds; moments count from 1970

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
# Clocks change on the quarter hour, and Python has no room for an offset at its calendar's ends.
_STEP = np.timedelta64(15, "m")
_ENDS = np.array(["0001-01-03", "9999-12-29"], "M8[us]") - np.datetime64(0, "us")


def name_of(zone: Any) -> str | None:
    """Return the name of a `tzinfo`, unless it has changing offsets and no name."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(dt.timezone(offset)).removeprefix("UTC") or "UTC"
    return getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's


def zone_named(name: str) -> dt.tzinfo:
    return (name[0] in "+-" and dt.datetime.strptime(name, "%z").tzinfo) or ZoneInfo(name)


def offsets_in(zone: dt.tzinfo, moments: Spans) -> Spans:
    steps, places = np.unique(moments.clip(*_ENDS) // _STEP, return_inverse=True)
    offsets = [(_EPOCH + each).astimezone(zone).utcoffset() for each in (steps * _STEP).tolist()]
    return np.array(offsets, "m8[us]")[places]


def zone_showing(moments: Spans, offsets: Spans) -> str | None:
    """Return a zone that has these offsets at these moments, if there is one."""
    if (offsets == offsets[0]).all():
        return name_of(dt.timezone(offsets[0].item()))
    order = moments.argsort()
    changes = np.flatnonzero(np.diff(offsets[order]))
    telling = order[np.concatenate([changes, changes + 1, [0, -1]])]
    for name in sorted(available_timezones()):
        tests = (telling[:2], telling, order)  # the cheapest first
        if all((offsets_in(ZoneInfo(name), moments[i]) == offsets[i]).all() for i in tests):
            return name
    return None
