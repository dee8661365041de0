"""Score trained weights: the Laplace evidence, and leave-one-out densities."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from skbayesbp._backend import Floats
from skbayesbp._data import Dataset
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.posterior import GaussianPosterior
from skbayesbp._inference.row_fits import HeldOut, RowFits, concatenate
from skbayesbp._interfaces import Likelihood

# Equal rows are usually one record, repeated or reweighted, so they are held out together.
# With more copies than this on average, they are independent observations of a few discrete
# values, and holding out all of them would make a good fit look hopeless.
_MOST_MEAN_COPIES = 4.0
_REDRAWS_PER_ROW = 4  # over all rows, so a few incomplete ones get more


class Minimum:
    """Weights trained under an objective, with the Gaussian posterior around them."""

    def __init__(self, objective: Objective, weights: Floats) -> None:
        self.objective = objective
        self.weights = weights
        self.curvature = objective.curvature(weights)
        self.cost = objective.cost(weights)
        self.posterior = GaussianPosterior(objective.network, weights, self.curvature)

    @property
    def log_evidence(self) -> float:
        """The evidence with the hyperparameters held fixed, of this one minimum."""
        return self._log_posterior_volume - self.cost

    @property
    def log_hyperprior(self) -> float:
        return self.objective.prior.log_hyperprior() + self.objective.likelihood.log_hyperprior()

    @property
    def effective_n_params(self) -> float:
        precision = self.objective.prior.precision_diagonal()
        return max(float(np.sum(1 - precision * self.curvature.inverse_diagonal)), 0.0)

    def evidence_terms(self) -> dict[str, float]:
        """Return the parts of the log evidence with the hyperparameters integrated out."""
        objective, weights = self.objective, self.weights
        prior_energy, _ = objective.prior.energy_and_gradient(weights)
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
            "symmetry": objective.network.log_equivalent_minima(weights, variances),
        }

    def next_objective(self, tightening: float | None = None) -> Objective:
        """Return the objective with its hyperparameters re-estimated here."""
        moments = concatenate([fit.moments_for_noise() for fit in self._fits])
        return replace(
            self.objective,
            likelihood=self.objective.likelihood.updated(moments),
            prior=self.objective.prior.updated(self.weights, self.curvature, tightening),
        )

    def redrawn_data(self) -> Dataset:
        """Return the rows with a few completions each, drawn by how well they explain y."""
        data = self.objective.data
        n_incomplete = sum(len(rows) for rows in data.blocks if rows.n_completions > 1)
        if not n_incomplete:
            return data
        n_kept = _REDRAWS_PER_ROW * len(data) // n_incomplete
        pairs = zip(self._fits, data.blocks, strict=True)
        return Dataset(tuple(fit.redrawn_rows(rows, n_kept) for fit, rows in pairs))

    @cached_property
    def predictive_likelihood(self) -> Likelihood:
        if self.objective.network.is_linear:
            return self.objective.likelihood

        @cache
        def held_out() -> list[HeldOut]:
            return [
                fit.redrawn(_REDRAWS_PER_ROW).without(self._held_out_share) for fit in self._fits
            ]

        def score(likelihood: Likelihood) -> float:
            return float(self.objective.data.counts @ _log_densities(likelihood, held_out()))

        return self.objective.likelihood.calibrated(score)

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
        return _log_densities(self.predictive_likelihood, held_out)

    @property
    def _held_out_share(self) -> float:
        return min(1.0, _MOST_MEAN_COPIES / float(self.objective.data.counts.mean()))

    @property
    def _log_posterior_volume(self) -> float:
        return float(len(self.weights) * np.log(2 * np.pi) - self.curvature.log_determinant) / 2

    @cached_property
    def _fits(self) -> list[RowFits]:
        likelihood = self.objective.likelihood
        return [RowFits.of(self.posterior, likelihood, rows) for rows in self.objective.data.blocks]


def _log_densities(likelihood: Likelihood, blocks: list[HeldOut]) -> Floats:
    return np.concatenate([block.log_density(likelihood) for block in blocks])
