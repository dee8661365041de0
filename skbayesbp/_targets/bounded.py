"""Counts, amounts and shares, whose means the network models through a link."""

from typing import Any, cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.dispersed import DispersedLikelihood
from skbayesbp._families.families import Beta
from skbayesbp._families.poisson import Poisson, PoissonLikelihood
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._targets.base import EncodedTargets, Observations
from skbayesbp._targets.numbers import (
    NumericSettings,
    NumericTarget,
    PlainTarget,
    log_jacobians_of,
    natural_scaling,
    per_exposure,
)
from skbayesbp.distributions import _densities, _transforms
from skbayesbp.distributions._law import OutputLaw

# At this ratio of the errors' variance to the Poisson's, a 90% interval covers about 82%.
_OVERDISPERSED = 1.5

Last = tuple[NumericTarget, Checkpoint] | None


class Counts(PlainTarget):
    is_discrete = True

    @classmethod
    def encode(
        cls, settings: NumericSettings, merged: MergedRows, rows: Observations, last: Last
    ) -> EncodedTargets:
        exposure = np.ones((len(rows.y), 1)) if rows.exposure is None else rows.exposure
        # Outputs of zero mean the typical rate. With no events at all, half of one stands in.
        typical = np.maximum(rows.weights @ rows.y, 0.5) / (rows.weights @ exposure)
        scaling = Scaling(np.log(typical) * settings.standardize, np.ones(len(typical)))
        likelihood: Likelihood = PoissonLikelihood(scaling.offset)
        if not isinstance(settings.noise, Poisson):
            density = _densities.NegativeBinomialDensity()
            likelihood = _dispersed(density, settings, scaling.offset, np.ones(1), last)
        target = cls(scaling, rows.exposure is not None)
        change = None if last is None else last[0].scaling.map_to(scaling)
        return EncodedTargets(target, merged, target.encoded(rows)[0], likelihood, 0.0, change)

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        logs = None if rows.exposure is None else np.log(rows.exposure)
        return Targets(rows.y, rows.weights[:, None], log_exposure=logs), np.zeros(len(rows.y))

    def law(
        self,
        likelihood: Any,
        moments: tuple[Floats, Floats],
        calibration: Calibration = UNCALIBRATED,
        exposure: Floats | None = None,
    ) -> OutputLaw:
        """An exposure multiplies the rate, and not the count."""
        mean, covariance = moments
        if exposure is not None:
            mean = mean + np.log(exposure) * (np.arange(mean.shape[1]) < self.n_targets)
        return super().law(likelihood, (mean, covariance), calibration)

    def caveats(self, minimum: Minimum) -> list[str]:
        """Compare the errors with the Poisson's variance, by Pearson's statistic."""
        if not isinstance(likelihood := minimum.objective.likelihood, PoissonLikelihood):
            return []
        mean, _, targets = minimum.output_moments()
        rates = np.exp(likelihood.log_rates(mean, targets))
        pearson = float(np.sum(targets.counts * (targets.values - rates) ** 2 / rates))
        freedom = targets.counts.sum() * (
            mean.shape[1] - minimum.effective_n_params / minimum.objective.data.total_count
        )
        if not 0 < _OVERDISPERSED * freedom < pearson:
            return []
        return [
            f"The counts vary {pearson / freedom:.1f} times as much as Poisson counts would, so "
            "the intervals are too narrow. Use noise='negative_binomial'."
        ]


class _Rescaled(PlainTarget):
    """The likelihood explains y after `scaling`."""

    largest = np.inf  # of those values

    def encoded(self, rows: Observations) -> tuple[Targets, Floats]:
        y, slopes = per_exposure(rows)
        values = ((y - self.scaling.offset) / self.scaling.scale).clip(0, self.largest)
        targets = Targets(values, rows.weights[:, None], censoring=rows.censoring)
        return targets, log_jacobians_of(slopes / self.scaling.scale, rows)

    def _in_users_units(self, law: OutputLaw) -> OutputLaw:
        return _transforms.Affine(law, self.scaling.offset, self.scaling.scale)


class Amounts(_Rescaled):
    """Positive targets with gamma noise, in units of their mean."""

    @classmethod
    def encode(
        cls, settings: NumericSettings, merged: MergedRows, rows: Observations, last: Last
    ) -> EncodedTargets:
        natural = natural_scaling(per_exposure(rows)[0], rows.weights)
        unit = natural.offset
        base = np.log(unit) * (settings.standardize - 1)
        change = None
        if last is not None:
            old = cast(Any, last[1].likelihood).base + np.log(last[0].scaling.scale)
            change = np.eye(len(unit)), old - base - np.log(unit)
        target = cls(Scaling(0 * unit, unit), rows.exposure is not None)
        values, log_jacobians = target.encoded(rows)
        likelihood = _dispersed(
            _densities.GammaDensity(), settings, base, natural.scale / unit, last
        )
        return EncodedTargets(target, merged, values, likelihood, log_jacobians, change)


class Shares(_Rescaled):
    """Targets between two bounds, which `scaling` takes to 0 and 1."""

    largest = np.nextafter(1, 0)

    @classmethod
    def encode(
        cls, settings: NumericSettings, merged: MergedRows, rows: Observations, last: Last
    ) -> EncodedTargets:
        family, ones = cast(Beta, settings.noise), np.ones(rows.y.shape[1])
        scaling = Scaling(family.low * ones, (family.high - family.low) * ones)
        target, density = cls(scaling, has_exposure=False), _densities.BetaDensity()
        values, log_jacobians = target.encoded(rows)
        natural = Scaling.of_targets(values.values, rows.weights)
        base = density.link(natural.offset) * settings.standardize
        spread = natural.scale / np.sqrt(natural.offset * (1 - natural.offset))
        shift = None if last is None else cast(Any, last[1].likelihood).base - base
        return EncodedTargets(
            target,
            merged,
            values,
            _dispersed(density, settings, base, spread, last),
            log_jacobians,
            None if shift is None else (np.diag(ones), shift),
        )


def _dispersed(
    density: _densities.LinkedDensity,
    settings: NumericSettings,
    base: Floats,
    spread: Floats,
    last: Last,
) -> DispersedLikelihood:
    """`spread` is about the dispersion that a constant prediction would leave."""
    limits = np.tile(density.dispersion_range, (len(base), 1))
    levels = np.clip(np.log(settings.noise_init * spread), *limits.T)
    if last is not None and isinstance(last[1].likelihood, DispersedLikelihood):
        levels = last[1].likelihood.levels
    return DispersedLikelihood(density, base, levels, limits, cast(Any, settings.noise).varying)
