"""Predict from weighted members, each a network, a Pipeline or another pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._estimators.classifier import ClassificationMethods, ClassSpread
from skbayesbp._estimators.regressor import RegressionMethods
from skbayesbp._meta_estimators.wrappers import (
    PoolsNetworks,
    preprocessing_steps,
    through_pipelines,
)
from skbayesbp._parts.likelihoods.calibration import Calibration
from skbayesbp.distributions._mixtures import Mixture, blend, blend_logs, disagreement


@dataclass(frozen=True)
class _Pool:
    members: list[Any]
    weights: Floats
    correction: Calibration | float | None  # None if any member is itself a pool

    def _each(self, X: ArrayLike) -> Iterator[tuple[Any, Any]]:
        """Yield each member's hooks, with `X` as they expect it."""
        for member in self.members:
            final, inputs = through_pipelines(member, X)
            hooks = final._pool if isinstance(final, PoolsNetworks) else final
            yield (hooks if self.correction is None else hooks._corrected(self.correction)), inputs


class RegressionPool(_Pool, RegressionMethods):
    def _mean(self, X: ArrayLike) -> Floats:
        return blend(self.weights, (member._mean(x) for member, x in self._each(X)))

    def _distribution(self, X: ArrayLike, order: int = 1) -> Mixture:
        members = [member._distribution(x, order) for member, x in self._each(X)]
        return Mixture(self.weights, members)

    def _covariance(self, X: ArrayLike) -> Floats:
        means = [member._mean(x) for member, x in self._each(X)]
        offsets = np.array(means) - blend(self.weights, means)
        within = blend(self.weights, (member._covariance(x) for member, x in self._each(X)))
        return within + blend(self.weights, (offset[:, None] * offset for offset in offsets))

    def _sample(
        self, X: ArrayLike, n_samples: int, random: np.random.RandomState, noise: bool
    ) -> Floats:
        # All choices are made before X is looked at, so a seed gives the same functions.
        sources = random.choice(len(self.weights), n_samples, p=self.weights)
        seeds = random.randint(2**31, size=len(self.weights))
        counts = np.bincount(sources, minlength=len(self.weights))
        draws = [
            member._sample(x, count, np.random.RandomState(seed), noise)
            for (member, x), count, seed in zip(self._each(X), counts, seeds, strict=True)
            if count
        ]
        return np.concatenate(draws, axis=-1)[..., sources.argsort(kind="stable").argsort()]

    def _gradient(self, X: ArrayLike) -> Floats:
        if any(preprocessing_steps(member) for member in self.members):
            raise ValueError(
                "predict_gradient cannot differentiate a Pipeline's transformers. Put the "
                "ensemble or search at the end of the Pipeline instead, and call it on the "
                "transformed inputs."
            )
        return blend(self.weights, (member._gradient(x) for member, x in self._each(X)))


@dataclass(frozen=True)
class ClassificationPool(_Pool, ClassificationMethods):
    classes_: NDArray[Any]

    def _log_proba(self, X: ArrayLike) -> Floats:
        logs = (member._log_proba(x) for member, x in self._each(X))
        return np.minimum(blend_logs(self.weights, logs), 0.0)

    def _expanded_proba(self, X: ArrayLike) -> Floats:
        return blend(self.weights, (member._expanded_proba(x) for member, x in self._each(X)))

    def _spread(self, X: ArrayLike) -> ClassSpread:
        own = [member._spread(x) for member, x in self._each(X)]
        mean = ClassSpread(*(blend(self.weights, parts) for parts in zip(*own, strict=True)))
        between = disagreement(self.weights, [spread.proba for spread in own])
        return mean._replace(between_variance=mean.between_variance + between)
