"""A fitted model: one frozen value, which is all that predictions, pools and reports read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._families.calibration import Calibration
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._model.fit_check import FitCheck
from skbayesbp._model.sketch import Sketch
from skbayesbp._model.skill import Skill
from skbayesbp._model.validation import HeldOutRows
from skbayesbp._posteriors.base import Posterior
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._posteriors.sampled import SampledPosterior


@dataclass(frozen=True)
class Predictor:
    """The way from a table to the user's units. It holds only NumPy arrays."""

    inputs: InputPipeline
    posterior: Posterior
    likelihood: Any  # a `NumericLikelihood` or a `Categorical`, and the `Target` that goes with it
    target: Any
    calibration: Calibration  # its own, to which a pool may add


@dataclass(frozen=True)
class RowScores:
    """How a network or a pool did on the rows of its training table, each left out in turn."""

    log_density: Floats  # NaN at zero weight, or if the row was never left out
    counts: Floats
    is_normalized: bool  # whether the prior is, as comparing evidences needs
    check: FitCheck | None  # of numeric targets
    skill: Skill | None = None

    @property
    def mean_log_density(self) -> float:
        used = ~np.isnan(self.log_density)
        return float(np.average(self.log_density[used], weights=self.counts[used]))


@dataclass(frozen=True)
class ScoredModel(Predictor):
    """A finished fit of any kind."""

    scores: RowScores
    n_distinct_rows: int
    concerns: list[str]  # about the fit


@dataclass(frozen=True)
class FittedModel(ScoredModel):
    """A network that has a Gaussian posterior over all its weights, and so an evidence."""

    posterior: GaussianPosterior
    checkpoint: Checkpoint
    prior_precision: Floats  # of each weight
    n_rounds: int  # over all the stages
    other_count: float  # of the rows that `scores` lack: earlier batches, or those on a cluster
    sketch: Sketch | None = field(default=None, kw_only=True)  # while the posterior cannot go on
    score_root: Floats | None = field(default=None, kw_only=True)  # under relative weights

    @property
    def total_count(self) -> float:
        return float(self.scores.counts.sum()) + self.other_count

    @property
    def n_determined_in_layers(self) -> float:
        """How many weights the data determine, level effects aside."""
        shares = 1 - self.prior_precision * self.posterior.curvature.inverse_diagonal
        return max(float(shares[: self.posterior.network.n_weights].sum()), 0.0)


@dataclass(frozen=True)
class SampledModel(FittedModel):
    """Predicts by the draws of its chains. Its Gaussian gives the evidence and the reports."""

    draws: SampledPosterior
    constants: Floats  # of the likelihood, at each draw


@dataclass(frozen=True)
class Fit:
    model: ScoredModel
    report: dict[str, Any]  # figures for the user, by name
    warnings: list[str]  # how training ended, if badly
    held_out: HeldOutRows | None  # if a pool asked for it
