"""A mass at a bound, and amounts beyond it."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.validation import check_option
from skbayesbp._families.base import PlainTarget, Start, Violation
from skbayesbp._families.dispersed import NumericLikelihood
from skbayesbp._families.gamma import Amounts, GammaDensity
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.linked import LinkedFamily
from skbayesbp._families.reals import Positives
from skbayesbp._families.targets import Observations


@dataclass(frozen=True, kw_only=True)
class Hurdle(LinkedFamily):
    """A mass at zero, and a positive amount otherwise. The network models both.

    Parameters
    ----------
    varying : bool, default=False
        Whether the dispersion of the amounts follows the inputs.
    amounts : {"gamma", "lognormal"}, default="gamma"
        Their family. The second has the longer tail, and its mean depends on that being right.
    at : float, default=0.0
        Where the mass lies, if y has a floor other than zero, or a ceiling. The amounts are the
        distances from it, and all have to lie on one side.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Hurdle
    >>> model = BayesianMLPRegressor(noise=Hurdle(amounts="lognormal"))
    """

    amounts: str = "gamma"
    at: float = 0.0
    _density = GammaDensity()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option(self.amounts, "amounts", ("gamma", "lognormal"))
        if not np.isfinite(check_scalar(self.at, "at", Real)):
            raise ValueError(f"at must be finite; got {self.at}.")

    @property
    def _traits(self) -> set[Trait]:
        return super()._traits | {Trait.SEVERAL_PARTS, *[Trait.FIXED_BOUND] * bool(self.at)}

    @property
    def _kind(self) -> type[PlainTarget]:
        return Amounts if self.amounts == "gamma" else Positives

    def _violation(self, observed: Observations) -> Violation:
        """Values on both sides of zero are taken for mistakes among amounts."""
        sides = np.sign(observed.y - self.at)
        used = sides[observed.weights > 0]
        side = -1 if (used.mean() < 0 if self.at else used.max() <= 0 > used.min()) else 1
        need = f"needs y {'<>'[side > 0]}= {self.at:g}, and censored values off that bound"
        is_bad = (sides == -side) | (sides == 0) & observed.is_censored
        return Violation(is_bad, need, "For another floor or a ceiling, use Hurdle(at=...).")

    def _masses(self, y: Floats) -> list[float]:
        return [self.at]

    def _likelihood(self, start: Start) -> NumericLikelihood:
        if self.amounts == "gamma":
            return super()._likelihood(start)
        return (Heteroscedastic() if self.varying else Gaussian())._likelihood(start)
