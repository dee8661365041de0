"""The prior covariance of a sum of terms: two infinitely wide layers, ramps, and level effects.

A layer of cosine units whose weights have a stable distribution has the covariance
exp(-D ** power), for a squared distance D between two rows. One such layer reads the inputs. The
other reads ramps between each number's quantiles, on which D is a city-block distance under a
learnt warp of each column. Straight weights on the inputs and the ramps add an additive model,
in which a trend in time has a slope that wanders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skbayesbp._core.backend import Array, Floats, Integers, moved_to, namespace, take
from skbayesbp._core.lookup import Levels, Lookup

METRICS = ("euclidean", "cityblock")
ADDITIVE, EFFECTS = 2, 3  # the parts that follow those two
ROUNDED = 1e-5  # added to D, so that a rough kernel has slopes where two rows meet
_RAMPS_PER_NUMBER, _MOST_RAMPS = 12, 600


@dataclass(frozen=True)
class KernelFeatures:
    """A row's inputs, followed by its ramps. The ramps of one input vary as much as it does."""

    n_inputs: int
    sources: Integers  # the input of each ramp
    ends: Floats  # (2, n_ramps)
    scaling: Floats  # (2, n_ramps): the mean rise, and the factor on it

    @classmethod
    def of(
        cls, inputs: Floats, is_continuous: NDArray[np.bool_], is_trend: NDArray[np.bool_]
    ) -> "KernelFeatures":
        """Half of a number's knots are quantiles of the rows, and half of their distinct values.

        A trend's ramps each bend it for good. Some start after the last row, and keep their prior.
        """
        numbers = np.flatnonzero(is_continuous & ~is_trend).tolist()
        n_ramps = min(_RAMPS_PER_NUMBER, _MOST_RAMPS // max(len(numbers), 1))
        shares, ramps = np.linspace(0, 1, n_ramps + 1), []
        for j in numbers if n_ramps > 1 else ():
            knots = values = np.unique(inputs[:, j])
            if len(values) > len(shares):
                of_rows = np.quantile(inputs[:, j], shares[1::2], method="nearest")
                of_values = np.quantile(values, [*shares[::2], 1], method="nearest")
                knots = np.union1d(of_rows, of_values)
            ramps += [(j, *ends) for ends in pairwise(knots) if len(knots) > 2]
        for j in np.flatnonzero(is_trend).tolist():
            first, span = inputs[:, j].min(), np.ptp(inputs[:, j])
            starts = np.arange(1, 2 * _RAMPS_PER_NUMBER - 1) / _RAMPS_PER_NUMBER
            ramps += [(j, first + s * span, first + (s + 2) * span) for s in starts if span]
        table = np.reshape(ramps, (-1, 3)).T
        unit = cls(len(is_continuous), table[0].astype(np.intp), table[1:], np.array([[0], [1]]))
        rises = unit(inputs)[:, unit.n_inputs :]
        variances = np.bincount(unit.sources, rises.var(axis=0))[unit.sources]
        return replace(unit, scaling=np.array([rises.mean(axis=0), variances**-0.5]))

    @property
    def inputs(self) -> Integers:
        """The input that each feature reads."""
        return np.append(np.arange(self.n_inputs), self.sources)

    def __call__(self, inputs: Floats) -> Floats:
        (low, high), (means, factors) = self.ends, self.scaling
        rises = ((inputs[:, self.sources] - low) / (high - low)).clip(0, 1)
        return np.hstack([inputs[:, : self.n_inputs], (rises - means) * factors])


@dataclass(frozen=True)
class Kernel:
    """Independent outputs have the same four parts, with a row of variances each, or one in all."""

    features: KernelFeatures
    levels: Levels
    rates: Floats  # (3, n_features), on squared differences or products; 0 where one is not read
    powers: Floats  # (2,)
    variances: Floats  # (m, 4)
    level_variances: Floats  # of each column that is looked up
    constant: float  # the variance of the intercept
    mixing: Floats  # (n_inputs, r): the first layer also reads these sums of the inputs

    def scaled(self, features: Array, part: int) -> Array:
        read = np.flatnonzero(self.rates[part])
        own = take(features, read, axis=1) * moved_to(features, np.sqrt(self.rates[part, read]))
        if part or not self.mixing.size:
            return own
        sums = features[:, : len(self.mixing)] @ moved_to(own, self.mixing)
        return namespace(own).concat([own, sums], axis=1)

    def distances(self, left: Array, right: Array, part: int) -> Array:
        """Return D, rounded, between the features of two sets of rows."""
        xp, centre = namespace(left), right[:1]  # a far origin would cancel digits
        a, b = self.scaled(left - centre, part), self.scaled(right - centre, part)
        total = (-2 * a) @ b.T
        total += xp.vecdot(a, a)[:, None] + ROUNDED
        total += xp.vecdot(b, b)
        return xp.maximum(total, moved_to(total, np.array(ROUNDED)), out=total)

    def total_distances(self, left: Floats, right: Floats) -> Floats:
        return np.asarray(
            np.sum([self.distances(left, right, k) for k in self.used_layers], axis=0)
        )

    def correlations(self, distances: Array, part: int) -> Array:
        """Overwrite `distances`. NumPy's power is slower than these steps."""
        xp, power = namespace(distances), float(self.powers[part])
        at_zero, least = moved_to(distances, np.array([ROUNDED**power, -40]))  # no subnormals
        xp.log(distances, out=distances)
        distances *= power
        xp.subtract(at_zero, xp.exp(distances, out=distances), out=distances)
        return xp.exp(xp.maximum(distances, least, out=distances), out=distances)

    def layers(self, left: Floats, right: Floats) -> list[Floats]:
        """Return the correlations of each layer that is in use."""
        return [self.correlations(self.distances(left, right, k), k) for k in self.used_layers]

    @cached_property
    def used_layers(self) -> list[int]:
        return [k for k in range(ADDITIVE) if self.rates[k].any()]

    @property
    def layer_rates(self) -> Floats:
        """How much the layers of all the outputs vary along each feature."""
        rates = self.rates[:ADDITIVE].copy()
        rates[0, : len(self.mixing)] += (self.mixing**2).sum(axis=1)
        return np.asarray(self.variances[:, :ADDITIVE].mean(axis=0) @ rates)

    def input_rates(self, output: int) -> Floats:
        """Return the same along each input, with one output's additive part."""
        rates = self.layer_rates + self.variances[output, ADDITIVE] * self.rates[ADDITIVE]
        return np.asarray(np.bincount(self.features.inputs, rates), float)

    def of_layers(self, layers: Sequence[Floats], output: int) -> Floats:
        own = self.variances[output, self.used_layers].tolist()
        total: Floats = own[0] * layers[0]
        for variance, layer in zip(own[1:], layers[1:], strict=True):
            total += variance * layer
        return total

    def straight(self, features: Floats, output: int) -> Floats:
        """Return the additive part and the intercept, as values that unit normal weights read."""
        values = self.scaled(features, ADDITIVE) * float(self.variances[output, ADDITIVE]) ** 0.5
        return np.column_stack([values, np.full(len(values), self.constant**0.5, values.dtype)])

    def effects(self, lookup: Lookup) -> sparse.csr_array:
        """Return the same for the effects of known levels."""
        scaled = replace(lookup, factors=lookup.factors * np.sqrt(self.level_variances))
        return scaled.matrix(np.ones((len(lookup.slots), 1, 1)))

    def own_variances(self, features: Floats, lookup: Lookup) -> Floats:
        """Return the (n, m) prior variances."""
        parts = np.zeros((len(features), self.variances.shape[1]))
        parts[:, self.used_layers] = 1.0
        parts[:, ADDITIVE] = features**2 @ self.rates[ADDITIVE]
        parts[:, EFFECTS] = lookup.factors**2 @ self.level_variances
        return np.asarray(parts @ self.variances.T + self.constant)

    def of_new_levels(self, lookup: Lookup) -> Floats:
        """Return the part of those that is due to new levels."""
        own = ((lookup.slots < 0) * lookup.factors**2) @ self.level_variances
        return np.outer(own, self.variances[:, EFFECTS])

    def units(self, features: Floats, part: int, n_units: int) -> Floats:
        """Return values of random units, whose inner products approximate one layer's correlations.

        exp(-D ** power) is the mean of exp(-s D) over a stable s, drawn by Kanter's method.
        """
        random, power = np.random.default_rng(part), self.powers[part]
        angles, waits = random.uniform(0, np.pi, n_units), random.standard_exponential(n_units)
        scales = np.sin(power * angles) / np.sin(angles) ** (1 / power)
        scales *= (np.sin((1 - power) * angles) / waits) ** (1 / power - 1)
        values = self.scaled(features, part)
        weights = np.sqrt(2 * scales) * random.standard_normal((values.shape[1], n_units))
        phases = random.uniform(0, 2 * np.pi, n_units)
        return np.asarray(np.cos(values @ weights + phases) * np.sqrt(2 / n_units))
