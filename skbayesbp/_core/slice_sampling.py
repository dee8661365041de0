"""Neal's (2003) slice sampler, which needs no tuning."""

from collections.abc import Callable

import numpy as np

from skbayesbp._core.backend import Floats

_MOST_WIDTHS = 20


def slice_step(
    log_density: Callable[[Floats], float], start: Floats, width: float, random: np.random.Generator
) -> Floats:
    """Move each coordinate in turn, so that the density stays invariant."""
    point, height = start, log_density(start)
    for axis in np.eye(len(start)):
        level = height - random.exponential()
        low = -width * random.random()
        high, n_left = low + width, int(random.integers(_MOST_WIDTHS))
        for _ in range(n_left):
            if not log_density(point + low * axis) >= level:
                break
            low -= width
        for _ in range(_MOST_WIDTHS - 1 - n_left):
            if not log_density(point + high * axis) >= level:
                break
            high += width
        shift = random.uniform(low, high)
        while not (height := log_density(point + shift * axis)) >= level and shift:
            low, high = (shift, high) if shift < 0 else (low, shift)
            shift = random.uniform(low, high)
        point = point + shift * axis
    return point
