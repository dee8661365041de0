"""The predictive distribution of a pool: a mixture, not a Gaussian fitted to one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import logsumexp

from skbayesbp._backend import Floats, Integers
from skbayesbp._inference.predictive import Distribution

_NO_SIGN_CHANGE = -1  # a status of find_root


def blend(weights: Floats, values: Iterable[Floats]) -> Floats:
    """Return the weighted sum of one array per member."""
    return np.asarray(sum(weight * value for weight, value in zip(weights, values, strict=True)))


def blend_logs(weights: Floats, logs: Iterable[Floats]) -> Floats:
    """Return the log of `blend` of the exponentials."""
    return np.asarray(logsumexp(np.stack(list(logs), axis=-1) + np.log(weights), axis=-1))


def disagreement(weights: Floats, means: Sequence[Floats]) -> Floats:
    """Return the variance of the members' means."""
    centre = blend(weights, means)
    return blend(weights, ((mean - centre) ** 2 for mean in means))


@dataclass(frozen=True)
class Mixture:
    """A `Distribution` that draws from each of `members` with its weight."""

    weights: Floats
    members: Sequence[Distribution]

    @property
    def mean(self) -> Floats:
        return blend(self.weights, (member.mean for member in self.members))

    @property
    def variance_parts(self) -> dict[str, Floats]:
        own = [member.variance_parts for member in self.members]
        parts = {name: blend(self.weights, (each[name] for each in own)) for name in own[0]}
        parts["between"] += disagreement(self.weights, [member.mean for member in self.members])
        return parts

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        return blend_logs(self.weights, (member.log_density(y, y_std) for member in self.members))

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        return blend(self.weights, (member.cdf(values, cells) for member in self.members))

    def quantiles(self, levels: Floats) -> Floats:
        # The mixture's quantile lies between the lowest and the highest of its members'.
        low = high = self.members[0].quantiles(levels)
        for member in self.members[1:]:
            own = member.quantiles(levels)
            low, high = np.minimum(low, own), np.maximum(high, own)

        def excess(values: Floats, cells: Floats, levels: Floats) -> Floats:
            return self.cdf(values, cells.astype(np.intp)) - levels

        cells = np.arange(low[..., 0].size).reshape(*low.shape[:2], 1)
        found = find_root(excess, (low, high), args=(cells, levels), tolerances={"fatol": 1e-14})
        # Rounding can put the root just outside the bracket; it is then the nearer end.
        nearer_end = np.where(
            np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket
        )
        return np.asarray(np.where(found.status == _NO_SIGN_CHANGE, nearer_end, found.x))
