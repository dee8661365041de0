"""Gaussian noise whose level the network predicts from the inputs."""

import math
from dataclasses import dataclass, replace

from skbayesbp._core.compatibility import Trait
from skbayesbp._families.base import NoiseFamily, Start
from skbayesbp._families.gaussian import GaussianLikelihood


@dataclass(frozen=True)
class Heteroscedastic(NoiseFamily):
    """Gaussian noise that depends on the inputs: each target has a second output, its log sd.

    Training starts from a fit with constant noise.

    Parameters
    ----------
    floor : float, default=0.02
        The least noise, as a share of that fit's. Without one, rows that repeat exactly
        could earn an unbounded density.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Heteroscedastic
    >>> model = BayesianMLPRegressor(noise=Heteroscedastic(floor=0.1))
    """

    floor: float = 0.02

    def __post_init__(self) -> None:
        if not 0 < self.floor < 1:
            raise ValueError(f"floor must lie between 0 and 1; got {self.floor}.")

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.NO_NOISE_LEVEL, Trait.VARYING_ENTROPY}

    def _likelihood(self, start: Start) -> GaussianLikelihood:
        variation = replace(start.variation, most_fall=-math.log(self.floor), n_nodes=5)
        return start.of_noise(GaussianLikelihood, variation=variation)
