"""The families of targets that are bounded: counts, amounts and shares."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from sklearn.utils import check_scalar

from skbayesbp._core.compatibility import Trait
from skbayesbp._core.validation import check_flag, check_option
from skbayesbp._families.noise import NoiseFamily


@dataclass(frozen=True, kw_only=True)
class _Bounded(NoiseFamily):
    varying: bool = False

    def __post_init__(self) -> None:
        check_flag(self.varying, "varying")

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.BOUNDED_TARGET} | ({Trait.NO_NOISE_LEVEL} if self.varying else set())


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(_Bounded):
    """Counts whose variance is ``mean + dispersion * mean**2``. The network models the log mean.

    Parameters
    ----------
    varying : bool, default=False
        Whether the dispersion follows the inputs. If not, the evidence sets one for all rows.
    inflated : bool, default=False
        Whether some rows are zero for a reason of their own, with a probability that follows the
        inputs. Any other heaped count gets such a mass too.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import NegativeBinomial
    >>> model = BayesianMLPRegressor(noise=NegativeBinomial(inflated=True))
    """

    inflated: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag(self.inflated, "inflated")

    @property
    def _traits(self) -> set[Trait]:
        return super()._traits - {Trait.BOUNDED_TARGET} | {Trait.COUNTS}


@dataclass(frozen=True, kw_only=True)
class Gamma(_Bounded):
    """Positive amounts whose variance is ``dispersion * mean**2``. The network models the log mean.

    Parameters
    ----------
    varying : bool, default=False
        Whether the dispersion follows the inputs. If not, the evidence sets one for all rows.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Gamma
    >>> model = BayesianMLPRegressor(noise=Gamma(varying=True))
    """


@dataclass(frozen=True, kw_only=True)
class Hurdle(_Bounded):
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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option(self.amounts, "amounts", ("gamma", "lognormal"))
        if not np.isfinite(check_scalar(self.at, "at", Real)):
            raise ValueError(f"at must be finite; got {self.at}.")


@dataclass(frozen=True, kw_only=True)
class Beta(_Bounded):
    """Shares, with a mass at either bound if some rows lie on it. The network models the logit.

    Parameters
    ----------
    varying : bool, default=False
        Whether the dispersion, which is one over the sum of the two shapes, follows the inputs.
    low, high : float, default=0.0 and 1.0
        The bounds. For percentages, set ``high=100``.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.likelihoods import Beta
    >>> model = BayesianMLPRegressor(noise=Beta(high=100))
    """

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = (check_scalar(getattr(self, name), name, Real) for name in ("low", "high"))
        if not -np.inf < low < high < np.inf:
            raise ValueError(f"Beta needs finite low < high; got {low}, {high}.")
