"""Trained weights and hyperparameters, from which other training can go on."""

from dataclasses import dataclass

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._inference.evidence_loop import Training
from skbayesbp._terms.networks import MLP


@dataclass(frozen=True)
class Checkpoint:
    network: MLP
    weights: Floats
    precisions: dict[str, float]
    likelihood: Likelihood
    effective_n_params: float  # in the layers

    @classmethod
    def of(cls, training: Training) -> "Checkpoint":
        minimum, objective = training.minimum, training.minimum.objective
        precisions = objective.prior.group_precisions(minimum.weights)
        return cls(
            objective.network,
            minimum.weights,
            precisions,
            objective.likelihood,
            minimum.n_determined_in_layers,
        )

    @property
    def is_alive(self) -> bool:
        """Whether there is more than intercepts to keep: dead units never revive."""
        return self.effective_n_params > self.network.n_outputs + 1
