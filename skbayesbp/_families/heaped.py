"""A target that has point masses at some values, and is of another kind elsewhere."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._families.base import Last, NumericSettings, NumericTarget, PlainTarget
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.switching import SwitchedLikelihood
from skbayesbp._families.targets import EncodedTargets, Observations
from skbayesbp._inputs.merging import MergedRows
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._switched import PointMass, Switched
from skbayesbp.distributions._transforms import Affine


@dataclass(frozen=True)
class Heaped(NumericTarget):
    """Away from the masses, y is ``origin + sign * inner``."""

    inner: NumericTarget
    values: tuple[float, ...]
    origin: float
    sign: int

    @classmethod
    def encode(
        cls,
        kind: type[PlainTarget],
        values: tuple[float, ...],
        origin: float | None,
        settings: NumericSettings,
        merged: MergedRows,
        rows: Observations,
        last: Last,
    ) -> EncodedTargets:
        """`last` is for the inner kind. That models the distance from any `origin`."""
        sources = _sources(rows, values, is_discrete=kind.is_discrete)
        if not (is_inner := sources[:, 0] > 0).any():
            raise ValueError(
                f"y holds nothing but {list(values)}, which leaves no values to fit "
                f"noise={settings.noise!r} to. For two outcomes, use a classifier."
            )
        sign = -1 if origin is not None and (rows.y < origin).any() else 1
        own = _inner_rows(rows, is_inner, origin or 0.0, sign)
        inner = kind.encode(settings, merged, replace(own, weights=rows.weights * is_inner), last)

        totals = rows.weights @ (sources / sources.sum(axis=1, keepdims=True)) + 0.5
        base = np.log(totals[1:] / totals[0]) * settings.standardize
        plain = cast(NumericTarget, inner.target)
        target = cls(plain.scaling, plain.has_exposure, plain, values, origin or 0.0, sign)
        encoded, log_jacobians = target.encoded(rows)
        likelihood = SwitchedLikelihood(cast(Any, inner.likelihood), base)
        return EncodedTargets(
            target, merged, encoded, likelihood, log_jacobians, inner.output_change
        )

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        sources = _sources(rows, self.values, is_discrete=self.is_discrete)
        is_inner = sources[:, 0] > 0
        own = _inner_rows(rows, is_inner, self.origin, self.sign)
        if not is_inner.any():  # any possible value will do
            own = replace(own, y=self.scaling.undo(np.full_like(own.y, 0.5)).clip(1e-100))
        targets, log_jacobians = self.inner.encoded(own)
        return replace(targets, sources=sources), log_jacobians * is_inner

    @property
    def atoms(self) -> tuple[float, ...]:
        return self.values

    @property
    def is_discrete(self) -> bool:  # type: ignore[override]
        return self.inner.is_discrete

    def law(
        self,
        likelihood: SwitchedLikelihood,
        moments: tuple[Floats, Floats],
        calibration: Calibration = UNCALIBRATED,
        exposure: Floats | None = None,
    ) -> OutputLaw:
        own, logits = likelihood.split(*moments)
        logits = logits[0], calibration.function_scale**2 * logits[1]
        law, n_rows = self.inner.law(likelihood.inner, own, calibration, exposure), len(own[0])
        if (self.origin, self.sign) != (0.0, 1):
            law = Affine(law, self.origin, 1.0, self.sign)
        return Switched([law, *(PointMass(value, n_rows) for value in self.values)], *logits)


def _sources(rows: Observations, values: tuple[float, ...], *, is_discrete: bool) -> Floats:
    """Return 1 where the inner kind, and then each mass, could have given a row."""
    sides = np.zeros_like(rows.y) if rows.censoring is None else rows.censoring
    could_be = np.sign(np.array(values) - rows.y) == sides
    is_inner = (sides[:, 0] != 0) | ~could_be.any(axis=1) | is_discrete
    return np.column_stack([is_inner, could_be]).astype(np.float64)


def _inner_rows(
    rows: Observations, is_inner: NDArray[np.bool_], origin: float, sign: int
) -> Observations:
    """Any other row stands in for one that lies on a mass."""
    own = rows.at(np.where(is_inner, np.arange(len(is_inner)), is_inner.argmax()), rows.weights)
    censoring = None if own.censoring is None else sign * own.censoring
    return replace(own, y=sign * (own.y - origin), censoring=censoring)
