"""A `Density` at each cell of y, which may be censored or have a measurement error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp.distributions._densities import Density
from skbayesbp.distributions._law import log_of_tail

_STEP = 1e-4  # of the differences that give a log tail's derivatives


@dataclass(frozen=True)
class CellFits:
    """All arrays broadcast against the (n, q) locations."""

    density: Density
    targets: Targets  # in NumPy
    f: Floats
    own_d: Floats  # before any measurement error

    @cached_property
    def d(self) -> Floats:
        known = self.targets.known_variance
        return self.own_d if known is None else np.log(np.exp(2 * self.own_d) + known) / 2

    @cached_property
    def log_likelihood(self) -> Floats:
        observed = self.density.log_density(self.targets.values, self.f, self.d)
        return self._merged(observed - self._blur(self.d), self._log_tails(0.0, 0.0))

    def location_slope(self) -> Floats:
        above, below = (self._log_tails(sign * self._location_step, 0.0) for sign in (1, -1))
        observed = self.density.location_slope(self.targets.values, self.f, self.d)
        return self._merged(observed, (above - below) / (2 * self._location_step))

    def dispersion_slope(self) -> Floats:
        above, below = (self._log_tails(0.0, step) for step in (_STEP, -_STEP))
        observed = self.density.dispersion_slope(self.targets.values, self.f, self.d)
        observed = observed - (self._blur(self.d + _STEP) - self._blur(self.d - _STEP)) / (
            2 * _STEP
        )
        return self._merged(observed, (above - below) / (2 * _STEP)) * self._own_share

    def location_root(self) -> Floats:
        """Return the root of the information; a censored cell's is the curvature of its tail."""
        complete = self.density.location_information(self.f, self.d)
        return np.sqrt(self._merged(complete, self._bend(self._location_step, 0.0)))

    def dispersion_roots(self) -> tuple[Floats, Floats]:
        """Return the second column of the information's upper Cholesky factor."""
        across, own = self.density.dispersion_information(self.f, self.d)
        across = across / np.sqrt(self.density.location_information(self.f, self.d) + 1e-300)
        own = self._merged(np.maximum(own - across**2, 0), self._bend(0.0, _STEP))
        return self._merged(across, np.zeros(1)) * self._own_share, np.sqrt(own) * self._own_share

    @property
    def _own_share(self) -> Floats:
        return np.exp(2 * (self.own_d - self.d))

    def _blur(self, d: Floats) -> Floats | float:
        """What the posterior's volume asks of the dispersion, as in `VaryingNoise`."""
        if (variance := self.targets.output_variance) is None:
            return 0.0
        return np.asarray(variance * self.density.precision(self.targets.values, d) / 2)

    @cached_property
    def _censored(self) -> tuple[Floats, ...]:
        """The side, limit, location and dispersion of each censored cell."""
        if (sides := self.targets.censoring) is None:
            return (np.zeros(0),) * 4
        arrays = np.broadcast_arrays(sides, self.targets.values, self.f, self.d)
        return tuple(each[sides != 0] for each in arrays)

    @cached_property
    def _location_step(self) -> Floats:
        information = self.density.location_information(*self._censored[2:])
        return _STEP / np.sqrt(np.maximum(information, 1.0))

    def _log_tails(self, f_step: Floats | float, d_step: float) -> Floats:
        sides, limits, f, d = self._censored
        logs = np.empty(len(sides))
        for side in (-1, 1) if len(sides) else ():
            own = [each[sides == side] for each in (limits, f + f_step, d + d_step)]
            tails = self.density.tail(*own, side)  # type: ignore[call-arg]
            logs[sides == side] = log_of_tail(tails, self.density.log_density(*own))
        return logs

    def _bend(self, f_step: Floats | float, d_step: float) -> Floats:
        above, at, below = (self._log_tails(n * f_step, n * d_step) for n in (1, 0, -1))
        return np.maximum((2 * at - above - below) / (f_step + d_step) ** 2, 0)

    def _merged(self, observed: Floats, censored: Floats) -> Floats:
        merged = np.array(np.broadcast_to(observed, self.f.shape))
        if self.targets.censoring is not None:
            merged[self.targets.censoring != 0] = censored
        return merged
