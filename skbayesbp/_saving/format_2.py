"""Read format 2 as the data of format 3. What is written here about format 2 never changes."""

import re
from math import log
from typing import Any

import numpy as np

from skbayesbp._inputs.tables.labels import plain_label
from skbayesbp._saving.format_3 import ABSENT, TAG, from_data, is_absent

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
        case {"__skbayesbp__": str(tag)} if tag.endswith(" likelihood"):
            data = _likelihood(tag.removesuffix(" likelihood"), data)
        case {"__skbayesbp__": "effects curvature"}:
            data |= {"shared": None, "spread": None}
        case {"__skbayesbp__": "clock", "zone": zone}:
            data |= {"zone": zone and re.sub(r"^UTC(?=[-+])", "", zone), "seen": None}
        case {"__skbayesbp__": "row scores"}:
            data["skill"] = None
        case {"__skbayesbp__": "pool"}:
            data["network"] = None
        case {"__skbayesbp__": "fitted model"}:
            data["sketch"] = data["score_root"] = None
        case {"__skbayesbp__": "sampled model", "likelihood": core}:
            while "inner" in core:
                core = core["inner"]
            if core.get("is_coupled", core[TAG] == "dispersed likelihood"):
                data["constants"] = 2 * from_data(data["constants"])  # they were logs of scales
            if "is_coarse" in core:
                core["is_coarse"] = True
            data["sketch"] = data["score_root"] = None
    return data | {"log_cells": {}} if data.get(TAG) in _TARGETS else data


def _likelihood(kind: str, old: dict[str, Any]) -> Any:
    names = {"base", "levels", "level_range", "log_base_rate"} & old.keys()
    old = old | {name: from_data(old[name]) for name in names}  # which may be packed
    match kind:
        case "gaussian":
            return _noise(old["variance"], old["variance_range"], old["mean_over_mode"])
        case "additive":
            density = {TAG: "shaped density", "family": old["family"], "shape": old["shape"]}
            return _likelihood("gaussian", old) | {TAG: old[TAG], "density": density}
        case "heteroscedastic":
            rise = np.inf if old["most_rise"] is None else old["most_rise"]
            kept = {name: old[name] for name in (TAG, "is_cautious", "is_coarse")}
            return old["constant"] | kept | {"variation": _variation(-log(old["floor"]), rise)}
        case "poisson":
            base = old["log_base_rate"]
            own = {TAG: old[TAG], "density": {TAG: "poisson density"}, "base": base}
            return own | {"dispersion": base**0, "dispersion_range": None, "variation": None}
        case "masses":
            return old | {TAG: "switched likelihood", "modes": np.zeros((1, 1))}
        case "mixture":
            modes = old["base"].reshape(-1, len(old["levels"]))
            own = {"inner": _likelihood("dispersed", old), "base": np.zeros(len(modes) - 1)}
            return own | {TAG: "switched likelihood", "modes": modes}
        case "dispersed":
            density, limits = old["density"], old["level_range"]
            new = {
                "dispersion": np.exp(2 * old["levels"]),
                "dispersion_range": None if limits is None else np.exp(2 * limits),
                "variation": None,
            }
            if old["is_varying"]:
                new["variation"] = _variation(old["most_fall"], old["most_rise"])
            if density[TAG] != "shaped density":
                return new | {TAG: old[TAG], "density": density, "base": old["base"]}
            if density["family"] is not None:
                new |= {TAG: "additive likelihood", "density": density}
            return _noise(None, None, None) | new | {"is_coupled": True}
    return old


def _noise(variance: Any, limits: Any, mean_over_mode: float | None) -> dict[str, Any]:
    return {
        TAG: "gaussian likelihood",
        "dispersion": variance,
        "dispersion_range": limits,
        "density": {TAG: "normal density"},
        "base": 0.0,
        "variation": None,
        "mean_over_mode": mean_over_mode,
        "is_coupled": False,
        "correlation": None,
    }


def _variation(most_fall: float, most_rise: float) -> dict[str, Any]:
    ends = {"most_fall": float(most_fall), "most_rise": float(most_rise)}
    return {TAG: "variation", "n_nodes": 3, "surprise": 0.0} | ends


def _plain(labels: tuple[Any, ...]) -> tuple[Any, ...]:
    """Format 2 kept the user's own objects."""
    return tuple(map(plain_label, labels))
