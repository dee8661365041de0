"""A fitted model: one frozen value, which is all that predictions, pools and reports read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._posteriors.gaussian import GaussianPosterior


@dataclass(frozen=True)
class Predictor:
    """The way from a table to the user's units. It holds only NumPy arrays."""

    inputs: InputPipeline
    posterior: GaussianPosterior
    likelihood: Any  # a `NumericLikelihood` or a `Categorical`, and the `Target` that goes with it
    target: Any


@dataclass(frozen=True)
class RowScores:
    """How a network or a pool did on the rows of its training table, each left out in turn."""

    log_density: Floats  # NaN at zero weight
    counts: Floats
    optimism: float  # the nats per row by which those densities flatter the model
    is_normalized: bool  # whether the prior is, as comparing evidences needs

    @property
    def mean_log_density(self) -> float:
        used = self.counts > 0
        return float(np.average(self.log_density[used], weights=self.counts[used]))


@dataclass(frozen=True)
class FittedModel(Predictor):
    scores: RowScores
    checkpoint: Checkpoint
    prior_precision: Floats  # of each weight
    n_distinct_rows: int
    n_rounds: int  # over all the stages
    concerns: list[str]  # about the fit

    @property
    def n_determined_in_layers(self) -> float:
        """How many weights the data determine, level effects aside."""
        shares = 1 - self.prior_precision * self.posterior.curvature.inverse_diagonal
        return max(float(shares[: self.posterior.network.n_weights].sum()), 0.0)
