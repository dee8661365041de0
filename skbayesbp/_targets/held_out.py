"""A fit's predictions of rows that it did not see, on which a pool weighs and calibrates it.

They hold the training targets, so they do not stay in a fitted model.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._inference.row_fits import HeldOut, log_densities
from skbayesbp._targets.support import Support


@dataclass(frozen=True)
class Rescorer(ABC):
    """Scores the same rows under other calibrations."""

    blocks: list[HeldOut]
    own: Calibration = field(default=UNCALIBRATED, kw_only=True)  # to which the others add

    @abstractmethod
    def log_densities(self, calibration: Calibration) -> Floats:
        """Return the (n, m) log densities of the rows' targets, one by one."""


@dataclass(frozen=True)
class HeldOutRows:
    """Some of the training rows. One that has copies in several folds may come several times."""

    rows: Integers  # of the user's table
    counts: Floats  # of the copies that each prediction stands for
    is_new: NDArray[np.bool_]  # False where the fit has seen a repeat of the row
    strata: Integers  # the rows' classes, or zeros
    log_density: Floats
    errors: Floats  # (n, m) of the predicted means; m is 0 for classes and with censoring
    rescorer: Rescorer | None  # None if a pool may not calibrate the fit
    fold: int = 0
    n_folds_needed: int = 1  # for this fit and its copies to have held out enough rows
    reading: "Reading | None" = None  # of numeric targets, if it was asked for


@dataclass(frozen=True)
class Reading:
    """What a search chooses a family by."""

    support: Support | None  # None for several targets
    # The log probability of each row's whole number, or else its log density. It is NaN at a
    # bound that is no heap, where only some families have a mass.
    log_scores: Floats
    residuals: Floats  # (n, m) errors, over their predicted standard deviations


@dataclass(frozen=True)
class LabelRescorer(Rescorer):
    likelihood: Categorical

    def log_densities(self, calibration: Calibration) -> Floats:
        likelihood = self.likelihood.with_logits_times(calibration.logit_scale)
        return log_densities(likelihood, self.blocks)[:, None]


@dataclass(frozen=True)
class NumberRescorer(Rescorer):
    likelihood: NoiseLikelihood
    target_scale: Floats  # the user's units in one of the network's

    def log_densities(self, calibration: Calibration) -> Floats:
        own, logs = slice(self.likelihood.n_mean_outputs), []
        likelihood, calibration = self.likelihood.coarsened(), self.own.then(calibration)
        for block in self.blocks:
            mean, covariance, targets = block.moments
            added = (
                calibration.function_scale**2 * np.diagonal(covariance, axis1=1, axis2=2)[:, own]
            )
            if targets.known_variance is not None:
                added = added + targets.known_variance
            noise = calibration.of_noise(likelihood.noise(mean, covariance))
            each = noise.marginal_log_densities(targets.values - mean[:, own], added)
            each = each.reshape(*block.log_weights.shape, -1) + block.log_weights[..., None]
            logs.append(np.logaddexp.reduce(each, axis=1))
        return np.asarray(np.concatenate(logs) - np.log(self.target_scale))
