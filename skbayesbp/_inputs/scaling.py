"""Move columns between the user's units and the network's."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.layouts import Affine
from skbayesbp._inputs.tables.cells import ColumnStatistics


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
        statistics = ColumnStatistics.of(y, counts)
        mean, std = statistics.mean, statistics.std
        return cls(mean, np.where(std > 0, std, np.where(mean != 0, np.abs(mean), 1.0)))

    def apply(self, values: Floats) -> Floats:
        scaled = values - self.offset
        scaled *= 1 / self.scale
        return scaled

    def undo(self, scaled: Floats) -> Floats:
        return scaled * self.scale + self.offset

    def map_to(self, other: "Scaling") -> Affine:
        """Return the map from values under this scaling to the same values under `other`."""
        return np.diag(self.scale / other.scale), other.apply(self.offset)
