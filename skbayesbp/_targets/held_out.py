"""A fit's leave-one-out predictions, which go to the pool that asked for the fit.

They hold the training targets, so they do not stay in a fitted model.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inference.row_fits import HeldOut, log_densities
from skbayesbp._parts.likelihoods.calibration import Calibration
from skbayesbp._parts.likelihoods.categorical import Categorical
from skbayesbp._parts.likelihoods.noise import NoiseLikelihood


@dataclass(frozen=True)
class HeldOutRows:
    """Some of the training rows, each as the fit would have predicted it without that row."""

    rows: Integers  # of the user's table
    counts: Floats
    blocks: list[HeldOut]


@dataclass(frozen=True)
class HeldOutLabels(HeldOutRows):
    likelihood: Categorical

    def log_densities(self, logit_scale: float) -> Floats:
        """Return the (n, 1) log probabilities of the labels."""
        likelihood = replace(self.likelihood, logit_scale=logit_scale)
        return log_densities(likelihood, self.blocks)[:, None]


@dataclass(frozen=True)
class HeldOutTargets(HeldOutRows):
    likelihood: NoiseLikelihood
    target_scale: Floats  # the user's units in one of the network's
    optimism: float

    def log_densities(self, widths: Calibration) -> Floats:
        """Return the (n, m) log densities of errors as large as new rows' will be, by target."""
        own, logs = slice(self.likelihood.n_targets), []
        for block in self.blocks:
            mean, covariance, targets = block.moments
            errors = (1 + self.optimism) * (targets.values - mean[:, own])
            added = widths.function_scale**2 * np.diagonal(covariance, axis1=1, axis2=2)[:, own]
            if targets.known_variance is not None:
                added = added + targets.known_variance
            noise = widths.of_noise(self.likelihood.noise(mean, covariance))
            each = noise.marginal_log_densities(errors, added)
            each = each.reshape(*block.log_weights.shape, -1) + block.log_weights[..., None]
            logs.append(each[:, 0] if each.shape[1] == 1 else logsumexp(each, axis=1))
        return np.asarray(np.concatenate(logs) - np.log(self.target_scale))


_receiver: ContextVar[list[HeldOutRows] | None] = ContextVar("receiver", default=None)


@contextmanager
def receiving() -> Iterator[list[HeldOutRows]]:
    """Collect what the fits in the block hand over, through whatever wraps the estimator."""
    received: list[HeldOutRows] = []
    token = _receiver.set(received)
    try:
        yield received
    finally:
        _receiver.reset(token)


def hand_over(make: Callable[[], HeldOutRows]) -> None:
    if (received := _receiver.get()) is not None:
        received.append(make())
