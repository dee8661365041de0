"""Several modes: a mixture of Gaussians whose means, widths and weights follow the inputs."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import special
from sklearn.utils import check_scalar

from skbayesbp._core.compatibility import Trait
from skbayesbp._core.validation import check_flag
from skbayesbp._families.base import NoiseFamily, Start
from skbayesbp._families.gaussian import GaussianLikelihood
from skbayesbp._families.switching import SwitchedLikelihood

_MOST_COMPONENTS = 20


@dataclass(frozen=True)
class Mixture(NoiseFamily):
    """Several possible answers at one input, as in an inverse problem: a mixture density network.

    Each mode is a Gaussian, and all the targets of a row come from the same one. `predict` is
    the mean, which may lie between the modes; use `predict_distribution` or `sample_y`.

    Parameters
    ----------
    n_components : int, default=3
        The number of modes, from 2 to 20. Spare ones get little weight.
    varying : bool, default=True
        Whether each mode's width follows the inputs. If not, all the modes share one width.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Mixture
    >>> model = BayesianMLPRegressor(noise=Mixture(n_components=2))
    """

    n_components: int = 3
    varying: bool = True

    def __post_init__(self) -> None:
        check_scalar(
            self.n_components, "n_components", Integral, min_val=2, max_val=_MOST_COMPONENTS
        )
        check_flag(self.varying, "varying")

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.NO_NOISE_LEVEL, Trait.SEVERAL_PARTS}

    def _likelihood(self, start: Start) -> SwitchedLikelihood:
        """Modes that started alike would stay so."""
        size, targets = self.n_components, start.targets
        centre = np.average(targets.values, axis=0, weights=targets.counts[:, 0])
        modes = centre + np.outer(special.ndtri((np.arange(size) + 0.5) / size), start.spread)
        variation = start.variation if self.varying else None
        inner = start.of_noise(GaussianLikelihood, variation=variation, is_coupled=True)
        return SwitchedLikelihood(inner, np.zeros(size - 1), modes)
