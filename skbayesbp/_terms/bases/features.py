"""A basis once it has met data: its functions, their roughness, and how a prior groups them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.layouts import InputLayout

_ROUGHNESS_POINTS = 2**13
_STEP = 1e-4  # of a second difference, as a share of the domain's width
_NULL_EIGENVALUE = 1e-11  # relative to the largest


@dataclass(frozen=True)
class Sample:
    """Encoded training inputs, for a basis to fit its ranges and centres to."""

    inputs: Floats  # (n, d)
    is_numeric: NDArray[np.bool_]  # (d,)
    layout: InputLayout

    @property
    def is_continuous(self) -> NDArray[np.bool_]:
        inside = (self.inputs > self.inputs.min(axis=0)) & (self.inputs < self.inputs.max(axis=0))
        return np.asarray(self.is_numeric & inside.any(axis=0))

    @property
    def bounds(self) -> Floats:
        return np.array([self.inputs.min(axis=0), self.inputs.max(axis=0)])


@dataclass(frozen=True)
class Features(ABC):
    """Functions of the encoded inputs."""

    layout: InputLayout  # of the functions
    domain: Floats  # (2, d): the box over which roughness is averaged
    is_continuous: NDArray[np.bool_]  # (d,): the inputs in which it is measured

    @abstractmethod
    def __call__(self, inputs: Floats) -> Floats:
        """Return the (n, n_terms) values."""

    def roughness(self) -> Floats:
        """Return the mean over the domain of (tr F tr G + 2 tr FG) / (4 A^2), for Hessians F, G.

        In A inputs, the numerator is A (A + 2) times the mean product of the two functions'
        second derivatives along a random direction, which needs no Hessian.
        """
        n_terms, n_axes = len(self.layout.names), int(self.is_continuous.sum())
        total = np.zeros((n_terms, n_terms))
        if not n_axes:
            return total
        (low, high), size = self.domain, self.domain.shape[1]
        uniforms = stats.qmc.Sobol(size + n_axes, rng=0).random(_ROUGHNESS_POINTS)
        points = self._spread(uniforms[:, :size])
        step = _STEP * (high - low)[self.is_continuous].min()
        moves = np.zeros_like(points)
        moves[:, self.is_continuous] = special.ndtri(uniforms[:, size:])
        moves *= step / np.linalg.norm(moves, axis=1, keepdims=True)
        for rows in row_slices(len(points), n_terms):
            x, move = points[rows], moves[rows]
            bends = (self(x + move) - 2 * self(x) + self(x - move)) / step**2
            total += bends.T @ bends
        return total / len(points) * (n_axes + 2) / (4 * n_axes)

    def _spread(self, uniforms: Floats) -> Floats:
        """Map the unit cube to the inputs' density for `roughness`."""
        return np.asarray(self.domain[0] + uniforms * (self.domain[1] - self.domain[0]))


class Basis(ABC):
    """A kind of basis, before it meets data."""

    @abstractmethod
    def _fit(self, sample: Sample, random: np.random.RandomState) -> Features: ...

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(cast(Any, self)) if each.type is int):
            if not (isinstance(value := getattr(self, name), Integral) and int(value) > 0):
                raise ValueError(f"{name} must be a positive integer; got {value!r}.")


def terms_layout(
    sample: Sample, names: list[str], blocks: list[str], columns: list[int]
) -> InputLayout:
    plain = InputLayout.plain(names)
    block, column_names = np.array(blocks, dtype=object), sample.layout.column_names
    return replace(plain, block=block, column=np.array(columns), column_names=column_names)


@dataclass(frozen=True)
class Design:
    """What the linear network reads: the features, in the coordinates that suit the prior."""

    features: Features
    mixing: Floats | None  # (n_terms, n_terms): takes the network's weights to the terms'
    layout: InputLayout

    @classmethod
    def of(cls, features: Features, penalty: Floats | None, inputs: Floats) -> "Design":
        """Whiten by `penalty`, so that weight decay on the result is that quadratic prior."""
        layout, mixing = features.layout, None
        if penalty is not None:
            if len(penalty) != (n_terms := len(layout.names)):
                raise ValueError(
                    f"The matrix of Smoothness has {len(penalty)} rows, but the basis has "
                    f"{n_terms} terms: {layout.names[:5]} and so on."
                )
            sizes, axes = np.linalg.eigh(penalty)
            sizes, axes = sizes[::-1], axes[:, ::-1]
            is_rough = sizes > _NULL_EIGENVALUE * max(sizes[0], 1e-6)
            mixing = axes / np.sqrt(np.where(is_rough, sizes, 1.0))
            block = np.where(is_rough, "rough", "smooth").astype(object)
            layout = replace(layout, block=block, column=np.full(n_terms, -1))

        # Each block's typical weights give the function about the targets' own variance.
        squares = np.mean(cls(features, mixing, layout)(inputs) ** 2, axis=0)
        member = np.unique(layout.block, return_inverse=True)[1]
        totals = np.bincount(member, squares)
        variance = 1 / np.where(totals > 1e-12, totals, 1.0)[member]
        return cls(features, mixing, replace(layout, typical_variance=variance))

    def __call__(self, inputs: Floats) -> Floats:
        values = self.features(inputs)
        return values if self.mixing is None else values @ self.mixing
