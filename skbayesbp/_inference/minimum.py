"""Score trained weights: the Laplace evidence, and leave-one-out densities."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import cast

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Dataset, Rows
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.redrawing import REDRAWS_PER_ROW, n_redrawn, redrawn_at
from skbayesbp._inference.row_fits import HeldOut, RowFits, concatenate, log_densities, redrawn_rows
from skbayesbp._inference.signs import log_share_within_signs
from skbayesbp._inputs.folds import held_out_share
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._solvers import LAYERWISE
from skbayesbp._solvers.row_kernel import RowKernelCurvature
from skbayesbp._terms.networks import log_equivalent_minima

_MILD = 3e5  # float32 then errs by under a fiftieth of the prior's precision
_MOST_HELD_VALUES, _FEWEST_EXAMINED = 2**18, 100  # the first is rows times outputs squared
_MOST_CALIBRATED_VALUES = 20_000  # rows times outputs
_LEAST_BLUR = 0.02  # the variance of an effect, below which its mode will do
# Hidden units adapt to a row too, so it moves the fit about this much more than it would move
# the linearised network. Noise that ignored this would follow the training errors.
HIDDEN_LEVERAGE = 1.5


def is_mild(objective: Objective, weights: Floats, curvature: Curvature) -> bool:
    """The sum bounds the largest ratio of the curvature to the prior's, in any direction."""
    return bool(curvature.diagonal @ (1 / objective.prior.precision_diagonal(weights)) < _MILD)


def _with_curvature(objective: Objective, weights: Floats) -> tuple[Objective, Curvature]:
    """A curvature that was expected to be mild, and is not, is taken again in float64."""
    if objective.informs_in_single:
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            if is_mild(objective, weights, curvature := objective.curvature(weights)):
                return objective, curvature
        objective = replace(objective, is_mild=False)
    return objective, objective.curvature(weights)


def _is_separable(objective: Objective) -> bool:
    """Whether a plane can separate almost any labels (Cover, 1965), and we may adjust."""
    likelihood, n_rows = objective.likelihood, np.count_nonzero(objective.data.counts)
    is_few = objective.others is None and int(n_rows) < 2 * objective.network.sizes[0]
    return is_few and isinstance(likelihood, Categorical) and likelihood.calibrates


def _on(objective: Objective, data: Dataset) -> Objective:
    return objective if data is objective.data else replace(objective, data=data)


class Minimum:
    """Weights trained under an objective, with the Gaussian posterior around them."""

    def __init__(
        self,
        objective: Objective,
        weights: Floats,
        curvature: Curvature | None = None,
        cost: float | None = None,
        redrawn: Dataset | None = None,
    ) -> None:
        """`curvature` and `cost` are given if known. For a start, a curvature from nearby will do.

        `redrawn` has the rows with fewer completions, for a rough curvature and leave-one-out.
        """
        self.rows = objective.data if redrawn is None else redrawn
        if curvature is None:
            on_rows, curvature = _with_curvature(_on(objective, self.rows), weights)
            objective = _on(on_rows, objective.data)
        self.objective, self.weights, self.curvature = objective, weights, curvature
        self.cost = objective.cost(weights) if cost is None else cost
        self.is_hurried = False

    @property
    def posterior(self) -> GaussianPosterior:
        network, reference = self.objective.network, self.objective.data.first_input
        return GaussianPosterior(network, self.weights, self.curvature, reference=reference)

    def exact(self) -> "Minimum":
        """Return the minimum whose curvature is that of all the rows, in float64."""
        if self.objective.is_exact and self.rows is self.objective.data:
            return self
        return Minimum(replace(self.objective, is_rough=False), self.weights, cost=self.cost)

    def curvature_as(self, form: str) -> Curvature:
        """Return one to predict with: of a layerwise `form`, or else the full one."""
        form = form if form in LAYERWISE else "gauss_newton"
        if form == self.objective.form and not isinstance(self.curvature, RowKernelCurvature):
            return self.curvature
        return replace(self.objective, form=form, is_rough=False).curvature(self.weights)

    @cached_property
    def quick_curvature(self) -> Curvature:
        """Good enough to precondition a descent, and for leverages."""
        return self.curvature.rounded() if self.objective.may_round else self.curvature

    @property
    def log_evidence(self) -> float:
        """The evidence with the hyperparameters held fixed, of this one minimum."""
        return self._log_posterior_volume - self.cost

    @property
    def log_hyperprior(self) -> float:
        return self.objective.prior.log_hyperprior() + self.objective.likelihood.log_hyperprior()

    @property
    def effective_n_params(self) -> float:
        return self._n_determined(len(self.weights))

    @property
    def n_determined_in_layers(self) -> float:
        """The same, without any level effects."""
        return self._n_determined(self.objective.network.n_weights)

    def _n_determined(self, n_first: int) -> float:
        precision = self.objective.prior.precision_diagonal(self.weights)
        return max(float(np.sum((1 - precision * self.curvature.inverse_diagonal)[:n_first])), 0.0)

    def evidence_terms(self) -> dict[str, float]:
        """Return the parts of the log evidence with the hyperparameters integrated out."""
        objective, weights = self.objective, self.weights
        prior_energy = objective.prior_energy(weights)
        volume = objective.prior.log_hyperparameter_volume(weights, self.curvature)
        moments = concatenate([fit.moments_for_noise(discounted=True) for fit in self.fits])
        others = objective.others.total_count if objective.others else 0.0
        factor = (others + objective.data.total_count) / self._examined.total_count
        counted = replace(moments.targets, counts=factor * moments.targets.counts)
        moments = moments._replace(targets=counted)
        volume += objective.likelihood.log_hyperparameter_volume(moments)
        variances, within = self.curvature.inverse_diagonal, 0.0
        if objective.network.directions is not None:
            within = log_share_within_signs(objective.network.signs, weights, variances)
        return {
            "likelihood": prior_energy - self.cost,
            "prior": -prior_energy,
            "posterior_volume": self._log_posterior_volume + within,
            "hyperparameters": self.log_hyperprior + volume,
            "symmetry": log_equivalent_minima(objective.network, weights, variances),
        }

    def next_objective(self, tightening: float | None = None) -> Objective:
        """Return the objective with its hyperparameters re-estimated here."""
        prior = self.objective.prior.updated(self.weights, self.curvature, tightening)
        return replace(self.objective, likelihood=self.next_likelihood(), prior=prior)

    def next_likelihood(self) -> Likelihood:
        if self.objective.others is not None:
            return self.objective.others.next_likelihood(self)
        return self.objective.likelihood.updated(self.output_moments())

    def data_to_descend_on(self, *, redraw: bool) -> Dataset:
        """Return the rows for the next descent; the objective's own, if they need no change.

        With `redraw`, each keeps a few completions, drawn by how well they explain y. If the
        network predicts the noise, the rows carry their outputs' variance.
        """
        data, network = self.objective.data, self.objective.network
        if redraw and any(rows.n_completions > 1 for rows in data.blocks):
            n_kept, pairs = n_redrawn(data), zip(self.fits, self.rows.blocks, strict=True)
            data = Dataset(tuple(self._redrawn(fit, rows, n_kept) for fit, rows in pairs))
        if self.objective.likelihood.n_noise_outputs:
            pairs = zip(self.fits, data.blocks, strict=True)
            factor = HIDDEN_LEVERAGE if network.learns_features else 1.0
            data = Dataset(tuple(fit.with_output_variance(rows, factor) for fit, rows in pairs))
        return data

    def blurred(self, data: Dataset) -> Dataset:
        """Average these rows' energies over their level effects, as in variational inference.

        The mode of an effect that a few classes or counts have set lies far too near to zero.
        """
        if not self.objective.network.n_levels or isinstance(
            self.objective.likelihood, NoiseLikelihood
        ):
            return data
        variances = [fit.level_variance for fit in self.fits]
        is_needed = (
            np.concatenate(variances).mean() > _LEAST_BLUR
            or data.blocks[0].targets.effect_variance is not None
        )
        pairs = zip(data.blocks, variances, strict=True)
        return Dataset(tuple(rows.blurred_by(own) for rows, own in pairs)) if is_needed else data

    @property
    def _cost_of_blur(self) -> float:
        """The part of the cost that the posterior's volume also counts."""
        if self.objective.data.blocks[0].targets.effect_variance is None:
            return 0.0
        parts = (
            fit.targets.counts * fit.targets.effect_variance * (fit.factor**2).sum(axis=1)
            for fit in self.fits
        )
        return sum(float(each.sum()) for each in parts) / 2

    def _redrawn(self, fit: RowFits, rows: Rows, n_kept: int) -> Rows:
        if rows.n_completions <= n_kept:
            return rows
        if len(fit.outputs) == len(rows):
            return redrawn_rows(rows, fit.outputs, fit.responsibilities, n_kept)
        outputs = _on(self.objective, Dataset((rows,))).outputs(self.weights)
        return redrawn_at(self.objective.likelihood, rows, outputs, n_kept)

    def mean_noise_variance(self) -> Floats:
        return self.objective.likelihood.mean_noise_variance(self.output_moments())

    def gain_of_varying_noise(self) -> float:
        gain = self.objective.likelihood.gain_over_constant(self.output_moments())
        return gain * self.objective.data.total_count / self._examined.total_count

    def output_moments(self) -> OutputMoments:
        """Of the rows of `fits`."""
        return concatenate([fit.moments_for_noise() for fit in self.fits])

    @cached_property
    def predictive_likelihood(self) -> Likelihood:
        likelihood, is_separable = self.objective.likelihood, _is_separable(self.objective)
        if isinstance(likelihood, NoiseLikelihood) and likelihood.n_mean_outputs > 1:
            likelihood = likelihood.correlated(
                concatenate([each.without(1.0).shared_moments for each in self.fits])
            )
        if not (self.objective.network.learns_features or is_separable):
            return likelihood

        data = self._examined
        share = min(1.0, _MOST_CALIBRATED_VALUES / (len(data) * self.objective.network.n_outputs))
        few = [fit[: ceil(share * len(fit.outputs))] for fit in self.fits]
        blocks = [fit.redrawn(REDRAWS_PER_ROW).without(self._held_out_share) for fit in few]
        counts = data.head(share).counts
        factor = len(self.objective.data) / len(data) / share

        def score(trial: Likelihood) -> float:
            return factor * float(counts @ log_densities(trial, blocks))

        if is_separable:
            return cast(Categorical, likelihood).calibrated_if_separable(score)
        return likelihood.calibrated(score)

    def held_out(self, rows: Integers, shares: Floats) -> list[HeldOut]:
        """Return the outputs at `rows`, which rise, once their `shares` are left out of the fit."""
        blocks = []
        for start, fit in self._fits_holding(rows):
            own = (start <= rows) & (rows < start + len(fit.outputs))
            blocks.append(
                fit[rows[own] - start].redrawn(4 * REDRAWS_PER_ROW).without(shares[own, None])
            )
        return blocks

    @cached_property
    def held_out_log_density(self) -> Floats:
        """What fits are chosen by: `loo_log_density`, unless most rows have many copies."""
        if self._examined is self.objective.data:
            return self._examined_log_density
        return self._log_density_without(self._held_out_share)

    @property
    def mean_held_out_log_density(self) -> float:
        return float(np.average(self._examined_log_density, weights=self._examined.counts))

    @cached_property
    def _examined_log_density(self) -> Floats:
        held_out = [fit.without(self._held_out_share) for fit in self.fits]
        return log_densities(self.predictive_likelihood, held_out)

    def loo_log_density(self) -> Floats:
        """Return each row's density without any of its copies."""
        if self._held_out_share == 1:
            return self.held_out_log_density
        return self._log_density_without(1.0)

    def _log_density_without(self, share: float) -> Floats:
        logs = np.full(len(self.objective.data), np.nan)
        for start, fit in self._fits_holding(np.flatnonzero(self.is_scored)):
            own = fit.without(share).log_density(self.predictive_likelihood)
            logs[start : start + len(own)] = own
        return np.where(self.is_scored, logs, np.nan)

    @property
    def is_scored(self) -> NDArray[np.bool_]:
        """Which rows can be left out: all, or in a hurry or if rough, a sample."""
        data = self.objective.data
        scored = (
            data if self.objective.informing is data and not self.is_hurried else self._examined
        )
        pairs = zip(data.blocks, scored.blocks, strict=True)
        return np.concatenate([np.arange(len(whole)) < len(few) for whole, few in pairs])

    def _fits_holding(self, rows: Integers) -> Iterator[tuple[int, RowFits]]:
        """Yield runs of rows, each with its first position. Only `fits` are kept in memory."""
        start = 0
        for block, fit in zip(self.objective.data.blocks, self.fits, strict=True):
            size = len(fit.outputs)
            for first in range(0, len(block), size):
                last = min(first + size, len(block))
                if np.diff(np.searchsorted(rows, [start + first, start + last])):
                    yield start + first, self._fits_of(block[first:last]) if first else fit
            start += len(block)

    @property
    def _held_out_share(self) -> float:
        return held_out_share(self.objective.data.counts)

    @property
    def _log_posterior_volume(self) -> float:
        twice = len(self.weights) * np.log(2 * np.pi) - self.curvature.log_determinant
        return float(twice) / 2 + self._cost_of_blur

    @property
    def examined_share(self) -> float:
        return len(self._examined) / len(self.objective.data)

    @cached_property
    def _examined(self) -> Dataset:
        data, network = _on(self.objective, self.rows).informing, self.objective.network
        if network.n_levels:
            return data
        most = max(_MOST_HELD_VALUES // network.n_outputs**2, _FEWEST_EXAMINED)
        return data.head(most / len(data))

    def _fits_of(self, rows: Rows) -> RowFits:
        self.objective.check_deadline()
        posterior = replace(self.posterior, curvature=self.quick_curvature)
        return RowFits.of(posterior, self.objective.likelihood, rows)

    @cached_property
    def fits(self) -> list[RowFits]:
        """Of the first rows of each block, or of all."""
        return [self._fits_of(rows) for rows in self._examined.blocks]
