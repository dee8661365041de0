"""Real targets, which the network sees standardised, perhaps after a logarithm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.validation import check_magnitudes
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._parts.likelihoods.noise import (
    ConstantNoise,
    ContinuousNoise,
    NoiseFamily,
)
from skbayesbp._targets.base import EncodedTargets, Target
from skbayesbp._targets.held_out import NumberRescorer
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._noisy_function import NoisyFunction

_NOISE_RANGE = np.array([1e-6, 10.0])  # relative to the targets' standard deviation


@dataclass(frozen=True)
class NumericSettings:
    """The regressors' parameters that say how y is modelled."""

    noise: NoiseFamily
    noise_std: ArrayLike | None
    noise_init: float
    standardize: bool


@dataclass(frozen=True)
class NumericTarget(Target, ABC):
    scaling: Scaling  # from raw outputs to y, or to its logarithm

    # Whether the mean is the scaled outputs plus a constant, and so needs no variances.
    has_identity_link = False

    @classmethod
    @abstractmethod
    def encode(
        cls,
        settings: NumericSettings,
        merged: MergedRows,
        y: Floats,
        y_std: Floats,
        last: "tuple[NumericTarget, Checkpoint] | None",
    ) -> EncodedTargets:
        """`y` and `y_std` are those of the merged rows; `last` is of this kind and width."""

    @abstractmethod
    def in_users_units(self, law: OutputLaw) -> OutputLaw:
        """Transform the likelihood's predictive law."""


class Reals(NumericTarget):
    has_identity_link = True

    @classmethod
    def encode(
        cls,
        settings: NumericSettings,
        merged: MergedRows,
        y: Floats,
        y_std: Floats,
        last: tuple[NumericTarget, Checkpoint] | None,
    ) -> EncodedTargets:
        values, slopes = cls._warp(y)
        natural = Scaling.of_targets(values, merged.counts)
        if extreme := [float(each) for each in natural.scale if not 1e-140 < each < 1e140]:
            raise ValueError(
                f"y varies on a scale of {extreme[0]:.0e}, whose square float64 cannot hold. "
                "Express y in other units."
            )
        scaling = natural if settings.standardize else Scaling.identity(y.shape[1])
        slopes /= scaling.scale
        known = (slopes * y_std) ** 2
        scaled = Targets(
            scaling.apply(values), merged.counts[:, None], known if known.any() else None
        )
        start = settings.noise_init * natural.scale
        if last is not None and isinstance(noise := last[1].likelihood, ConstantNoise):
            start = np.sqrt(noise.variance) * last[0].scaling.scale
        # A known noise stays as it is, and longer tails in log y would move the mean.
        may_calibrate = settings.noise_std is None and cls.has_identity_link
        return EncodedTargets(
            cls(scaling),
            merged,
            scaled,
            _initial_likelihood(settings, start, natural.scale, scaling.scale, scaled),
            np.log(slopes).sum(axis=1),
            None if last is None else last[0].scaling.map_to(scaling),
            partial(NumberRescorer, target_scale=scaling.scale) if may_calibrate else None,
        )

    def in_users_units(self, law: OutputLaw) -> OutputLaw:
        return _transforms.Affine(law, self.scaling.offset, self.scaling.scale)

    @staticmethod
    def _warp(y: Floats) -> tuple[Floats, Floats]:
        """Return `y` on the scale where the noise adds, and the slope of that map."""
        return y, np.ones_like(y)


class Positives(Reals):
    """Targets whose logarithms are `Reals`."""

    has_identity_link = False

    def in_users_units(self, law: OutputLaw) -> OutputLaw:
        logs = cast(NoisyFunction, law)
        return _transforms.Exponentiated(logs, self.scaling.offset, self.scaling.scale)

    @staticmethod
    def _warp(y: Floats) -> tuple[Floats, Floats]:
        if (n_bad := np.count_nonzero(y <= 0)) > 0:
            raise ValueError(
                f"target_transform='log' needs y > 0, but {n_bad} values are zero or negative. "
                "Shift y, or use target_transform=None."
            )
        return np.log(y), 1 / y


def _initial_likelihood(
    settings: NumericSettings, start: Floats, spread: Floats, unit: Floats, targets: Targets
) -> Likelihood:
    """Return the noise model, for targets of `spread` that the network sees in `unit`."""
    noise, n_rows = cast(ContinuousNoise, settings.noise), float(targets.counts.sum())
    if settings.noise_std is None:
        limits = np.outer(spread / unit, _NOISE_RANGE) ** 2
        return noise._start(np.clip((start / unit) ** 2, *limits.T), limits, n_rows)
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
    return noise._start(variance, None, n_rows)
