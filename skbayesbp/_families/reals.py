"""Real targets, which the network sees standardised, perhaps after a logarithm."""

from dataclasses import replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._families.base import (
    NumericSettings,
    PlainTarget,
    log_jacobians_of,
    natural_scaling,
    per_exposure,
)
from skbayesbp._families.targets import Observations
from skbayesbp._families.variation import Variation
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._noisy_function import NoisyFunction


class Reals(PlainTarget):
    has_identity_link = True

    @classmethod
    def _summary(
        cls, settings: NumericSettings, rows: Observations
    ) -> tuple[Scaling, float, Floats]:
        values, _ = cls._warp(*per_exposure(rows))
        natural = natural_scaling(values, rows.weights)
        if rows.gaps is not None:  # their stand-ins do not vary
            seen_shares = np.average(~rows.gaps, axis=0, weights=rows.weights)
            natural = replace(natural, scale=natural.scale / np.sqrt(seen_shares.clip(1e-6)))
        scaling = natural if settings.standardize else Scaling.identity(values.shape[1])
        return scaling, 0.0, natural.scale / scaling.scale

    def link(self, base: Floats | float) -> Scaling:
        return self.scaling

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        values, slopes = self._warp(*per_exposure(rows))
        slopes /= self.scaling.scale
        known = (slopes * (0.0 if rows.y_std is None else rows.y_std)) ** 2
        scaled = Targets(
            self.scaling.apply(values),
            rows.weights[:, None],
            known if known.any() else None,
            censoring=rows.censoring,
        )
        return scaled, log_jacobians_of(slopes, rows)

    @staticmethod
    def _warp(y: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Return `y` on the scale where the noise adds, and the slopes after that map too."""
        return y, slopes


class Positives(Reals):
    """Targets whose logarithms are `Reals`."""

    has_identity_link = False
    # The mean of y grows as the exponential of the variance of log y, which may thus not rise far.
    variation = Variation(most_rise=0.9)

    @property
    def log_slope(self) -> Floats:
        return self.scaling.scale

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        logs = cast(NoisyFunction, law)
        return _transforms.Exponentiated(logs, self.scaling.offset, self.scaling.scale)

    @staticmethod
    def _warp(y: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        return np.log(y), slopes / y
