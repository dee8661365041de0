"""The posterior's precision, and what every form of it derives from a root of its inverse."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from skbayesbp._core.backend import Array, Floats, column_squares, namespace, row_products
from skbayesbp._core.jacobian import Jacobian

# Products with the root lose the square root of the condition in relative precision. Products
# with the covariance itself lose all of it. Under this limit, float32 keeps three digits of the
# first kind, and float64 eight of the second.
MOST_CONDITION = 1e7


class Curvature(ABC):
    """The Hessian H of the cost, held as some S with ``S @ S.T = inverse(H)``.

    Variances are sums of squares of products with S, so rounding cannot make one negative.
    Methods take one vector of k weights or a matrix with one in each row, and answer in the
    namespace of their argument.
    """

    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @property
    def is_layerwise(self) -> bool:
        """Whether it leaves out the correlations between layers."""
        return False

    @property
    def of_layers(self) -> "Curvature":
        """The curvature of the layers' weights alone, with any level effects integrated out."""
        return self

    @abstractmethod
    def project(self, gradients: Array) -> Array:
        """Return ``gradients @ S``, whose inner products are posterior covariances."""

    @abstractmethod
    def displace(self, steps: Array) -> Array:
        """Return ``steps @ S.T``: standard normal steps become posterior deviations."""

    @abstractmethod
    def map(self, function: Callable[[Array], Array]) -> "Curvature":
        """Apply `function` to the large arrays, to move them to another device."""

    def rounded(self) -> "Curvature":
        """Return the curvature in float32, if that is faster and keeps variances to 3 digits."""
        return self

    def without_rows(self) -> "Curvature":
        """Return it, in NumPy, as a function of the sum over the rows alone."""
        return self

    def rows_of(self, jacobian: Jacobian) -> Array:
        """Return the gradients in all k weights, as the rows of a matrix."""
        return jacobian.dense()

    def covariance_reader(self, n_rows: int) -> Callable[[Jacobian], Array]:
        """Return what gives the (n, c, c) covariances of Jacobians, with `n_rows` in all."""

        def read(jacobian: Jacobian) -> Array:
            return grams(self.project(jacobian.dense()), jacobian.n_directions)

        return read

    def solve(self, gradients: Array) -> Array:
        """Return ``gradients @ inverse(H)``."""
        return self.displace(self.project(gradients))

    def dense_inverse(self) -> Floats:
        """Return the (k, k) posterior covariance."""
        return np.asarray(self.solve(np.eye(len(self.inverse_diagonal))))

    @property
    def _condition(self) -> float:
        """The most that correlations inflate a weight's variance; rounding errors grow with it."""
        return float((self.diagonal * self.inverse_diagonal).max())


def grams(projected: Array, n_directions: int) -> Array:
    """Return the inner products within each run of `n_directions` rows."""
    xp = namespace(projected)
    if xp is np and n_directions == 2:  # whole columns are far faster than every other entry
        squares = column_squares(projected.T)
        crossed = np.einsum("ij,ij->i", projected[:-1], projected[1:])[::2]
        return np.column_stack([squares[::2], crossed, crossed, squares[1::2]]).reshape(-1, 2, 2)
    runs = xp.reshape(projected.T, (projected.shape[1], -1, n_directions))
    runs = xp.permute_dims(runs, (1, 2, 0))
    return row_products(runs, runs)
