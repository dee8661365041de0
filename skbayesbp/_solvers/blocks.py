"""Three approximations to the curvature of one layer's (fan_in + 1, fan_out) weights.

Each is built in passes over the layer's (n, fan_in + 1) inputs and (n, c, fan_out) sensitivities,
in coordinates where the prior's precision is the identity.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy

from skbayesbp._core.backend import (
    Array,
    batched_cholesky,
    eigh,
    invert_upper,
    namespace,
    row_products,
)


class Block(ABC):
    """Holds sums while it is built, and after that a root S of its covariance."""

    n_passes = 1
    array_names: tuple[str, ...]  # what it holds once it is built

    @abstractmethod
    def add(self, inputs: Array, sensitivities: Array) -> None: ...

    @abstractmethod
    def end_pass(self) -> None: ...

    @abstractmethod
    def summary(self) -> tuple[Array, Array, Array]:
        """Return the log determinant, the diagonal and the inverse's diagonal."""

    @abstractmethod
    def times_root(self, matrices: Array, *, transpose: bool) -> Array:
        """Multiply each of (s, fan_in + 1, fan_out) arrays of weights by S, or by S'."""

    @abstractmethod
    def covariance(self, inputs: Array, sensitivities: Array) -> Array:
        """Return this layer's (n, c, c) part of the outputs' covariance."""

    def map(self, function: Callable[[Array], Array]) -> "Block":
        moved = copy(self)
        vars(moved).update({name: function(getattr(self, name)) for name in self.array_names})
        return moved


def _squares(sensitivities: Array) -> Array:
    return namespace(sensitivities).sum(sensitivities * sensitivities, axis=1)


def _through_units(variances: Array, sensitivities: Array) -> Array:
    """Return the covariance that independent units of (n, fan_out) `variances` make."""
    return row_products(sensitivities * variances[:, None, :], sensitivities)


class Diagonal(Block):
    """Every weight by itself."""

    array_names: tuple[str, ...] = ("sizes",)
    sizes: Array = 1.0

    def add(self, inputs: Array, sensitivities: Array) -> None:
        self.sizes = self.sizes + (inputs * inputs).T @ _squares(sensitivities)

    def end_pass(self) -> None:
        pass

    def summary(self) -> tuple[Array, Array, Array]:
        xp = namespace(self.sizes)
        return xp.sum(xp.log(self.sizes)), self.sizes, 1 / self.sizes

    def times_root(self, matrices: Array, *, transpose: bool) -> Array:
        return matrices * self.sizes**-0.5

    def covariance(self, inputs: Array, sensitivities: Array) -> Array:
        return _through_units((inputs * inputs) @ (1 / self.sizes), sensitivities)


class Kronecker(Diagonal):
    """Diagonal in the eigenvectors of the inputs' and the sensitivities' own Gram matrices.

    The second pass measures that diagonal, in place of taking products of their eigenvalues.
    """

    n_passes = 2
    array_names = ("sizes", "input_axes", "unit_axes")
    left: Array = 0.0
    right: Array = 0.0

    def add(self, inputs: Array, sensitivities: Array) -> None:
        if hasattr(self, "input_axes"):
            super().add(*self._rotated(inputs, sensitivities))
            return
        xp = namespace(inputs)
        flat = xp.reshape(sensitivities, (-1, sensitivities.shape[2]))
        # Rows count as much as they tell, which makes this exact for a single unit.
        weighted = inputs * xp.sqrt(xp.sum(_squares(sensitivities), axis=1, keepdims=True))
        self.left, self.right = self.left + weighted.T @ weighted, self.right + flat.T @ flat

    def end_pass(self) -> None:
        if not hasattr(self, "input_axes"):
            self.input_axes, self.unit_axes = eigh(self.left)[1], eigh(self.right)[1]
            del self.left, self.right

    def summary(self) -> tuple[Array, Array, Array]:
        log_determinant, *diagonals = super().summary()
        diagonal, inverse = (self.input_axes**2 @ d @ self.unit_axes.T**2 for d in diagonals)
        return log_determinant, diagonal, inverse

    def times_root(self, matrices: Array, *, transpose: bool) -> Array:
        if transpose:
            return self.input_axes @ (matrices * self.sizes**-0.5) @ self.unit_axes.T
        return (self.input_axes.T @ matrices @ self.unit_axes) * self.sizes**-0.5

    def covariance(self, inputs: Array, sensitivities: Array) -> Array:
        return super().covariance(*self._rotated(inputs, sensitivities))

    def _rotated(self, inputs: Array, sensitivities: Array) -> tuple[Array, Array]:
        xp = namespace(inputs)
        flat = xp.reshape(sensitivities, (-1, sensitivities.shape[2])) @ self.unit_axes
        return inputs @ self.input_axes, xp.reshape(flat, sensitivities.shape)


class PerUnit(Block):
    """A full matrix for the weights that enter each unit."""

    array_names = ("matrices", "diagonal")
    matrices: Array  # (fan_out, fan_in + 1, fan_in + 1): sums, and then upper triangular roots

    def add(self, inputs: Array, sensitivities: Array) -> None:
        xp, roots = namespace(inputs), _squares(sensitivities) ** 0.5
        if not hasattr(self, "matrices"):
            identity = xp.eye(inputs.shape[1], dtype=inputs.dtype, device=inputs.device)
            self.matrices = xp.stack([identity] * roots.shape[1])
        for unit in range(roots.shape[1]):
            weighted = inputs * roots[:, unit : unit + 1]
            self.matrices[unit, ...] += weighted.T @ weighted

    def end_pass(self) -> None:
        self.diagonal = 1.0 * namespace(self.matrices).linalg.diagonal(self.matrices).T
        self.matrices = invert_upper(batched_cholesky(self.matrices).mT)

    def summary(self) -> tuple[Array, Array, Array]:
        xp, roots = namespace(self.matrices), self.matrices
        return (
            -2 * xp.sum(xp.log(xp.linalg.diagonal(roots))),
            self.diagonal,
            xp.vecdot(roots, roots).T,
        )

    def times_root(self, matrices: Array, *, transpose: bool) -> Array:
        xp = namespace(matrices)
        roots = self.matrices.mT if transpose else self.matrices
        return xp.permute_dims(xp.permute_dims(matrices, (2, 0, 1)) @ roots, (1, 2, 0))

    def covariance(self, inputs: Array, sensitivities: Array) -> Array:
        xp = namespace(inputs)
        projected = (inputs @ self.matrices[unit, ...] for unit in range(self.matrices.shape[0]))
        variances = xp.stack([xp.sum(each * each, axis=1) for each in projected], axis=1)
        return _through_units(variances, sensitivities)
