"""The families that the values of y allow, in the order in which they are presumed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._families.beta import Beta
from skbayesbp._families.gamma import Gamma
from skbayesbp._families.hurdle import Hurdle
from skbayesbp._families.negative_binomial import NegativeBinomial
from skbayesbp._families.support import Support
from skbayesbp._meta_estimators.trials import Settings

# Kurtosis less squared skewness is 3 for a Gaussian, 1.8 for a uniform, and 1 for two points.
_SEVERAL_MODES, _OUTLIERS = 2.4, 8.0
_FAR_FROM_ZERO = 100  # from where counts are like any other amounts


@dataclass(frozen=True)
class Family:
    """Its variants all have one measure, so they can be ranked by evidence, and pooled."""

    name: str
    # Each has a constant dispersion, beside its twin whose dispersion varies.
    variants: tuple[tuple[Settings, Settings], ...]


REAL = Family("real numbers", (({}, {"noise": "heteroscedastic"}),))
OUTLIERS = Family("real numbers with outliers", (({"noise": "student_t"},) * 2,))
MODES = Family("several modes", (({"noise": "mixture"},) * 2,))
ORDINAL = Family("ranks", (({}, {"output": "heteroscedastic_ordinal"}),))
_LOG: Settings = {"target_transform": "log"}


def _twins(*noises: Any) -> tuple[tuple[Settings, Settings], ...]:
    return tuple(({"noise": each}, {"noise": replace(each, varying=True)}) for each in noises)


def _hurdle(name: str, at: float) -> Family:
    return Family(name, _twins(Hurdle(at=at), Hurdle(at=at, amounts="lognormal")))


def families_for(support: Support | None, *, has_exposure: bool, is_censored: bool) -> list[Family]:
    """Real numbers come first, unless y shows that it has a bound which they would cross."""
    if support is None or (support.n_values <= 2 and not (has_exposure and support.is_count)):
        return [REAL]
    low, high = support.low, support.high
    has_floor, has_ceiling = low in support.heaps, high in support.heaps
    if has_ceiling and (has_floor or low >= 0):
        bounds = Beta(low=low if has_floor else 0.0, high=high)
        return [Family("shares", _twins(bounds)), _hurdle("amounts below a ceiling", high), REAL]
    if has_ceiling:
        return [_hurdle("amounts below a ceiling", high), REAL]
    if has_floor and low:
        return [_hurdle("amounts above a floor", low), REAL]
    if low < 0:
        return [REAL]

    presumed: list[Family] = []
    others: list[Family] = []
    if support.is_count and (low < _FAR_FROM_ZERO or has_exposure):
        noises = [NegativeBinomial(inflated=each) for each in (False, True)[: 1 + (low == 0)]]
        poisson = {"noise": "poisson"}, {"noise": NegativeBinomial(varying=True)}
        counts = Family("counts", (poisson, *_twins(*noises)))
        (presumed if low == 0 or has_exposure else others).append(counts)
    if high <= 1 and not has_exposure:
        (presumed if has_floor else others).append(Family("shares", _twins(Beta())))
    if low == 0:
        (presumed if has_floor or is_censored else others).append(_hurdle("zeros and amounts", 0.0))
    else:
        variants = (_LOG, _LOG | {"noise": "heteroscedastic"}), *_twins(Gamma())
        (presumed if is_censored else others).insert(0, Family("positive amounts", variants))
    return [*presumed, REAL, *others]


def description_of(support: Support | None) -> str:
    if support is None:
        return "y has several columns"
    kind = "whole numbers" if support.is_whole else "values"
    heaps = ", heaped at " + " and ".join(f"{each:g}" for each in support.heaps)
    return f"y holds {kind} from {support.low:g} to {support.high:g}{heaps * bool(support.heaps)}"


def suggested_by(residuals: Floats, counts: Floats) -> list[Family]:
    """Read the (n, m) standardised errors of real numbers: they may shun their middle, or stray."""
    with np.errstate(all="ignore"):  # NaN suggests nothing
        centred = residuals - np.average(residuals, axis=0, weights=counts)
        second, third, fourth = (np.average(centred**n, axis=0, weights=counts) for n in (2, 3, 4))
        shape = fourth / second**2 - third**2 / second**3
    limit = min(_SEVERAL_MODES, 3 - 2 * np.sqrt(24 / len(counts)))  # two standard errors
    return [MODES] * bool((shape < limit).any()) + [OUTLIERS] * bool((shape > _OUTLIERS).any())
