"""What the inference code asks of each part. The parts meet only through these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol

import numpy as np

from skbayesbp._core.backend import Array, Floats, Integers, namespace
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Targets


class OutputMoments(NamedTuple):
    """The Gaussian of the m raw outputs at n rows, and the targets that they explain."""

    mean: Floats  # (n, m)
    covariance: Floats  # (n, m, m)
    targets: Targets


class Likelihood(ABC):
    """A normalised density of the targets given raw outputs, at fixed hyperparameters.

    The defaults are those of a likelihood that has no hyperparameters.
    """

    # Whether the targets are classes, whose log density is bounded however close the fit.
    is_categorical = False

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    def n_mean_outputs(self) -> int:
        """How many of the first outputs predict the targets."""
        return self.n_outputs - self.n_noise_outputs

    @property
    def n_noise_outputs(self) -> int:
        """How many of the last outputs set the noise level, and not the prediction."""
        return 0

    @property
    def constants(self) -> Floats:
        """The hyperparameters whose uncertainty an exact Hessian passes on to the weights."""
        return np.zeros(0)

    def with_constants(self, constants: Floats) -> "Likelihood":
        return self

    @property
    def drawn_constants(self) -> Floats:
        """The hyperparameters that a chain draws."""
        return self.constants

    def given(self, drawn: Floats) -> "Likelihood":
        return self.with_constants(drawn) if len(drawn) else self

    def log_prior_of_drawn(self) -> float:
        """Up to a constant."""
        return self.log_hyperprior()

    @property
    def is_integrated(self) -> bool:
        """Whether `updated` gives the mode given the weights, and so has to follow them."""
        return False

    @abstractmethod
    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        """Return minus the (n, 1) log likelihoods of one copy of each row, and their gradients."""

    @abstractmethod
    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        """Return (n, m, m) factors F, with F'F the Fisher information of one copy of a row."""

    @abstractmethod
    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        """Return each row's log likelihood, averaged over Gaussian outputs."""

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        """Return the (n, 1) entropies of the targets, and their gradients, if they vary."""
        zeros = namespace(outputs).zeros_like(outputs)
        return zeros[:, :1], zeros

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        """Return the variance of each real target's noise, as a mean over the rows."""
        return np.zeros(0)

    def mean_dispersion(self, fit: OutputMoments) -> Floats | None:
        """Return the same for the factor on a family's variance function, if it has one."""
        return None

    def gain_over_constant(self, fit: OutputMoments) -> float:
        """Return the nats of likelihood that the noise gains by varying from row to row."""
        return 0.0

    def warm_up(self) -> "Likelihood | None":
        """Return the simpler likelihood that a network is first trained under."""
        return None

    def after(self, warm_up: Any) -> "tuple[Likelihood, Floats]":
        """Return the likelihood to go on with from there, and where its extra outputs start."""
        return self, np.zeros(0)

    def updated(self, fit: OutputMoments) -> "Likelihood":
        """Return the likelihood after one step of its hyperparameters up the evidence."""
        return self

    def sharpened(self, factor: float, targets: Targets) -> "Likelihood | None":
        """Return the Gaussian with `factor` times the precision, or None if there is none."""
        return None

    def stretched(self, factor: float) -> "Likelihood | None":
        """Return it for predictions `factor` times as large, if its constants share that unit."""
        return None

    def log_hyperprior(self) -> float:
        """Return the log density of the logs of the free hyperparameters."""
        return 0.0

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        """Return the log volume that those logs have in the posterior."""
        return 0.0

    def correlated(self, held_out: "OutputMoments") -> "Likelihood":
        """Return the likelihood to predict several targets with, given rows that it left out."""
        return self

    def refined(self) -> "Likelihood":
        """Return the same likelihood, with averages that are precise enough to predict with."""
        return self

    def calibrated(self, held_out_score: Callable[[Any], float]) -> "Likelihood":
        """Return the likelihood to predict with, given a way to score one by leave-one-out."""
        return self


class CollapseError(Exception):
    """A prior whose scale is integrated out has pulled its weights to zero."""


class Prior(ABC):
    """A density of one network's weights, at fixed hyperparameters.

    The defaults are those of a prior that has no hyperparameters.
    """

    # What the mean entropy of the training targets is multiplied by, to join the energy.
    entropy_weight: float = 0.0

    @property
    def is_gaussian(self) -> bool:
        return False

    @abstractmethod
    def energy_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """Return minus the log density, and its gradient."""

    @abstractmethod
    def precision_diagonal(self, weights: Floats) -> Floats:
        """Return a positive curvature of the energy, to go with the Fisher information."""

    def hessian(self, weights: Floats) -> Floats:
        """Return the exact (k, k) curvature of the energy."""
        return np.diag(self.precision_diagonal(weights))

    @abstractmethod
    def restricted(self, kept: Integers) -> "Prior":
        """Return the prior of a network that has only the `kept` weights."""

    def group_precisions(self, weights: Floats) -> dict[str, float]:
        """Return the precision of each group of weights, by name."""
        return {}

    def inheriting(self, precisions: dict[str, float]) -> "Prior":
        """Return the prior with those of another's `group_precisions` that it has, if free."""
        return self

    def holding(self, groups: Collection[str]) -> "Prior":
        """Return the prior whose updates leave just these groups' precisions alone."""
        return self

    def successor(self) -> "Prior | None":
        """Return the prior that this one warms up for."""
        return None

    def updated(
        self, weights: Floats, curvature: Curvature, tightening: float | None = None
    ) -> "Prior":
        """Return the prior after one step of its hyperparameters up the evidence.

        With `tightening`, the precision of the network's output grows by at least that factor.
        """
        return self

    def redrawn(self, weights: Floats, random: np.random.Generator) -> "Prior":
        """Return the prior after a move that leaves its hyperparameters' posterior invariant."""
        return self

    def rescaled(self, random: np.random.Generator) -> "tuple[Prior, Floats] | None":
        """Propose another scale for some groups, with factors that carry the last weights along."""
        return None

    def sharpened(self, factor: float) -> "Prior | None":
        """Return the prior with `factor` times the precision, or None if that is not allowed."""
        return None

    @property
    def has_free_scale(self) -> bool:
        return self.sharpened(1.01) is not None

    def log_hyperprior(self) -> float:
        """Return the log density of the logs of the free hyperparameters."""
        return 0.0

    def log_hyperparameter_volume(self, weights: Floats, curvature: Curvature) -> float:
        """Return the log volume that those logs have in the posterior."""
        return 0.0


class FeatureMap(Protocol):
    """Fixed basis functions in front of a linear network."""

    def __call__(self, inputs: Floats) -> Floats: ...
