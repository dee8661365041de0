"""Curvature of the cost at a minimum: the precision of the Gaussian posterior."""

from collections.abc import Iterable

from skbayesbp._backend import Array
from skbayesbp._curvature.base import RootCurvature
from skbayesbp._curvature.dual import DualCurvature
from skbayesbp._curvature.weight_space import WeightSpaceCurvature
from skbayesbp._jacobian import Jacobian

__all__ = ["RootCurvature", "gauss_newton"]

# The dual form passes over its (r, k) matrix four times per L-BFGS step, where the weight
# space form passes over half of k x k twice. Its cheaper factorisation pays up to here.
_MOST_DUAL_ROWS_PER_WEIGHT = 1 / 3


def gauss_newton(jacobians: Iterable[Jacobian], precision: Array, rank: int) -> RootCurvature:
    """Factor J'J + diag(`precision`) in the cheaper form, for a J of `rank` rows in all."""
    if rank < _MOST_DUAL_ROWS_PER_WEIGHT * precision.shape[0]:
        return DualCurvature.build(jacobians, precision)
    return WeightSpaceCurvature.build(jacobians, precision)
