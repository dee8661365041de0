"""Predictive distributions that are mixtures, over a pool or over a row's completions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._noisy_function import Distribution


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

    def brackets(self, levels: Floats) -> tuple[Floats, Floats]:
        low, high = self.members[0].brackets(levels)
        for member in self.members[1:]:
            own_low, own_high = member.brackets(levels)
            low, high = np.minimum(low, own_low), np.maximum(high, own_high)
        return low, high


@dataclass(frozen=True)
class OverCompletions:
    """A `Distribution` of rows, from that of their completions."""

    completions: Distribution
    segments: Segments

    @property
    def mean(self) -> Floats:
        return self.segments.mean(self.completions.mean)

    @property
    def variance_parts(self) -> dict[str, Floats]:
        own = self.completions.variance_parts
        parts = {name: self.segments.mean(part) for name, part in own.items()}
        # No amount of training data would tell what is in a row's gaps.
        parts["aleatoric"] = parts["aleatoric"] + self.segments.variance(self.completions.mean)
        return parts

    def log_density(self, y: Floats, y_std: Floats) -> Floats:
        repeat = self.segments.repeat
        return self.segments.log_mean(self.completions.log_density(repeat(y), repeat(y_std)))

    def cdf(self, values: Floats, cells: Integers) -> Floats:
        n_targets = self._n_targets
        rows, targets = np.divmod(cells.ravel(), n_targets)
        segments, positions = self.segments.select(rows)
        inner_cells = positions * n_targets + segments.repeat(targets)
        below = self.completions.cdf(segments.repeat(values.ravel()), inner_cells)
        return segments.mean(below).reshape(values.shape)

    def brackets(self, levels: Floats) -> tuple[Floats, Floats]:
        low, high = self.completions.brackets(levels)
        return self.segments.reduce(np.minimum, low), self.segments.reduce(np.maximum, high)

    @cached_property
    def _n_targets(self) -> int:
        return int(self.completions.mean.shape[1])


def over_completions(completions: Distribution, segments: Segments) -> Distribution:
    return completions if segments.is_trivial else OverCompletions(completions, segments)
