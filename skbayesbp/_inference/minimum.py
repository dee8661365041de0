"""Score trained weights: the Laplace evidence, and leave-one-out densities."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skbayesbp._backend import Floats, to_numpy
from skbayesbp._data import Rows
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.posterior import GaussianPosterior
from skbayesbp._interfaces import Likelihood

# Equal rows are usually one record, repeated or reweighted, so they are held out together.
# With more copies than this on average, they are independent observations of a few discrete
# values, and holding out all of them would make a good fit look hopeless.
_MOST_MEAN_COPIES = 4.0


class Minimum:
    """Weights trained under an objective, with the Gaussian posterior around them."""

    def __init__(self, objective: Objective, weights: Floats) -> None:
        self.objective = objective
        self.weights = weights
        self.curvature = objective.curvature(weights)
        self.cost, _ = objective.cost_and_gradient(weights)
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
        volume += objective.likelihood.log_hyperparameter_volume(lambda: self._moments, self._rows)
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
        return replace(
            self.objective,
            likelihood=self.objective.likelihood.updated(lambda: self._moments, self._rows),
            prior=self.objective.prior.updated(self.weights, self.curvature, tightening),
        )

    @cached_property
    def predictive_likelihood(self) -> Likelihood:
        if self.objective.network.is_linear:
            return self.objective.likelihood
        return self.objective.likelihood.calibrated(*self._held_out_moments, self._rows)

    @cached_property
    def held_out_log_density(self) -> Floats:
        """What fits are chosen by: `loo_log_density`, unless most rows have many copies."""
        return self._log_density(self._held_out_moments)

    @property
    def mean_held_out_log_density(self) -> float:
        return float(np.average(self.held_out_log_density, weights=self._rows.counts[:, 0]))

    def loo_log_density(self) -> Floats:
        """Return each row's density without any of its copies."""
        if self._held_out_share == 1:
            return self.held_out_log_density
        return self._log_density(self._moments_without(self._rows.counts))

    def _log_density(self, moments: tuple[Floats, Floats]) -> Floats:
        return self.predictive_likelihood.log_predictive_density(*moments, self._rows)

    @cached_property
    def _held_out_moments(self) -> tuple[Floats, Floats]:
        return self._moments_without(self._rows.counts * self._held_out_share)

    @property
    def _held_out_share(self) -> float:
        return min(1.0, _MOST_MEAN_COPIES / float(self._rows.counts.mean()))

    def _moments_without(self, counts: Floats) -> tuple[Floats, Floats]:
        """Divide each row's quadratic likelihood out of the Gaussian of its own outputs."""
        likelihood, rows = self.objective.likelihood, replace(self._rows, counts=counts)
        mean, covariance = self._moments
        factor = likelihood.fisher_factor(mean, rows)
        _, gradient = likelihood.energy_and_gradient(mean, rows)
        reach = covariance @ factor.mT
        leverage, axes = np.linalg.eigh(factor @ reach)
        reach = reach @ axes
        # A leverage is below 1, but rounding hides the gap where one row fixes a weight.
        slack = np.maximum(1 - leverage, 1e-12)
        covariance = covariance + (reach / slack[:, None, :]) @ reach.mT
        return mean + (covariance @ gradient[..., None])[..., 0], covariance

    @property
    def _log_posterior_volume(self) -> float:
        return float(len(self.weights) * np.log(2 * np.pi) - self.curvature.log_determinant) / 2

    @cached_property
    def _rows(self) -> Rows:
        return self.objective.rows.map(to_numpy)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self.posterior.moments(self.objective.rows.inputs)
