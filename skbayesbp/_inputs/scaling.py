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


@dataclass(frozen=True)
class Squash:
    """Draws the cells beyond a column's fences in towards them, and keeps their order.

    The logarithm is taken twice, so that even 1e300 ends within a few standard deviations.
    """

    low: float
    high: float
    unit: float

    def __call__(self, cells: Floats) -> Floats:
        inside = cells.clip(self.low, self.high)
        excess = self.unit * np.log1p(self._log_excess(cells))
        return np.asarray(inside + np.sign(cells - inside) * excess)

    def slopes_at(self, cells: Floats) -> Floats:
        logs = self._log_excess(cells)
        return np.exp(-logs) / (1 + logs)

    def _log_excess(self, cells: Floats) -> Floats:
        excess = np.abs(cells - cells.clip(self.low, self.high))
        return np.asarray(np.log(self.unit + excess) - np.log(self.unit))
