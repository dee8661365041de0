"""A law that draws from one of several, by a softmax of Gaussian logits: modes, or point masses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.quadrature import normal_rule
from skbayesbp.distributions._law import OutputLaw, Variances, log_sum


def shares_of(logits: Floats) -> Floats:
    """Return the softmax along axis 1, with a first logit of zero put before the others."""
    return np.asarray(special.softmax(np.insert(logits, 0, 0.0, axis=1), axis=1))


def mean_shares(logits: Floats, covariance: Floats) -> Floats:
    """Average `shares_of` over Gaussian logits."""
    return np.concatenate([each @ weights for _, each, weights in _at_nodes(logits, covariance)])


def _at_nodes(logits: Floats, covariance: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield some rows, their (n, k, nodes) shares, and the nodes' weights."""
    nodes, weights = normal_rule(logits.shape[1], fine=False)
    ridge = 1e-7 * np.linalg.trace(covariance)[:, None, None] + 1e-300
    roots = np.linalg.cholesky(covariance + ridge * np.eye(logits.shape[1]))
    for rows in row_slices(len(logits), nodes.size, budget=2**16):
        yield rows, shares_of(logits[rows, :, None] + roots[rows] @ nodes.T), weights


@dataclass(frozen=True)
class PointMass(OutputLaw):
    value: float
    n_rows: int

    @property
    def atoms(self) -> tuple[float, ...]:
        return (self.value,)

    @property
    def n_shifts(self) -> int:
        return 0

    @property
    def mean(self) -> Floats:
        return np.full((self.n_rows, 1), self.value)

    @property
    def variances(self) -> Variances:
        return Variances(*np.zeros((3, self.n_rows, 1)))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        return np.where(values == self.value, 0.0, -np.inf)

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        return np.asarray((values < self.value) == (side > 0), dtype=np.float64)

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        return np.full(len(cells), self.value), np.full(len(cells), self.value)

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        return self.mean[rows]

    def mean_given(self, shifts: Floats) -> Floats:
        return np.full((self.n_rows, 1, shifts.shape[2]), self.value)

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        return self.mean_given(shifts)


@dataclass(frozen=True)
class Switched(OutputLaw):
    """All the targets of a row come from one component. The logits count as independent.

    The shifts are those of each component in turn, and then the logits'.
    """

    components: Sequence[OutputLaw]
    logits: Floats  # (n, k - 1), of each component but the first
    logit_covariance: Floats

    @property
    def is_discrete(self) -> bool:
        return self.components[0].is_discrete

    @property
    def atoms(self) -> tuple[float, ...]:
        return tuple(sorted(atom for each in self.components for atom in each.atoms))

    @property
    def n_shifts(self) -> int:
        return sum(each.n_shifts for each in self.components) + int(self.logits.shape[1])

    @cached_property
    def shares(self) -> Floats:
        return mean_shares(self.logits, self.logit_covariance)

    @cached_property
    def mean(self) -> Floats:
        # Rounding must not put the mean of equal components beyond them.
        mean = np.vecdot(self._means, self.shares[:, None])
        return np.asarray(mean.clip(self._means.min(axis=2), self._means.max(axis=2)))

    @property
    def variances(self) -> Variances:
        noise, within, _ = np.stack([each.variances for each in self.components], axis=-1)
        offsets, unsure = self._means - self.mean[..., None], np.empty_like(self.mean)
        for rows, shares, weights in _at_nodes(self.logits, self.logit_covariance):
            unsure[rows] = ((offsets[rows] @ shares) ** 2 + within[rows] @ shares**2) @ weights
        total = np.vecdot(noise + within + offsets**2, self.shares[:, None])
        return Variances((total - unsure).clip(0), unsure, np.zeros_like(total))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        logs = [each.log_density(values, cells) for each in self.components]
        return self._log_mixture(logs, self._at(cells), np.isin(values, self.atoms))

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        logs = [each.joint_log_density(y, y_std) for each in self.components]
        return self._log_mixture(logs, self.shares, (np.isin(y, self.atoms) & (y_std == 0))[:, 0])

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        tails = np.column_stack([each.tail(values, cells, side) for each in self.components])
        return np.asarray(np.vecdot(tails, self._at(cells)))

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        lows, highs = zip(*(each.brackets(scores, cells) for each in self.components), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        draws = [each.draw(rows, random)[..., None] for each in self.components]
        return _chosen(draws, self.shares[rows, :, None], random)[..., 0]

    def mean_given(self, shifts: Floats) -> Floats:
        shares, own = self._split(shifts)
        means = [each.mean_given(part) for each, part in own]
        return np.asarray(np.einsum("knms,nks->nms", means, shares))

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        shares, own = self._split(shifts)
        return _chosen([each.draw_given(part, random) for each, part in own], shares, random)

    def transformed(self, transform: Callable[[OutputLaw], OutputLaw]) -> "Switched":
        return replace(self, components=[each.transformed(transform) for each in self.components])

    @cached_property
    def _means(self) -> Floats:
        return np.stack([each.mean for each in self.components], axis=-1)

    def _at(self, cells: Integers) -> Floats:
        return np.asarray(self.shares[cells // self._means.shape[1]])

    def _split(self, shifts: Floats) -> tuple[Floats, list[tuple[OutputLaw, Floats]]]:
        ends = np.cumsum([each.n_shifts for each in self.components])
        *own, of_logits = np.split(shifts, ends, axis=1)
        shares = shares_of(self.logits[..., None] + of_logits)
        return shares, list(zip(self.components, own, strict=True))

    def _log_mixture(self, logs: list[Floats], shares: Floats, is_atom: np.ndarray) -> Floats:
        if not self.is_discrete:  # beside a mass, a density counts for nothing
            logs[0] = np.where(is_atom, -np.inf, logs[0])
        return log_sum(np.column_stack(logs) + np.log(np.maximum(shares, 1e-300)))


def _chosen(draws: list[Floats], shares: Floats, random: np.random.RandomState) -> Floats:
    """Choose among (n, m, s) draws of each component, by (n, k, s) shares."""
    uniforms = random.uniform(size=shares[:, :1].shape)
    sources = (shares.cumsum(axis=1)[:, :-1] < uniforms).sum(axis=1, keepdims=True)
    return np.asarray(np.take_along_axis(np.array(draws), sources[None], axis=0)[0])
