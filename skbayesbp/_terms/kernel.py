"""The covariance of a hidden layer with infinitely many cosine units.

With weights from a stable law, it is exp(-D ** power). D adds up, at a rate for each input, the
squared or absolute differences of two rows, and a fixed step for each level that they do not share.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import row_slices

METRICS = ("euclidean", "cityblock")
N_UNITS = 1024  # that stand in for them all, in draws of whole functions
_NEAR = 1e-6  # a squared distance below this share of a squared length has lost too many digits
LEVEL_STEP = 4.0  # as far as two levels lie apart in squared dummies


@dataclass(frozen=True)
class RoughKernel:
    """Rows are inputs, followed by the positions of any levels that are looked up."""

    rates: Floats  # of each input and each of those columns
    is_absolute: NDArray[np.bool_]  # of each input
    power: float
    constant: float  # the variance of an intercept, relative to that of the rest

    def __call__(self, left: Floats, right: Floats) -> Floats:
        return self.of_distances(self.distances(left, right))

    @property
    def variance(self) -> float:
        return 1 + self.constant

    def of_distances(self, distances: Floats) -> Floats:
        if self.power == 1:
            values = -distances
        else:  # NumPy's power is slower than these three steps
            with np.errstate(divide="ignore"):
                values = np.log(distances)
            values *= self.power
            np.negative(np.exp(values, out=values), out=values)
        np.exp(values, out=values)
        values += self.constant
        return values

    def distances(self, left: Floats, right: Floats) -> Floats:
        """A level at position -1 is unknown, and differs from every other."""
        squared, absolute = self.squared_inputs, np.flatnonzero(self.is_absolute)
        a, b = (rows[:, squared] * np.sqrt(self.rates[squared]) for rows in (left, right))
        total = _squared_distances(a, b)
        if len(absolute):
            a, b = (rows[:, absolute] * self.rates[absolute] for rows in (left, right))
            total += cdist(np.ascontiguousarray(a), np.ascontiguousarray(b), "cityblock")
        for j in self.looked_up:
            total += LEVEL_STEP * self.rates[j] * differ(left[:, j], right[:, j])
        return np.asarray(total)

    def among(self, rows: Floats) -> Floats:
        """Return the distances of `rows` from each other."""
        distances = self.distances(rows, rows)
        np.fill_diagonal(distances, 0.0)
        return distances

    def rate_slopes(self, rows: Floats, slopes: Floats) -> Floats:
        """Turn symmetric `slopes` in the distances `among` rows into slopes in the log rates."""
        result, squared = np.zeros(len(self.rates)), rows[:, self.squared_inputs]
        result[self.squared_inputs] = 2 * (
            slopes.sum(axis=1) @ squared**2 - np.vecdot(squared.T @ slopes, squared.T)
        )
        for j in np.flatnonzero(self.is_absolute).tolist():
            gaps = np.subtract.outer(rows[:, j], rows[:, j])
            result[j] = np.vdot(slopes, np.abs(gaps, out=gaps))
        for j in self.looked_up:
            result[j] = LEVEL_STEP * np.vdot(slopes, differ(rows[:, j], rows[:, j]))
        return result * self.rates

    @property
    def squared_inputs(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.is_absolute)

    @property
    def looked_up(self) -> range:
        return range(len(self.is_absolute), len(self.rates))

    def units(self, rows: Floats) -> Floats:
        """Return (n, N_UNITS) values whose inner products approximate the kernel."""
        weights, phases, reacts = self._random_units
        angles = rows[:, : len(weights)] @ weights + phases
        for j, own in zip(self.looked_up, reacts, strict=True):
            # Steps of irrational size give each level a phase of its own.
            angles += (rows[:, [j]] + 2) * own
        values = np.cos(angles) * np.sqrt(2 / (N_UNITS - 1))
        values[:, 0] = np.sqrt(self.constant)
        return np.asarray(values)

    @cached_property
    def _random_units(self) -> tuple[Floats, Floats, Floats]:
        """exp(-D ** power) is the mean of exp(-s D) over a stable s, drawn by Kanter's method."""
        random, power = np.random.default_rng(0), self.power
        angles, waits = random.uniform(0, np.pi, N_UNITS), random.standard_exponential(N_UNITS)
        scales = np.sin(power * angles) / np.sin(angles) ** (1 / power)
        scales *= (np.sin((1 - power) * angles) / waits) ** (1 / power - 1)
        rates, n_inputs = self.rates[:, None] * scales, len(self.is_absolute)
        shape = n_inputs, N_UNITS
        weights = np.where(
            self.is_absolute[:, None],
            rates[:n_inputs] * random.standard_cauchy(shape),
            np.sqrt(2 * rates[:n_inputs]) * random.standard_normal(shape),
        )
        steps, chances = random.random((2, len(self.looked_up), N_UNITS))
        reacts = 2 * np.pi * steps * (chances > np.exp(-LEVEL_STEP * rates[n_inputs:]))
        return weights, random.uniform(0, 2 * np.pi, N_UNITS), reacts


def differ(left: Floats, right: Floats) -> NDArray[np.bool_]:
    return np.asarray((left[:, None] != right) | (right < 0))


def _squared_distances(left: Floats, right: Floats) -> Floats:
    """Take them from products, and again from differences where a rough kernel would notice."""
    lengths = np.vecdot(left, left)[:, None]
    total = (-2 * left) @ right.T
    total += lengths
    total += np.vecdot(right, right)
    rows, columns = np.nonzero(total < _NEAR * lengths)
    for part in row_slices(len(rows), left.shape[1] + 1):
        gaps = left[rows[part]] - right[columns[part]]
        total[rows[part], columns[part]] = np.vecdot(gaps, gaps)
    return np.asarray(total)
