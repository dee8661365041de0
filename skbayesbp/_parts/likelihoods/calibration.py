"""A correction to the width and the tails of a regression's predictive distribution."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp.distributions._noise_mixture import NoiseMixture


@dataclass(frozen=True)
class Calibration:
    """Factors on standard deviations: one for the function's, and a mixture for the noise's."""

    function_scale: float = 1.0
    noise_scales: tuple[float, ...] = (1.0,)
    noise_weights: tuple[float, ...] = (1.0,)

    @property
    def noise_scale(self) -> float:
        """The root mean square."""
        return float(np.sqrt(np.square(self.noise_scales) @ self.noise_weights))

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
