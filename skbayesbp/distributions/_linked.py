"""A family whose location is Gaussian, as a finite mixture of its own members.

Nodes alone would give a comb wherever the noise is narrower than their spacing. There they carry
only a share of the location's variance, and each member absorbs the rest into its dispersion.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.quadrature import hermite_rule
from skbayesbp.distributions._densities import LinkedDensity
from skbayesbp.distributions._law import OutputLaw, Variances, log_sum

_NODES, _WEIGHTS = hermite_rule(11)
_SMOOTH = 0.27  # the share of all the variance that a member needs, to leave no ripple
_MOST_ABSORBED = 100.0  # beyond it, every member is a spike at a bound


@dataclass(frozen=True)
class Linked(OutputLaw):
    """The targets are independent."""

    density: LinkedDensity
    location: Floats  # (n, m), like its variance
    location_variance: Floats
    dispersions: Floats  # (n, m, r) logs, which are mixed by the r weights
    dispersion_weights: Floats

    @property
    def is_discrete(self) -> bool:
        return self.density.is_discrete

    @cached_property
    def mean(self) -> Floats:
        return self._node_means @ _WEIGHTS

    @property
    def variances(self) -> Variances:
        nodes, absorbed = self._nodes(slice(None))
        members = self.density.absorbing(nodes, self._dispersions(slice(None)), absorbed)
        totals = self.density.variance(*members) @ self.dispersion_weights @ _WEIGHTS
        own = self.density.variance_of_mean(nodes, absorbed)[..., 0] @ _WEIGHTS
        between = (self._node_means - self.mean[..., None]) ** 2 @ _WEIGHTS
        aleatoric, own = (each.reshape(self.mean.shape) for each in (totals - own, own))
        return Variances(aleatoric.clip(0), own + between, np.zeros_like(own))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        is_possible = (values > 0) & (values < self.density.upper)
        if self.is_discrete:
            is_possible = (values >= 0) & np.isfinite(values) & (values == np.floor(values))

        def mixed(y: Floats, f: Floats, d: Floats) -> Floats:
            logs = self.density.log_density(y, f, d) + np.log(self._weights)
            return log_sum(logs.reshape(len(logs), -1))

        logs = self._by_chunks(mixed, np.where(is_possible, values, 0.5), cells)
        return np.where(is_possible, logs, -np.inf)

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        def mixed(y: Floats, f: Floats, d: Floats) -> Floats:
            return np.tensordot(self.density.tail(y, f, d, side), self._weights)

        is_inside = (values >= 0) & (values < self.density.upper)
        tails = self._by_chunks(mixed, np.where(is_inside, values, 0.0), cells)
        return np.where(is_inside, tails, side * values < 0)

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        if np.isinf(scores).all():
            return np.zeros(len(cells)), np.full(len(cells), self.density.upper)

        def widest(scores: Floats, f: Floats, d: Floats) -> Floats:
            low, high = self.density.brackets(scores, f, d)
            return np.column_stack([low.min(axis=(1, 2)), high.max(axis=(1, 2))])

        low, high = self._by_chunks(widest, scores, cells).T
        return low, high

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        shape = (len(rows), self.location.shape[1])
        spread, absorbed = (each[rows] for each in self._split)
        nodes = self.location[rows] + spread * random.choice(_NODES, shape, p=_WEIGHTS)
        dispersions = self._drawn_dispersions(rows, 1, random)[..., 0]
        members = self.density.absorbing(nodes, dispersions, absorbed)
        return self.density.draw(*members, random)

    def mean_given(self, shifts: Floats) -> Floats:
        return self.density.mean(self.location[..., None] + shifts)

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        dispersions = self._drawn_dispersions(np.arange(len(shifts)), shifts.shape[2], random)
        return self.density.draw(self.location[..., None] + shifts, dispersions, random)

    @cached_property
    def _node_means(self) -> Floats:
        nodes, absorbed = self._nodes(slice(None))
        locations, _ = self.density.absorbing(nodes, np.zeros(1), absorbed)
        return self.density.mean(locations).reshape(*self.location.shape, -1)

    @property
    def _weights(self) -> Floats:
        return np.outer(_WEIGHTS, self.dispersion_weights)

    def _nodes(self, cells: Integers | slice) -> tuple[Floats, Floats]:
        """Return the (cells, nodes, 1) locations, and the variance that each absorbs."""
        arrays = self.location, *self._split
        location, spread, absorbed = (each.reshape(-1, 1, 1)[cells] for each in arrays)
        return location + spread * _NODES[:, None], absorbed

    @cached_property
    def _split(self) -> tuple[Floats, Floats]:
        """The standard deviation that the nodes carry, and the variance that is left."""
        information = self.density.location_information(self.location, self.dispersions.min(axis=2))
        noise, variance = 1 / (information + 1e-300), self.location_variance
        lacking = np.maximum(_SMOOTH * (variance + noise) - noise, 0)
        return np.sqrt(variance - lacking), np.minimum(lacking, _MOST_ABSORBED)

    def _dispersions(self, cells: Integers | slice) -> Floats:
        return self.dispersions.reshape(self.location.size, 1, -1)[cells]

    def _drawn_dispersions(
        self, rows: Integers, size: int, random: np.random.RandomState
    ) -> Floats:
        weights, shape = self.dispersion_weights, (len(rows), self.location.shape[1], size)
        chosen = random.choice(len(weights), shape, p=weights)
        return np.take_along_axis(self.dispersions[rows], chosen, axis=2)

    def _by_chunks(
        self, function: Callable[[Floats, Floats, Floats], Floats], values: Floats, cells: Integers
    ) -> Floats:
        """Apply `function` to the values, and their members' locations and dispersions."""
        results = []
        for part in row_slices(len(cells), self._weights.size, budget=2**16):
            nodes, absorbed = self._nodes(cells[part])
            members = self.density.absorbing(nodes, self._dispersions(cells[part]), absorbed)
            results.append(function(values[part, None, None], *members))
        return np.concatenate(results)
