"""The inputs along which groups differ, and the factors that give each its own line or curve."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from skbayesbp._core.backend import Floats, Integers

# A term is offered to the evidence if the groups differ in it at this level.
_SIGNIFICANCE, _MOST_TERMS = 1e-3, 4
_N_STEPS = 10  # of a random walk


@dataclass(frozen=True)
class Slope:
    """A line through the `pivot`; with knots, a random walk from there, in straight steps."""

    input: int
    pivot: float  # where the groups' levels and slopes are uncorrelated
    scale: float  # that gives the factors a total mean square of 1
    knots: Floats | None

    @property
    def n_factors(self) -> int:
        return 1 if self.knots is None else len(self.knots)

    def factors(self, values: Floats) -> Floats:
        if (knots := self.knots) is None:
            return (values[:, None] - self.pivot) / self.scale
        ends = knots[:-1], knots[1:]
        steps = (values[:, None].clip(*ends) - np.clip(self.pivot, *ends)) / np.sqrt(np.diff(knots))
        # Beyond the training rows the walk goes on, by a step that none of them has seen.
        beyond = np.sqrt(np.abs(values - values.clip(knots[0], knots[-1])))
        return np.asarray(np.column_stack([steps, beyond]) / self.scale)


def slopes_for(
    inputs: Floats, offered: Integers, codes: Integers, y: Floats, counts: Floats
) -> tuple[Slope, ...]:
    """Return the lines and curves in which groups clearly differ, by F tests on a linear fit."""
    shares = counts / counts.mean()

    def group_means(values: Floats) -> Floats:
        return np.asarray(
            np.bincount(codes, shares * values) / np.bincount(codes, shares).clip(1e-300)
        )

    def within(values: Floats) -> Floats:
        return np.asarray((values - group_means(values)[codes]) * np.sqrt(shares))

    terms = {
        (j, n): own for j in offered.tolist() for n, own in _powers(inputs[:, j], shares).items()
    }
    columns = np.column_stack([np.ones(len(y)), inputs, *terms.values()])
    errors, rank = _residuals(np.column_stack([*map(within, columns.T)]), within(y))
    chosen = _differing({key: within(own) for key, own in terms.items()}, errors, codes, rank)
    levels = group_means(
        _residuals(columns * np.sqrt(shares)[:, None], y * np.sqrt(shares))[0] / np.sqrt(shares)
    )

    slopes = []
    for j in sorted({j for j, _ in chosen}):
        values = inputs[:, j]
        pivot = np.average(values, weights=shares) - _level_per_slope(
            levels, within(values), errors, codes
        )
        knots = np.unique(np.quantile(values, np.linspace(0, 1, _N_STEPS + 1), method="nearest"))
        for own in (None, knots)[: 1 + ((j, 2) in chosen)]:
            sizes = (Slope(j, pivot, 1.0, own).factors(values) ** 2).sum(axis=1)
            slopes.append(
                Slope(j, float(pivot), float(np.average(sizes, weights=shares) ** 0.5), own)
            )
    return tuple(slopes)


def _level_per_slope(levels: Floats, values: Floats, errors: Floats, codes: Integers) -> float:
    """Regress the groups' levels on their slopes, allowing for the noise in those."""
    sums, squares = (np.bincount(codes, values * each) for each in (errors, values))
    explained, n_slopes = (sums**2 / (squares + 1e-12)).sum(), np.count_nonzero(squares > 1e-12)
    noise = n_slopes * (errors @ errors - explained) / max(len(errors) - 2 * n_slopes, 1)
    return float(levels @ sums / max(explained - noise, explained / 2))


def _powers(values: Floats, shares: Floats) -> dict[int, Floats]:
    """Return the line and the parabola that are orthogonal over the rows, if there are such."""
    roots, n_powers = np.sqrt(shares)[:, None], min(len(np.unique(values)), 3)
    basis = np.linalg.qr(np.vander(values, n_powers, increasing=True) * roots)[0] / roots
    return {n: basis[:, n] * len(values) ** 0.5 for n in range(1, n_powers)}


def _residuals(design: Floats, y: Floats) -> tuple[Floats, int]:
    fit, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
    return y - design @ fit, int(rank)


def _differing(
    terms: dict[tuple[int, int], Floats], errors: Floats, codes: Integers, rank: int
) -> list[tuple[int, int]]:
    """Choose terms in turn, each on the errors that those before it leave."""
    chosen: list[tuple[int, int]] = []
    freedom = len(errors) - len(np.unique(codes)) - rank
    while terms and len(chosen) < _MOST_TERMS:
        tests = {key: _own_slopes(each, errors, codes, freedom) for key, each in terms.items()}
        best = min(tests, key=lambda key: tests[key][0])
        if not tests[best][0] < np.log(_SIGNIFICANCE):
            break
        _, errors, freedom = tests[best]
        chosen.append(best)
        del terms[best]
    return chosen


def _own_slopes(
    values: Floats, errors: Floats, codes: Integers, freedom: int
) -> tuple[float, Floats, int]:
    """Give each group its own slope; return the log p-value, the errors, and their freedom."""
    squares = np.bincount(codes, values**2)
    varies = squares > 1e-12 * np.bincount(codes)
    slopes = np.bincount(codes, values * errors) / np.where(varies, squares, np.inf)
    after, n_slopes = errors - slopes[codes] * values, int(varies.sum()) - 1
    if min(n_slopes, freedom - n_slopes) < 1 or not after.any():
        return 0.0, errors, freedom
    ratio = (errors @ errors / (after @ after) - 1) * (freedom - n_slopes) / n_slopes
    return float(stats.f.logsf(ratio, n_slopes, freedom - n_slopes)), after, freedom - n_slopes
