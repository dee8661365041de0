"""Curvature that leaves out the correlations between layers, for large networks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.layouts import cut_matrices
from skbayesbp._solvers.blocks import Block


@dataclass(frozen=True)
class LayerPart:
    """Neighbouring units of one layer that have the same prior."""

    layer: int
    units: slice
    prior_std: Array  # (fan_in + 1,)
    block: Block

    def factors(self, layers: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        inputs, sensitivities = layers[self.layer]
        return inputs * self.prior_std, sensitivities[..., self.units]


@dataclass(frozen=True)
class LayerwiseCurvature(Curvature):
    shapes: list[tuple[int, int]]
    parts: list[LayerPart]
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @property
    def is_layerwise(self) -> bool:
        return True

    @classmethod
    def build(
        cls,
        kind: type[Block],
        jacobians: Callable[[], Iterable[Jacobian]],
        precision: Array,
        shapes: list[tuple[int, int]],
    ) -> "LayerwiseCurvature":
        prior, parts = to_numpy(precision), []
        for layer, matrix in enumerate(cut_matrices(prior, shapes)):
            changes = 1 + np.flatnonzero(np.diff(matrix).any(axis=0))
            for start, stop in pairwise([0, *changes.tolist(), matrix.shape[1]]):
                std = moved_to(precision, matrix[:, start] ** -0.5)
                parts.append(LayerPart(layer, slice(start, stop), std, kind()))
        for _ in range(kind.n_passes):
            for layers in map(Jacobian.layers, jacobians()):
                for part in parts:
                    part.block.add(*part.factors(layers))
            for part in parts:
                part.block.end_pass()

        logs, *diagonals = zip(*(part.block.summary() for part in parts), strict=True)
        diagonal, inverse = (to_numpy(_joined(parts, list(each))) for each in diagonals)
        log_determinant = float(np.log(prior).sum() + sum(map(float, logs)))
        return cls(shapes, parts, log_determinant, diagonal * prior, inverse / prior)

    def project(self, gradients: Array) -> Array:
        return self._times_root(gradients, transpose=False)

    def displace(self, steps: Array) -> Array:
        return self._times_root(steps, transpose=True)

    def map(self, function: Callable[[Array], Array]) -> "LayerwiseCurvature":
        parts = [
            replace(part, prior_std=function(part.prior_std), block=part.block.map(function))
            for part in self.parts
        ]
        return replace(self, parts=parts)

    def covariance_reader(self, n_rows: int) -> Callable[[Jacobian], Array]:
        def read(jacobian: Jacobian) -> Array:
            layers = jacobian.layers()
            return sum(part.block.covariance(*part.factors(layers)) for part in self.parts)

        return read

    def _times_root(self, vectors: Array, *, transpose: bool) -> Array:
        own = moved_to(self.parts[0].prior_std, vectors)
        xp = namespace(own)
        matrices, results = cut_matrices(xp.reshape(own, (-1, own.shape[-1])), self.shapes), []
        for part in self.parts:
            matrix, std = matrices[part.layer][..., part.units], part.prior_std[:, None]
            product = part.block.times_root(
                matrix if transpose else matrix * std, transpose=transpose
            )
            results.append(product * std if transpose else product)
        return moved_to(vectors, xp.reshape(_joined(self.parts, results), own.shape))


def _joined(parts: list[LayerPart], matrices: list[Array]) -> Array:
    """Lay one (..., fan_in + 1, units) array per part out as flat weights."""
    xp, layers = namespace(matrices[0]), []
    for _, run in groupby(zip(parts, matrices, strict=True), lambda pair: pair[0].layer):
        matrix = xp.concat([each for _, each in run], axis=-1)
        layers.append(xp.reshape(matrix, (*matrix.shape[:-2], -1)))
    return xp.concat(layers, axis=-1)
