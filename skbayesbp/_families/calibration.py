"""A correction of how confident a model is: its own, or a pool's of its members."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp.distributions._noise_mixture import NoiseMixture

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
        scales = np.outer(self.noise_scales, other.noise_scales).ravel()
        weights = np.outer(self.noise_weights, other.noise_weights).ravel()
        if min(len(self.noise_scales), len(other.noise_scales)) > 1:
            variances, weights = _merged(scales**2, weights)
            scales = np.sqrt(variances)
        return Calibration(
            self.function_scale * other.function_scale,
            tuple(scales.tolist()),
            tuple(weights.tolist()),
            self.logit_scale * other.logit_scale,
        )

    def of_noise(self, noise: NoiseMixture) -> NoiseMixture:
        """Stretch the noise about its mean, so that no prediction moves."""
        if self.noise_scales == (1.0,):
            return noise
        scales = np.array(self.noise_scales)[:, None]
        log_weights = (np.log(self.noise_weights)[:, None] + noise.log_weights).ravel()
        shape = (*noise.variances.shape[:2], len(log_weights))

        def distinct_rows(values: Floats) -> Floats:  # a broadcast view stays small
            return (values[:1] if values.strides[0] == 0 else values)[..., None, :]

        def for_all_rows(values: Floats) -> Floats:
            return np.broadcast_to(values.reshape(len(values), *shape[1:]), shape)

        shifts = distinct_rows(noise.shifts)
        centre = (shifts @ noise.weights)[..., None]
        return NoiseMixture(
            log_weights,
            for_all_rows(centre + scales * (shifts - centre)),
            for_all_rows(scales**2 * distinct_rows(noise.variances)),
        )


UNCALIBRATED = Calibration()


def _merged(variances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Replace the variances in each bin by two that have the same first three moments."""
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
    return variances, weights
