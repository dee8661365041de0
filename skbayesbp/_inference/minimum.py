"""Score trained weights: the Laplace evidence, and leave-one-out densities."""

from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Dataset
from skbayesbp._core.interfaces import Curvature, Likelihood, OutputMoments
from skbayesbp._inference.leverages import exact_covariances, needs_kernel
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.row_fits import HeldOut, RowFits, concatenate, log_densities
from skbayesbp._inference.signs import log_share_within_signs
from skbayesbp._inputs.folds import held_out_share
from skbayesbp._parts.likelihoods.categorical import Categorical
from skbayesbp._parts.networks import log_equivalent_minima
from skbayesbp._posteriors.gaussian import GaussianPosterior

_REDRAWS_PER_ROW = 4  # over all rows, so a few incomplete ones get more
_MOST_CALIBRATED_VALUES = 20_000  # rows times outputs
# Hidden units adapt to a row too, so it moves the fit about this much more than it would move
# the linearised network. Noise that ignored this would follow the training errors.
HIDDEN_LEVERAGE = 1.5


class Minimum:
    """Weights trained under an objective, with the Gaussian posterior around them."""

    def __init__(self, objective: Objective, weights: Floats) -> None:
        self.objective = objective
        self.weights = weights
        self.curvature = objective.curvature(weights)
        self.cost = objective.cost(weights)

    @property
    def posterior(self) -> GaussianPosterior:
        network, reference = self.objective.network, self.objective.data.first_input
        return GaussianPosterior(network, self.weights, self.curvature, reference=reference)

    @property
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
        if objective.others is not None:  # for which the rows at hand stand
            factor = 1 + objective.others.total_count / objective.data.total_count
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
        data = self.objective.data
        if redraw and (n_incomplete := sum(len(b) for b in data.blocks if b.n_completions > 1)):
            n_kept = _REDRAWS_PER_ROW * len(data) // n_incomplete
            pairs = zip(self.fits, data.blocks, strict=True)
            data = Dataset(tuple(fit.redrawn_rows(rows, n_kept) for fit, rows in pairs))
        if self.objective.likelihood.n_noise_outputs:
            pairs = zip(self.fits, data.blocks, strict=True)
            factor = HIDDEN_LEVERAGE if self.objective.network.learns_features else 1.0
            data = Dataset(tuple(fit.with_output_variance(rows, factor) for fit, rows in pairs))
        return data

    def mean_noise_variance(self) -> Floats:
        return self.objective.likelihood.mean_noise_variance(self.output_moments())

    def gain_of_varying_noise(self) -> float:
        return self.objective.likelihood.gain_over_constant(self.output_moments())

    def output_moments(self) -> OutputMoments:
        return concatenate([fit.moments_for_noise() for fit in self.fits])

    @cached_property
    def predictive_likelihood(self) -> Likelihood:
        likelihood, is_separable = self.objective.likelihood, self.objective.is_separable
        if not (self.objective.network.learns_features or is_separable):
            return likelihood

        data = self.objective.data
        share = min(1.0, _MOST_CALIBRATED_VALUES / (len(data) * self.objective.network.n_outputs))
        few = [fit[: ceil(share * len(fit.outputs))] for fit in self.fits]
        blocks = [fit.redrawn(_REDRAWS_PER_ROW).without(self._held_out_share) for fit in few]
        counts = np.concatenate([fit.targets.counts[:, 0] for fit in few])

        def score(trial: Likelihood) -> float:
            return float(counts @ log_densities(trial, blocks)) / share

        if is_separable:
            return cast(Categorical, likelihood).calibrated_if_separable(score)
        return likelihood.calibrated(score)

    def held_out(self, rows: Integers, shares: Floats, *, thinned: bool = False) -> list[HeldOut]:
        """Return the outputs at `rows`, which rise, once their `shares` are left out of the fit.

        `thinned` keeps a few completions of each.
        """
        blocks, start = [], 0
        for fit in self.fits:
            own = (start <= rows) & (rows < start + len(fit.outputs))
            if own.any():
                chosen = fit[rows[own] - start]
                chosen = chosen.redrawn(_REDRAWS_PER_ROW) if thinned else chosen
                blocks.append(chosen.without(shares[own, None]))
            start += len(fit.outputs)
        return blocks

    @cached_property
    def held_out_log_density(self) -> Floats:
        """What fits are chosen by: `loo_log_density`, unless most rows have many copies."""
        return self._log_density_without(self._held_out_share)

    @property
    def mean_held_out_log_density(self) -> float:
        return float(np.average(self.held_out_log_density, weights=self.objective.data.counts))

    def loo_log_density(self) -> Floats:
        """Return each row's density without any of its copies."""
        if self._held_out_share == 1:
            return self.held_out_log_density
        return self._log_density_without(1.0)

    def _log_density_without(self, share: float) -> Floats:
        held_out = [fit.without(share) for fit in self.fits]
        return log_densities(self.predictive_likelihood, held_out)

    @property
    def _held_out_share(self) -> float:
        return held_out_share(self.objective.data.counts)

    @property
    def _log_posterior_volume(self) -> float:
        return float(len(self.weights) * np.log(2 * np.pi) - self.curvature.log_determinant) / 2

    @cached_property
    def fits(self) -> list[RowFits]:
        posterior = replace(self.posterior, curvature=self.quick_curvature)
        likelihood = self.objective.likelihood
        fits = [RowFits.of(posterior, likelihood, rows) for rows in self.objective.data.blocks]
        if not needs_kernel(self.objective):
            return fits
        ends = np.cumsum([len(fit.outputs) for fit in fits])
        exact = np.split(exact_covariances(self.objective, self.weights), ends[:-1])
        return [replace(fit, covariance=own) for fit, own in zip(fits, exact, strict=True)]
