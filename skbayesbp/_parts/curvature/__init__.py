"""Curvature of the cost at a minimum: the precision of the Gaussian posterior."""

from collections.abc import Callable, Iterable

from skbayesbp._core.backend import Array
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._parts.curvature.base import RootCurvature
from skbayesbp._parts.curvature.blocks import Block, Diagonal, Kronecker, PerUnit
from skbayesbp._parts.curvature.dual import DualCurvature
from skbayesbp._parts.curvature.layerwise import LayerwiseCurvature
from skbayesbp._parts.curvature.weight_space import WeightSpaceCurvature

__all__ = ["LAYERWISE", "RootCurvature", "build", "n_stored"]

LAYERWISE: dict[str, type[Block]] = {"kronecker": Kronecker, "block": PerUnit, "diagonal": Diagonal}
# The dual form passes over its (r, k) matrix four times per L-BFGS step, where the weight
# space form passes over half of k x k twice. Its cheaper factorisation pays up to here.
_MOST_DUAL_ROWS_PER_WEIGHT = 1 / 2


def build(
    form: str,
    jacobians: Callable[[], Iterable[Jacobian]],
    precision: Array,
    shapes: list[tuple[int, int]],
    rank: int,
) -> RootCurvature:
    """Factor J'J + diag(`precision`), or an approximation, for a J of `rank` rows in all."""
    if form in LAYERWISE:
        return LayerwiseCurvature.build(LAYERWISE[form], jacobians, precision, shapes)
    if rank < _MOST_DUAL_ROWS_PER_WEIGHT * precision.shape[0]:
        return DualCurvature.build(jacobians(), precision)
    return WeightSpaceCurvature.build(jacobians(), precision)


def n_stored(form: str, shapes: list[tuple[int, int]], rank: int) -> int:
    """Return about how many numbers one curvature of this form holds."""
    size = sum(height * width for height, width in shapes)
    if form == "block":
        return sum(height**2 * width for height, width in shapes)
    if form in LAYERWISE:
        return size + (form == "kronecker") * sum(height**2 + width**2 for height, width in shapes)
    return rank * (size + rank) if rank < _MOST_DUAL_ROWS_PER_WEIGHT * size else size**2
