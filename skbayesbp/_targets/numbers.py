"""Real targets, which the network sees standardised, perhaps after a logarithm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.validation import check_magnitudes
from skbayesbp._families.additive import AdditiveNoise
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.mixture import Mixture, MixtureLikelihood
from skbayesbp._families.noise import (
    NOISE_RANGE,
    ConstantNoise,
    ContinuousNoise,
    NoiseFamily,
    NoiseLikelihood,
)
from skbayesbp._families.shaped_density import ShapedDensity
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._targets.base import EncodedTargets, Observations, Target
from skbayesbp._targets.held_out import NumberRescorer
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._noisy_function import NoisyFunction

# The mean of y grows as the exponential of the variance of log y, which therefore may not rise far.
_MOST_RISE_IN_LOGS = 0.9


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
    has_exposure: bool
    # By value of y: what a row there adds to the log evidence. See `Support.log_cells`.
    log_cells: dict[float, float] = field(default_factory=dict, kw_only=True)

    # Whether the mean is the scaled outputs plus a constant, and so needs no variances.
    has_identity_link = False
    is_discrete = False

    @property
    def n_targets(self) -> int:
        return len(self.scaling.scale)

    @property
    def atoms(self) -> tuple[float, ...]:
        """The values of y that have a mass of their own."""
        return ()

    @property
    def log_slope(self) -> Floats | float:
        """How the log of the mean follows the outputs, if it is an exponential of them."""
        return 1.0

    def log_cells_of(self, rows: Observations) -> float:
        seen = rows.weights * (1 if rows.censoring is None else rows.censoring[:, 0] == 0)
        return sum(log * float(seen @ (rows.y[:, 0] == y)) for y, log in self.log_cells.items())

    @abstractmethod
    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        """Return y as the likelihood reads it, and the log Jacobians of that map."""

    def law(
        self,
        likelihood: Any,
        moments: tuple[Floats, Floats],
        calibration: Calibration = UNCALIBRATED,
        exposure: Floats | None = None,
    ) -> OutputLaw:
        """Return the law of y, given the moments of the raw outputs and any (n, 1) exposures."""
        law = likelihood.predictive(*moments, calibration).transformed(self._in_users_units)
        if exposure is not None:
            law = law.transformed(partial(_transforms.RowScaled, factors=exposure))
        return cast(OutputLaw, law)

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        return law


class PlainTarget(NumericTarget):
    """A target with no point masses."""

    @classmethod
    @abstractmethod
    def encode(
        cls,
        settings: NumericSettings,
        merged: MergedRows,
        rows: Observations,
        last: tuple[NumericTarget, Checkpoint] | None,
    ) -> EncodedTargets:
        """`rows` are the merged ones, and `last` is of this kind and width."""


def per_exposure(rows: Observations) -> tuple[Floats, Floats]:
    """Return y for one unit of exposure, and the slope of that map."""
    slopes = np.ones_like(rows.y) / (1.0 if rows.exposure is None else rows.exposure)
    return rows.y * slopes, slopes


def log_jacobians_of(slopes: Floats, rows: Observations) -> Floats:
    """A censored cell has a probability, which no change of units moves."""
    is_observed = True if rows.censoring is None else rows.censoring == 0
    return np.asarray((np.log(slopes) * is_observed).sum(axis=1))


def natural_scaling(y: Floats, weights: Floats) -> Scaling:
    natural = Scaling.of_targets(y, weights)
    if extreme := [float(each) for each in natural.scale if not 1e-140 < each < 1e140]:
        raise ValueError(
            f"y varies on a scale of {extreme[0]:.0e}, whose square float64 cannot hold. "
            "Express y in other units."
        )
    return natural


class Reals(PlainTarget):
    has_identity_link = True

    @classmethod
    def encode(
        cls,
        settings: NumericSettings,
        merged: MergedRows,
        rows: Observations,
        last: tuple[NumericTarget, Checkpoint] | None,
    ) -> EncodedTargets:
        values, _ = cls._warp(*per_exposure(rows))
        natural = natural_scaling(values, rows.weights)
        scaling = natural if settings.standardize else Scaling.identity(values.shape[1])
        target = cls(scaling, rows.exposure is not None)
        scaled, log_jacobians = target.encoded(rows)
        start = settings.noise_init * natural.scale
        if last is not None and isinstance(noise := last[1].likelihood, ConstantNoise):
            start = np.sqrt(noise.variance) * last[0].scaling.scale
        levels = _initial_levels(settings, start, natural.scale, scaling.scale, scaled)
        centre, spread = scaling.apply(natural.offset), natural.scale / scaling.scale
        likelihood = _likelihood(settings.noise, *levels, scaled, centre, spread)
        if not cls.has_identity_link and likelihood.n_noise_outputs:
            likelihood = replace(likelihood, most_rise=_MOST_RISE_IN_LOGS)  # type: ignore[type-var]
        # A known noise stays as it is, and longer tails in log y would move the mean.
        may_calibrate = settings.noise_std is None and cls.has_identity_link
        may_calibrate &= isinstance(likelihood, NoiseLikelihood) and rows.exposure is None
        return EncodedTargets(
            target,
            merged,
            scaled,
            likelihood,
            log_jacobians,
            None if last is None else last[0].scaling.map_to(scaling),
            partial(NumberRescorer, target_scale=scaling.scale) if may_calibrate else None,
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


def _likelihood(
    noise: NoiseFamily,
    variance: Floats,
    limits: Floats | None,
    targets: Targets,
    centre: Floats,
    spread: Floats,
) -> Likelihood:
    if isinstance(noise, ContinuousNoise) and targets.censoring is None:
        return noise._start(variance, limits, float(targets.counts.sum()))
    levels = np.log(variance) / 2, None if limits is None else np.log(limits) / 2
    shaped = noise if isinstance(noise, AdditiveNoise) else None
    if shaped is not None and targets.known_variance is not None:
        raise ValueError("y_std and censored go together only under Gaussian noise, or a mixture.")
    density = ShapedDensity.of(shaped)
    if isinstance(noise, Heteroscedastic):
        return DispersedLikelihood(density, 0 * variance, *levels, True, -np.log(noise.floor))
    if not isinstance(noise, Mixture):
        return DispersedLikelihood(density, 0 * variance, *levels, is_varying=False)
    # Modes that started alike would stay so.
    scores = special.ndtri((np.arange(noise.n_components) + 0.5) / noise.n_components)
    base = centre + np.outer(scores, spread)
    return MixtureLikelihood(density, base.ravel(), *levels, noise.varying)
