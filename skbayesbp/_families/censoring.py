"""Any density, at targets of which some are only known to lie beyond a limit."""

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp.distributions._densities import Density

_STEP = 1e-4  # of the differences that give a log tail's derivatives
_STENCIL = np.array([[-1.0], [0.0], [1.0]])


class Censored(Density):
    """A censored cell has the probability of its tail, and that tail's curvature as information.

    It is bound to its `targets`, which are in NumPy.
    """

    def __init__(self, density: Density, targets: Targets) -> None:
        assert targets.censoring is not None
        self.shape, self.cells = targets.values.shape, targets.censoring.nonzero()
        self.limits, self.sides = targets.values[self.cells], targets.censoring[self.cells]
        # A limit is on the true value, which has no measurement error.
        self.exact, self.whole = density, density.measured(targets.known_variance)

    def log_density(self, y: Floats, f: Floats, d: Floats) -> Floats:
        logs = self.exact.log_tail(self.limits, *self._own(f, d), self.sides)
        return self._merged(self.whole.log_density(y, f, d), logs)

    def log_density_and_slope(self, y: Floats, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        logs, slopes = self.whole.log_density_and_slope(y, f, d)
        logs[self.cells], slopes[self.cells], _ = self._along_location(f, d)
        return logs, slopes

    def location_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return self.log_density_and_slope(y, f, d)[1]

    def dispersion_slope(self, y: Floats, f: Floats, d: Floats) -> Floats:
        return self._merged(self.whole.dispersion_slope(y, f, d), self._along_dispersion(f, d)[1])

    def location_information(self, f: Floats, d: Floats) -> Floats:
        return self._merged(self.whole.location_information(f, d), self._along_location(f, d)[2])

    def dispersion_information(self, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        across, own = self.whole.dispersion_information(f, d)
        return self._merged(across, 0.0), self._merged(own, self._along_dispersion(f, d)[2])

    def precision(self, y: Floats, d: Floats) -> tuple[Floats, Floats]:
        precision, slope = self.whole.precision(y, d)
        return self._merged(precision, 0.0), self._merged(slope, 0.0)

    def _along_location(self, f: Floats, d: Floats) -> tuple[Floats, Floats, Floats]:
        f, d = self._own(f, d)
        step = _STEP / np.sqrt(np.maximum(self.exact.location_information(f, d), 1.0))
        return self._derivatives(f + step * _STENCIL, d, step)

    def _along_dispersion(self, f: Floats, d: Floats) -> tuple[Floats, Floats, Floats]:
        f, d = self._own(f, d)
        return self._derivatives(f, d + _STEP * _STENCIL, _STEP)

    def _derivatives(
        self, f: Floats, d: Floats, step: Floats | float
    ) -> tuple[Floats, Floats, Floats]:
        """Return the log tails, their slopes, and minus their second derivatives."""
        below, at, above = self.exact.log_tail(self.limits, f, d, self.sides)
        return at, (above - below) / (2 * step), np.maximum(2 * at - above - below, 0) / step**2

    def _own(self, f: Floats, d: Floats) -> tuple[Floats, Floats]:
        return f[self.cells], d[self.cells[-d.ndim :]]

    def _merged(self, observed: Floats | float, censored: Floats | float) -> Floats:
        merged = np.full(self.shape, observed)
        merged[self.cells] = censored
        return merged
