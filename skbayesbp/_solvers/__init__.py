"""Curvature of the cost at a minimum: the precision of the Gaussian posterior."""

from collections.abc import Callable, Iterable

from skbayesbp._core.backend import Array, moved_to, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._solvers.blocks import Block, Diagonal, Kronecker, PerUnit
from skbayesbp._solvers.dual import DualCurvature
from skbayesbp._solvers.effects import EffectSums
from skbayesbp._solvers.layerwise import LayerwiseCurvature
from skbayesbp._solvers.weight_space import WeightSpaceCurvature, gauss_newton_matrix

__all__ = ["LAYERWISE", "build", "build_with_effects", "n_stored"]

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
) -> Curvature:
    """Factor J'J + diag(`precision`), or an approximation, for a J of `rank` rows in all."""
    if form in LAYERWISE:
        return LayerwiseCurvature.build(LAYERWISE[form], jacobians, precision, shapes)
    if rank < _MOST_DUAL_ROWS_PER_WEIGHT * precision.shape[0]:
        return DualCurvature.build(jacobians(), precision)
    return WeightSpaceCurvature.build(jacobians(), precision)


def build_with_effects(
    form: str,
    jacobians: Callable[[], Iterable[Jacobian]],
    precisions: tuple[Array, Array],
    shapes: list[tuple[int, int]],
    rank: int,
    n_levels: tuple[int, ...],
    n_factors: int,
    *,
    is_coupled: bool,
) -> Curvature:
    """Like `build`, given the layers' and the effects' `precisions`.

    Unless `is_coupled`, the correlations between those two parts are left out.
    """
    precision = precisions[0]
    sums = EffectSums(to_numpy(precisions[1]), n_levels, n_factors, precision.shape[0] * is_coupled)
    if is_coupled:
        matrix = gauss_newton_matrix(sums.adding(jacobians()), precision)
        return sums.curvature(
            lambda absorbed: WeightSpaceCurvature.of_matrix(matrix - moved_to(matrix, absorbed))
        )
    for _ in sums.adding(jacobians()):
        pass
    return sums.curvature(lambda _: build(form, jacobians, precision, shapes, rank))


def n_stored(form: str, shapes: list[tuple[int, int]], rank: int) -> int:
    """Return about how many numbers one curvature of this form holds."""
    size = sum(height * width for height, width in shapes)
    if form == "block":
        return sum(height**2 * width for height, width in shapes)
    if form in LAYERWISE:
        return size + (form == "kronecker") * sum(height**2 + width**2 for height, width in shapes)
    return rank * (size + rank) if rank < _MOST_DUAL_ROWS_PER_WEIGHT * size else size**2
