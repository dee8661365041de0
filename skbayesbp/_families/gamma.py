"""Positive amounts whose spread is in proportion to their mean."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._families.base import (
    NumericSettings,
    PlainTarget,
    natural_scaling,
    per_exposure,
)
from skbayesbp._families.linked import LinkedFamily, Rescaled
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions._densities import (
    LinkedDensity,
    log_shape_information,
    safe_exp,
    safe_log,
)


@dataclass(frozen=True)
class GammaDensity(LinkedDensity):
    """exp(d) is the coefficient of variation."""

    dispersion_range = (1e-8, 100.0)

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        shape, log_y = np.exp(-2 * d), safe_log(y)
        per_shape = log_y - f - safe_exp(log_y - f) - 2 * d
        return np.asarray(shape * per_shape - special.gammaln(shape) - log_y)

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return np.exp(-2 * d) * (safe_exp(safe_log(y) - f) - 1)

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        shape, logs = np.exp(-2 * d), safe_log(y) - f
        return np.asarray(2 * shape * (special.digamma(shape) + 2 * d + safe_exp(logs) - 1 - logs))

    def location_information(self, f: Floats, d: Floats) -> Floats:
        return np.exp(-2 * d)

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[float, Floats]:
        return 0.0, 4 * log_shape_information(np.exp(-2 * d))

    def tail(self, y: Floats, f: Floats, d: Floats, side: int) -> Floats:
        tail = special.gammaincc if side > 0 else special.gammainc
        return np.asarray(tail(np.exp(-2 * d), y * safe_exp(-2 * d - f)))

    def variance(self, f: Floats, d: Floats) -> Floats:
        return np.exp(2 * (f + d))

    def precision(self, y: Floats, d: Floats) -> tuple[Floats, Floats]:
        return (precision := np.exp(-2 * d)), -2 * precision

    def brackets(self, scores: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        quantiles = special.gammaincinv(np.exp(-2 * d), special.ndtr(scores)) * safe_exp(f + 2 * d)
        return quantiles * (1 - 1e-3), quantiles * (1 + 1e-3)  # for rounding in the upper tail

    def draw(self, f: Floats, d: Floats, random: np.random.RandomState) -> Floats:
        return np.maximum(random.gamma(np.exp(-2 * d), np.exp(f + 2 * d)), 1e-300)


class Amounts(Rescaled):
    """Positive targets with gamma noise, in units of their mean."""

    @classmethod
    def _summary(
        cls, settings: NumericSettings, rows: Observations
    ) -> tuple[Scaling, Floats, Floats]:
        natural = natural_scaling(per_exposure(rows)[0], rows.weights)
        unit = natural.offset
        return (
            Scaling(0 * unit, unit),
            np.log(unit) * (settings.standardize - 1),
            natural.scale / unit,
        )

    def link(self, base: Floats | float) -> Scaling:
        return super().link(base + np.log(self.scaling.scale))


@dataclass(frozen=True, kw_only=True)
class Gamma(LinkedFamily):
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

    _density = GammaDensity()

    @property
    def _kind(self) -> type[PlainTarget]:
        return Amounts
