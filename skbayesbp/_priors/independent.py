"""Priors that treat every weight alike and apart: weight elimination, and the user's own."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.interfaces import Prior
from skbayesbp._core.layouts import WeightLayout
from skbayesbp._priors.family import PriorFamily


class IndependentPrior(PriorFamily):
    """The base class for your own prior: one density for each weight and bias.

    Write `energy` and `slope`, for arrays of weights on the scaled data. The density should
    be smooth, symmetric and peaked at zero. If it does not integrate to one, also set
    ``is_normalized = False``.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp.priors import IndependentPrior
    >>> class Cauchy(IndependentPrior):
    ...     def energy(self, weights):
    ...         return np.log(np.pi * (1 + weights**2))
    ...     def slope(self, weights):
    ...         return 2 * weights / (1 + weights**2)
    >>> Cauchy().precision(np.array([1.0]))
    array([1.])
    """

    @abstractmethod
    def energy(self, weights: Floats) -> Floats:
        """Return minus the log density of each weight."""

    @abstractmethod
    def slope(self, weights: Floats) -> Floats:
        """Return the derivative of `energy`."""

    def precision(self, weights: Floats) -> Floats:
        """Return a positive curvature: that of the Gaussian with the same slope."""
        sizes = np.maximum(np.abs(weights), 1e-8)
        return self.slope(sizes) / sizes

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.NO_PRIOR_PRECISION}

    def _start(
        self, layout: WeightLayout, strength: float, fixed_precision: Floats | None = None
    ) -> Prior:
        probes = np.array([-1.3, -0.4, 0.07, 0.9])
        slopes = row_slopes(self.energy, probes[:, None]).ravel()
        if not np.allclose(self.slope(probes), slopes, rtol=1e-3, atol=1e-6):
            raise ValueError(f"The slope of the prior {self!r} is not its energy's derivative.")
        return _Product(self)


@dataclass(frozen=True)
class _Product(Prior):
    family: IndependentPrior

    def energy_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        # A copy, since the caller adds to it and a slope may be the weights themselves.
        return float(self.family.energy(weights).sum()), np.array(self.family.slope(weights))

    def precision_diagonal(self, weights: Floats) -> Floats:
        precision = self.family.precision(weights)
        if not (precision > 0).all():
            raise ValueError(f"The prior {self.family!r} must have a positive precision().")
        return precision

    def hessian(self, weights: Floats) -> Floats:
        return np.diag(row_slopes(self.family.slope, weights[:, None]).ravel())

    def restricted(self, kept: Integers) -> "_Product":
        return self


@dataclass(frozen=True)
class WeightElimination(IndependentPrior):
    """The energy ``strength * w**2 / (scale**2 + w**2)``, which counts the large weights.

    Its flat tails cannot be normalised. So the evidence cannot set `strength`, and
    `EvidenceSearch` refuses this prior; choose it by cross-validation.

    Parameters
    ----------
    strength : float, default=2.0
        What a large weight costs, in nats.
    scale : float, default=1.0
        The size from which a weight counts as large.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp.priors import WeightElimination
    >>> WeightElimination(strength=2).energy(np.array([0.0, 1.0, 1e9]))
    array([0., 1., 2.])
    """

    strength: float = 2.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.strength < np.inf and 0 < self.scale < np.inf):
            raise ValueError(f"strength and scale must be positive and finite; got {self!r}.")

    @property
    def is_normalized(self) -> bool:
        return False

    def energy(self, weights: Floats) -> Floats:
        return self.strength * weights**2 / (self.scale**2 + weights**2)

    def slope(self, weights: Floats) -> Floats:
        return 2 * self.strength * self.scale**2 * weights / (self.scale**2 + weights**2) ** 2
