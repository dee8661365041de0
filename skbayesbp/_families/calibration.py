"""The one correction of how confident a model is, and its fit to rows that were held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Floats

_LOG_SCALE_STD, _LEAST_GAIN = 0.5, 1.0  # the prior, and the nats that any correction has to earn
_FEW_ROWS = 50
_SHARES = (0.2, 0.6, 0.2)  # of the rows whose noise is narrower, typical and wider
_BIN_WIDTH = 0.8  # in the log variance; merging then moves a probability by some 3e-5


@dataclass(frozen=True)
class Calibration:
    """The default changes nothing."""

    function_scale: float = 1.0  # on the function's standard deviation
    noise_scales: tuple[float, ...] = (1.0,)  # on the noise's, as a mixture
    noise_weights: tuple[float, ...] = (1.0,)
    logit_scale: float = 1.0  # on a classifier's mean logits

    @property
    def noise_scale(self) -> float:
        """The root mean square."""
        return float(np.sqrt(np.square(self.noise_scales) @ self.noise_weights))

    def then(self, other: "Calibration") -> "Calibration":
        scales = tuple(a * b for a, b in product(self.noise_scales, other.noise_scales))
        weights = tuple(a * b for a, b in product(self.noise_weights, other.noise_weights))
        if min(len(self.noise_scales), len(other.noise_scales)) > 1:
            scales, weights = _merged(scales, weights)
        return Calibration(
            self.function_scale * other.function_scale,
            scales,
            weights,
            self.logit_scale * other.logit_scale,
        )

    def of_covariance(self, covariance: Floats, n_mean_outputs: int) -> Floats:
        """Stretch the outputs that predict y, and leave those that set the noise."""
        scales = np.where(np.arange(covariance.shape[1]) < n_mean_outputs, self.function_scale, 1.0)
        return covariance if self.function_scale == 1 else covariance * np.outer(scales, scales)

    def of_log_scales(self, logs: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Multiply a mixture of (n, m, r) scales of the noise, which has r weights, by this one."""
        logs = np.concatenate([logs + np.log(scale) for scale in self.noise_scales], axis=2)
        return logs, np.outer(self.noise_weights, weights).ravel()


UNCALIBRATED = Calibration()


def fitted_calibration(
    log_likelihood: Callable[[Calibration], float], kind: str, n_rows: float, *, may_narrow: bool
) -> Calibration:
    """Return the most probable one, given that of `n_rows` held-out rows under any other.

    For the `kind` "classes", it scales the logits and their spread. For "numbers" and "reals", it
    scales the function's error bar and the noise. Errors of the latter may also have a sharper peak
    and longer tails than the noise; through a link, that would move the mean.
    """

    def at(logs: Floats) -> Calibration:
        function, level = np.exp(logs[:2]).tolist()
        if kind == "classes":
            return Calibration(function * level, logit_scale=level)
        if kind == "numbers":
            return Calibration(function, (level,))
        scales = level * np.exp([-logs[2], 0.0, logs[3]])
        return Calibration(function, tuple(scales.tolist()), _SHARES)

    def cost(logs: Floats) -> float:
        # The same rows have chosen the model, which on a handful of them passes for precision.
        caution = 1 + _FEW_ROWS / n_rows * (logs < 0) * (kind != "classes")
        return float(np.sum((caution * logs / _LOG_SCALE_STD) ** 2)) / 2 - log_likelihood(at(logs))

    # The training rows cannot show what a narrower function costs far from them.
    bounds = [(may_narrow * (-2 if kind == "classes" else np.log(0.5)), 3), (-3, 3)]
    bounds += [(0, 2)] * 2 * (kind == "reals")
    if not np.isfinite(uncorrected := -log_likelihood(UNCALIBRATED)):
        return UNCALIBRATED
    start = np.array([0, 0, 0.3, 0.3])[: len(bounds)]
    options = {"initial_tr_radius": 0.25, "final_tr_radius": 0.01, "maxfev": 15 * len(bounds)}
    best = optimize.minimize(cost, start, method="COBYQA", bounds=bounds, options=options)
    return at(best.x) if best.fun < uncorrected - _LEAST_GAIN else UNCALIBRATED


@lru_cache  # every prediction of a pool asks again, and this takes longer than one row does
def _merged(scales: tuple[float, ...], chances: tuple[float, ...]) -> list[tuple[float, ...]]:
    """Replace the variances in each bin by two that have the same first three moments."""
    variances, weights = np.square(scales), np.array(chances)
    bins, merged = np.floor(np.log(variances) / _BIN_WIDTH), []
    for each in np.unique(bins):
        own, shares = variances[bins == each], weights[bins == each]
        mean = np.average(own, weights=shares)
        second, third = (np.average((own / mean - 1) ** n, weights=shares) for n in (2, 3))
        if second < 1e-12:
            merged.append((mean, shares.sum()))
            continue
        low, high = third / second / 2 + np.array([-1, 1]) * np.hypot(
            third / second / 2, second**0.5
        )
        density = shares.sum() / (high - low)
        merged += [(mean * (1 + low), density * high), (mean * (1 + high), -density * low)]
    variances, weights = np.transpose(merged)
    return [tuple(np.sqrt(variances).tolist()), tuple(weights.tolist())]
