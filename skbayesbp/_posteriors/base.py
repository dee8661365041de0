"""What predictions ask of a posterior."""

from typing import Protocol

import numpy as np

from skbayesbp._core.backend import Array, Floats


class Posterior(Protocol):
    """Methods take (n, n_inputs) encoded inputs, and describe the m raw outputs in NumPy."""

    def on(self, reference: Array) -> "Posterior":
        """Return the posterior that computes on the device of `reference`, if it can."""

    @property
    def n_dimensions(self) -> int:
        """The number k of standard normal numbers that stand for one function."""

    def mean(self, inputs: Floats) -> Floats:
        """Return the (n, m) means."""

    def moments(self, inputs: Floats, order: int = 1) -> tuple[Floats, Floats]:
        """Return them, and the (n, m, m) covariances, to that `order` in the weights."""

    def factors(self, inputs: Floats) -> Floats:
        """Return (n, m, k) vectors whose inner products are covariances, between rows too."""

    def shifts(self, inputs: Floats, normal_draws: Floats) -> Floats:
        """Return how far (n, m, s) functions lie from the mean, for (s, k) normal draws."""

    @property
    def new_level_stds(self) -> Floats:
        """For each column that is looked up, the spread of a new level's effect.

        `moments` include it. The two methods above do not, as they cannot tell new levels apart.
        """

    def mean_gradient(self, inputs: Floats) -> Floats:
        """Return the (n, m, n_inputs) slopes of the mean."""


def independent_factors(deviations: Floats) -> Floats:
    """Return the `factors` of independent outputs, given (n, m, k) ones of each by itself."""
    apart = np.einsum("nmk,mj->nmjk", deviations, np.eye(deviations.shape[1]))
    return np.asarray(apart.reshape(*deviations.shape[:2], -1))


def independent_shifts(deviations: Floats, normal_draws: Floats) -> Floats:
    draws = normal_draws.T.reshape(*deviations.shape[1:], -1)
    return np.asarray((deviations.swapaxes(0, 1) @ draws).swapaxes(0, 1))
