"""The likelihood of any `Density`. Its dispersion is set by the evidence, and may vary by row."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums, to_numpy
from skbayesbp._core.data import Targets
from skbayesbp._core.differences import hessian_of
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.quadrature import hermite_rule, log_width
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.cell_fits import CellFits
from skbayesbp._families.noise import LARGEST_STEP, NumericLikelihood
from skbayesbp._families.shaped_density import ShapedDensity
from skbayesbp.distributions._densities import Density, LinkedDensity
from skbayesbp.distributions._law import OutputLaw
from skbayesbp.distributions._linked import Linked
from skbayesbp.distributions._noise_mixture import NoiseMixture
from skbayesbp.distributions._noisy_function import NoisyFunction

_NODES, _WEIGHTS = hermite_rule(3)
_NARROW = 0.1  # a posterior standard deviation of a level, below which it is Gaussian enough


@dataclass(frozen=True)
class DispersedLikelihood(NumericLikelihood):
    """The first q outputs add to `base` to give locations. If it varies, the last q move `levels`.

    It computes in NumPy, since the array API has no special functions.
    """

    density: Density
    base: Floats  # (q,)
    levels: Floats  # the log dispersion of each target
    level_range: Floats | None  # (n_targets, 2) of a uniform prior; None is fixed
    is_varying: bool
    most_fall: float = 4.0  # of a log dispersion that varies, from its level
    most_rise: float = 2.0

    @property
    def n_outputs(self) -> int:
        return len(self.base) + self.n_noise_outputs

    @property
    def n_noise_outputs(self) -> int:
        return len(self.base) * self.is_varying

    @property
    def constants(self) -> Floats:
        return self.levels[: self._n_free_levels]

    def with_constants(self, constants: Floats) -> "DispersedLikelihood":
        return replace(self, levels=constants)

    def log_prior_of_drawn(self) -> float:
        assert self.level_range is not None
        low, high = self.level_range.T
        return 0.0 if (abs(self.levels - self.levels.clip(low, high)) < 1e-9).all() else -np.inf

    def warm_up(self) -> "DispersedLikelihood | None":
        return replace(self, is_varying=False) if self.is_varying else None

    def after(self, warm_up: "DispersedLikelihood") -> tuple["DispersedLikelihood", Floats]:
        return replace(self, levels=warm_up.levels), np.zeros(self.n_noise_outputs)

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        raw = to_numpy(outputs)
        cells = self._cells(raw, targets)
        logs, shares, parts = self._mixed(raw, cells)
        parts = [-shares * cells.location_slope(), *parts]
        if self.is_varying:
            parts.append(-shares * cells.dispersion_slope() * self._dispersions(raw)[1])
        return moved_to(outputs, -logs), moved_to(outputs, np.hstack(parts))

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        raw, own = to_numpy(outputs), np.arange(len(self.base))
        cells = self._cells(raw, targets)
        factor, roots = self._factor_of_mixing(raw, cells)
        factor[:, own, own] = roots * cells.location_root()
        if self.is_varying:
            last, roots = own + self.n_mean_outputs, roots * self._dispersions(raw)[1]
            factor[:, own, last], factor[:, last, last] = roots * cells.dispersion_roots()
        return moved_to(outputs, factor)

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        """That of Gaussian noise, which alone may have an entropic prior."""
        if not self.is_varying:
            return super().entropy_and_gradient(outputs)
        d, slopes = (moved_to(outputs, each) for each in self._dispersions(to_numpy(outputs)))
        xp = namespace(outputs)
        gradient = xp.concat([xp.zeros_like(outputs[:, : self.n_mean_outputs]), slopes], axis=1)
        return row_sums(d + float(np.log(2 * np.pi) + 1) / 2), gradient

    def updated(self, fit: OutputMoments) -> "DispersedLikelihood":
        levels = self.levels.copy()
        for j in range(self._n_free_levels):
            assert self.level_range is not None
            (low, high), evidence = self.level_range[j], _LevelEvidence.of(self, fit, j)
            bounds = max(low, levels[j] - np.log(LARGEST_STEP) / 2), high
            best = optimize.minimize_scalar(evidence.cost, bounds=bounds, options={"xatol": 1e-5})
            levels[j] = best.x
        return replace(self, levels=levels)

    def log_hyperprior(self) -> float:
        if self.level_range is None:
            return 0.0
        return -float(np.log(np.diff(self.level_range[: self._n_free_levels])).sum())

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        return sum(_LevelEvidence.of(self, fit, j).log_width() for j in range(self._n_free_levels))

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        cells = self._cells(fit.mean, fit.targets)
        return self._mean_by_target(self.density.variance(cells.f, cells.own_d), fit, cells)

    def mean_dispersion(self, fit: OutputMoments) -> Floats | None:
        if not isinstance(self.density, LinkedDensity):
            return None
        cells = self._cells(fit.mean, fit.targets)
        return np.exp(2 * self._mean_by_target(cells.own_d, fit, cells))

    def gain_over_constant(self, fit: OutputMoments) -> float:
        if not self.is_varying:
            return 0.0
        outputs = fit.mean[:, : self.n_mean_outputs]
        constant = replace(self, is_varying=False)
        constant = constant.updated(OutputMoments(outputs, 0 * fit.covariance, fit.targets))
        gains = constant.energy_and_gradient(outputs, fit.targets)[0]
        gains -= self.energy_and_gradient(fit.mean, fit.targets)[0]
        return float(np.vdot(fit.targets.counts, gains))

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        mean, covariance, targets = fit
        if targets.log_exposure is not None:
            mean = mean + targets.log_exposure * (np.arange(self.n_outputs) < len(self.base))
        stds = np.zeros(1) if targets.known_variance is None else np.sqrt(targets.known_variance)
        law = self.predictive(mean, covariance, UNCALIBRATED)
        return law.log_likelihood(targets.values, stds, targets.censoring)

    def predictive(self, mean: Floats, covariance: Floats, calibration: Calibration) -> OutputLaw:
        return self._law(mean, covariance, slice(len(self.base)), calibration)

    def _law(
        self, mean: Floats, covariance: Floats, own: slice, calibration: Calibration
    ) -> OutputLaw:
        """Return the law that some of the locations give, with their dispersions."""
        location = mean[:, own] + self.base[own]
        variances = np.diagonal(covariance, axis1=1, axis2=2).clip(0)
        nodes, weights = (_NODES, _WEIGHTS) if self.is_varying else (np.zeros(1), np.ones(1))
        at_nodes = [self._dispersions(mean + node * np.sqrt(variances))[0] for node in nodes]
        at_nodes = [d + np.log(scale) for d in at_nodes for scale in calibration.noise_scales]
        weights = np.outer(weights, calibration.noise_weights).ravel()
        d = np.broadcast_to(np.stack(at_nodes, axis=-1)[:, own], (*location.shape, len(weights)))
        if isinstance(self.density, LinkedDensity):
            return Linked(self.density, location, variances[:, own], d.copy(), weights)
        assert isinstance(self.density, ShapedDensity)
        shape, scale = self.density.shape, self.density.scale(d)[..., None]
        flat = partial(np.reshape, shape=(*location.shape, -1))
        noise = NoiseMixture(
            np.add.outer(np.log(weights), shape.log_weights).ravel(),
            flat(scale * shape.shifts),
            flat(scale**2 * shape.variances),
        )
        return NoisyFunction(location, covariance[:, own, own], noise)

    def _mixed(self, raw: Floats, cells: CellFits) -> tuple[Floats, Floats, list[Floats]]:
        """Return the rows' log likelihoods, each cell's part in them, and any logits' gradient."""
        return cells.log_likelihood.sum(axis=1, keepdims=True), np.ones(1), []

    def _factor_of_mixing(self, raw: Floats, cells: CellFits) -> tuple[Floats, Floats]:
        """Return a Fisher factor that is empty but for any logits, and the roots of those parts."""
        return np.zeros((len(raw), self.n_outputs, self.n_outputs)), np.ones(1)

    def _mean_by_target(self, values: Floats, fit: OutputMoments, cells: CellFits) -> Floats:
        parts = np.broadcast_to(values, cells.f.shape) * self._mixed(fit.mean, cells)[1]
        means = np.average(parts, axis=0, weights=fit.targets.counts[:, 0])
        return np.asarray(means.reshape(-1, len(self.levels)).sum(axis=0))

    @property
    def _n_free_levels(self) -> int:
        return 0 if self.level_range is None or self.is_varying else len(self.levels)

    def _cells(self, raw: Floats, targets: Targets) -> CellFits:
        size, targets = len(self.base), targets.map(to_numpy)
        f = raw[:, :size] + self.base
        f = f if targets.log_exposure is None else f + targets.log_exposure
        variance = targets.output_variance
        own = replace(targets, output_variance=None)
        if size > len(self.levels):
            own = own.map(partial(np.tile, reps=size // len(self.levels)))
        if self.is_varying and variance is not None:
            own = replace(own, output_variance=variance[:, :size])
        return CellFits(self.density, own, f, self._dispersions(raw)[0])

    def _dispersions(self, raw: Floats) -> tuple[Floats, Floats]:
        """Return the log dispersions, which level off at both ends, and their slopes."""
        levels = np.resize(self.levels, (1, len(self.base)))
        if not self.is_varying:
            return levels, np.zeros(1)
        outputs = raw[:, self.n_mean_outputs :]
        reach = np.where(outputs < 0, self.most_fall, self.most_rise)
        share = np.tanh(outputs / reach)
        return levels + reach * share, 1 - share**2


@dataclass(frozen=True)
class _LevelEvidence:
    """The part of the evidence that moves with one target's constant dispersion (Cox and Reid)."""

    likelihood: DispersedLikelihood
    fit: OutputMoments
    target: int
    leverages: Floats

    @classmethod
    def of(cls, likelihood: DispersedLikelihood, fit: OutputMoments, j: int) -> "_LevelEvidence":
        factor = likelihood.fisher_factor(fit.mean, fit.targets)
        both = (
            np.linalg.diagonal(factor) ** 2
            * np.linalg.diagonal(fit.covariance)[:, : len(factor[0])]
        )
        return cls(likelihood, fit, j, np.minimum(both[:, : len(likelihood.base)], 1 - 1e-6))

    def cost(self, level: float) -> float:
        levels = self.likelihood.levels.copy()
        levels[self.target] = level
        trial, (mean, _, targets) = self.likelihood.with_constants(levels), self.fit
        cells = trial._cells(mean, targets)
        information = trial.density.location_information(cells.f, cells.d)
        volume = (self.leverages * np.log(information + 1e-300)).sum(axis=1) / 2
        return float(targets.counts[:, 0] @ (volume - trial._mixed(mean, cells)[0][:, 0]))

    def log_width(self) -> float:
        assert self.likelihood.level_range is not None
        level = self.likelihood.levels[self.target]
        bounds = self.likelihood.level_range[self.target]
        precision = hessian_of(lambda point: self.cost(point[0]), np.array([level])).item()
        if precision > _NARROW**-2 and bounds[0] + 3 * _NARROW < level:
            return float(np.log(2 * np.pi / precision) / 2)
        log_density = np.vectorize(lambda trial: -self.cost(trial))
        return log_width(log_density, level, 2 * precision, tuple(bounds))
