"""Let a kernel's error bar vary with its noise.

A kernel's fine detail has one size everywhere, and can be most of its errors. Where y is quiet or
wild, that detail is so too, and no change of the noise alone could show it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats


@dataclass(frozen=True)
class LocalScale:
    """The last k outputs set the scale of the first k."""

    variation: Any  # turns such an output into the log of a scale, and its slope
    # (k,) variances that few training rows exceed. What a far row or a new level adds to them is
    # ignorance, and keeps its size.
    usual: Floats

    def squares(self, mean: Floats) -> Floats:
        return np.asarray(np.exp(2 * self.variation(mean[:, -len(self.usual) :])[0]))

    def variances(self, mean: Floats, variances: Floats) -> Floats:
        own, scaled = slice(len(self.usual)), variances.copy()
        scaled[:, own] += (self.squares(mean) - 1) * np.minimum(variances[:, own], self.usual)
        return scaled

    def deviations(self, mean: Floats, deviations: Floats) -> Floats:
        variances = np.vecdot(deviations, deviations) + 1e-300
        return np.asarray(
            deviations * np.sqrt(self.variances(mean, variances) / variances)[..., None]
        )
