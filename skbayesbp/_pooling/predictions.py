"""A pool's predictions at some rows, from those of its members."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._model.predictions import (
    ClassPredictions,
    ClassSpread,
    NumericPredictions,
    Predictions,
)
from skbayesbp.distributions._mixtures import Mixture, blend, blend_logs, disagreement

Member = TypeVar("Member", bound=Predictions)


@dataclass(frozen=True)
class _Pooled(Generic[Member]):
    weights: Floats
    # One after another, since each one that is a Pipeline makes its own copy of the rows.
    members: Callable[[], Iterator[Member]]

    def grouped(self, groups: Any) -> Any:
        return replace(self, members=lambda: (each.grouped(groups) for each in self.members()))

    def novelty(self) -> Floats:
        return blend(self.weights, (member.novelty() for member in self.members()))

    def functions(self, n_samples: int, random: np.random.RandomState) -> Floats:
        return self._drawn(lambda each, *given: each.functions(*given), n_samples, random)

    def _drawn(
        self, draw: Callable[..., Floats], n_samples: int, random: np.random.RandomState
    ) -> Floats:
        # All choices are made before the rows are looked at, so a seed gives the same functions.
        sources = random.choice(len(self.weights), n_samples, p=self.weights)
        seeds = random.randint(2**31, size=len(self.weights))
        counts = np.bincount(sources, minlength=len(self.weights))
        draws = [
            draw(member, count, np.random.RandomState(seed))
            for member, count, seed in zip(self.members(), counts, seeds, strict=True)
            if count
        ]
        return np.concatenate(draws, axis=-1)[..., sources.argsort(kind="stable").argsort()]


class PooledNumbers(_Pooled[NumericPredictions]):
    def exposed(self, exposure: Any) -> "PooledNumbers":
        return PooledNumbers(self.weights, lambda: (m.exposed(exposure) for m in self.members()))

    def mean(self) -> Floats:
        return blend(self.weights, (member.mean() for member in self.members()))

    def law(self, order: int = 1) -> Mixture:
        return Mixture(self.weights, [member.law(order) for member in self.members()])

    def covariance(self) -> Floats:
        means = [member.mean() for member in self.members()]
        offsets = np.array(means) - blend(self.weights, means)
        within = blend(self.weights, (member.covariance() for member in self.members()))
        return within + blend(self.weights, (offset[:, None] * offset for offset in offsets))

    def sample(self, n_samples: int, random: np.random.RandomState, noise: bool) -> Floats:
        return self._drawn(lambda each, *given: each.sample(*given, noise), n_samples, random)

    def gradient(self) -> Floats:
        return blend(self.weights, (member.gradient() for member in self.members()))


class PooledClasses(_Pooled[ClassPredictions]):
    def log_proba(self) -> Floats:
        logs = (member.log_proba() for member in self.members())
        return np.minimum(blend_logs(self.weights, logs), 0.0)

    def sample(self, n_samples: int, random: np.random.RandomState) -> Floats:
        return self._drawn(lambda each, *given: each.sample(*given), n_samples, random)

    def spread(self) -> ClassSpread:
        own = [member.spread() for member in self.members()]
        mean = ClassSpread(*(blend(self.weights, parts) for parts in zip(*own, strict=True)))
        between = disagreement(self.weights, [spread.proba for spread in own])
        return mean._replace(between_variance=mean.between_variance + between)

    def second_order_proba(self) -> Floats:
        return blend(self.weights, (member.second_order_proba() for member in self.members()))
