"""What an estimator asks of its `noise`, and of the kind of number that this explains."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.validation import check_magnitudes
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.dispersed import NumericLikelihood
from skbayesbp._families.targets import EncodedTargets, Observations, Target
from skbayesbp._families.variation import Variation
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._law import OutputLaw

NOISE_RANGE = np.array([1e-6, 10.0])  # relative to the targets' standard deviation
_Noise = TypeVar("_Noise")


class Violation(NamedTuple):
    """The cells of y that a family cannot give."""

    cells: NDArray[np.bool_]
    need: str
    advice: str


class NoiseFamily:
    """A kind of noise, before it meets data. The defaults are those of real numbers."""

    @property
    def _traits(self) -> set[Trait]:
        """What the table of compatible parts has to know of it."""
        return set()

    @property
    def _kind(self) -> "type[PlainTarget] | None":
        """How y is encoded, unless it is real or has a logarithm that is."""
        return None

    def _violation(self, observed: Observations) -> Violation | None:
        """None asks only that y be positive, unless it is real."""
        return None

    def _masses(self, y: Floats) -> list[float]:
        """Return the values that have a probability of their own, heaped or not."""
        return []

    def _likelihood(self, start: "Start") -> NumericLikelihood:
        raise NotImplementedError


class Start(NamedTuple):
    """Where a likelihood starts, on the scale of the `targets`."""

    targets: Targets
    dispersion: Floats
    spread: Floats  # about the root of the dispersion that a constant prediction would leave
    base: Floats | float = 0.0  # the locations at outputs of zero
    is_fixed: bool = False
    variation: Variation = Variation()  # for a dispersion that varies

    def within(self, limits: Floats) -> tuple[Floats, Floats | None]:
        """Return the dispersion, and its (m, 2) range unless it is fixed."""
        return (
            (self.dispersion, None) if self.is_fixed else (self.dispersion.clip(*limits.T), limits)
        )

    def of_noise(self, likelihood: Callable[..., _Noise], **fields: Any) -> _Noise:
        """Start a likelihood of noise that adds to y."""
        fields.setdefault("is_coupled", self.targets.censoring is not None)
        return likelihood(*self.within(np.outer(self.spread, NOISE_RANGE) ** 2), **fields)

    def n_rows_above(self, fewest: int) -> float:
        if (n_rows := float(self.targets.counts.sum())) <= fewest:
            raise ValueError(
                f"integrate_scale=True needs more than {fewest} samples, or the noise has no mean; "
                f"got {n_rows:g} samples."
            )
        return n_rows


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
        covariance = calibration.of_covariance(moments[1], likelihood.n_mean_outputs)
        law = likelihood.predictive(moments[0], covariance, calibration)
        law = law.transformed(self._in_users_units)
        if exposure is not None:
            law = law.transformed(partial(_transforms.Affine, offset=0.0, scale=exposure))
        return cast(OutputLaw, law)

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        return _transforms.Affine(law, self.scaling.offset, self.scaling.scale)


class PlainTarget(NumericTarget):
    """A target with no point masses."""

    variation = Variation()

    @classmethod
    def encode(
        cls, settings: NumericSettings, merged: MergedRows, rows: Observations, last: "Last"
    ) -> EncodedTargets:
        """`rows` are the merged ones, and `last` is of this kind and width."""
        scaling, base, spread = cls._summary(settings, rows)
        target = cls(scaling, rows.exposure is not None)
        (values, log_jacobians), link = target.encoded(rows), target.link(base)
        dispersion, change = (settings.noise_init * spread) ** 2, None
        if last is not None:
            core = last[1].core
            change = cast(PlainTarget, last[0]).link(core.base).map_to(link)
            dispersion = core.dispersion * np.diag(change[0]) ** 2
        if is_fixed := settings.noise_std is not None:
            dispersion = _fixed_variance(settings.noise_std, scaling.scale, values)
        # By the rule of succession, that is how often a new row is unlike all that were seen.
        variation = replace(cls.variation, surprise=1 / (float(rows.weights.sum()) + 2))
        start = Start(values, dispersion, spread, base, is_fixed, variation)
        likelihood = settings.noise._likelihood(start)
        return EncodedTargets(target, merged, values, likelihood, log_jacobians, change)

    @classmethod
    @abstractmethod
    def _summary(
        cls, settings: NumericSettings, rows: Observations
    ) -> tuple[Scaling, Floats | float, Floats]:
        """Return the `scaling`, and the `base` and the `spread` of a `Start`."""

    def link(self, base: Floats | float) -> Scaling:
        """Return what takes the outputs to the link of y, in the user's units."""
        return Scaling(base + np.zeros(self.n_targets), np.ones(self.n_targets))


def _fixed_variance(noise_std: Any, unit: Floats, targets: Targets) -> Floats:
    std = check_magnitudes(noise_std, "noise_std", allow_zero=True)
    if std.shape not in ((), unit.shape):
        raise ValueError(
            f"noise_std must be one number, or one for each of the {len(unit)} outputs; "
            f"got shape {std.shape}."
        )
    variance = (std / unit) ** 2
    known = 0.0 if targets.known_variance is None else targets.known_variance
    if not (variance + known).all():
        raise ValueError("noise_std must be positive, unless y_std is positive in every row.")
    return variance


def per_exposure(rows: Observations) -> tuple[Floats, Floats]:
    """Return y for one unit of exposure, and the slope of that map."""
    slopes = np.ones_like(rows.y) / (1.0 if rows.exposure is None else rows.exposure)
    return rows.y * slopes, slopes


def log_jacobians_of(slopes: Floats, rows: Observations) -> Floats:
    """A censored cell has a probability, which no change of units moves."""
    is_observed = True if rows.censoring is None else rows.censoring == 0
    return np.asarray((np.log(slopes) * is_observed).sum(axis=1) + rows.log_gap_widths)


def natural_scaling(y: Floats, weights: Floats) -> Scaling:
    natural = Scaling.of_targets(y, weights)
    if extreme := [float(each) for each in natural.scale if not 1e-140 < each < 1e140]:
        raise ValueError(
            f"y varies on a scale of {extreme[0]:.0e}, whose square float64 cannot hold. "
            "Express y in other units."
        )
    return natural


Last = tuple[NumericTarget, NumericLikelihood] | None  # of a warm start
