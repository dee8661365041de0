"""The likelihood of any `Density`. Its dispersion is set by the evidence, and may vary by row."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums, to_numpy
from skbayesbp._core.data import Targets
from skbayesbp._core.differences import hessian_of
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.quadrature import hermite_rule, log_width
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.censoring import Censored
from skbayesbp._families.variation import Variation
from skbayesbp.distributions._densities import Density, LinkedDensity
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._linked import Linked

# One round may not cut a dispersion further: the linearisation would not hold.
LARGEST_STEP = 10.0
_NARROW = 0.2  # a posterior deviation of a log dispersion, below which it is Gaussian enough


class NumericLikelihood(Likelihood):
    """Explains columns of numbers."""

    @property
    @abstractmethod
    def core(self) -> "DispersedLikelihood":
        """What is left without any masses or modes."""

    @abstractmethod
    def predictive(self, mean: Floats, covariance: Floats, calibration: Calibration) -> OutputLaw:
        """Return the law of the scaled targets; the moments are already under `calibration`."""


class _Cells(NamedTuple):
    """The arguments of a density at each cell of y."""

    targets: Targets
    f: Array  # (n, m)
    d: Array  # (m,), or like f if it varies
    d_slope: Array  # in its output


@dataclass(frozen=True)
class DispersedLikelihood(NumericLikelihood):
    """The first m outputs add to `base` to give locations. With a `variation`, m more follow."""

    dispersion: Floats  # (m,), which is exp(2 d)
    dispersion_range: Floats | None = None  # (m, 2) of a log-uniform prior; None is fixed
    _: KW_ONLY
    density: Density
    base: Floats | float = 0.0
    variation: Variation | None = None

    @property
    def core(self) -> Self:
        return self

    @property
    def n_outputs(self) -> int:
        return len(self.dispersion) + self.n_noise_outputs

    @property
    def n_noise_outputs(self) -> int:
        return len(self.dispersion) if self.variation else 0

    @property
    def drawn_constants(self) -> Floats:
        return np.log(self.dispersion) if self._is_free else np.zeros(0)

    @property
    def constants(self) -> Floats:
        return self.drawn_constants

    def with_constants(self, constants: Floats) -> Self:
        return replace(self, dispersion=np.exp(constants))

    def log_prior_of_drawn(self) -> float:
        inside = self.dispersion.clip(*self._limits.T)
        return 0.0 if (abs(self.dispersion / inside - 1) < 1e-9).all() else -np.inf

    def log_hyperprior(self) -> float:
        """A varying scale pays for the level that it starts from too, whose width is about one."""
        if self.dispersion_range is None:
            return 0.0
        return -float(np.log(np.diff(np.log(self._limits))).sum())

    def warm_up(self) -> "DispersedLikelihood | None":
        return replace(self, variation=None) if self.variation else None

    def after(self, warm_up: "DispersedLikelihood") -> tuple[Self, Floats]:
        new = replace(self, dispersion=warm_up.dispersion)
        if variation := self.variation:  # which may not fall far below the range, into rounding
            room = 1 + float(np.log(new.dispersion / self._limits[:, 0]).max()) / 2
            new = replace(
                new, variation=replace(variation, most_fall=min(variation.most_fall, room))
            )
        return new, np.zeros(self.n_noise_outputs)

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        targets, f, d, d_slope = self._cells(outputs, targets)
        density, y = self._density_at(targets), targets.values
        logs, slopes = density.log_density_and_slope(y, f, d)
        if self.variation:
            in_d = density.dispersion_slope(y, f, d)
            if targets.output_variance is not None:
                # What the posterior's volume asks of the dispersion. Without it, the noise would
                # collapse wherever the mean can pass through a point.
                half = targets.output_variance[:, : f.shape[1]] / 2
                precision, its_slope = density.precision(y, d)
                logs, in_d = logs - half * precision, in_d - half * its_slope
            slopes = namespace(f).concat([slopes, in_d * d_slope], axis=1)
        return moved_to(outputs, -row_sums(logs)), moved_to(outputs, -slopes)

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        targets, f, d, d_slope = self._cells(outputs, targets)
        density, xp, size = self._density_at(targets), namespace(f), self.n_outputs
        root = xp.ones_like(f) * density.location_information(f, d) ** 0.5
        factor = root[:, :, None] * moved_to(f, np.eye(f.shape[1], size))
        if self.variation:  # each target's part is the upper Cholesky factor of a 2 by 2 matrix
            across, own = density.dispersion_information(f, d)
            across, places = across / (root + 1e-30), moved_to(f, np.eye(size)[f.shape[1] :])
            rest = d_slope * xp.clip(own - across**2, min=0.0) ** 0.5
            upper = factor + (d_slope * across)[:, :, None] * places
            factor = xp.concat([upper, rest[:, :, None] * places], axis=1)
        return moved_to(outputs, factor)

    def updated(self, fit: OutputMoments) -> Self:
        if not self._is_free:
            return self
        bounds = np.log(self._limits)
        if not self.is_integrated:
            bounds[:, 0] = np.maximum(bounds[:, 0], np.log(self.dispersion / LARGEST_STEP))
        best = [
            optimize.minimize_scalar(evidence.cost, bounds=own, options={"xatol": 1e-7}).x
            for evidence, own in zip(self._evidences(fit), bounds, strict=True)
        ]
        return self.with_constants(np.array(best))

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        return sum(each.log_width() for each in self._evidences(fit)) if self._is_free else 0.0

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        _, f, d, _ = self._cells(fit.mean, fit.targets)
        return _mean_over_rows(self.density.variance(f, d), fit)

    def mean_dispersion(self, fit: OutputMoments) -> Floats | None:
        if not isinstance(self.density, LinkedDensity):
            return None
        return np.exp(2 * _mean_over_rows(self._cells(fit.mean, fit.targets).d, fit))

    def gain_over_constant(self, fit: OutputMoments) -> float:
        if not self.variation:
            return 0.0
        own, constant = slice(self.n_mean_outputs), replace(self, variation=None)
        means = OutputMoments(fit.mean[:, own], fit.covariance[:, own, own], fit.targets)
        constant = replace(constant, dispersion=constant.updated(means).dispersion)
        gains = constant.energy_and_gradient(means.mean, fit.targets)[0]
        gains -= self.energy_and_gradient(fit.mean, fit.targets)[0]
        return float(np.vdot(fit.targets.counts, gains))

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        mean, covariance, targets = fit
        if targets.log_exposure is not None:
            mean = mean + targets.log_exposure * (np.arange(self.n_outputs) < self.n_mean_outputs)
        stds = np.zeros(1) if targets.known_variance is None else np.sqrt(targets.known_variance)
        law = self.predictive(mean, covariance, UNCALIBRATED)
        return law.log_likelihood(targets.values, stds, targets.censoring)

    def predictive(self, mean: Floats, covariance: Floats, calibration: Calibration) -> OutputLaw:
        own, (d, weights) = slice(self.n_mean_outputs), self._d_at_nodes(mean, covariance)
        location, variances = mean[:, own] + self.base, np.linalg.diagonal(covariance).clip(0)
        d, weights = calibration.of_log_scales(d + np.zeros_like(location)[..., None], weights)
        return Linked(cast(LinkedDensity, self.density), location, variances[:, own], d, weights)

    @property
    def _is_free(self) -> bool:
        return self.dispersion_range is not None and not self.variation

    @property
    def _limits(self) -> Floats:
        assert self.dispersion_range is not None
        return self.dispersion_range

    @cached_property
    def _level(self) -> Floats:
        # A dispersion is zero where known errors are all the noise that there is.
        return np.log(np.maximum(self.dispersion, 1e-300)) / 2

    def _cells(self, outputs: Array, targets: Targets) -> _Cells:
        if not self.density.takes_any_array or targets.censoring is not None:
            # The array API has no special functions.
            outputs, targets = to_numpy(outputs), targets.map(to_numpy)
        f = outputs[:, : self.n_mean_outputs] + moved_to(outputs, np.asarray(self.base))
        f = f if targets.log_exposure is None else f + targets.log_exposure
        return _Cells(targets, f, *self._d(outputs[:, f.shape[1] :] if self.variation else outputs))

    def _density_at(self, targets: Targets) -> Density:
        if targets.censoring is None:
            return self.density.measured(targets.known_variance)
        return Censored(self.density, targets)

    def _d(self, outputs: Array) -> tuple[Array, Array]:
        """Return half the log dispersions, given the outputs that move them, and their slopes."""
        level = moved_to(outputs, self._level)
        if not self.variation:
            return level, 0.0
        change, slope = self.variation(outputs)
        return level + change, slope

    def _d_at_nodes(self, mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Return (n or 1, m, r) values of d that stand for its posterior, and their r weights."""
        if not (variation := self.variation):
            return self._level[None, :, None], np.ones(1)
        own, (nodes, weights) = slice(self.n_mean_outputs, None), hermite_rule(variation.n_nodes)
        stds = np.sqrt(np.linalg.diagonal(covariance)[:, None, own].clip(0))
        outputs = mean[:, None, own] + stds * nodes[:, None]
        if variation.surprise:
            outputs = np.hstack([outputs, mean[:, None, own].clip(0)])
            weights = np.append((1 - variation.surprise) * weights, variation.surprise)
        return self._d(outputs)[0].mT, weights

    def _leverages(self, fit: OutputMoments) -> Floats:
        """Return what makes N into N - gamma; nothing, if the weights are taken as given."""
        if self.is_integrated:
            return np.zeros_like(fit.mean)
        targets, f, d, _ = self._cells(fit.mean, fit.targets)
        information = self._density_at(targets).location_information(f, d)
        # Counts below 1 can make gamma exceed N.
        return np.asarray(np.minimum(information * np.linalg.diagonal(fit.covariance), 1 - 1e-6))

    def _evidences(self, fit: OutputMoments) -> "list[_Evidence]":
        (targets, f, _, _), leverages = self._cells(fit.mean, fit.targets), self._leverages(fit)

        def of_target(j: int) -> _Evidence:
            own = targets.map(lambda array: array[:, [j if array.shape[1] == f.shape[1] else 0]])
            densities = self._density_at(own), self.density.measured(own.known_variance)
            start = np.log(self.dispersion[j]), tuple(np.log(self._limits[j]))
            return _Evidence(*densities, own, f[:, [j]], leverages[:, [j]], *start)

        return [*map(of_target, range(f.shape[1]))]


class _Evidence(NamedTuple):
    """The part of the evidence that moves with one target's log dispersion (Cox and Reid, 1987)."""

    density: Density
    uncensored: Density
    targets: Targets
    f: Floats
    leverages: Floats
    present: float
    bounds: tuple[float, float]

    def cost(self, log_dispersion: float) -> float:
        f, d = self.f, np.array([log_dispersion / 2])
        volume = self.leverages * np.log(self.uncensored.location_information(f, d) + 1e-300) / 2
        logs = self.density.log_density(self.targets.values, f, d)
        return float(np.vdot(self.targets.counts, volume - logs))

    def log_width(self) -> float:
        precision = hessian_of(lambda point: self.cost(point[0]), np.array([self.present])).item()
        if precision > _NARROW**-2 and self.bounds[0] + 3 * _NARROW < self.present:
            return float(np.log(2 * np.pi / precision) / 2)
        log_density = np.vectorize(lambda trial: -self.cost(trial))
        return log_width(log_density, self.present, 2 * precision, self.bounds)


def _mean_over_rows(values: Floats, fit: OutputMoments) -> Floats:
    if values.ndim == 1:
        return values
    return np.asarray(np.average(values, axis=0, weights=fit.targets.counts[:, 0]))
