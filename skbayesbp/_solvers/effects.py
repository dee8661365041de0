"""The curvature of a network that has level effects, at a cost that is linear in their number."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skbayesbp._core.backend import Array, Floats, Integers, moved_to, namespace, single, to_numpy
from skbayesbp._core.curvature import MOST_CONDITION, Curvature, grams
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.lookup import Lookup

_SWEEPS = 3  # over several columns; one column needs only one


@dataclass(frozen=True)
class EffectsCurvature(Curvature):
    """The layers' weights w have the curvature `layers`. Given w, the effects have the mean -Gw.

    Each level's effects then vary about that mean by themselves, which is exact for one column
    of levels. A group's level, slopes and steps count as one level's effects. The effects' part is
    held in NumPy.
    """

    layers: Curvature
    coupling: Floats | None  # G, (n_effects, k); None stands for zeros
    # For each column: where its (n_levels, size) effects lie, and the (n_levels, size, size)
    # roots of their covariances given w.
    places: list[Integers]
    roots: list[Floats]
    new_variances: Floats  # the prior's, for each column of a `Lookup`
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @property
    def is_layerwise(self) -> bool:
        return self.layers.is_layerwise

    @property
    def of_layers(self) -> Curvature:
        return self.layers

    def project(self, gradients: Array) -> Array:
        own, effects = self._split(gradients)
        if self.coupling is not None:
            own = own - moved_to(self.coupling, effects) @ self.coupling
        parts = self.layers.project(own), self._times_roots(effects, "...li,lij->...lj")
        return moved_to(gradients, np.concatenate(parts, axis=-1))

    def displace(self, steps: Array) -> Array:
        own, effects = self._split(steps)
        own, effects = self.layers.displace(own), self._times_roots(effects, "...lj,lij->...li")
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

    def without_rows(self) -> "EffectsCurvature":
        return replace(self, layers=self.layers.without_rows())

    def uncoupled_at(self, is_lone: NDArray[np.bool_]) -> "EffectsCurvature":
        """Free the effects that one row alone has set, whose rows of G are that row's Jacobian.

        They keep their covariance among themselves, and lose that with the layers' weights.
        """
        if self.coupling is None:
            return self
        coupling, roots = self.coupling.copy(), [each.copy() for each in self.roots]
        for places, own in zip(self.places, roots, strict=True):
            if len(lone := np.flatnonzero(is_lone[places[:, 0]])):
                of_layers = self.layers.project(coupling[places[lone].ravel()])
                both = [own[lone], of_layers.reshape(*places[lone].shape, -1)]
                wide = np.concatenate(both, axis=2)
                own[lone] = np.linalg.cholesky(wide @ wide.mT)
                coupling[places[lone]] = 0.0
        return replace(self, coupling=coupling, roots=roots)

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
        covariances, first, width = [], 0, lookup.width
        for places, roots in zip(self.places, self.roots, strict=True):
            own = slice(first, first := first + places.shape[1] // width)
            slots, factors = lookup.slots[:, own.start], lookup.factors[:, own]
            of_rows = roots[np.maximum(slots - places[0, 0] // width, 0)]
            reach = np.einsum("nt,ntij->nij", factors, of_rows.reshape(*factors.shape, width, -1))
            prior = (factors**2 @ self.new_variances[own])[:, None, None] * np.eye(width)
            covariances.append(np.where(slots[:, None, None] < 0, prior, reach @ reach.mT))
        return np.array(covariances)

    def _times_roots(self, effects: Floats, product: str) -> Floats:
        result = np.empty(effects.shape)
        for places, roots in zip(self.places, self.roots, strict=True):
            result[..., places] = np.einsum(product, effects[..., places], roots)
        return result

    def _split(self, vectors: Array) -> tuple[Floats, Floats]:
        on_host, size = to_numpy(vectors), len(self.layers.diagonal)
        return on_host[..., :size], on_host[..., size:]


class EffectSums:
    """The blocks of the Gauss-Newton matrix that hold effects: D among them, B with the layers."""

    def __init__(
        self, precision: Floats, n_levels: tuple[int, ...], n_factors: int, n_coupled_weights: int
    ) -> None:
        self.precision = precision
        self.width = len(precision) // sum(n_levels)
        self.starts = self.width * np.cumsum([0, *n_levels])
        ranges = (np.arange(*span).reshape(-1, self.width) for span in pairwise(self.starts))
        self.places: list[Integers] = list(ranges)
        self.places[-1 - n_factors :] = [np.hstack(self.places[-1 - n_factors :])]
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

    def curvature(self, of_layers: Callable[[Floats], Curvature]) -> EffectsCurvature:
        """`of_layers` factors the layers' own block, less what the effects can absorb of it."""
        gradients = sparse.vstack(self.gradients, format="csr")
        own = (gradients.T @ gradients + sparse.diags_array(self.precision)).tocsr()
        roots, log_determinant, variances = [], 0.0, np.empty(len(self.precision))
        for places in self.places:
            rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None, :])
            lower = np.linalg.cholesky(own[rows.ravel(), columns.ravel()].reshape(rows.shape))
            roots.append(np.linalg.inv(lower).mT)
            log_determinant += 2 * float(np.log(np.linalg.diagonal(lower)).sum())
            variances[places] = np.vecdot(roots[-1], roots[-1])

        coupling = self._solve(own, [each @ each.mT for each in roots])
        # This is B'G if G is exact. For any G, it leaves the curvature along (w, -Gw).
        absorbed = coupling.T @ (2 * self.crossed - own @ coupling)
        layers = of_layers((absorbed + absorbed.T) / 2)
        if coupling.size:
            projected = layers.project(coupling)
            variances += np.vecdot(projected, projected)
        return EffectsCurvature(
            layers,
            coupling if coupling.size else None,
            self.places,
            roots,
            1 / self.precision[self.starts[:-1]],
            layers.log_determinant + log_determinant,
            np.append(layers.diagonal, own.diagonal()),
            np.append(layers.inverse_diagonal, variances),
        )

    def _solve(self, own: sparse.csr_array, inverses: list[Floats]) -> Floats:
        """Solve DG = B a column at a time. Coarse ones go first, which suits nested levels."""
        coupling = np.zeros_like(self.crossed)
        columns = list(zip(self.places, inverses, strict=True))
        for _ in range(_SWEEPS if len(columns) > 1 else 1):
            for places, blocks in sorted(columns, key=lambda column: len(column[0])):
                left = self.crossed[places.ravel()] - own[places.ravel()] @ coupling
                coupling[places] += blocks @ left.reshape(*places.shape, left.shape[1])
        return coupling
