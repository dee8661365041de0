"""The same Gauss-Newton curvature through an r x r kernel, for r rows and more weights."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import (
    Array,
    Floats,
    add_diagonal,
    column_squares,
    invert_upper,
    moved_to,
    namespace,
    single,
    times_upper,
    to_numpy,
    upper_cholesky,
)
from skbayesbp._core.curvature import MOST_CONDITION, Curvature
from skbayesbp._core.jacobian import Jacobian

_NEGLIGIBLE = 1e-12  # the share of a direction's variance that the rows remove


class RowSpaceCurvature(Curvature):
    """H = J'J + diag(prior precision), with no k x k matrix.

    Let D be the diagonal of prior standard deviations, B = J D, U'U = I + BB' and
    W = inverse(U') B. Then inverse(H) = D (I - W'W) D, and multiplying out shows that
    S = D (I - W'M'W) is a square root of it for M = I - inverse(I + U).
    Subclasses differ in how they hold W.
    """

    prior_std: Array  # (k,)

    @abstractmethod
    def _shrunk(self, vectors: Array, *, transpose: bool) -> Array:
        """Return ``vectors @ (I - W'MW)``, or the same with M'."""

    def project(self, gradients: Array) -> Array:
        scaled = moved_to(self.prior_std, gradients) * self.prior_std
        return moved_to(gradients, self._shrunk(scaled, transpose=True))

    def displace(self, steps: Array) -> Array:
        shrunk = self._shrunk(moved_to(self.prior_std, steps), transpose=False)
        return moved_to(steps, shrunk * self.prior_std)

    @property
    def _trace(self) -> float:
        """A bound on the largest eigenvalue of I + BB'."""
        return float(self.diagonal @ to_numpy(self.prior_std) ** 2)


def factors_of(kernel: Array, precision: Array) -> tuple[Array, Array, float]:
    """Return inverse(U), M and the log determinant of H, given BB', which is overwritten."""
    xp = namespace(kernel)
    upper = upper_cholesky(add_diagonal(kernel, 1.0))
    log_determinant = xp.sum(xp.log(precision)) + 2 * xp.sum(xp.log(xp.linalg.diagonal(upper)))
    mixing = add_diagonal(-invert_upper(add_diagonal(xp.asarray(upper, copy=True), 1.0)), 1.0)
    return invert_upper(upper), mixing, float(log_determinant)


@dataclass(frozen=True)
class DualCurvature(RowSpaceCurvature):
    """Holds W as a matrix."""

    prior_std: Array
    whitened: Array  # W, (r, k)
    mixing: Array  # M, (r, r), upper triangular
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @classmethod
    def build(cls, jacobians: Iterable[Jacobian], precision: Array) -> "DualCurvature":
        xp = namespace(precision)
        prior_std = precision**-0.5
        parts = [jacobian.dense().T for jacobian in jacobians]
        scaled = (xp.concat(parts, axis=1) if len(parts) > 1 else parts[0]).T
        del parts
        scaled *= prior_std
        whitener, mixing, log_determinant = factors_of(scaled @ scaled.T, precision)
        diagonal = to_numpy(precision * (1 + column_squares(scaled)))
        whitened = times_upper(scaled.T, whitener, overwrite=True).T
        # For a weight that the data fix, this difference is at the level of rounding.
        undetermined = xp.clip(1 - column_squares(whitened), min=xp.finfo(scaled.dtype).eps)
        inverse_diagonal = to_numpy(undetermined / precision)
        return cls(prior_std, whitened, mixing, log_determinant, diagonal, inverse_diagonal)

    def map(self, function: Callable[[Array], Array]) -> "DualCurvature":
        return replace(
            self,
            prior_std=function(self.prior_std),
            whitened=function(self.whitened),
            mixing=function(self.mixing),
        )

    def rounded(self) -> "DualCurvature":
        # Projecting cancels as many digits as the root of the kernel's largest eigenvalue has.
        if self._trace > MOST_CONDITION:
            return self
        return replace(
            self,
            prior_std=single(self.prior_std),
            whitened=single(self.whitened),
            mixing=single(self.mixing.T).T,
        )

    def without_rows(self) -> "DualCurvature":
        """W and M give back B, and so each row's inputs. The eigenvectors of B'B do not.

        If UU' = P diag(s^2) P', the rows of P'W lie along those, and their own U is diag(s).
        """
        if not np.triu(self.mixing, 1).any():
            return self
        identity = np.eye(len(self.mixing))
        upper = invert_upper(identity - self.mixing) - identity
        squares, axes = np.linalg.eigh(upper @ upper.T)
        whitened = axes.T @ self.whitened
        shares = np.vecdot(whitened, whitened)
        is_kept = shares > _NEGLIGIBLE * shares.max()
        pivots = np.sqrt(np.maximum(squares[is_kept], 1))
        return replace(self, whitened=whitened[is_kept], mixing=np.diag(pivots / (1 + pivots)))

    def _shrunk(self, vectors: Array, *, transpose: bool) -> Array:
        mixed = times_upper(vectors @ self.whitened.T, self.mixing, transpose=transpose)
        return vectors - mixed @ self.whitened
