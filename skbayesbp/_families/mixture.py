"""Several modes: a mixture of Gaussians whose means, widths and weights follow the inputs."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import special
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.validation import check_flag
from skbayesbp._families.base import NoiseFamily, NoiseStart
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.cell_fits import CellFits
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.shaped_density import ShapedDensity
from skbayesbp._families.switching import logit_factor, mixed
from skbayesbp.distributions._switched import Switched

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

    def _likelihood(self, start: NoiseStart) -> Likelihood:
        """Modes that started alike would stay so."""
        scores = special.ndtri((np.arange(self.n_components) + 0.5) / self.n_components)
        base = start.natural.undo(scores[:, None]).ravel()
        return MixtureLikelihood(ShapedDensity.of(None), base, *start.levels, self.varying)


@dataclass(frozen=True)
class MixtureLikelihood(DispersedLikelihood):
    """The locations are those of each mode's targets in turn, and the modes' logits follow them.

    Its information is that of rows whose modes are known, which is too much where they overlap.
    """

    @property
    def n_outputs(self) -> int:
        return super().n_outputs + self._n_modes - 1

    def predictive(self, mean: Floats, covariance: Floats, calibration: Calibration) -> Switched:
        size, logits = len(self.levels), self._logits
        starts = range(0, len(self.base), size)
        modes = [
            self._law(mean, covariance, slice(start, start + size), calibration) for start in starts
        ]
        return Switched(modes, mean[:, logits], covariance[:, logits, logits])

    @property
    def _n_modes(self) -> int:
        return len(self.base) // len(self.levels)

    @property
    def _logits(self) -> slice:
        return slice(len(self.base), self.n_mean_outputs)

    def _mixed(self, raw: Floats, cells: CellFits) -> tuple[Floats, Floats, list[Floats]]:
        of_modes = cells.log_likelihood.reshape(len(raw), self._n_modes, -1).sum(axis=2)
        logs, responsibilities, gradient = mixed(raw[:, self._logits], of_modes)
        return logs, responsibilities.repeat(len(self.levels), axis=1), [gradient]

    def _factor_of_mixing(self, raw: Floats, cells: CellFits) -> tuple[Floats, Floats]:
        factor, _ = super()._factor_of_mixing(raw, cells)
        factor[:, self._logits, self._logits] = logit_factor(raw[:, self._logits])
        return factor, np.sqrt(self._mixed(raw, cells)[1])
