"""Move columns between the user's units and the network's."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._backend import Floats, Integers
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
        return np.diag(self.scale / other.scale), other.apply(self.offset)


def column_moments(
    values: Floats, counts: Floats, rows: Integers | slice = slice(None)
) -> tuple[Floats, Floats]:
    """Return the weighted means and standard deviations of the observed cells in `rows`.

    A spread of mere rounding is zero.
    """
    mean, std = np.zeros((2, values.shape[1]))
    for index in range(values.shape[1]):
        column, weights = values[rows, index].astype(np.float64), counts
        if (gaps := np.isnan(column)).any():
            column, weights = column[~gaps], counts[~gaps]
        if not len(column):
            continue
        # Working relative to the range keeps squares finite, and large offsets harmless.
        low, high = float(column.min()), float(column.max())
        mean[index] = low
        if high - low > 4 * np.spacing(max(abs(low), abs(high))):
            relative, shares = (column - low) / (high - low), weights / weights.sum()
            centre = shares @ relative
            mean[index] += centre * (high - low)
            std[index] = np.sqrt(shares @ (relative - centre) ** 2) * (high - low)
    return mean, std
