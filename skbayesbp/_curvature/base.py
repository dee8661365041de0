"""What every form of curvature derives from a square root of its inverse."""

from abc import ABC, abstractmethod

import numpy as np

from skbayesbp._backend import Array, Floats
from skbayesbp._jacobian import Jacobian


class RootCurvature(ABC):
    """The Hessian H of the cost, held as some S with ``S @ S.T = inverse(H)``.

    Variances are sums of squares of products with S, so rounding cannot make one negative.
    Methods take one vector of k weights or a matrix with one in each row, and answer in the
    namespace of their argument.
    """

    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @abstractmethod
    def project(self, gradients: Array) -> Array:
        """Return ``gradients @ S``, whose inner products are posterior covariances."""

    @abstractmethod
    def displace(self, steps: Array) -> Array:
        """Return ``steps @ S.T``: standard normal steps become posterior deviations."""

    @abstractmethod
    def on_host(self) -> "RootCurvature":
        """Return the same curvature in NumPy arrays."""

    def project_jacobian(self, jacobian: Jacobian) -> Array:
        """Return `project` of the dense Jacobian."""
        return self.project(jacobian.dense())

    def solve(self, gradients: Array) -> Array:
        """Return ``gradients @ inverse(H)``."""
        return self.displace(self.project(gradients))

    def dense_inverse(self) -> Floats:
        """Return the (k, k) posterior covariance."""
        return np.asarray(self.solve(np.eye(len(self.inverse_diagonal))))
