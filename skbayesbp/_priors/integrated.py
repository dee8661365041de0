"""Gaussian priors whose precisions are integrated out before the weights are trained."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import gammaln

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.interfaces import CollapseError, Prior
from skbayesbp._core.layouts import WeightLayout
from skbayesbp._priors.entropic import check_gaussian
from skbayesbp._priors.family import PriorFamily
from skbayesbp._priors.grouped import GroupedGaussian
from skbayesbp._priors.smoothness import Smoothness
from skbayesbp._priors.weight_decay import WeightDecay

_COLLAPSE = 1e6  # a precision this many times the one that the evidence chose


@dataclass(frozen=True)
class IntegratedScale(PriorFamily):
    """Integrate each group's precision out under a Gamma prior: the dynamic decay rule.

    This shrinks more than the evidence does. Training starts from a fit under `base`. With
    the default, improper hyperprior, the weights may have no minimum but zero; the fit then
    warns of that collapse, and keeps the result under `base`.

    Parameters
    ----------
    base : WeightDecay or Smoothness, default=WeightDecay("isotropic")
        Gives the groups, and the penalty within them.
    shape, rate : float, default=0.0
        Of the Gamma prior on each precision. Both zero is the improper 1 / precision, which
        `EvidenceSearch` refuses; otherwise both must be positive.

    Examples
    --------
    >>> from skbayesbp.priors import IntegratedScale
    >>> IntegratedScale().is_normalized, IntegratedScale(shape=1, rate=0.5).is_normalized
    (False, True)
    """

    base: WeightDecay | Smoothness = field(default_factory=partial(WeightDecay, "isotropic"))
    shape: float = 0.0
    rate: float = 0.0

    def __post_init__(self) -> None:
        check_gaussian(self.base)
        if not (self.shape == self.rate == 0 or (0 < self.shape < np.inf > self.rate > 0)):
            raise ValueError(
                f"shape and rate must both be positive, or both 0; got {self.shape}, {self.rate}."
            )

    @property
    def is_normalized(self) -> bool:
        return self.rate > 0

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.NO_PRIOR_PRECISION} | self.base._traits

    def _start(
        self, layout: WeightLayout, strength: float, fixed_precision: Floats | None = None
    ) -> GroupedGaussian:
        leads_to = partial(GammaMixture, shape=self.shape, rate=self.rate)
        return replace(self.base._start(layout, strength), leads_to=leads_to)

    def _penalty_matrix(self, roughness: Callable[[], Floats]) -> Floats | None:
        return self.base._penalty_matrix(roughness)


@dataclass(frozen=True)
class GammaMixture(Prior):
    """The groups of `start`, each with a multivariate Student-t prior."""

    start: GroupedGaussian
    shape: float
    rate: float

    def energy_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        precision, half_sizes = self._precision(weights), np.bincount(self.start.group) / 2
        shapes = self.shape + half_sizes
        energy = shapes * np.log(shapes / precision) - gammaln(shapes)
        energy += half_sizes * np.log(2 * np.pi)
        if self.rate > 0:
            energy += gammaln(self.shape) - self.shape * np.log(self.rate)
        return float(energy.sum()), precision[self.start.group] * weights

    def precision_diagonal(self, weights: Floats) -> Floats:
        return self._precision(weights)[self.start.group]

    def hessian(self, weights: Floats) -> Floats:
        group, precision = self.start.group, self.precision_diagonal(weights)
        pulls = precision * weights / np.sqrt(self.shape + np.bincount(group) / 2)[group]
        return np.asarray(np.diag(precision) - np.outer(pulls, pulls) * (group[:, None] == group))

    def restricted(self, kept: Integers) -> "GammaMixture":
        return replace(self, start=self.start.restricted(kept))

    def group_precisions(self, weights: Floats) -> dict[str, float]:
        return dict(zip(self.start.names, self._precision(weights).tolist(), strict=True))

    def _precision(self, weights: Floats) -> Floats:
        """Return each precision's posterior mean, given the weights."""
        shapes = self.shape + np.bincount(self.start.group) / 2
        rates = self.rate + np.bincount(self.start.group, weights**2) / 2
        if (
            self.rate == 0
            and (collapsed := shapes > _COLLAPSE * self.start.precision * rates).any()
        ):
            raise CollapseError([self.start.names[index] for index in np.flatnonzero(collapsed)])
        return np.asarray(shapes / rates)
