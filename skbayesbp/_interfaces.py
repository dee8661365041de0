"""What the inference code asks of each part. The parts meet only through these."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from skbayesbp._backend import Array, Floats
from skbayesbp._data import Targets
from skbayesbp._jacobian import Jacobian


class OutputMoments(NamedTuple):
    """The Gaussian of the m raw outputs at n rows, and the targets that they explain."""

    mean: Floats  # (n, m)
    covariance: Floats  # (n, m, m)
    targets: Targets


class Curvature(Protocol):
    """The precision H of the Gaussian posterior; see `RootCurvature` for the methods."""

    @property
    def log_determinant(self) -> float: ...
    @property
    def inverse_diagonal(self) -> Floats: ...
    def project(self, gradients: Array) -> Array: ...
    def project_jacobian(self, jacobian: Jacobian) -> Array: ...
    def displace(self, steps: Array) -> Array: ...
    def solve(self, gradients: Array) -> Array: ...
    def on_host(self) -> "Curvature": ...


class Likelihood(Protocol):
    """A normalised density of the targets given raw outputs, at fixed hyperparameters."""

    @property
    def n_outputs(self) -> int: ...

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        """Return minus the (n, 1) log likelihoods of one copy of each row, and their gradients."""

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        """Return (n, m, m) factors F, with F'F the Fisher information of one copy of a row."""

    def updated(self, fit: OutputMoments) -> "Likelihood":
        """Return the likelihood after one step of its hyperparameters up the evidence."""

    def sharpened(self, factor: float, targets: Targets) -> "Likelihood | None":
        """Return the Gaussian with `factor` times the precision, or None if there is none."""

    def log_hyperprior(self) -> float:
        """Return the log density of the logs of the free hyperparameters."""

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        """Return the log volume that those logs have in the posterior."""

    def calibrated(self, held_out_score: Callable[["Likelihood"], float]) -> "Likelihood":
        """Return the likelihood to predict with, given a way to score one by leave-one-out."""

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        """Return each row's log likelihood, averaged over Gaussian outputs."""


class Prior(Protocol):
    """A normalised density of one network's weights, at fixed hyperparameters."""

    def energy_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """Return minus the log density, and its gradient."""

    def precision_diagonal(self) -> Floats:
        """Return the curvature of the energy."""

    def updated(
        self, weights: Floats, curvature: Curvature, tightening: float | None = None
    ) -> "Prior":
        """Return the prior after one step of its hyperparameters up the evidence.

        With `tightening`, the precision of the network's output grows by at least that factor.
        """

    def sharpened(self, factor: float) -> "Prior | None":
        """Return the prior with `factor` times the precision, or None if that is not allowed."""

    def log_hyperprior(self) -> float:
        """Return the log density of the logs of the free hyperparameters."""

    def log_hyperparameter_volume(self, weights: Floats, curvature: Curvature) -> float:
        """Return the log volume that those logs have in the posterior."""
