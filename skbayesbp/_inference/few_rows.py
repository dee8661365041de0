"""Correct the widths of predictions where the weights leave few rows to tell the noise by.

Near a minimum, the network is a Gaussian process on its rows' kernel. That gives the evidence in
closed form for any factors on the noise's variance and on the prior's, so both are integrated out.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.noise import log_prior_of_noise
from skbayesbp._inference.completed import RowQuadratic
from skbayesbp._inference.minimum import HIDDEN_LEVERAGE, Minimum
from skbayesbp._inference.row_fits import RowFits
from skbayesbp._priors.hyperpriors import HalfCauchy
from skbayesbp._solvers import LAYERWISE
from skbayesbp._solvers.row_kernel import MOST_KERNEL_VALUES, FactoredRows

_ENOUGH_SPARE_ROWS = 30  # from which Student's t is as good as a Gaussian
# Logs of variances: the noise's over that of y, and the prior's over its fitted value.
_LOG_NOISES, _LOG_PRIORS = np.arange(-28, 4.7, 0.4), np.arange(-7, 5.1, 0.5)
_N_FOLDS, _FEWEST_COMPARED = 10, 20
_NEGLIGIBLE = 1e-3  # a share of the posterior


def own_calibration(minimum: Minimum) -> Calibration:
    """The likelihood must add noise of a free level to the outputs."""
    objective, rows = minimum.objective, _Rows.of(minimum)
    if rows is None:
        return UNCALIBRATED
    calibration = UNCALIBRATED
    is_whole = objective.others is None and not objective.network.n_levels
    is_few = len(objective.data) * objective.network.n_outputs <= MOST_KERNEL_VALUES
    if (
        is_whole
        and is_few
        and not objective.likelihood.is_integrated
        and rows.n_spare < _ENOUGH_SPARE_ROWS
    ):
        calibration = _integrated(minimum, rows)
    if objective.network.learns_features:
        calibration = _bounded(calibration, rows)
    return calibration


@dataclass(frozen=True)
class _Rows:
    """(n, m) arrays, for the targets at the training rows."""

    counts: Floats  # (n,)
    information: Floats  # in all of a row's copies
    pulls: Floats  # the slopes of their log likelihood
    variances: Floats  # of the outputs
    noise: Floats  # its variance
    spread: Floats  # (m,), the variance of y

    @classmethod
    def of(cls, minimum: Minimum) -> "_Rows | None":
        """Return None for measurement errors, which no factor may scale, or censored rows."""
        fits, likelihood = minimum.fits, minimum.objective.likelihood
        if fits[0].targets.known_variance is not None or fits[0].targets.censoring is not None:
            return None
        own = slice(likelihood.n_mean_outputs)
        counts = np.concatenate([fit.targets.counts[:, 0] for fit in fits])
        parts = [
            (
                (fit.factor**2).sum(axis=1)[:, own],
                -fit.gradient[:, own],
                np.linalg.diagonal(fit.covariance)[:, own],
                fit.targets.values,
            )
            for fit in fits
        ]
        information, pulls, variances, y = map(np.concatenate, zip(*parts, strict=True))
        spread = np.average((y - np.average(y, 0, counts)) ** 2, 0, counts)
        if not spread.all():
            return None
        noise = minimum.mean_noise_variance()
        return cls(
            counts, counts[:, None] * information, counts[:, None] * pulls, variances, noise, spread
        )

    @property
    def slack(self) -> Floats:
        return np.maximum(1 - self.information * self.variances, 1e-12)

    @property
    def n_spare(self) -> float:
        return float(self.counts.sum() - (1 - self.slack).sum(axis=0).max())


def _integrated(minimum: Minimum, rows: _Rows) -> Calibration:
    """The noise becomes a mixture over its level. The function keeps its mean, and is stretched
    to a typical row's expected squared error. Several targets share the mean of their factors.
    """
    objective, n_rows = minimum.objective, len(rows.counts)
    size = objective.network.n_outputs
    kernel = _prior_kernel(minimum).reshape(n_rows, size, n_rows, size)
    log_priors = _LOG_PRIORS if objective.prior.has_free_scale else np.zeros(1)
    # The hidden units have adapted to the rows, which therefore say less than they seem to.
    power = 1 / HIDDEN_LEVERAGE if objective.network.learns_features else 1.0
    scales, weights, stretches = [], [], []
    for j, (noise, spread) in enumerate(zip(rows.noise, rows.spread, strict=True)):
        roots = np.sqrt(rows.information[:, j]) + 1e-100
        process = _Process.of(roots[:, None] * kernel[:, j, :, j] * roots, rows.pulls[:, j] / roots)
        noises, priors = np.exp(_LOG_NOISES) * spread / noise, np.exp(log_priors)
        logs = process.log_evidence(noises, priors)
        logs -= (rows.counts.sum() - n_rows) / 2 * np.log(noises)  # the rows' further copies
        logs = power * logs + log_prior_of_noise(_LOG_NOISES)
        logs += HalfCauchy().log_density(log_priors)[:, None]
        shares = special.softmax(logs)
        shares[shares < _NEGLIGIBLE / shares.size] = 0.0
        i, k = np.nonzero(shares)
        errors = shares[i, k] @ process.squared_errors(noises[k], priors[i])
        stretches.append(np.median(errors / process.squared_errors(np.ones(1), np.ones(1))[0]))
        kept = shares.sum(axis=0) > _NEGLIGIBLE
        scales.append(np.sqrt(noises[kept]))
        weights.append(shares.sum(axis=0)[kept])
    joined = np.concatenate(weights)
    return Calibration(
        float(np.sqrt(np.mean(stretches))),
        tuple(np.concatenate(scales).tolist()),
        tuple((joined / joined.sum()).tolist()),
    )


def _prior_kernel(minimum: Minimum) -> Floats:
    """Return the linearised network's (n m, n m) prior covariance at the training rows."""
    objective, weights, jacobians = minimum.objective, minimum.weights, []
    for chunk in objective.data.chunks(objective.network.jacobian_size(factored=True)):
        forward = objective.network.forward(weights, chunk.inputs)
        quadratic = RowQuadratic.at(objective.likelihood, forward.outputs, chunk)
        jacobians.append(quadratic.mean_jacobian(forward))
    variances = objective.network.matrices(1 / objective.prior.precision_diagonal(weights))
    rows = FactoredRows.of(jacobians, variances)
    return rows.kernel(rows)


@dataclass(frozen=True)
class _Process:
    """A Gaussian process on n rows, in the kernel's eigenvectors, with the fitted noise as unit."""

    sizes: Floats
    axes: Floats
    targets: Floats

    @classmethod
    def of(cls, kernel: Floats, residuals: Floats) -> "_Process":
        sizes, axes = np.linalg.eigh(kernel)
        sizes = sizes * (sizes > 1e-14 * sizes[-1])  # the rest are rounding
        return cls(sizes, axes, (1 + sizes) * (residuals @ axes))

    def log_evidence(self, noises: Floats, priors: Floats) -> Floats:
        """Return it up to a constant, with a row for each of the `priors`."""
        variances = priors[:, None, None] * self.sizes + noises[:, None]
        return np.asarray(-(np.log(variances) + self.targets**2 / variances).sum(axis=2) / 2)

    def squared_errors(self, noises: Floats, priors: Floats) -> Floats:
        """Return, for each pair, how far the function lies from the fitted one at left-out rows."""
        residuals, variances = self._left_out(noises, priors)
        return np.asarray(variances + (residuals - self._left_out(np.ones(1), np.ones(1))[0]) ** 2)

    def _left_out(self, noises: Floats, priors: Floats) -> tuple[Floats, Floats]:
        signal, squares = priors[:, None] * self.sizes, self.axes.T**2
        totals = signal + noises[:, None]
        precisions = (1 / totals) @ squares
        residuals = (self.targets / totals) @ self.axes.T / precisions
        return residuals, (signal / totals) @ squares / precisions + 1e-300


def _bounded(calibration: Calibration, rows: _Rows) -> Calibration:
    """A typical row cannot be less predictable than y is with no inputs at all.

    A linearised network can claim so, since each of its layers varies the whole function anew.
    """
    n_rows = max(rows.counts.sum(), 2.0)
    # The variance of a new y, at the upper end of a standard error.
    most = rows.spread * (n_rows + 1) / (n_rows - 1) * (1 + np.sqrt(2 / (n_rows - 1)))
    function = calibration.function_scale**2 * rows.variances / rows.slack
    typical = np.median(function, axis=0) + calibration.noise_scale**2 * rows.noise
    if (factor := float(np.sqrt(most / typical).max())) >= 1:
        return calibration
    return calibration.then(Calibration(factor, (factor,)))


def layerwise_correction(minimum: Minimum, form: str) -> Calibration:
    """Bring a layerwise curvature's error bars to the exact ones.

    The two are compared on rows that each has left out. It narrows only as far as most rows allow.
    """
    objective = minimum.objective
    if form not in LAYERWISE or form == objective.form or (rows := _Rows.of(minimum)) is None:
        return UNCALIBRATED
    folds = np.arange(len(rows.counts)) % _N_FOLDS

    def variances(fold: int, form: str) -> Floats:
        data = objective.data.thinned(1.0 * (folds != fold))
        curvature = replace(objective, data=data, form=form).curvature(minimum.weights)
        posterior = replace(minimum.posterior, curvature=curvature)
        fits = (RowFits.of(posterior, objective.likelihood, block) for block in data.blocks)
        found = np.concatenate([np.linalg.diagonal(fit.covariance) for fit in fits])
        return found[folds == fold, : len(rows.noise)]

    n_folds = min(ceil(_FEWEST_COMPARED * _N_FOLDS / len(rows.counts)), _N_FOLDS, len(rows.counts))
    ratios = [variances(n, objective.form) / variances(n, form) for n in range(n_folds)]
    typical, high = np.quantile(np.concatenate(ratios), [0.5, 0.75])
    return Calibration(float(np.sqrt(max(typical, min(high, 1.0)))))
