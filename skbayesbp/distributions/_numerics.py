"""Quantiles and the CRPS of any law, from its tails."""

import numpy as np
from scipy import special
from scipy.optimize.elementwise import find_root

from skbayesbp._core.backend import Floats, Integers
from skbayesbp.distributions._law import Law

_NO_SIGN_CHANGE = -1  # a status of find_root
_FARTHEST_SCORE = 40.0  # beyond it, a normal tail underflows
_UNDERFLOW, _SLOPE_STEP = 1e-290, 1e-6
# The CRPS is summed over panels between these quantiles, so that it follows any shape.
_KNOT_SCORES = np.linspace(-5, 5, 31)
_RULE, _FINE_RULE = map(special.roots_sh_legendre, (4, 16))


def quantiles(law: Law, levels: Floats, cells: Integers, *, from_above: bool = False) -> Floats:
    """Return the least values at which the cdf rises to `levels`, or the sf falls to them."""
    # Each is found in its nearer tail, whose small probabilities keep their precision.
    found, sides = np.empty(len(levels)), np.where((levels > 0.5) != from_above, 1, -1)
    if (is_end := levels % 1 == 0).any():
        ends = law.brackets(sides[is_end] * np.inf, cells[is_end])
        found[is_end] = np.where(sides[is_end] < 0, *ends)
    for side in np.unique(sides[~is_end]).tolist():
        own = (sides == side) & ~is_end
        tails = np.minimum(levels[own], 1 - levels[own])
        low, high = law.brackets(-side * special.ndtri(tails), cells[own])
        for atom in () if law.is_discrete else law.atoms:  # interpolation cannot cross a jump
            under, at = (
                side * (tails - law.tail(np.full(len(tails), value), cells[own], side)) >= 0
                for value in (np.nextafter(atom, -np.inf), atom)
            )
            low = np.where(under, low, np.maximum(low, atom))
            high = np.where(at, np.minimum(high, atom), high)
        is_open = low < high
        if is_open.any():
            search = _bisect if law.is_discrete else _interpolate
            low[is_open] = search(
                law, tails[is_open], cells[own][is_open], side, low[is_open], high[is_open]
            )
        found[own] = low
    return found


def _interpolate(
    law: Law, tails: Floats, cells: Integers, side: int, low: Floats, high: Floats
) -> Floats:
    def excess(values: Floats, cells: Floats, scores: Floats) -> Floats:
        """In normal scores a tail is nearly straight, so that a few steps find the root."""
        own = special.ndtri(law.tail(values, cells.astype(np.intp), side).clip(0, 1))
        return np.asarray(own.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE) - scores)

    arguments = cells, special.ndtri(tails)
    found = find_root(excess, (low, high), args=arguments, tolerances={"fatol": 1e-12})
    # Rounding can put the root just outside the bracket; it is then the nearer end.
    nearer_end = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket)
    return np.asarray(np.where(found.status == _NO_SIGN_CHANGE, nearer_end, found.x))


def _bisect(
    law: Law, tails: Floats, cells: Integers, side: int, low: Floats, high: Floats
) -> Floats:
    """The quantile is an integer in [low, high]."""
    while len(own := np.flatnonzero(low < high * (1 - 1e-15))):  # far up, floats skip integers
        middle = np.floor((low[own] + high[own]) / 2)
        is_reached = side * (tails[own] - law.tail(middle, cells[own], side)) >= 0
        high[own[is_reached]], low[own[~is_reached]] = middle[is_reached], middle[~is_reached] + 1
    return high


def log_tail(law: Law, values: Floats, cells: Integers, side: int) -> Floats:
    """Return the log of `law.tail`, also where that rounds to 1 or underflows."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        tails, others = (law.tail(values, cells, each).clip(0, 1) for each in (side, -side))
        logs = np.where(tails > 0.5, np.log1p(-others), np.log(tails))
        ends = law.brackets(np.full(len(cells), side * np.inf), cells)[side > 0]
        far = np.flatnonzero(
            (tails < _UNDERFLOW) & np.isfinite(values) & (side * (ends - values) >= 0)
        )
        if len(far):
            # So far out, the log density is nearly straight, and the tail is an exponential's.
            start, own = values[far], cells[far]
            if law.is_discrete:
                start, step = np.floor(start) + (side > 0), np.ones(len(far))
            else:
                step = _SLOPE_STEP * np.fmin(
                    abs(ends[far] - start), abs(start - law.mean.take(own))
                )
            first, second = (law.log_density(start + k * side * step, own) for k in (0, 1))
            fall = -np.expm1(second - first) if law.is_discrete else (first - second) / step
            logs[far] = np.where(fall > 0, first - np.log(fall), logs[far])
    return np.asarray(logs)


def crps(law: Law, values: Floats, cells: Integers) -> Floats:
    """Integrate the squared difference between the cdf and a step at each value."""
    levels = np.tile(special.ndtr(_KNOT_SCORES), len(cells))
    knots = quantiles(law, levels, cells.repeat(len(_KNOT_SCORES))).reshape(len(cells), -1)
    steps = [np.floor(values), np.ceil(values)] if law.is_discrete else []
    steps += [np.full(len(values), atom) for atom in law.atoms]
    knots = np.sort(np.column_stack([knots, values, *steps]))
    # Masses may take most of the knots.
    widths, (nodes, weights) = np.diff(knots), _FINE_RULE if law.atoms else _RULE
    points = knots[:, :-1, None] + widths[..., None] * nodes
    below = law.tail(points.ravel(), cells.repeat(points[0].size), -1).reshape(points.shape)
    errors = below - (points >= values[:, None, None])
    return np.asarray(np.vecdot(errors**2 @ weights, widths))
