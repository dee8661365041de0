"""Score trained weights: the Laplace evidence, and leave-one-out densities."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Dataset
from skbayesbp._core.interfaces import Curvature, Likelihood, OutputMoments
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.row_fits import HeldOut, RowFits, concatenate, log_densities
from skbayesbp._parts.networks import log_equivalent_minima
from skbayesbp._posteriors.gaussian import GaussianPosterior

# Equal rows are usually one record, repeated or reweighted, so they are held out together.
# With more copies than this on average, they are independent observations of a few discrete
# values, and holding out all of them would make a good fit look hopeless.
_MOST_MEAN_COPIES = 4.0
_REDRAWS_PER_ROW = 4  # over all rows, so a few incomplete ones get more
_MOST_CALIBRATED_VALUES = 20_000  # rows times outputs
# Hidden units adapt to a row too, so it moves the fit about this much more than it would move
# the linearised network. Noise that ignored this would follow the training errors.
_HIDDEN_LEVERAGE = 1.5
# Measured against test rows. For class labels, the second shows only if the evidence is poor
# too, which is for the pool to judge.
_OPTIMISM_PER_GROUP, _OPTIMISM_PER_WEIGHT = 0.75, 0.2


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
        volume += objective.likelihood.log_hyperparameter_volume(
            concatenate([fit.moments_for_noise(discounted=True) for fit in self._fits])
        )
        variances = self.curvature.inverse_diagonal
        return {
            "likelihood": prior_energy - self.cost,
            "prior": -prior_energy,
            "posterior_volume": self._log_posterior_volume,
            "hyperparameters": self.log_hyperprior + volume,
            "symmetry": log_equivalent_minima(objective.network, weights, variances),
        }

    def next_objective(self, tightening: float | None = None) -> Objective:
        """Return the objective with its hyperparameters re-estimated here."""
        prior = self.objective.prior.updated(self.weights, self.curvature, tightening)
        return replace(self.objective, likelihood=self.next_likelihood(), prior=prior)

    def next_likelihood(self) -> Likelihood:
        return self.objective.likelihood.updated(self.output_moments())

    def data_to_descend_on(self, *, redraw: bool) -> Dataset:
        """Return the rows for the next descent; the objective's own, if they need no change.

        With `redraw`, each keeps a few completions, drawn by how well they explain y. If the
        network predicts the noise, the rows carry their outputs' variance.
        """
        data = self.objective.data
        if redraw and (n_incomplete := sum(len(b) for b in data.blocks if b.n_completions > 1)):
            n_kept = _REDRAWS_PER_ROW * len(data) // n_incomplete
            pairs = zip(self._fits, data.blocks, strict=True)
            data = Dataset(tuple(fit.redrawn_rows(rows, n_kept) for fit, rows in pairs))
        if self.objective.likelihood.n_noise_outputs:
            pairs = zip(self._fits, data.blocks, strict=True)
            factor = _HIDDEN_LEVERAGE if self.objective.network.learns_features else 1.0
            data = Dataset(tuple(fit.with_output_variance(rows, factor) for fit, rows in pairs))
        return data

    def mean_noise_variance(self) -> Floats:
        return self.objective.likelihood.mean_noise_variance(self.output_moments())

    def gain_of_varying_noise(self) -> float:
        return self.objective.likelihood.gain_over_constant(self.output_moments())

    def output_moments(self) -> OutputMoments:
        return concatenate([fit.moments_for_noise() for fit in self._fits])

    @cached_property
    def predictive_likelihood(self) -> Likelihood:
        if not self.objective.network.learns_features:
            return self.objective.likelihood

        def score(likelihood: Likelihood) -> float:
            counts = self.objective.data.counts[self.sampled_rows]
            return (
                float(counts @ log_densities(likelihood, self.held_out_sample))
                / self._sampled_share
            )

        return self.objective.likelihood.calibrated(score)

    @cached_property
    def held_out_sample(self) -> list[HeldOut]:
        """Enough rows to calibrate on, with a few completions each."""
        few = (fit.head(self._sampled_share).redrawn(_REDRAWS_PER_ROW) for fit in self._fits)
        return [fit.without(self._held_out_share) for fit in few]

    @property
    def sampled_rows(self) -> Integers:
        """Where the rows of `held_out_sample` stand in the data."""
        sizes = np.array([len(rows) for rows in self.objective.data.blocks])
        starts, lengths = sizes.cumsum() - sizes, np.ceil(self._sampled_share * sizes).astype(int)
        return np.concatenate([s + np.arange(n) for s, n in zip(starts, lengths, strict=True)])

    @property
    def _sampled_share(self) -> float:
        n_values = len(self.objective.data) * self.objective.network.n_outputs
        return min(1.0, _MOST_CALIBRATED_VALUES / n_values)

    @property
    def optimism(self) -> float:
        """Estimate by how many nats per row leave-one-out flatters this fit.

        The precisions were tuned on the row that is left out, and hidden units adapted to it.
        """
        objective, network = self.objective, self.objective.network
        n_rows = len(objective.data) / self._held_out_share
        is_tuned = bool(objective.prior.log_hyperprior())
        n_groups = len(objective.prior.group_precisions(self.weights)) if is_tuned else 0
        optimism = _OPTIMISM_PER_GROUP * n_groups / n_rows
        if not network.learns_features or objective.likelihood.is_categorical:
            return optimism
        spent = min(self.n_determined_in_layers / (n_rows * network.n_mean_outputs), 1.0)
        # It rises to one nat for a fit through every row, which noise-free data can afford.
        return optimism + _OPTIMISM_PER_WEIGHT * spent / (1 - (1 - _OPTIMISM_PER_WEIGHT) * spent)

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
        held_out = [fit.without(share) for fit in self._fits]
        return log_densities(self.predictive_likelihood, held_out)

    @property
    def _held_out_share(self) -> float:
        return min(1.0, _MOST_MEAN_COPIES / float(self.objective.data.counts.mean()))

    @property
    def _log_posterior_volume(self) -> float:
        return float(len(self.weights) * np.log(2 * np.pi) - self.curvature.log_determinant) / 2

    @cached_property
    def _fits(self) -> list[RowFits]:
        posterior = replace(self.posterior, curvature=self.quick_curvature)
        likelihood = self.objective.likelihood
        return [RowFits.of(posterior, likelihood, rows) for rows in self.objective.data.blocks]
