"""How inputs and weights are arranged, for the parts that must agree on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Array, Floats, Integers, namespace

Affine = tuple[Floats, Floats]  # the matrix and the shift of ``rows @ matrix + shift``


def cut_matrices(flat: Array, shapes: Sequence[tuple[int, int]]) -> list[Array]:
    """Cut the last axis into matrices, as views where the namespace can."""
    xp, matrices, start = namespace(flat), [], 0
    for height, width in shapes:
        own = flat[..., start : start + height * width]
        matrices.append(xp.reshape(own, (*flat.shape[:-1], height, width)))
        start += height * width
    return matrices


@dataclass(frozen=True)
class InputLayout:
    """What a network may know about its inputs: one entry per input."""

    names: list[str]
    block: NDArray[np.object_]  # see `WeightLayout`
    column: Integers
    typical_variance: Floats
    initial_gain: Floats
    column_names: tuple[str, ...]

    @classmethod
    def plain(cls, names: Sequence[str]) -> "InputLayout":
        """Describe one standardised input for each column."""
        size = len(names)
        block, ones = np.full(size, "coefs[0]", dtype=object), np.ones(size)
        return cls(list(names), block, np.arange(size), ones / size, ones, tuple(names))


@dataclass(frozen=True)
class WeightLayout:
    """What a prior may know about a network: one entry per weight."""

    layer: Integers  # 0 for the weights that read the inputs
    block: NDArray[np.object_]  # a name that weights of one role share, such as "coefs[0]"
    column: Integers  # the table's column that the weight reads, or -1
    is_bias: NDArray[np.bool_]
    typical_variance: Floats
    initial_gain: Floats  # how far above its typical size the weight starts
    column_names: tuple[str, ...]
