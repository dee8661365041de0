"""Keep the result of each trial in a file, so that a long run can be stopped and extended."""

import json
from collections.abc import Callable, Iterable
from inspect import signature
from pathlib import Path

import pandas as pd


def recorded(trial: Callable[..., dict], cases: Iterable[tuple], path: Path | None) -> pd.DataFrame:
    """Return a row for each case, with the arguments of `trial` and the figures that it gives."""
    names, rows = list(signature(trial).parameters), []
    lines = path.read_text().splitlines() if path and path.exists() else []
    known = {tuple(row[name] for name in names): row for row in map(json.loads, lines)}
    for case in cases:
        if (row := known.get(case)) is None:
            row = dict(zip(names, case, strict=True))
            row |= {key: float(value) for key, value in trial(*case).items()}
            if path:
                with path.open("a") as file:
                    print(json.dumps(row), file=file)
        rows.append(row)
    return pd.DataFrame(rows)
