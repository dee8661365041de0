"""Read format 2 as the data of format 3. What is written here about format 2 never changes."""

import re
from typing import Any

from skbayesbp._inputs.tables.labels import plain_label
from skbayesbp._saving.format_3 import ABSENT, TAG, is_absent

_TARGETS = ("reals", "positives", "counts", "amounts", "shares", "heaped")


def read(fields: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's fields, given those that it had in format 2."""
    new = {name: _data(each) for name, each in fields.items()}
    if "output" in new:
        new["class_order"] = None
    if "coefs_" in new:
        new |= {"_target_names": dict(ABSENT), "_weight_unit": dict(ABSENT)}
    if "param_grid" in new:
        new["keep_rows"] = False
    if "masses_" in new:
        new["_is_censored"] = new["masses_"] if is_absent(new["masses_"]) else False
    for levels in new["categories_"] if isinstance(new.get("categories_"), list) else ():
        if isinstance(levels, dict):
            levels["items"] = [*map(plain_label, levels["items"])]
    return new


def _data(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_data, value))
    if type(value) is not dict:
        return value
    data = {key: _data(each) for key, each in value.items()}
    match data:
        case {"__skbayesbp__": "schema", "names": names, "levels": levels}:
            data["names"] = _plain(names)
            data["levels"] = {j: _plain(own) for j, own in levels.items()}
        case {"__skbayesbp__": "groups"}:
            own = {
                "name": "groups",
                "levels": _plain(data.pop("levels")),
                "n_effects": data.pop("n_effects"),
            }
            data["groupings"] = ({TAG: "grouping"} | own,)
        case {"__skbayesbp__": "gaussian likelihood" | "additive likelihood"}:
            data["correlation"] = None
        case {"__skbayesbp__": "effects curvature"}:
            data |= {"shared": None, "spread": None}
        case {"__skbayesbp__": "clock", "zone": zone}:
            data |= {"zone": zone and re.sub(r"^UTC(?=[-+])", "", zone), "seen": None}
        case {"__skbayesbp__": "row scores"}:
            data["skill"] = None
        case {"__skbayesbp__": "pool"}:
            data["network"] = None
        case {"__skbayesbp__": "fitted model" | "sampled model"}:
            data["sketch"] = None
    return data | {"log_cells": {}} if data.get(TAG) in _TARGETS else data


def _plain(labels: tuple[Any, ...]) -> tuple[Any, ...]:
    """Format 2 kept the user's own objects."""
    return tuple(map(plain_label, labels))
