"""Three tests of which weights a Gaussian posterior would let go to zero."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from skbayesbp._core.backend import Floats, Integers

# Each takes the weights, their covariance, disjoint sets of them and a confidence level. It
# returns the sets that can go, the cheapest first.
PruningTest = Callable[[Floats, Floats, list[Integers], float], list[Integers]]


def _diagonal(
    weights: Floats, covariance: Floats, sets: list[Integers], confidence: float
) -> list[Integers]:
    """Take the sets that lie within one standard deviation, with the other weights held fixed."""
    hessian = np.linalg.inv(covariance)
    costs = np.array([weights[s] @ hessian[np.ix_(s, s)] @ weights[s] / len(s) for s in sets])
    return [sets[index] for index in np.argsort(costs, kind="stable") if costs[index] < 1]


def _chi2(
    weights: Floats, covariance: Floats, sets: list[Integers], confidence: float
) -> list[Integers]:
    """Go on while the zeroed weights stay inside the whole posterior's confidence region."""
    hessian, pull = np.asarray(np.linalg.inv(covariance), float), np.zeros_like(weights)

    def increases(batch: Integers) -> Floats:
        own = (_blocks(hessian, batch) @ weights[batch][..., None])[..., 0]
        return np.asarray(np.vecdot(weights[batch], own + 2 * pull[batch]))

    def remove(chosen: Integers) -> None:
        pull[:] += hessian[:, chosen] @ weights[chosen]

    limits = np.full(len(weights) + 1, stats.chi2.ppf(confidence, len(weights)))
    return _cheapest_first(sets, increases, remove, limits)


def _wald(
    weights: Floats, covariance: Floats, sets: list[Integers], confidence: float
) -> list[Integers]:
    """Go on while zero is plausible for the removed weights, with the others free to adjust."""
    weights, covariance = weights.copy(), covariance.copy()
    rounding = 1e-12 * np.diag(covariance)  # conditioning can leave nothing more of a variance

    def solve(batch: Integers, values: Floats) -> Floats:
        blocks = _blocks(covariance, batch) + rounding[batch][..., None] * np.eye(batch.shape[-1])
        return np.asarray(np.linalg.solve(blocks, values))

    def increases(batch: Integers) -> Floats:
        own = weights[batch]
        return np.asarray(np.abs(np.vecdot(own, solve(batch, own[..., None])[..., 0])))

    def remove(chosen: Integers) -> None:
        gain = solve(chosen, covariance[chosen]).T
        weights[:] -= gain @ weights[chosen]
        covariance[:] -= gain @ covariance[chosen]

    return _cheapest_first(
        sets, increases, remove, stats.chi2.ppf(confidence, range(len(weights) + 1))
    )


def _blocks(matrix: Floats, batch: Integers) -> Floats:
    return matrix[batch[..., :, None], batch[..., None, :]]


def _cheapest_first(
    sets: list[Integers],
    increases: Callable[[Integers], Floats],
    remove: Callable[[Integers], None],
    limits: Floats,
) -> list[Integers]:
    """Remove sets while the statistic is within its limit for that many removed weights."""
    batches = [np.array([s for s in sets if len(s) == size]) for size in set(map(len, sets))]
    removed: list[Integers] = []
    statistic, n_removed = 0.0, 0
    while batches := [batch for batch in batches if len(batch)]:
        costs = [increases(batch) for batch in batches]
        best = int(np.argmin([each.min() for each in costs]))
        index = costs[best].argmin()
        chosen = batches[best][index]
        statistic, n_removed = statistic + costs[best][index], n_removed + len(chosen)
        if not statistic <= limits[n_removed]:
            break
        remove(chosen)
        removed.append(chosen)
        batches[best] = np.delete(batches[best], index, axis=0)
    return removed


TESTS: dict[str, PruningTest] = {"diagonal": _diagonal, "chi2": _chi2, "wald": _wald}
