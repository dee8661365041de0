"""Counts that are Poisson given their rate, whose logarithm is Gaussian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp.distributions._densities import poisson_draws
from skbayesbp.distributions._law import Variances
from skbayesbp.distributions._noisy_function import normal_draws
from skbayesbp.distributions._transforms import LogLinked

# Both integrals over the log rate take the trapezoid rule, which is good to about 1e-7 here.
_SCORES = np.linspace(-8, 8, 49)
_SCORE_WEIGHTS = special.softmax(-(_SCORES**2) / 2)
_NEGLIGIBLE = 25.0  # nats below an integrand's peak
_STIRLING = 1e4  # a count from which his series is exact, and the plain terms begin to cancel
_LARGEST_LOG = 700.0  # whose exponential float64 holds


@dataclass(frozen=True)
class PoissonLogNormal(LogLinked):
    location: Floats  # (n, m), of the log rates
    covariance: Floats  # (n, m, m)

    @property
    def is_discrete(self) -> bool:
        return True

    @cached_property
    def mean(self) -> Floats:
        return np.exp(self.location + self._log_variance / 2)

    @property
    def variances(self) -> Variances:
        return Variances(self.mean, self._within, np.zeros_like(self.mean))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        is_count = (values >= 0) & (values == np.floor(values)) & np.isfinite(values)
        logs = log_probability(np.where(is_count, values, 0.0), *self._at(cells))
        return np.where(is_count, logs, -np.inf)

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        # A count is at most k if its rate is below a Gamma(k + 1) variable. The rule runs over
        # the narrower of their two logs, along which the other's cdf is smooth.
        tails = (side * values < 0).astype(np.float64)
        inside = np.flatnonzero((values >= 0) & np.isfinite(values))
        for part in row_slices(len(inside), len(_SCORES)):
            own = inside[part]
            shapes, (mean, variance) = np.floor(values[own]) + 1, self._at(cells[own])
            is_narrow = variance * shapes < 1
            for rows, rule in ((is_narrow, _over_the_rate), (~is_narrow, _over_the_gamma)):
                at_nodes = rule(shapes[rows], mean[rows, None], variance[rows, None] ** 0.5, side)
                tails[own[rows]] = at_nodes @ _SCORE_WEIGHTS
        return tails

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        if np.isinf(scores).all():
            return np.zeros(len(cells)), np.full(len(cells), np.inf)
        # The rate and the count each pass `reach` deviations with under half the tail's chance.
        (mean, variance), reach = self._at(cells), np.abs(scores) + 2
        low, high = _rate(mean + np.outer([-1, 1], reach * np.sqrt(variance)))
        low, high = low - reach * np.sqrt(low), high + reach * np.sqrt(high) + reach**2
        return np.floor(low.clip(0)), np.ceil(high)

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        log_rates = self.location[rows] + normal_draws(self.covariance, rows, random)
        return poisson_draws(np.exp(log_rates), random)

    def draw_given(self, shifts: Floats, random: np.random.RandomState) -> Floats:
        return poisson_draws(np.exp(self.location[..., None] + shifts), random)

    @cached_property
    def _log_variance(self) -> Floats:
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()

    def _at(self, cells: Integers) -> tuple[Floats, Floats]:
        return self.location.take(cells), self._log_variance.take(cells)


def log_probability(counts: Floats, mean: Floats, variance: Floats) -> Floats:
    """Average Poisson probabilities over Gaussian log rates, given as vectors."""
    logs = np.empty(len(counts))
    for part in row_slices(len(counts), len(_SCORES), budget=2**16):
        k, centre, v = counts[part], mean[part], np.maximum(variance[part], 1e-30)
        # The peak f has k - exp(f) = (f - centre) / v, which Wright's omega solves.
        omega = special.wrightomega(np.log(v) + centre + k * v)
        offset = np.where(omega > 1, np.log(np.maximum(omega, 1) / v) - centre, k * v - omega)
        rate = np.maximum(np.exp(centre + offset), 1e-300)
        # At d from the peak, the log integrand is lower by rate (exp(d) - 1 - d) + d^2 / 2v.
        drop, width = _NEGLIGIBLE, np.sqrt(2 * _NEGLIGIBLE * v / (1 + omega))
        right = np.minimum(width, np.log1p(drop / rate + width))
        left = (drop + np.sqrt(drop**2 + 8 * drop * rate)) / (2 * rate)
        left = np.minimum(np.sqrt(2 * drop * v), left)
        d, step = np.linspace(-left, right, len(_SCORES), retstep=True)
        area = step * np.exp(-rate * _beyond_linear(d) - d**2 / (2 * v)).sum(axis=0)
        peak = _log_poisson(k, centre + offset, offset / v) - offset**2 / (2 * v)
        logs[part] = peak + np.log(area / np.sqrt(2 * np.pi * v))
    return logs


def _log_poisson(k: Floats, log_rate: Floats, excess: Floats) -> Floats:
    """`excess` is k less the rate, which float64 could not recover from a large k."""
    large = np.maximum(k, _STIRLING)
    is_near = abs(excess) < large / 2
    log_ratio = np.where(is_near, np.log1p(-excess * is_near / large), log_rate - np.log(large))
    stirling = -large * _beyond_linear(log_ratio) - np.log(2 * np.pi * large) / 2 - 1 / (12 * large)
    small = np.minimum(k, _STIRLING)
    plain = small * log_rate - np.exp(log_rate) - special.gammaln(small + 1)
    return np.asarray(np.where(k < _STIRLING, plain, stirling))


def _beyond_linear(d: Floats) -> Floats:
    return np.where(abs(d) < 1e-5, d**2 / 2 * (1 + d / 3), np.expm1(d) - d)


def _over_the_rate(shapes: Floats, mean: Floats, std: Floats, side: int) -> Floats:
    tail = special.gammainc if side > 0 else special.gammaincc
    return np.asarray(tail(shapes[:, None], _rate(mean + std * _SCORES)))


def _over_the_gamma(shapes: Floats, mean: Floats, std: Floats, side: int) -> Floats:
    distinct, position = np.unique(shapes, return_inverse=True)
    lower, upper = (
        inverse(distinct[:, None], special.ndtr(-np.abs(_SCORES[half])))
        for inverse, half in (
            (special.gammaincinv, _SCORES < 0),
            (special.gammainccinv, _SCORES >= 0),
        )
    )
    logs = np.log(np.hstack([lower, upper]))[position]
    return np.asarray(special.ndtr(side * (mean - logs) / std))


def _rate(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, _LARGEST_LOG))
