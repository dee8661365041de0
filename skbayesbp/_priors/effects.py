"""The prior of a network that has level effects, whatever the prior of its layers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.interfaces import Prior
from skbayesbp._priors.grouped import GroupedGaussian
from skbayesbp._priors.hyperpriors import HalfCauchy

# The hyperprior's scale, and the start: levels explain a modest share of the targets' variance.
_TYPICAL_VARIANCE = 0.1


@dataclass(frozen=True)
class PriorWithEffects(Prior):
    """The effects follow the layers' weights, and have one precision for each column."""

    layers: Prior
    effects: GroupedGaussian

    @classmethod
    def start(
        cls,
        prior_of_layers: Callable[[Floats | None], Prior],
        sizes: dict[str, int],
        fixed: Floats | None,
        n_weights: int,
        *,
        has_groups: bool = False,
    ) -> "PriorWithEffects":
        """`sizes` counts each column's effects. `fixed` precisions may leave out theirs.

        One number is a penalty on the columns, and says nothing of the spread between groups.
        """
        group, typical = np.arange(len(sizes)), np.full(len(sizes), _TYPICAL_VARIANCE)
        names, group = tuple(sizes), group.repeat([*sizes.values()])
        effects = GroupedGaussian(group, names, [], typical, 1 / typical, HalfCauchy())
        n_groups = len(prior_of_layers(None).group_precisions(np.ones(n_weights)))
        if fixed is not None and (
            fixed.size == n_groups + len(sizes) or (fixed.size == 1 and not has_groups)
        ):
            own = fixed[-len(sizes) :] * np.ones(len(sizes))
            effects, fixed = replace(effects, precision=own, hyperprior=None), fixed[:n_groups]
        return cls(prior_of_layers(fixed), effects)

    def __post_init__(self) -> None:
        object.__setattr__(self, "entropy_weight", self.layers.entropy_weight)

    def energy_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        pairs = (prior.energy_and_gradient(own) for prior, own in self._parts(weights))
        energies, gradients = zip(*pairs, strict=True)
        return sum(energies), np.concatenate(gradients)

    def precision_diagonal(self, weights: Floats) -> Floats:
        return np.concatenate([each.precision_diagonal(own) for each, own in self._parts(weights)])

    def hessian(self, weights: Floats) -> Floats:
        """Return the layers' block alone."""
        return self.layers.hessian(weights[: -len(self.effects.group)])

    def restricted(self, kept: Integers) -> "PriorWithEffects":
        return replace(self, layers=self.layers.restricted(kept))

    def group_precisions(self, weights: Floats) -> dict[str, float]:
        first, second = (each.group_precisions(own) for each, own in self._parts(weights))
        return first | second

    def inheriting(self, precisions: dict[str, float]) -> "PriorWithEffects":
        return type(self)(self.layers.inheriting(precisions), self.effects.inheriting(precisions))

    def holding(self, groups: Collection[str]) -> "PriorWithEffects":
        # The effects' spread trades against the noise, so it follows any change of that.
        return replace(self, layers=self.layers.holding(groups))

    def successor(self) -> "PriorWithEffects | None":
        layers = self.layers.successor()
        return None if layers is None else replace(self, layers=layers)

    def updated(
        self, weights: Floats, curvature: Curvature, tightening: float | None = None
    ) -> "PriorWithEffects":
        size = len(weights) - len(self.effects.group)
        return type(self)(
            self.layers.updated(weights[:size], curvature.of_layers, tightening),
            self._next_effects(weights[size:], curvature.inverse_diagonal[size:]),
        )

    def _next_effects(self, effects: Floats, variances: Floats) -> GroupedGaussian:
        """MacKay's step crawls if each effect is barely determined, and Fisher's may overshoot.

        Both have the same fixed point, and this one lies between them.
        """
        prior, group = self.effects, self.effects.group
        shares = (1 - prior.precision[group] * variances).clip(0)
        gamma = np.bincount(group, shares)
        information = np.sqrt(gamma * np.bincount(group, shares**2))
        squares = np.bincount(group, effects**2) + (information - gamma) / prior.precision
        least = np.minimum(information / prior.precision / 4, np.bincount(group, effects**2))
        return prior.stepped(information, np.maximum(squares, least))

    @property
    def is_gaussian(self) -> bool:
        return self.layers.is_gaussian

    def redrawn(self, weights: Floats, random: np.random.Generator) -> "PriorWithEffects":
        size = len(weights) - len(self.effects.group)
        layers = self.layers.redrawn(weights[:size], random)
        return type(self)(layers, self.effects.redrawn(weights[size:], random))

    def rescaled(self, random: np.random.Generator) -> "tuple[PriorWithEffects, Floats] | None":
        if random.random() < 0.5:
            proposal = self.effects.rescaled(random)
            return proposal and (replace(self, effects=proposal[0]), proposal[1])
        if (of_layers := self.layers.rescaled(random)) is None:
            return None
        factors = np.append(of_layers[1], np.ones(len(self.effects.group)))
        return replace(self, layers=of_layers[0]), factors

    def sharpened(self, factor: float) -> "PriorWithEffects | None":
        layers, effects = self.layers.sharpened(factor), self.effects.sharpened(factor)
        return None if layers is None or effects is None else type(self)(layers, effects)

    def log_hyperprior(self) -> float:
        return self.layers.log_hyperprior() + self.effects.log_hyperprior()

    def log_hyperparameter_volume(self, weights: Floats, curvature: Curvature) -> float:
        size = len(weights) - len(self.effects.group)
        own = self.effects.log_hyperparameter_volume(weights[size:], _Trailing.of(curvature, size))
        return self.layers.log_hyperparameter_volume(weights[:size], curvature.of_layers) + own

    def _parts(self, weights: Floats) -> list[tuple[Prior, Floats]]:
        size = len(weights) - len(self.effects.group)
        return [(self.layers, weights[:size]), (self.effects, weights[size:])]


@dataclass(frozen=True)
class _Trailing:
    """As much of the effects' own covariance as their prior reads."""

    whole: Curvature
    start: int

    @classmethod
    def of(cls, whole: Curvature, start: int) -> Curvature:
        return cast(Curvature, cls(whole, start))

    @property
    def inverse_diagonal(self) -> Floats:
        return self.whole.inverse_diagonal[self.start :]

    def solve(self, gradients: Floats) -> Floats:
        padded = np.pad(gradients, [(0, 0), (self.start, 0)])
        return np.asarray(self.whole.solve(padded)[:, self.start :])
