"""What the inference code asks of each part. The parts meet only through these."""

from collections.abc import Callable
from typing import Protocol

from skbayesbp._backend import Array, Floats
from skbayesbp._data import Rows
from skbayesbp._jacobian import Jacobian

# The posterior mean (n, m) and covariance (n, m, m) of the raw outputs at the training
# rows. It is a function because it is costly, and not every likelihood needs it.
TrainingMoments = Callable[[], tuple[Floats, Floats]]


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

    def energy_and_gradient(self, outputs: Array, rows: Rows) -> tuple[float, Array]:
        """Return minus the log likelihood, and its (n, m) gradient in the outputs."""

    def fisher_factor(self, outputs: Array, rows: Rows) -> Array:
        """Return (n, m, m) factors F, with F'F each row's Fisher information."""

    def updated(self, moments: TrainingMoments, rows: Rows) -> "Likelihood":
        """Return the likelihood after one step of its hyperparameters up the evidence."""

    def sharpened(self, factor: float, rows: Rows) -> "Likelihood | None":
        """Return the Gaussian with `factor` times the precision, or None if there is none."""

    def log_hyperprior(self) -> float:
        """Return the log density of the logs of the free hyperparameters."""

    def log_hyperparameter_volume(self, moments: TrainingMoments, rows: Rows) -> float:
        """Return the log volume that those logs have in the posterior."""

    def calibrated(self, mean: Floats, covariance: Floats, rows: Rows) -> "Likelihood":
        """Return the likelihood to predict with, given leave-one-out moments of the outputs."""

    def log_predictive_density(self, mean: Floats, covariance: Floats, rows: Rows) -> Floats:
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
