"""The curvature of a network that has level effects, at a cost that is linear in their number."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skbayesbp._core.backend import (
    Array,
    Floats,
    Integers,
    invert_upper,
    moved_to,
    namespace,
    single,
    to_numpy,
    upper_cholesky,
)
from skbayesbp._core.curvature import MOST_CONDITION, Curvature, grams
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.lookup import Lookup

_SWEEPS = 3  # over several columns; one column needs only one
_MOST_SHARED, _MOST_SPREAD = 1000, 2**22  # effects, and their number times that of all


@dataclass(frozen=True)
class EffectsCurvature(Curvature):
    """The layers' weights w have the curvature `layers`. Given w, the effects have the mean -Gw.

    The effects of the columns with few levels are `shared`, and have a full covariance. Given
    those too, each other level's effects vary by themselves, which is exact for one further column.
    A group's level, slopes and steps count as one level's effects. This part is held in NumPy.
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
    shared: Integers | None = None  # positions, whose `roots` are zero
    spread: Floats | None = None  # (n_effects, n_shared): what those add to the root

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
        projected = self._times_roots(effects, "...li,lij->...lj")
        if self.spread is not None:
            projected[..., self.shared] = effects @ self.spread
        return moved_to(gradients, np.concatenate([self.layers.project(own), projected], axis=-1))

    def displace(self, steps: Array) -> Array:
        own, given = self._split(steps)
        own, effects = self.layers.displace(own), self._times_roots(given, "...lj,lij->...li")
        if self.spread is not None:
            effects += given[..., self.shared] @ self.spread.T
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
        spread = None if self.spread is None else self.spread.copy()
        for places, own in zip(self.places, roots, strict=True):
            if len(lone := np.flatnonzero(is_lone[places[:, 0]])):
                effects = places[lone].ravel()
                of_layers = self.layers.project(coupling[effects])
                coupling[effects] = 0.0
                if spread is not None and not own.any():
                    sizes = np.vecdot(spread[effects], spread[effects])
                    spread[effects] *= np.sqrt(1 + np.vecdot(of_layers, of_layers) / sizes)[:, None]
                else:
                    wide = np.concatenate(
                        [own[lone], of_layers.reshape(*places[lone].shape, -1)], axis=2
                    )
                    own[lone] = np.linalg.cholesky(wide @ wide.mT)
        return replace(self, coupling=coupling, roots=roots, spread=spread)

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
        """Return the (n_parts, n, width, width) covariances of the rows' effects, given w.

        The parts are taken as independent. The shared columns count with the first of the others.
        """
        covariances, first, width = [], 0, lookup.width
        for places, roots in zip(self.places, self.roots, strict=True):
            own = slice(first, first := first + places.shape[1] // width)
            slots, factors = lookup.slots[:, own.start], lookup.factors[:, own]
            of_rows = roots[np.maximum(slots - places[0, 0] // width, 0)]
            reach = np.einsum("nt,ntij->nij", factors, of_rows.reshape(*factors.shape, width, -1))
            prior = (factors**2 @ self.new_variances[own])[:, None, None] * np.eye(width)
            covariances.append(np.where(slots[:, None, None] < 0, prior, reach @ reach.mT))
        parts = np.array(covariances)
        if self.spread is None:
            return parts
        each = lookup.matrix(np.broadcast_to(np.eye(width), (len(lookup.slots), width, width)))
        is_shared = np.array([not roots.any() for roots in self.roots])
        joint, parts = grams(each @ self.spread, width) + parts[is_shared].sum(0), parts[~is_shared]
        parts[0] += joint
        return np.asarray(parts)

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
        roots, log_determinant, variances = [], 0.0, np.zeros(len(self.precision))
        # The column of most levels is never shared, since its own blocks are exact.
        order = np.argsort([each.size for each in self.places], kind="stable")[:-1]
        most = min(_MOST_SHARED, _MOST_SPREAD // len(variances))
        few = order[np.cumsum([self.places[i].size for i in order]) <= most].tolist()
        for column, places in enumerate(self.places):
            rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None, :])
            if column in few:
                roots.append(np.zeros(rows.shape))
                continue
            lower = np.linalg.cholesky(own[rows.ravel(), columns.ravel()].reshape(rows.shape))
            roots.append(np.linalg.inv(lower).mT)
            log_determinant += 2 * float(np.log(np.linalg.diagonal(lower)).sum())
            variances[places] = np.vecdot(roots[-1], roots[-1])

        blocks = [
            (places, each @ each.mT)
            for places, each in zip(self.places, roots, strict=True)
            if each.any()
        ]
        coupling, shared, spread = _solved(own, blocks, self.crossed), None, None
        if few:
            shared = np.concatenate([self.places[i].ravel() for i in few])
            # Each direction moves one shared effect, and the others as they would follow it.
            directions = -_solved(own, blocks, own[:, shared].toarray())
            directions[shared] = np.eye(len(shared))
            root = invert_upper(upper_cholesky(directions.T @ (own @ directions)))
            spread = directions @ root
            log_determinant -= 2 * float(np.log(root.diagonal()).sum())
            variances += np.vecdot(spread, spread)
            coupling += spread @ (spread.T @ (self.crossed - own @ coupling))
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
            shared,
            spread,
        )


def _solved(own: sparse.csr_array, blocks: list[tuple[Integers, Floats]], right: Floats) -> Floats:
    """Solve for the effects that have inverse `blocks`, by the column, coarse ones first."""
    solution = np.zeros_like(right)
    for _ in range(_SWEEPS if len(blocks) > 1 else 1):
        for places, inverses in sorted(blocks, key=lambda column: len(column[0])):
            left = right[places.ravel()] - own[places.ravel()] @ solution
            solution[places] += inverses @ left.reshape(*places.shape, left.shape[1])
    return solution
