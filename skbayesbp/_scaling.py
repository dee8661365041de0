"""Move columns between the user's units and the network's."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._backend import Floats
from skbayesbp._data import Affine


@dataclass(frozen=True)
class Scaling:
    """The network sees ``(value - offset) / scale``."""

    offset: Floats
    scale: Floats

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def of_inputs(cls, X: Floats, counts: Floats) -> "Scaling":
        """Standardise. A constant column has no unit to go by, so it always maps to zero."""
        mean, std = column_moments(X, counts)
        return cls(mean, np.where(std > 0, std, np.inf))

    @classmethod
    def of_targets(cls, y: Floats, counts: Floats) -> "Scaling":
        """Standardise. A constant target is measured against its own size."""
        mean, std = column_moments(y, counts)
        return cls(mean, np.where(std > 0, std, np.where(mean != 0, np.abs(mean), 1.0)))

    def apply(self, values: Floats) -> Floats:
        scaled = values - self.offset
        scaled /= self.scale
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        return scaled * self.scale + self.offset

    def map_to(self, other: "Scaling") -> Affine:
        """Return the map from values under this scaling to the same values under `other`."""
        slope = np.where(np.isfinite(self.scale), self.scale, 0.0) / other.scale
        return slope, other.apply(self.offset)


def column_moments(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Return weighted means and standard deviations; a spread of mere rounding is zero."""
    shares = counts / counts.sum()
    mean, std = np.zeros((2, values.shape[1]))
    for index, column in enumerate(values.T):
        # Working relative to the range keeps squares finite, and large offsets harmless.
        low, high = float(column.min()), float(column.max())
        mean[index] = low
        if high - low > 4 * np.spacing(max(abs(low), abs(high))):
            relative = (column.astype(np.float64) - low) / (high - low)
            centre = shares @ relative
            mean[index] += centre * (high - low)
            std[index] = np.sqrt(shares @ (relative - centre) ** 2) * (high - low)
    return mean, std
