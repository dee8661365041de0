"""Gauss-Newton curvature as a k x k triangle, for more rows than weights."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from skbayesbp._core.backend import (
    Array,
    Floats,
    add_diagonal,
    add_gram,
    invert_upper,
    moved_to,
    namespace,
    single,
    times_upper,
    to_numpy,
    upper_cholesky,
    upper_times_transpose,
)
from skbayesbp._core.curvature import MOST_CONDITION, Curvature, grams
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._solvers.paired import LayerPair, suits_pairing


@dataclass(frozen=True)
class WeightSpaceCurvature(Curvature):
    """H = J'J + diag(prior precision), with S the inverse of its Cholesky factor."""

    root: Array
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats
    full_root: Array | None = None  # if `root` is rounded

    @classmethod
    def build(cls, jacobians: Iterable[Jacobian], precision: Array) -> "WeightSpaceCurvature":
        return cls.of_matrix(gauss_newton_matrix(jacobians, precision))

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

    def displace(self, steps: Array) -> Array:
        return moved_to(steps, times_upper(moved_to(self.root, steps), self.root, transpose=True))

    def map(self, function: Callable[[Array], Array]) -> "WeightSpaceCurvature":
        return replace(self, root=function(self.root), full_root=None)

    def rounded(self) -> "WeightSpaceCurvature":
        if self._condition > MOST_CONDITION:
            return self
        return replace(self, root=single(self.root.T).T, full_root=self.root)

    def covariance_reader(self, n_rows: int) -> Callable[[Jacobian], Array]:
        forms: list[tuple[LayerPair, Array]] = []

        def read(jacobian: Jacobian) -> Array:
            # Pairing needs the covariance itself, which only enough rows pay for.
            is_enough = 3 * n_rows * jacobian.n_directions > len(self.diagonal)
            if not (suits_pairing(jacobian) and is_enough and self._condition < MOST_CONDITION):
                dense = jacobian.map(lambda array: moved_to(self.root, array)).dense()
                return grams(times_upper(dense, self.root, overwrite=True), jacobian.n_directions)
            if not forms:
                covariance = upper_times_transpose(
                    self.root if self.full_root is None else self.full_root
                )
                forms.extend((p, p.packed_form(covariance)) for p in LayerPair.all_of(jacobian))
            jacobian = jacobian.map(lambda array: moved_to(forms[0][1], array))
            half: Array = sum(pair.half_covariance(jacobian, form) for pair, form in forms)
            return half + half.mT

        return read


def gauss_newton_matrix(jacobians: Iterable[Jacobian], precision: Array) -> Array:
    """Return the upper triangle of J'J + diag(`precision`)."""
    xp, size = namespace(precision), precision.shape[0]
    hessian = xp.zeros((size, size), dtype=precision.dtype, device=precision.device)
    pairs: list[LayerPair] = []
    packed: dict[int, Array] = {}
    for jacobian in jacobians:
        if not suits_pairing(jacobian):
            hessian = add_gram(hessian, jacobian.dense())
            continue
        pairs = pairs or LayerPair.all_of(jacobian)
        for index, pair in enumerate(pairs):
            packed[index] = pair.packed_gram(jacobian) + packed.get(index, 0.0)
    for index, pair in enumerate(pairs):
        hessian[pair.place] += pair.unpacked(packed.pop(index))
    return add_diagonal(hessian, precision)
