"""Real targets, which the network sees standardised, perhaps after a logarithm."""

from dataclasses import replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._core.validation import check_magnitudes
from skbayesbp._families.base import (
    NOISE_RANGE,
    Last,
    NoiseStart,
    NumericSettings,
    PlainTarget,
    log_jacobians_of,
    natural_scaling,
    per_exposure,
)
from skbayesbp._families.noise import ConstantNoise
from skbayesbp._families.targets import EncodedTargets, Observations
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._noisy_function import NoisyFunction

# The mean of y grows as the exponential of the variance of log y, which therefore may not rise far.
_MOST_RISE_IN_LOGS = 0.9


class Reals(PlainTarget):
    has_identity_link = True

    @classmethod
    def encode(
        cls,
        settings: NumericSettings,
        merged: MergedRows,
        rows: Observations,
        last: Last,
    ) -> EncodedTargets:
        values, _ = cls._warp(*per_exposure(rows))
        natural = natural_scaling(values, rows.weights)
        if rows.gaps is not None:  # their stand-ins do not vary
            seen_shares = np.average(~rows.gaps, axis=0, weights=rows.weights)
            natural = replace(natural, scale=natural.scale / np.sqrt(seen_shares.clip(1e-6)))
        scaling = natural if settings.standardize else Scaling.identity(values.shape[1])
        target = cls(scaling, rows.exposure is not None)
        scaled, log_jacobians = target.encoded(rows)
        start = settings.noise_init * natural.scale
        if last is not None and isinstance(noise := last[1], ConstantNoise):
            start = np.sqrt(noise.variance) * last[0].scaling.scale
        levels = _initial_levels(settings, start, natural.scale, scaling.scale, scaled)
        seen = Scaling(scaling.apply(natural.offset), natural.scale / scaling.scale)
        likelihood = settings.noise._likelihood(NoiseStart(*levels, scaled, seen))
        if not cls.has_identity_link and likelihood.n_noise_outputs:
            likelihood = replace(likelihood, most_rise=_MOST_RISE_IN_LOGS)  # type: ignore[type-var]
        return EncodedTargets(
            target,
            merged,
            scaled,
            likelihood,
            log_jacobians,
            None if last is None else last[0].scaling.map_to(scaling),
        )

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

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        return _transforms.Affine(law, self.scaling.offset, self.scaling.scale)

    @staticmethod
    def _warp(y: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Return `y` on the scale where the noise adds, and the slopes after that map too."""
        return y, slopes


class Positives(Reals):
    """Targets whose logarithms are `Reals`."""

    has_identity_link = False

    @property
    def log_slope(self) -> Floats:
        return self.scaling.scale

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        logs = cast(NoisyFunction, law)
        return _transforms.Exponentiated(logs, self.scaling.offset, self.scaling.scale)

    @staticmethod
    def _warp(y: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        return np.log(y), slopes / y


def _initial_levels(
    settings: NumericSettings, start: Floats, spread: Floats, unit: Floats, targets: Targets
) -> tuple[Floats, Floats | None]:
    """Return the noise's variance and its range, for targets of `spread`, seen in `unit`."""
    if settings.noise_std is None:
        limits = np.outer(spread / unit, NOISE_RANGE) ** 2
        return np.clip((start / unit) ** 2, *limits.T), limits
    std = check_magnitudes(settings.noise_std, "noise_std", allow_zero=True)
    if std.shape not in ((), unit.shape):
        raise ValueError(
            f"noise_std must be one number, or one for each of the {len(unit)} outputs; "
            f"got shape {std.shape}."
        )
    variance = (std / unit) ** 2
    known = 0.0 if targets.known_variance is None else targets.known_variance
    if not (variance + known).all():
        raise ValueError("noise_std must be positive, unless y_std is positive in every row.")
    return variance, None
