"""A fit's leave-one-out predictions, on which a pool calibrates it.

They hold the training targets, so they do not stay in a fitted model.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inference.row_fits import HeldOut, log_densities
from skbayesbp._parts.likelihoods.calibration import Calibration
from skbayesbp._parts.likelihoods.categorical import Categorical
from skbayesbp._parts.likelihoods.noise import NoiseLikelihood


@dataclass(frozen=True)
class HeldOutRows(ABC):
    """Some of the training rows, each as the fit would have predicted it without that row."""

    rows: Integers  # of the user's table
    counts: Floats
    blocks: list[HeldOut]

    @abstractmethod
    def log_densities(self, calibration: Calibration) -> Floats:
        """Return the (n, m) log densities of the rows' targets, one by one."""


@dataclass(frozen=True)
class HeldOutLabels(HeldOutRows):
    likelihood: Categorical

    def log_densities(self, calibration: Calibration) -> Floats:
        likelihood = replace(self.likelihood, logit_scale=calibration.logit_scale)
        return log_densities(likelihood, self.blocks)[:, None]


@dataclass(frozen=True)
class HeldOutNumbers(HeldOutRows):
    likelihood: NoiseLikelihood
    target_scale: Floats  # the user's units in one of the network's
    optimism: float  # new rows' errors will be larger by this share

    def log_densities(self, calibration: Calibration) -> Floats:
        own, logs = slice(self.likelihood.n_mean_outputs), []
        for block in self.blocks:
            mean, covariance, targets = block.moments
            errors = (1 + self.optimism) * (targets.values - mean[:, own])
            added = (
                calibration.function_scale**2 * np.diagonal(covariance, axis1=1, axis2=2)[:, own]
            )
            if targets.known_variance is not None:
                added = added + targets.known_variance
            noise = calibration.of_noise(self.likelihood.noise(mean, covariance))
            each = noise.marginal_log_densities(errors, added)
            each = each.reshape(*block.log_weights.shape, -1) + block.log_weights[..., None]
            logs.append(np.logaddexp.reduce(each, axis=1))
        return np.asarray(np.concatenate(logs) - np.log(self.target_scale))
