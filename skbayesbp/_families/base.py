"""What an estimator asks of its `noise`, and of the kind of number that this explains."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.targets import EncodedTargets, Observations, Target
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp.distributions import _transforms
from skbayesbp.distributions._law import OutputLaw

NOISE_RANGE = np.array([1e-6, 10.0])  # relative to the targets' standard deviation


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

    def _likelihood(self, start: "NoiseStart") -> Likelihood:
        """For noise that adds to a real target."""
        raise NotImplementedError


class NoiseStart(NamedTuple):
    """Where such noise starts, on the scale of the `targets`."""

    variance: Floats
    limits: Floats | None  # (n_targets, 2) of the variance; None holds it fixed
    targets: Targets
    natural: Scaling  # their mean and standard deviation

    @property
    def levels(self) -> tuple[Floats, Floats | None]:
        """The first two, as logs of standard deviations."""
        return np.log(self.variance) / 2, None if self.limits is None else np.log(self.limits) / 2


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
        last: "Last",
    ) -> EncodedTargets:
        """`rows` are the merged ones, and `last` is of this kind and width."""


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


Last = tuple[NumericTarget, Likelihood] | None  # of a warm start
