"""Fit a pool's confidence to its predictions of held-out rows.

A mixture is too unsure, since each member's own variance already holds part of the disagreement
between members. Real errors also tend to have a sharper peak and longer tails than a Gaussian.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._pooling.stacking import HeldOutTable
from skbayesbp._pooling.weighting import mixture_weights
from skbayesbp.distributions._mixtures import blend_logs

_NOISE_SCALES = np.array([0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0])
_ROWS_AS_PREDICTED = 5.0  # the prior: so many more rows whose noise needs no scaling
_NEGLIGIBLE_WEIGHT = 0.005
# Each with the nats that it must earn. The training rows cannot show what a narrower function
# costs far from them, so it never shrinks by more than half.
_FUNCTION_SCALES = {1.0: 0.0, 0.7: 3.0, 0.5: 6.0}
_LEAST_GAIN = 3.0  # nats, for any correction of the widths at all
_LOGIT_SCALES = (0.85, 1.0, 1.15, 1.3, 1.5, 1.75, 2.0)
_LOG_SCALE_STD = 0.2  # of the prior on those


def fitted_calibration(table: HeldOutTable, weights: Floats, *, is_classifier: bool) -> Calibration:
    """A repeat's error may be nil, so a regression is calibrated on new rows alone."""
    rows = table.is_new | is_classifier
    if not (table.may_be_calibrated and rows.any()):
        return UNCALIBRATED
    pool = _HeldOutPool(table, weights, rows)
    return _logit_scale(pool) if is_classifier else _noise_scales(pool)


@dataclass(frozen=True)
class _HeldOutPool:
    table: HeldOutTable
    weights: Floats
    rows: NDArray[np.bool_]

    def log_densities(self, calibration: Calibration) -> Floats:
        """Return the mixture's, for each row and target."""
        return blend_logs(self.weights, self.table.log_densities(calibration)[:, self.rows])

    @property
    def counts(self) -> Floats:
        return self.table.counts[self.rows]


def _logit_scale(pool: _HeldOutPool) -> Calibration:
    def score(scale: float) -> float:
        logs = pool.log_densities(Calibration(logit_scale=scale))[:, 0]
        log_prior = -((np.log(scale) / _LOG_SCALE_STD) ** 2) / 2
        return float(pool.counts @ logs + log_prior)

    return Calibration(logit_scale=max(_LOGIT_SCALES, key=score))


def _noise_scales(pool: _HeldOutPool) -> Calibration:
    uncorrected = pool.log_densities(UNCALIBRATED)
    counts = pool.counts.repeat(uncorrected.shape[1])
    best, best_score = UNCALIBRATED, counts @ uncorrected.ravel() + _LEAST_GAIN
    for function_scale, cost in _FUNCTION_SCALES.items():
        trials = (Calibration(function_scale, (scale,)) for scale in _NOISE_SCALES)
        logs = np.array([pool.log_densities(trial).ravel() for trial in trials])
        shares = mixture_weights(logs, counts, _ROWS_AS_PREDICTED * (_NOISE_SCALES == 1))
        kept = shares > _NEGLIGIBLE_WEIGHT
        shares = shares[kept] / shares[kept].sum()
        if (score := counts @ blend_logs(shares, logs[kept]) - cost) > best_score:
            scales = tuple(_NOISE_SCALES[kept].tolist())
            best, best_score = Calibration(function_scale, scales, tuple(shares.tolist())), score
    return best
