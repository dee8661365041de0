"""The prior on a kernel's hyperparameters."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from skbayesbp._core.backend import (
    Floats,
    Integers,
)
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.lookup import Levels
from skbayesbp._terms.kernel import ADDITIVE, EFFECTS, METRICS, Kernel, KernelFeatures

LEAST_POWER = 0.25  # a rougher kernel cannot be told from noise
# A log rate is a sum of Gaussian parts with these deviations: its part's, its column's, and three
# finer ones. Wider ones fit the noise of small tables.
_OF_PART, _OF_COLUMN, _FINER = 1.5, 1.0, 0.6
_TYPICAL_DISTANCE, _ROWS_PER_COLUMN = 0.5, 50
# Sums of the numbers let a kernel follow their differences, and so lie across the axes.
_MOST_SUMS, _MOST_MIXED, _ROWS_PER_ENTRY = 4, 50, 25


@dataclass(frozen=True)
class KernelPrior:
    """The logs and logits of the hyperparameters are `centre + root @ z`, for a unit normal z."""

    typical: Kernel
    root: sparse.csr_array
    smoothness: float  # the typical logit of the powers

    @classmethod
    def of(
        cls,
        features: KernelFeatures,
        metrics: Collection[str],
        columns: Integers,
        is_trend: NDArray[np.bool_],
        levels: Levels,
        terms: Integers,
        likelihood: Likelihood,
        n_rows: int,
        *,
        ties_outputs: bool = False,
    ) -> "KernelPrior":
        """`columns` numbers the inputs by length, and `terms` the looked-up ones by variance."""
        is_input = np.arange(len(features.inputs)) < features.n_inputs
        is_bend = is_trend[features.inputs] & ~is_input
        mixed = np.unique(features.inputs[~is_input & ~is_bend])
        # The second layer reads a number's ramps in its place. Bends are for the additive part.
        is_read = np.array([is_input, ~is_bend & ~(is_input & np.isin(features.inputs, mixed))])
        is_read &= np.array([[each in metrics] for each in METRICS])
        # With no second layer, the user expects a smooth surface, which has no corners at knots.
        is_rough = "cityblock" in metrics
        is_read = np.vstack([is_read, is_input | is_bend | is_rough])
        sizes = np.array([[_TYPICAL_DISTANCE], [_TYPICAL_DISTANCE], [1.0]]) / (columns.max() + 1)
        is_noise = (
            np.arange(1 if ties_outputs else likelihood.n_outputs) >= likelihood.n_mean_outputs
        )
        variances = np.outer(np.where(is_noise, 0.1, 1.0), [0.5, 0.5, 0.3, 1.0])
        variances[is_noise, EFFECTS] = 0.0
        scale = 4.0 if likelihood.is_categorical else 1.0  # logits vary more than a standardised y
        variances[:, :EFFECTS] *= scale
        own = is_read * sizes, np.ones(2), variances, np.full(len(terms), 0.1), scale**2
        size = min(len(mixed[1:]), _MOST_SUMS, n_rows // (_ROWS_PER_ENTRY * len(mixed) + 1))
        size *= is_read[0].any() and len(mixed) <= _MOST_MIXED
        mixing = np.zeros((features.n_inputs, size))
        mixing[mixed] = mixing_std(len(mixed) * size)
        part, feature = np.indices(is_read.shape).reshape(2, -1)
        column, (output, kind) = columns[features.inputs[feature]], np.indices(variances.shape)
        # All of a trend's bends share one rate, so that the past ones tell of those to come.
        is_bend = is_bend[feature]
        feature = np.where(is_bend, -1 - column, feature)
        is_free = (kind < EFFECTS).ravel()
        # Classes are alike, but one target may be straight and another rough.
        is_alike = likelihood.is_categorical or likelihood.n_mean_outputs == 1
        of_output = _FINER if is_alike else 2 * _OF_PART
        # With rows enough to tell, the parts may differ more in the columns that they read.
        apart = np.clip(n_rows / _ROWS_PER_COLUMN / (columns.max() + 1), 1, 4) ** 0.5
        blocks = [
            _shared_by(
                ([part], _OF_PART),
                ([column], _OF_COLUMN),
                ([part, column], apart * _FINER),
                ([feature], _FINER),
                ([part, feature], _FINER),
                ([np.minimum(feature, 0)], 2 * _OF_PART * is_bend[:, None]),
            ),
            _OF_PART * sparse.eye_array(2),
            is_free[:, None]
            * _shared_by(([is_noise[output], kind], _OF_PART), ([output, kind], of_output)),
            _shared_by(([terms], 2 * _OF_PART)),
            sparse.eye_array(np.count_nonzero(mixing)),
        ]
        root = sparse.block_diag(blocks, format="csr")
        return cls(Kernel(features, levels, *own, mixing), root, 0.5 if is_rough else 3.0)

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
            powers=LEAST_POWER + (1 - LEAST_POWER) * special.expit(powers + self.smoothness),
            variances=typical.variances * np.exp(variances).reshape(typical.variances.shape),
            level_variances=typical.level_variances * np.exp(of_levels),
        )


def mixing_std(n_entries: int) -> float:
    return float(np.sqrt(_TYPICAL_DISTANCE / 2 / max(n_entries, 1)))


def _shared_by(*parts: tuple[list[Any], Any]) -> sparse.csr_array:
    """Each part has a unit normal, times its deviation, for each distinct value of its keys."""
    blocks = []
    for keys, std in parts:
        distinct, own = np.unique([*map(np.ravel, keys)], axis=1, return_inverse=True)
        blocks.append(std * sparse.eye_array(distinct.shape[1], format="csr")[own.ravel()])
    return sparse.hstack(blocks, format="csr")
