"""The prior on a kernel's hyperparameters, and the slopes of its evidence in them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from skbayesbp._core.backend import (
    Floats,
    Integers,
    add_diagonal,
    invert_upper,
    times_upper,
    upper_cholesky,
)
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.lookup import Levels
from skbayesbp._terms.kernel import ADDITIVE, EFFECTS, METRICS, ROUNDED, Kernel, KernelFeatures

_LEAST_POWER = 0.25  # a rougher kernel cannot be told from noise
# A log rate is a sum of Gaussian parts with these deviations: its part's, its column's, and three
# finer ones. Wider ones fit the noise of small tables.
_OF_PART, _OF_COLUMN, _FINER = 1.5, 1.0, 0.6
_TYPICAL_DISTANCE = 0.5
# Sums of the numbers let a kernel follow their differences, and so lie across the axes.
_MOST_SUMS, _MOST_MIXED, _ROWS_PER_ENTRY = 4, 50, 25


@dataclass(frozen=True)
class KernelPrior:
    """The logs and logits of the hyperparameters are `centre + root @ z`, for a unit normal z."""

    typical: Kernel
    root: sparse.csr_array

    @classmethod
    def of(
        cls,
        features: KernelFeatures,
        metrics: Collection[str],
        columns: Integers,
        levels: Levels,
        terms: Integers,
        likelihood: Likelihood,
        n_rows: int,
    ) -> "KernelPrior":
        """`columns` numbers the inputs by length, and `terms` the looked-up ones by variance."""
        is_read = features.readers & np.array([[each in metrics] for each in METRICS] + [[True]])
        sizes = np.array([[_TYPICAL_DISTANCE], [_TYPICAL_DISTANCE], [1.0]]) / (columns.max() + 1)
        is_noise = np.arange(likelihood.n_outputs) >= likelihood.n_mean_outputs
        variances = np.outer(np.where(is_noise, 0.1, 1.0), [0.5, 0.5, 0.3, 1.0])
        variances[is_noise, EFFECTS] = 0.0
        scale = 4.0 if likelihood.is_categorical else 1.0  # logits vary more than a standardised y
        variances[:, :EFFECTS] *= scale
        own = is_read * sizes, np.ones(2), variances, np.full(len(terms), 0.1), scale**2
        mixed = np.unique(features.sources)
        size = min(len(mixed[1:]), _MOST_SUMS, n_rows // (_ROWS_PER_ENTRY * len(mixed) + 1))
        size *= is_read[0].any() and len(mixed) <= _MOST_MIXED
        mixing = np.zeros((features.n_inputs, size))
        mixing[mixed] = _mixing_std(len(mixed) * size)
        part, feature = np.indices(is_read.shape).reshape(2, -1)
        column, (output, kind) = columns[features.inputs[feature]], np.indices(variances.shape)
        is_free = (kind < EFFECTS).ravel()
        blocks = [
            _shared_by(
                ([part], _OF_PART),
                ([column], _OF_COLUMN),
                *((keys, _FINER) for keys in ([part, column], [feature], [part, feature])),
            ),
            _OF_PART * sparse.eye_array(2),
            is_free[:, None]
            * _shared_by(([is_noise[output], kind], _OF_PART), ([output, kind], _FINER)),
            _shared_by(([terms], 2 * _OF_PART)),
            sparse.eye_array(np.count_nonzero(mixing)),
        ]
        return cls(Kernel(features, levels, *own, mixing), sparse.block_diag(blocks, format="csr"))

    @property
    def size(self) -> int:
        return int(self.root.shape[1])

    def shaping(self, n_mean_outputs: int) -> NDArray[np.bool_]:
        """Return which of z move the layers' shape, or the variances of the first outputs."""
        n_rates, n_parts = self.typical.rates.size, self.typical.variances.shape[1]
        rows = np.r_[: n_rates * ADDITIVE // 3, n_rates : n_rates + 2 + n_parts * n_mean_outputs]
        rows = np.append(
            rows, np.arange(self.root.shape[0])[::-1][: np.count_nonzero(self.typical.mixing)]
        )
        return np.asarray(self.root[rows].sum(axis=0) > 0)

    def kernel_at(self, z: Floats) -> Kernel:
        typical = self.typical
        ends = np.cumsum(
            [typical.rates.size, 2, typical.variances.size, len(typical.level_variances)]
        )
        rates, powers, variances, of_levels, entries = np.split(
            (self.root @ z).clip(-20, 20),
            ends,
        )
        mixing = typical.mixing.copy()
        mixing[mixing != 0] *= entries + 1e-9
        return replace(
            typical,
            mixing=mixing,
            rates=typical.rates * np.exp(rates).reshape(3, -1),
            powers=_LEAST_POWER + (1 - _LEAST_POWER) * special.expit(powers + 0.5),
            variances=typical.variances * np.exp(variances).reshape(typical.variances.shape),
            level_variances=typical.level_variances * np.exp(of_levels),
        )


def _mixing_std(n_entries: int) -> float:
    return float(np.sqrt(_TYPICAL_DISTANCE / 2 / max(n_entries, 1)))


def _shared_by(*parts: tuple[list[Any], float]) -> sparse.csr_array:
    """Each part has a unit normal, times its deviation, for each distinct value of its keys."""
    blocks = []
    for keys, std in parts:
        distinct, own = np.unique([*map(np.ravel, keys)], axis=1, return_inverse=True)
        blocks.append(std * sparse.eye_array(distinct.shape[1], format="csr")[own.ravel()])
    return sparse.hstack(blocks, format="csr")


class Block:
    """A kernel among a few hundred rows, held whole, in float32 if that is precise enough."""

    def __init__(self, kernel: Kernel, inputs: Floats, dtype: type) -> None:
        self.kernel, self.lookup = kernel, kernel.levels.lookup(inputs)
        own: Floats = kernel.features(inputs).astype(dtype)
        self.features = own
        self.distances = [kernel.distances(own, own, k) for k in kernel.used_layers]
        pairs = zip(self.distances, kernel.used_layers, strict=True)
        self.parts = {k: kernel.correlations(distances.copy(), k) for distances, k in pairs}
        scaled = kernel.scaled(own, ADDITIVE)
        self.parts[ADDITIVE] = scaled @ scaled.T.copy()  # a product is quicker than BLAS's syrk
        if kernel.levels.sizes:
            effects = kernel.effects(self.lookup).astype(dtype)
            self.parts[EFFECTS] = (effects @ effects.T).toarray()
            np.fill_diagonal(self.parts[EFFECTS], self.lookup.factors**2 @ kernel.level_variances)

    def inverses(self, precisions: Floats) -> list[Floats]:
        """Return that of each output's covariance at sites of these (n, m) precisions."""
        inverses = []
        for variances, own in zip(self.kernel.variances.tolist(), precisions.T, strict=False):
            total = np.full_like(self.parts[ADDITIVE], self.kernel.constant)
            for k, part in self.parts.items():
                total += variances[k] * part
            root = invert_upper(upper_cholesky(add_diagonal(total, 1 / own)))
            inverses.append(times_upper(root, root, transpose=True))
        return inverses

    def slopes(self, weights: dict[int, Floats]) -> Floats:
        """Return each row's sum of the covariances' slopes, times some outputs' (n, n) `weights`.

        There is a column for each hyperparameter, in the order of `KernelPrior`.
        """
        kernel, x, n = self.kernel, self.features, len(self.features)
        rates, powers = np.zeros((n, *kernel.rates.shape)), np.zeros((n, 2))
        variances = np.zeros((n, *kernel.variances.shape))
        of_levels, mixing = np.zeros((n, len(kernel.level_variances))), np.zeros((n, 0))
        for k, part in self.parts.items():
            total = np.zeros_like(part)
            for j, own in weights.items():
                total += (scaled := float(kernel.variances[j, k]) * own)
                variances[:, j, k] = np.vecdot(scaled, part)
            if k == ADDITIVE:
                rates[:, k] = x * (total @ x)
            elif k == EFFECTS:
                for j, column in enumerate(self.lookup.slots.T):
                    is_same = (column[:, None] == column) & (column >= 0) | np.eye(n, dtype=bool)
                    factors = self.lookup.factors[:, j]
                    of_levels[:, j] = factors * ((total * is_same) @ factors)
            else:
                distances, power = self.distances[kernel.used_layers.index(k)], kernel.powers[k]
                logs = np.log(distances)
                total *= part
                at_zero = ROUNDED**power * np.log(ROUNDED) * total.sum(axis=1)
                total *= np.exp(float(power) * logs)
                in_logit = (power - _LEAST_POWER) * (1 - power) / (1 - _LEAST_POWER)
                powers[:, k] = (at_zero - np.vecdot(total, logs)) * in_logit
                total /= distances
                total *= distances > 2 * ROUNDED  # equal rows would add nothing but rounding
                own = x[:, is_read := kernel.rates[k] > 0]
                first, second = np.hsplit(total @ np.hstack([own, own**2]), 2)
                squares = own * (own * total.sum(axis=1, keepdims=True) - 2 * first) + second
                rates[:, k, is_read] = -power * squares
                if not k and kernel.mixing.size:
                    mixing = -power * self._mixing_slopes(total)
        parts = rates * kernel.rates, powers, variances, of_levels * kernel.level_variances, mixing
        return np.hstack([each.reshape(n, -1) for each in parts])

    def _mixing_slopes(self, weights: Floats) -> Floats:
        """Return each row's weighted sum of the distances' slopes in the mixing's normals."""
        is_mixed = self.kernel.mixing.any(axis=1)
        x = self.features[:, np.flatnonzero(is_mixed)]
        sums = x @ self.kernel.mixing[is_mixed].astype(x.dtype)
        both = x[:, :, None] * sums[:, None]
        total = np.tensordot(weights, both, 1) + both * weights.sum(axis=1)[:, None, None]
        total -= (
            x[:, :, None] * (weights @ sums)[:, None] + (weights @ x)[:, :, None] * sums[:, None]
        )
        return np.asarray(2 * _mixing_std(both[0].size) * total)
