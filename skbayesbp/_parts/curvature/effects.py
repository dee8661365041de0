"""The curvature of a network that has level effects, at a cost that is linear in their number."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, single, to_numpy
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.lookup import Lookup
from skbayesbp._parts.curvature.base import MOST_CONDITION, RootCurvature, grams

_SWEEPS = 3  # over several columns; one column needs only one


@dataclass(frozen=True)
class EffectsCurvature(RootCurvature):
    """The layers' weights w have the curvature `layers`. Given w, the effects have the mean -Gw.

    Each level's effects then vary about that mean by themselves, which is exact for one column
    of levels. The effects' part is held in NumPy.
    """

    layers: RootCurvature
    coupling: Floats | None  # G, (n_effects, k); None stands for zeros
    roots: Floats  # (n_slots, width, width), of the levels' covariances given w
    new_variances: Floats  # the prior's, for each column
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @property
    def is_layerwise(self) -> bool:
        return self.layers.is_layerwise

    @property
    def of_layers(self) -> RootCurvature:
        return self.layers

    def project(self, gradients: Array) -> Array:
        own, effects = self._split(gradients)
        if self.coupling is not None:
            own = own - moved_to(self.coupling, effects) @ self.coupling
        parts = self.layers.project(own), _times_blocks(effects, self.roots)
        return moved_to(gradients, np.concatenate(parts, axis=-1))

    def displace(self, steps: Array) -> Array:
        own, effects = self._split(steps)
        own, effects = self.layers.displace(own), _times_blocks(effects, self.roots.mT)
        if self.coupling is not None:
            effects -= moved_to(self.coupling, own) @ self.coupling.T
        return moved_to(steps, np.concatenate([own, effects], axis=-1))

    def map(self, function: Callable[[Array], Array]) -> "EffectsCurvature":
        return replace(self, layers=self.layers.map(function))

    def rounded(self) -> "EffectsCurvature":
        if self.coupling is None:
            return replace(self, layers=self.layers.rounded())
        if self._condition > MOST_CONDITION:
            return self
        return replace(self, layers=self.layers.rounded(), coupling=self.coupling.astype("f"))

    def rows_of(self, jacobian: Jacobian) -> Array:
        lookup, directions = jacobian.of_effects()
        dense = jacobian.dense()
        effects = moved_to(dense, lookup.matrix(directions).toarray())
        return namespace(dense).concat([dense, effects], axis=1)

    def covariance_reader(self, n_rows: int) -> Callable[[Jacobian], Array]:
        read_layers = self.layers.covariance_reader(n_rows)

        def read(jacobian: Jacobian) -> Array:
            lookup, directions = jacobian.of_effects()
            if self.coupling is None:
                total = read_layers(jacobian)
            else:
                picked = lookup.matrix(directions).astype(self.coupling.dtype)
                dense = (jacobian.map(single) if picked.dtype == "f" else jacobian).dense()
                dense -= moved_to(dense, picked @ self.coupling)
                total = grams(self.layers.project(dense), jacobian.n_directions)
            own = directions[..., : lookup.width]
            return total + moved_to(total, own @ self.level_covariances(lookup).sum(0) @ own.mT)

        return read

    def level_covariances(self, lookup: Lookup) -> Floats:
        """Return the (n_columns, n, width, width) covariances of the rows' effects, given w."""
        roots, is_new = self.roots[lookup.slots.T], lookup.slots.T[..., None, None] < 0
        prior = self.new_variances[:, None, None, None] * np.eye(lookup.width)
        return np.where(is_new, prior, roots @ roots.mT)

    def _split(self, vectors: Array) -> tuple[Floats, Floats]:
        on_host, size = to_numpy(vectors), len(self.layers.diagonal)
        return on_host[..., :size], on_host[..., size:]


def _times_blocks(vectors: Floats, blocks: Floats) -> Floats:
    by_level = vectors.reshape(*vectors.shape[:-1], len(blocks), -1)
    return np.asarray(np.einsum("...li,lij->...lj", by_level, blocks).reshape(vectors.shape))


class EffectSums:
    """The blocks of the Gauss-Newton matrix that hold effects: D among them, B with the layers."""

    def __init__(
        self, precision: Floats, n_levels: tuple[int, ...], n_coupled_weights: int
    ) -> None:
        self.precision = precision
        self.width = len(precision) // sum(n_levels)
        self.starts = self.width * np.cumsum([0, *n_levels])
        self.gradients: list[sparse.csr_array] = []
        self.crossed = np.zeros((len(precision), n_coupled_weights))

    def adding(self, jacobians: Iterable[Jacobian]) -> Iterator[Jacobian]:
        """Pass the Jacobians on, and sum over them."""
        for jacobian in jacobians:
            lookup, directions = jacobian.of_effects()
            self.gradients.append(gradients := lookup.matrix(directions))
            if self.crossed.size:
                touched = np.unique(gradients.indices)
                self.crossed[touched] += gradients.T.tocsr()[touched] @ to_numpy(jacobian.dense())
            yield jacobian

    def curvature(self, of_layers: Callable[[Floats], RootCurvature]) -> EffectsCurvature:
        """`of_layers` factors the layers' own block, less what the effects can absorb of it."""
        gradients = sparse.vstack(self.gradients, format="csr")
        own = (gradients.T @ gradients + sparse.diags_array(self.precision)).tocsr()
        places = np.arange(len(self.precision)).reshape(-1, self.width)
        rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None, :])
        lower = np.linalg.cholesky(own[rows.ravel(), columns.ravel()].reshape(rows.shape))
        roots = np.linalg.inv(lower).mT

        coupling = self._solve(own, roots @ roots.mT)
        # This is B'G if G is exact. For any G, it leaves the curvature along (w, -Gw).
        absorbed = coupling.T @ (2 * self.crossed - own @ coupling)
        layers = of_layers((absorbed + absorbed.T) / 2)
        variances = np.vecdot(roots, roots).ravel()
        if coupling.size:
            projected = layers.project(coupling)
            variances += np.vecdot(projected, projected)
        return EffectsCurvature(
            layers,
            coupling if coupling.size else None,
            roots,
            1 / self.precision[self.starts[:-1]],
            layers.log_determinant + 2 * float(np.log(np.linalg.diagonal(lower)).sum()),
            np.append(layers.diagonal, own.diagonal()),
            np.append(layers.inverse_diagonal, variances),
        )

    def _solve(self, own: sparse.csr_array, inverses: Floats) -> Floats:
        """Solve DG = B a column at a time. Coarse ones go first, which suits nested levels."""
        coupling, spans = np.zeros_like(self.crossed), list(pairwise(self.starts))
        for _ in range(_SWEEPS if len(spans) > 1 else 1):
            for start, stop in sorted(spans, key=lambda span: span[1] - span[0]):
                blocks = inverses[start // self.width : stop // self.width]
                left = self.crossed[start:stop] - own[start:stop] @ coupling
                step = blocks @ left.reshape(len(blocks), self.width, left.shape[1])
                coupling[start:stop] += step.reshape(left.shape)
        return coupling
