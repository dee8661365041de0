"""Gauss-Newton curvature as a k x k triangle, for more rows than weights."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from skbayesbp._backend import (
    Array,
    Floats,
    add_diagonal,
    invert_upper,
    moved_to,
    namespace,
    times_upper,
    to_numpy,
    upper_cholesky,
)
from skbayesbp._curvature.base import RootCurvature
from skbayesbp._jacobian import Jacobian


@dataclass(frozen=True)
class WeightSpaceCurvature(RootCurvature):
    """H = J'J + diag(prior precision), with S the inverse of its Cholesky factor."""

    root: Array
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @classmethod
    def build(cls, jacobians: Iterable[Jacobian], precision: Array) -> "WeightSpaceCurvature":
        xp = namespace(precision)
        size = precision.shape[0]
        hessian = xp.zeros((size, size), dtype=precision.dtype, device=precision.device)
        for jacobian in jacobians:
            hessian = jacobian.add_gram(hessian)
        return cls.of_matrix(add_diagonal(hessian, precision))

    @classmethod
    def of_matrix(cls, hessian: Array) -> "WeightSpaceCurvature":
        """Factor a positive definite matrix. Reads its upper triangle, and may overwrite it."""
        xp = namespace(hessian)
        diagonal = to_numpy(xp.linalg.diagonal(hessian)).copy()
        root = invert_upper(upper_cholesky(hessian))
        log_determinant = -2 * float(xp.sum(xp.log(xp.linalg.diagonal(root))))
        return cls(root, log_determinant, diagonal, to_numpy(xp.vecdot(root, root)))

    def project(self, gradients: Array) -> Array:
        return moved_to(gradients, times_upper(moved_to(self.root, gradients), self.root))

    def project_jacobian(self, jacobian: Jacobian) -> Array:
        return jacobian.times_upper(self.root)

    def displace(self, steps: Array) -> Array:
        return moved_to(steps, times_upper(moved_to(self.root, steps), self.root, transpose=True))

    def on_host(self) -> "WeightSpaceCurvature":
        return replace(self, root=to_numpy(self.root))
