"""The same Gauss-Newton curvature through an r x r kernel, for r rows and more weights."""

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


@dataclass(frozen=True)
class DualCurvature(Curvature):
    """H = J'J + diag(prior precision), with no k x k matrix.

    Let D be the diagonal of prior standard deviations, B = J D, U'U = I + BB' and
    W = inverse(U') B. Then inverse(H) = D (I - W'W) D, and multiplying out shows that
    S = D (I - W'M'W) is a square root of it for M = I - inverse(I + U).
    """

    prior_std: Array  # (k,)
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
        ones = xp.ones_like(scaled[:, 0])
        upper = upper_cholesky(add_diagonal(scaled @ scaled.T, ones))
        log_determinant = xp.sum(xp.log(precision)) + 2 * xp.sum(xp.log(xp.linalg.diagonal(upper)))
        shifted = add_diagonal(xp.asarray(upper, copy=True), ones)
        mixing = add_diagonal(-invert_upper(shifted), ones)
        diagonal = to_numpy(precision * (1 + column_squares(scaled)))
        whitened = times_upper(scaled.T, invert_upper(upper), overwrite=True).T
        # For a weight that the data fix, this difference is at the level of rounding.
        undetermined = xp.clip(1 - column_squares(whitened), min=xp.finfo(ones.dtype).eps)
        inverse_diagonal = to_numpy(undetermined / precision)
        return cls(prior_std, whitened, mixing, float(log_determinant), diagonal, inverse_diagonal)

    def project(self, gradients: Array) -> Array:
        scaled = moved_to(self.whitened, gradients) * self.prior_std
        return moved_to(gradients, self._shrink(scaled, transpose=True))

    def displace(self, steps: Array) -> Array:
        shrunk = self._shrink(moved_to(self.whitened, steps), transpose=False)
        return moved_to(steps, shrunk * self.prior_std)

    def map(self, function: Callable[[Array], Array]) -> "DualCurvature":
        return replace(
            self,
            prior_std=function(self.prior_std),
            whitened=function(self.whitened),
            mixing=function(self.mixing),
        )

    def rounded(self) -> "DualCurvature":
        # Projecting cancels as many digits as the root of the kernel's largest eigenvalue has.
        trace = self.diagonal @ to_numpy(self.prior_std) ** 2
        if trace > MOST_CONDITION:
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

    def _shrink(self, rows: Array, *, transpose: bool) -> Array:
        mixed = times_upper(rows @ self.whitened.T, self.mixing, transpose=transpose)
        return rows - mixed @ self.whitened
