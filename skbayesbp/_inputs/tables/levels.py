"""The levels of a category, and which of them a cell holds."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.tables.columns import Column, is_number

# Up to here each level is an input, and can interact with the others. More would multiply a
# network's weights, so each gets one effect instead, which is looked up.
MOST_DUMMIES = 64
RESPELLED = "They are kept apart. To merge them, apply .str.strip().str.lower()."


def level_counts(column: Column, weights: Floats) -> dict[Any, float]:
    """Count the rows of each value. A weight below one is no reason to think a level rare."""
    values, codes = column.distinct
    copies = np.where(weights > 0, np.maximum(weights, 1), 0)
    counts = np.bincount(codes + 1, copies, len(values) + 1)[1:]
    return {value: count for value, count in zip(values, counts.tolist(), strict=True) if count}


def sorted_levels(values: Sequence[Any]) -> tuple[Any, ...]:
    """A value that also occurs as text, as 1 beside "1", is one level with it."""
    texts = {_meaning(value) for value in values if isinstance(value, str)}
    kept = (value for value in values if isinstance(value, str) or _meaning(value) not in texts)
    return plain_levels(sorted(kept, key=lambda v: (False, v) if is_number(v) else (True, str(v))))


def plain_levels(values: Iterable[Any]) -> tuple[Any, ...]:
    """Replace pandas' own times by Python's equal ones, which skops can save."""

    def plain(value: Any) -> Any:
        if hasattr(value, "to_pydatetime") and not value.nanosecond:
            return value.to_pydatetime()
        is_span = hasattr(value, "to_pytimedelta") and not value.nanoseconds
        return value.to_pytimedelta() if is_span else value

    return tuple(map(plain, values))


def positions_among(levels: Sequence[Any], values: Sequence[Any]) -> Integers:
    """Return where each value stands among `levels`, or -1.

    A reader gives 2 or "2" by what else a file's column holds, so text matches what it spells.
    """
    exact = {level: position for position, level in enumerate(levels)}
    positions = np.array([exact.get(value, -1) for value in values], dtype=np.intp)
    if len(unmatched := np.flatnonzero(positions < 0)):
        by_meaning = defaultdict(list)
        for level, position in exact.items():
            by_meaning[isinstance(level, str), _meaning(level)].append(position)
        for i in unmatched.tolist():
            alike = by_meaning[not isinstance(values[i], str), _meaning(values[i])]
            positions[i] = alike[0] if len(alike) == 1 else -1
    return positions


def _meaning(value: Any) -> Hashable:
    text = str(value).strip()
    try:
        return number if (number := Decimal(text)).is_finite() else text
    except InvalidOperation:
        return text.lower() if text.lower() in ("true", "false") else text


def plain_spelling(level: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(level)).split()).casefold().rstrip(".")


def respellings(levels: Iterable[Any]) -> list[Any]:
    """Return the first set of levels that differ only in case, spaces or encoding, if any."""
    spellings = defaultdict(list)
    for level in levels:
        spellings[plain_spelling(level)].append(level)
    return next((group for group in spellings.values() if len(group) > 1), [])
