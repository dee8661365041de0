"""Draw a curve and its bands along an axis of numbers, times or levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp.plot._display import plain

_MOST_LEVEL_LABELS = 10  # that fit side by side


def is_continuous(grid: NDArray[Any]) -> bool:
    return grid.dtype.kind in "fM" and len(grid) > 2


def on_axis(values: NDArray[Any]) -> Any:
    return [*map(plain, values)] if values.dtype.kind == "U" else values


def draw_band(ax: Any, grid: NDArray[Any], band: Floats, label: str, alpha: float) -> None:
    style = {"color": "C0", "alpha": alpha, "label": label}
    if is_continuous(grid):
        ax.fill_between(grid, *np.transpose(band), linewidth=0, **style)
    else:
        ax.vlines(on_axis(grid), *np.transpose(band), linewidth=min(14, 200 / len(grid)), **style)


def draw_curve(ax: Any, grid: NDArray[Any], mean: Floats, labels: tuple[str, str]) -> None:
    ax.plot(on_axis(grid), mean, "-" if is_continuous(grid) else "o", color="C0")
    ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))
    if grid.dtype.kind == "M" or (grid.dtype.kind == "U" and len(grid) > _MOST_LEVEL_LABELS):
        ax.tick_params(axis="x", labelrotation=90, labelsize="small")
    elif grid.dtype.kind == "f" and not is_continuous(grid):
        ax.set_xticks(grid)
    ax.margins(x=0 if is_continuous(grid) else 0.5 / len(grid))
