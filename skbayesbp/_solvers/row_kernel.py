"""The dual form without its (r, k) matrix: the Jacobian stays in each layer's two factors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import (
    Array,
    Floats,
    add_diagonal,
    times_upper,
    to_numpy,
    upper_times_transpose,
)
from skbayesbp._core.curvature import grams
from skbayesbp._core.jacobian import Jacobian
from skbayesbp._core.layouts import cut_matrices
from skbayesbp._solvers.dual import RowSpaceCurvature, factors_of

MOST_KERNEL_VALUES = 2000  # rows times outputs; the kernel's cost is their cube
_MOST_TRACE = 1e10  # under which a leverage keeps five digits


@dataclass(frozen=True)
class _Part:
    """The weights into those units of a layer that have the same prior."""

    layer: int
    units: NDArray[np.bool_]
    variances: Floats  # of the prior, for each input


@dataclass(frozen=True)
class FactoredRows:
    """A Jacobian J of r = n * c rows in NumPy, and the diagonal covariance V of a prior."""

    layers: list[tuple[Floats, Floats]]  # see `Jacobian`
    parts: list[_Part]

    @classmethod
    def of(cls, jacobians: Iterable[Jacobian], variances: list[Floats]) -> "FactoredRows":
        """`variances` has a matrix for each layer."""
        parts = []
        for layer, matrix in enumerate(variances):
            columns, kinds = np.unique(matrix.T, axis=0, return_inverse=True)
            parts += [_Part(layer, kinds.ravel() == i, own) for i, own in enumerate(columns)]
        return cls(_joined(jacobians), parts)

    def kernel(self, other: "FactoredRows") -> Floats:
        """Return ``other.J @ V @ J.T``."""
        (n, c), (m, e) = (each.layers[0][1].shape[:2] for each in (other, self))
        total = np.zeros((n, c, m, e))
        for (left, ours), (right, theirs) in zip(other._factors(), self._factors(), strict=True):
            of_units = (ours @ theirs.T).reshape(total.shape)
            of_units *= (left @ right.T)[:, None, :, None]
            total += of_units
        return total.reshape(n * c, m * e)

    def own_blocks(self) -> Floats:
        """Return the (n, c, c) blocks on the diagonal of the rows' kernel with themselves."""
        n_directions = self.layers[0][1].shape[1]
        return np.asarray(
            sum(
                np.vecdot(inputs, inputs)[:, None, None] * grams(slopes, n_directions)
                for inputs, slopes in self._factors()
            )
        )

    def times(self, vectors: Floats) -> Floats:
        """Return ``vectors @ J.T``."""
        matrices = cut_matrices(vectors, _shapes(self.layers))
        pairs = zip(self.layers, matrices, strict=True)
        total = sum(np.einsum("snh,nch->snc", a @ matrix, d) for (a, d), matrix in pairs)
        return np.reshape(total, (len(vectors), -1))

    def weighted(self, weights: Floats) -> Floats:
        """Return ``weights @ J``."""
        by_row = weights.reshape(len(weights), len(self.layers[0][0]), -1)
        sums = (a.T @ np.einsum("snc,nch->snh", by_row, d) for a, d in self.layers)
        return np.hstack([each.reshape(len(weights), -1) for each in sums])

    def column_squares(self) -> Floats:
        return np.concatenate([((a**2).T @ (d**2).sum(axis=1)).ravel() for a, d in self.layers])

    def mean_forms(self, matrix: Floats) -> Floats:
        """Return the diagonal of V J' `matrix` J, averaged over the units of each part."""
        forms = [np.empty(each) for each in _shapes(self.layers)]
        (n, c) = self.layers[0][1].shape[:2]
        for part, (inputs, slopes) in zip(self.parts, self._factors(), strict=True):
            of_rows = (matrix * (slopes @ slopes.T)).reshape(n, c, n, c).sum(axis=(1, 3))
            sums = np.einsum("ni,ni->i", inputs, of_rows @ inputs)
            forms[part.layer][:, part.units] = sums[:, None] / part.units.sum()
        return np.concatenate([each.ravel() for each in forms])

    def _factors(self) -> Iterator[tuple[Floats, Floats]]:
        for part in self.parts:
            inputs, slopes = self.layers[part.layer]
            yield inputs * part.variances**0.5, slopes.reshape(-1, slopes.shape[2])[:, part.units]


def _joined(jacobians: Iterable[Jacobian]) -> list[tuple[Floats, Floats]]:
    by_layer = zip(*(each.map(to_numpy).layers() for each in jacobians), strict=True)
    return [
        (np.concatenate([a for a, _ in chunks]), np.concatenate([d for _, d in chunks]))
        for chunks in by_layer
    ]


def _shapes(layers: list[tuple[Floats, Floats]]) -> list[tuple[int, int]]:
    return [(inputs.shape[1], slopes.shape[2]) for inputs, slopes in layers]


@dataclass(frozen=True)
class RowKernelCurvature(RowSpaceCurvature):
    """Holds W in factors, at a cost that grows with the units and not with the weights.

    It serves in training alone. Its `inverse_diagonal` is right only as a sum over units that
    share a prior, and its covariances are differences, which lose all of the condition.
    """

    rows: FactoredRows
    prior_std: Floats
    whitener: Floats  # inverse(U)
    mixing: Floats
    log_determinant: float
    diagonal: Floats
    inverse_diagonal: Floats

    @classmethod
    def build(
        cls, jacobians: Iterable[Jacobian], precision: Floats, shapes: list[tuple[int, int]]
    ) -> "RowKernelCurvature":
        rows = FactoredRows.of(jacobians, cut_matrices(1 / precision, shapes))
        whitener, mixing, log_determinant = factors_of(rows.kernel(rows), precision)
        inverse = upper_times_transpose(whitener)
        # Only the symmetric part of a matrix counts in a quadratic form.
        determined = rows.mean_forms(add_diagonal(2 * inverse, -inverse.diagonal()))
        variances = np.maximum(1 - determined, np.finfo(float).eps) / precision
        diagonal = precision + rows.column_squares()
        return cls(rows, precision**-0.5, whitener, mixing, log_determinant, diagonal, variances)

    @property
    def keeps_leverages(self) -> bool:
        return self._trace < _MOST_TRACE

    def map(self, function: Callable[[Array], Array]) -> "RowKernelCurvature":
        return self

    def covariance_reader(self, n_rows: int) -> Callable[[Jacobian], Array]:
        def read(jacobian: Jacobian) -> Floats:
            new = FactoredRows(_joined([jacobian]), self.rows.parts)
            learnt = times_upper(self.rows.kernel(new), self.whitener, overwrite=True)
            prior = new.own_blocks()
            sizes, axes = np.linalg.eigh(prior - grams(learnt, jacobian.n_directions))
            return np.asarray((axes * sizes.clip(1e-15 * prior.max())[:, None]) @ axes.mT)

        return read

    def _shrunk(self, vectors: Floats, *, transpose: bool) -> Floats:
        at_rows = self.rows.times(np.atleast_2d(vectors) * self.prior_std)
        at_rows = at_rows.reshape(*vectors.shape[:-1], -1)
        mixed = times_upper(times_upper(at_rows, self.whitener), self.mixing, transpose=transpose)
        weights = np.atleast_2d(times_upper(mixed, self.whitener, transpose=True))
        return vectors - self.rows.weighted(weights).reshape(vectors.shape) * self.prior_std
