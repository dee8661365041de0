"""What a kind of distribution has to provide. `Distribution` derives the rest from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.segments import Segments

_ERROR_SCORES = np.linspace(-7, 7, 281)  # the edges of the bins of a measurement error
_STEP = 1e-4
_TINY = 1e-290


class Variances(NamedTuple):
    """The (n, m) parts of a new observation's variance."""

    aleatoric: Floats  # the noise, and what a row's gaps hide
    within: Floats  # of the mean, within one minimum
    between: Floats  # of the mean, between the minima of a pool


class Law(ABC):
    """The m targets at each of n rows. A cell is a flat index into (n, m).

    Methods that take cells take vectors of one length, and work elementwise.
    """

    @property
    def is_discrete(self) -> bool:
        """Whether all the mass lies on integers."""
        return False

    @property
    def atoms(self) -> tuple[float, ...]:
        """The values that have a mass of their own, in rising order."""
        return ()

    @property
    @abstractmethod
    def mean(self) -> Floats: ...

    @property
    @abstractmethod
    def variances(self) -> Variances: ...

    @abstractmethod
    def log_density(self, values: Floats, cells: Integers) -> Floats: ...

    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        """Return the (n,) log density of (n, m) targets that have measurement errors.

        By default the targets are independent.
        """
        return np.asarray(self._each_log_density(y, y_std, np.arange(len(y))).sum(axis=1))

    def log_likelihood(self, y: Floats, y_std: Floats, censoring: Floats | None) -> Floats:
        """The same, where a censored cell counts by the probability of lying beyond its value."""
        joint = self.joint_log_density(y, y_std)
        if censoring is None or not len(rows := np.flatnonzero(censoring.any(axis=1))):
            return joint
        logs = self._each_log_density(y, y_std * (censoring == 0), rows)
        for side in (-1, 1):
            if len(cells := np.flatnonzero(censoring == side)):
                limits = y.take(cells) if side > 0 else np.nextafter(y.take(cells), -np.inf)
                own = censoring[rows] == side
                logs[own] = log_of_tail(self.tail(limits, cells, side), logs[own])
        joint[rows] = logs.sum(axis=1)
        return joint

    def _each_log_density(self, y: Floats, y_std: Floats, rows: Integers) -> Floats:
        cells = np.arange(y.size).reshape(y.shape)[rows].ravel()
        values, stds = y.take(cells), np.broadcast_to(y_std, y.shape).flat[cells]
        logs, middles = (
            self.log_density(values, cells),
            (_ERROR_SCORES[1:] + _ERROR_SCORES[:-1]) / 2,
        )
        for part in row_slices(len(blurred := np.flatnonzero(stds)), len(middles), budget=2**15):
            own = blurred[part]
            edges = values[own, None] + stds[own, None] * _ERROR_SCORES
            masses = self.masses_between(edges, cells[own])
            sums = special.logsumexp(-(middles**2) / 2 + log_of_tail(masses, -np.inf), axis=1)
            logs[own] = sums - np.log(np.sqrt(2 * np.pi) * stds[own])
        return logs.reshape(len(rows), -1)

    def masses_between(self, edges: Floats, cells: Integers) -> Floats:
        """Return the probabilities between each cell's row of rising `edges`."""
        below, above = (
            self.tail(edges.ravel(), cells.repeat(edges.shape[1]), side).reshape(edges.shape)
            for side in (-1, 1)
        )
        return np.where(below[:, 1:] < 0.5, np.diff(below), -np.diff(above))

    @abstractmethod
    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        """Return the probability of at most each value if `side` is -1, and of more if it is 1."""

    @abstractmethod
    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        """Return values below and above the quantiles whose standard normal `scores` are given.

        If those are all infinite, return the ends of the support.
        """

    @abstractmethod
    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        """Return one independent draw of the m targets for each entry of `rows`."""


def log_sum(logs: Floats) -> Floats:
    """Return the log of each row's sum of exponentials, several times faster than SciPy does."""
    if logs.shape[1] == 1:
        return logs[:, 0]
    logs = np.asfortranarray(logs)
    peak = logs.max(axis=1).clip(-1e300, 1e300)
    with np.errstate(divide="ignore"):
        return np.asarray(peak + np.log(np.exp(logs - peak[:, None]).sum(axis=1)))


def log_of_tail(tails: Floats, log_densities: Floats | float) -> Floats:
    """Where a probability underflows, the density there still gives its order of magnitude."""
    fallback = np.minimum(log_densities, np.log(_TINY))
    return np.where(tails > _TINY, np.log(np.maximum(tails, _TINY)), fallback)


class OutputLaw(Law):
    """A law that follows from Gaussian raw outputs.

    A shift is the (n, p, s) difference of s sampled functions from the means of the p outputs
    that set the prediction. There is one of those for each target, unless the law is `Switched`.
    """

    @property
    def n_shifts(self) -> int:
        return int(self.mean.shape[1])

    @abstractmethod
    def mean_given(self, shifts: Floats) -> Floats: ...

    @abstractmethod
    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats: ...

    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        """Return (n, n, m) covariances, from (completions, p, k) roots of the outputs' own.

        By default they are of the first order in those.
        """
        steps = np.broadcast_to(_STEP * np.eye(self.n_shifts), (*factors.shape[:2], self.n_shifts))
        slopes = (self.mean_given(steps) - self.mean_given(-steps)) / (2 * _STEP)
        return inner_products(segments.mean(slopes @ factors))

    def transformed(self, transform: "Callable[[OutputLaw], OutputLaw]") -> "OutputLaw":
        """Apply `transform`; to each component, if the law has several."""
        return transform(self)


def inner_products(factors: Floats) -> Floats:
    """Turn (n, m, k) vectors into the (n, n, m) products of every two rows."""
    return np.stack([output @ output.T for output in factors.swapaxes(0, 1)], axis=-1)
