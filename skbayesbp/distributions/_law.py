"""What a kind of distribution has to provide. `Distribution` derives the rest from it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments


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
    @abstractmethod
    def mean(self) -> Floats: ...

    @property
    @abstractmethod
    def variances(self) -> Variances: ...

    @abstractmethod
    def log_density(self, values: Floats, cells: Integers) -> Floats: ...

    @abstractmethod
    def joint_log_density(self, y: Floats, y_std: Floats) -> Floats:
        """Return the (n,) log density of (n, m) targets that have measurement errors."""

    @abstractmethod
    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        """Return the probability of at most each value if `side` is -1, and of more if it is 1."""

    @abstractmethod
    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        """Return values below and above the quantiles whose standard normal `scores` are given."""

    @abstractmethod
    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        """Return one independent draw of the m targets for each entry of `rows`."""


class OutputLaw(Law):
    """A law that follows from Gaussian raw outputs, one for each target.

    A shift is the (n, m, s) difference of s sampled functions from the outputs' means.
    """

    @abstractmethod
    def mean_given(self, shifts: Floats) -> Floats: ...

    @abstractmethod
    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats: ...

    @abstractmethod
    def covariance_between_rows(self, factors: Floats, segments: Segments) -> Floats:
        """Return (n, n, m) covariances, from (completions, m, k) roots of the outputs' own."""
