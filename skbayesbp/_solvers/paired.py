"""Products with the Jacobian of many outputs, at about the cost of one output.

All directions at a row share its inputs. So for each pair of layers, the products of two inputs
and of two sensitivities can be formed apart, and one matrix product over the rows joins them.
Within a layer both are symmetric, and only half of each is kept.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from skbayesbp._core.backend import Array, Integers, moved_to, namespace, outer_products, take
from skbayesbp._core.jacobian import Jacobian

# With fewer directions per row, one pass over the dense Jacobian is faster.
_FEWEST_DIRECTIONS = 4


def suits_pairing(jacobian: Jacobian) -> bool:
    return jacobian.is_plain and jacobian.n_directions >= _FEWEST_DIRECTIONS


@dataclass(frozen=True)
class _Pairs:
    """The pairs from two lists; if the lists are one, each pair only once."""

    sizes: tuple[int, int]
    is_symmetric: bool

    @cached_property
    def _kept(self) -> tuple[Integers, ...]:
        return np.triu_indices(self.sizes[0])

    @property
    def is_repeat(self) -> Array:
        """Whether each kept pair is of one item with itself."""
        return self._kept[0] == self._kept[1]

    def products(self, left: Array, right: Array) -> Array:
        if not self.is_symmetric:
            return outer_products([(left, right)])
        return outer_products([(left[:, i : i + 1], left[:, i:]) for i in range(self.sizes[0])])

    def pack(self, flat: Array, axis: int) -> Array:
        if not self.is_symmetric:
            return flat
        return take(flat, self._kept[0] * self.sizes[0] + self._kept[1], axis)

    def unpack(self, packed: Array, axis: int) -> Array:
        if not self.is_symmetric:
            return packed
        position = np.empty(self.sizes, dtype=np.intp)
        position[self._kept] = position[self._kept[::-1]] = np.arange(len(self._kept[0]))
        return take(packed, position.ravel(), axis)


@dataclass(frozen=True)
class LayerPair:
    """One block of a k x k matrix, on or above the diagonal."""

    first: int
    second: int
    place: tuple[slice, slice]
    inputs: _Pairs
    units: _Pairs

    @classmethod
    def all_of(cls, jacobian: Jacobian) -> list["LayerPair"]:
        shapes = [(a.shape[1], d.shape[2]) for a, d in jacobian.layers()]
        ends = np.cumsum([0] + [height * width for height, width in shapes]).tolist()
        return [
            cls(
                i,
                j,
                (slice(ends[i], ends[i + 1]), slice(ends[j], ends[j + 1])),
                *(_Pairs((shapes[i][axis], shapes[j][axis]), i == j) for axis in (0, 1)),
            )
            for i, j in combinations_with_replacement(range(len(shapes)), 2)
        ]

    def packed_gram(self, jacobian: Jacobian) -> Array:
        """Return this block of J'J, as (pairs of inputs, pairs of units)."""
        units = jacobian.sensitivities[self.first].mT @ jacobian.sensitivities[self.second]
        units = namespace(units).reshape(units, (units.shape[0], -1))
        return self._input_products(jacobian).T @ self.units.pack(units, axis=1)

    def unpacked(self, packed: Array) -> Array:
        xp, (height, width) = namespace(packed), self.units.sizes
        block = self.inputs.unpack(self.units.unpack(packed, axis=1), axis=0)
        block = xp.permute_dims(
            xp.reshape(block, (*self.inputs.sizes, height, width)), (0, 2, 1, 3)
        )
        return xp.reshape(block, (self.inputs.sizes[0] * height, -1))

    def packed_form(self, triangle: Array) -> Array:
        """Return this block of a symmetric matrix, given its upper part, for `half_covariance`."""
        xp, inputs, units = namespace(triangle), self.inputs.sizes, self.units.sizes
        block = xp.reshape(triangle[self.place], (inputs[0], units[0], inputs[1], units[1]))
        block = xp.permute_dims(block, (0, 2, 1, 3))
        if self.first == self.second:
            packed = self.inputs.pack(xp.reshape(block, (-1, *units)), axis=0)
            packed = self.units.pack(xp.reshape(packed + packed.mT, (packed.shape[0], -1)), axis=1)
            # Adding the transpose has doubled the matrix's own diagonal.
            on_diagonal = np.outer(self.inputs.is_repeat, self.units.is_repeat)
            return packed * moved_to(triangle, 0.5 - on_diagonal / 4)
        return xp.reshape(block, (inputs[0] * inputs[1], -1))

    def half_covariance(self, jacobian: Jacobian, form: Array) -> Array:
        """Return (n, c, c) terms whose sum over the blocks, plus its transpose, is J C J'."""
        between_units = self.units.unpack(self._input_products(jacobian) @ form, axis=1)
        between_units = namespace(form).reshape(between_units, (-1, *self.units.sizes))
        left, right = jacobian.sensitivities[self.first], jacobian.sensitivities[self.second]
        return left @ (between_units @ right.mT)

    def _input_products(self, jacobian: Jacobian) -> Array:
        return self.inputs.products(jacobian.inputs[self.first], jacobian.inputs[self.second])
