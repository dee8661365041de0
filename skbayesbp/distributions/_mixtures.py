"""Mixtures of laws: over the members of a pool, and over the completions of a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp.distributions._law import Law, Variances, log_sum


def blend(weights: Floats, values: Iterable[Floats]) -> Floats:
    """Return the weighted sum of one array per member."""
    return np.asarray(sum(weight * value for weight, value in zip(weights, values, strict=True)))


def blend_logs(weights: Floats, logs: Iterable[Floats]) -> Floats:
    """Return the log of `blend` of the exponentials."""
    terms = np.array([each + log for each, log in zip(logs, np.log(weights), strict=True)])
    return log_sum(terms.reshape(len(terms), -1).T).reshape(terms.shape[1:])


def disagreement(weights: Floats, means: Sequence[Floats]) -> Floats:
    """Return the variance of the members' means."""
    centre = blend(weights, means)
    return blend(weights, ((mean - centre) ** 2 for mean in means))


@dataclass(frozen=True)
class Mixture(Law):
    """Draws from each of `members` with its weight."""

    weights: Floats
    members: Sequence[Law]

    @property
    def is_discrete(self) -> bool:
        return all(member.is_discrete for member in self.members)

    @property
    def atoms(self) -> tuple[float, ...]:
        return self.members[0].atoms  # a pool's members have the same ones

    @cached_property
    def mean(self) -> Floats:
        return blend(self.weights, (member.mean for member in self.members))

    @property
    def variances(self) -> Variances:
        by_part = zip(*(member.variances for member in self.members), strict=True)
        parts = Variances(*(blend(self.weights, part) for part in by_part))
        between = disagreement(self.weights, [member.mean for member in self.members])
        return parts._replace(between=parts.between + between)

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        return blend_logs(self.weights, (each.log_density(values, cells) for each in self.members))

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        return blend_logs(self.weights, (each.joint_log_density(y, y_std) for each in self.members))

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        return blend(self.weights, (each.tail(values, cells, side) for each in self.members))

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        lows, highs = zip(*(each.brackets(scores, cells) for each in self.members), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        sources = random.choice(len(self.weights), len(rows), p=self.weights)
        draws = np.empty((len(rows), self.mean.shape[1]))
        for source in np.unique(sources):
            draws[sources == source] = self.members[source].draw(rows[sources == source], random)
        return draws


class OverDraws(Mixture):
    """The members are draws from one model's posterior."""

    @property
    def variances(self) -> Variances:
        aleatoric, within, between = super().variances
        return Variances(aleatoric, within + between, np.zeros_like(between))


@dataclass(frozen=True)
class OverCompletions(Law):
    """The law of rows, from that of their completions."""

    completions: Law
    segments: Segments

    @property
    def is_discrete(self) -> bool:
        return self.completions.is_discrete

    @property
    def atoms(self) -> tuple[float, ...]:
        return self.completions.atoms

    @cached_property
    def mean(self) -> Floats:
        return self.segments.mean(self.completions.mean)

    @property
    def variances(self) -> Variances:
        parts = Variances(*map(self.segments.mean, self.completions.variances))
        # No amount of training data would tell what is in a row's gaps.
        hidden = self.segments.variance(self.completions.mean)
        return parts._replace(aleatoric=parts.aleatoric + hidden)

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        own, inner = self._completions_of(cells)
        return own.log_mean(self.completions.log_density(own.repeat(values), inner))

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        repeat = self.segments.repeat
        return self.segments.log_mean(self.completions.joint_log_density(repeat(y), repeat(y_std)))

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        own, inner = self._completions_of(cells)
        return own.mean(self.completions.tail(own.repeat(values), inner, side))

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        own, inner = self._completions_of(cells)
        low, high = self.completions.brackets(own.repeat(scores), inner)
        return own.reduce(np.minimum, low), own.reduce(np.maximum, high)

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        chosen = self.segments.choose(rows, random.uniform(size=len(rows)))
        return self.completions.draw(chosen, random)

    def _completions_of(self, cells: Integers) -> tuple[Segments, Integers]:
        n_targets = self.mean.shape[1]
        rows, targets = np.divmod(cells, n_targets)
        own, positions = self.segments.select(rows)
        return own, positions * n_targets + own.repeat(targets)


def over_completions(completions: Law, segments: Segments) -> Law:
    return completions if segments.is_trivial else OverCompletions(completions, segments)
