"""Derivatives of a network's outputs in its weights, kept in factored form."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from skbayesbp._core.backend import (
    Array,
    Floats,
    Integers,
    namespace,
    outer_products,
    take,
    to_numpy,
)
from skbayesbp._core.lookup import Lookup


@dataclass(frozen=True)
class Jacobian:
    """Gradients of c directions in output space, at each of n rows.

    In layer l, the gradient in the weight from unit i to unit j is
    ``inputs[l][row, i] * sensitivities[l][row, direction, j]``. If rows have gaps, the first
    axis runs over their completions, and a row's gradient is a weighted mean of those.
    """

    inputs: list[Array]  # (n, fan_in + 1) per layer
    sensitivities: list[Array]  # (n, c, fan_out) per layer
    kept: Integers | None = None  # the weights that are not pruned
    shares: Array | None = None  # (rows, completions), which sum to one in each row
    lookup: Lookup | None = None  # of any level effects, which `dense` leaves out

    @property
    def n_directions(self) -> int:
        return int(self.sensitivities[0].shape[1])

    @property
    def is_plain(self) -> bool:
        """Whether every gradient is just the outer products of the factors."""
        return self.kept is None and self.shares is None

    def layers(self) -> list[tuple[Array, Array]]:
        """Return the factors; with gaps, their means, whose product is only near the gradient."""
        pairs = list(zip(self.inputs, self.sensitivities, strict=True))
        if self.shares is None:
            return pairs
        xp, shares = namespace(self.shares), self.shares

        def mean(values: Array) -> Array:
            runs = xp.reshape(values, (*shares.shape, -1))
            return xp.reshape(shares[:, None, :] @ runs, (-1, *values.shape[1:]))

        return [(mean(a), mean(d)) for a, d in pairs]

    def of_effects(self) -> tuple[Lookup, Floats]:
        """Return the rows' levels and their directions, which all their completions share."""
        assert self.lookup is not None
        firsts = slice(None, None, 1 if self.shares is None else self.shares.shape[1])
        return self.lookup[firsts], to_numpy(self.sensitivities[-1])[firsts]

    def map(self, function: Callable[[Array], Array]) -> "Jacobian":
        """Apply `function` to each array."""
        return replace(
            self,
            inputs=list(map(function, self.inputs)),
            sensitivities=list(map(function, self.sensitivities)),
            shares=None if self.shares is None else function(self.shares),
        )

    def dense(self) -> Array:
        """Return the (rows * c, k) matrix, as a new array."""
        xp, c = namespace(self.inputs[0]), self.n_directions
        pairs = zip(self.inputs, self.sensitivities, strict=True)
        if self.shares is None:
            dense = outer_products(
                [
                    (xp.repeat(a.T, c, axis=1).T if c > 1 else a, xp.reshape(d, (-1, d.shape[2])))
                    for a, d in pairs
                ]
            )
        else:
            dense = xp.concat([self._mean_product(a, d) for a, d in pairs], axis=1)
        return dense if self.kept is None else take(dense.T, self.kept, axis=0).T

    def _mean_product(self, inputs: Array, sensitivities: Array) -> Array:
        assert self.shares is not None
        xp, (n_rows, n_completions) = namespace(inputs), self.shares.shape
        weighted = (
            xp.reshape(inputs, (n_rows, 1, n_completions, -1)) * self.shares[:, None, :, None]
        )
        runs = xp.reshape(sensitivities, (n_rows, n_completions, self.n_directions, -1))
        products = weighted.mT @ xp.permute_dims(runs, (0, 2, 1, 3))
        return xp.reshape(products, (n_rows * self.n_directions, -1))
