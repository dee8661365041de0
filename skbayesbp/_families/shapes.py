"""The shape of a noise as a mixture of Gaussians, to which Gaussian errors add exactly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from skbayesbp._core.backend import (
    Array,
    Floats,
    log_sum_and_softmax,
    moved_to,
    namespace,
    to_numpy,
)

_BLURS = np.logspace(-6, 3, 46)  # variances of measurement errors, at scale 1


def error_grid() -> tuple[Floats, Floats]:
    """Return errors that crowd around zero and reach far, with the width that each stands for."""
    steps = np.linspace(-6, 6, 600)
    return np.sinh(steps), np.cosh(steps) * (steps[1] - steps[0])


@dataclass(frozen=True)
class Shape:
    """A density at scale 1."""

    information: float  # Fisher's, about a shift
    log_weights: Floats
    shifts: Floats
    variances: Floats

    @cached_property
    def variance(self) -> float:
        weights = np.exp(self.log_weights)
        return float(weights @ (self.variances + (self.shifts - weights @ self.shifts) ** 2))

    def blurred(self, errors: Array, scale: Array, known: Array) -> tuple[Array, Array]:
        """Return minus the log density and its slope in the prediction, with `known` variances."""
        xp = namespace(errors)
        total = scale[:, None] ** 2 * moved_to(errors, self.variances) + known[..., None]
        offsets = errors[..., None] - scale[:, None] * moved_to(errors, self.shifts)
        logs = moved_to(errors, self.log_weights)
        logs = logs - (offsets**2 / total + xp.log(2 * np.pi * total)) / 2
        log_density, shares = log_sum_and_softmax(xp.reshape(logs, (-1, logs.shape[-1])))
        slopes = xp.vecdot(xp.reshape(shares, logs.shape), offsets / total)
        return -xp.reshape(log_density, slopes.shape), -slopes

    def blurred_inverse_information(self, scale: Array, known: Array) -> Array:
        """Return 1 / Fisher information with `known` variances: Stam's bound, times a factor."""
        logs = np.log(to_numpy(known) + 1e-300) - np.log(to_numpy(scale) ** 2 + 1e-300)
        factor = np.interp(logs, np.log(_BLURS), self._excess_over_bound)
        return (scale**2 / self.information + known) * moved_to(known, factor)

    @cached_property
    def _excess_over_bound(self) -> Floats:
        errors, widths = error_grid()
        energies, slopes = self.blurred(errors[:, None], np.ones(1), _BLURS)
        return np.asarray(
            1 / (widths @ (np.exp(-energies) * slopes**2)) / (1 / self.information + _BLURS)
        )


def fitted_shape(errors: Floats, masses: Floats, information: float) -> tuple[Shape, Floats]:
    """Fit a mixture by expectation-maximisation; also return its log density at `errors`."""
    shifts, variances = np.tile([-1.0, 0, 1], 8), np.repeat(3.0 ** np.arange(-3, 5), 3)
    shares = np.full(len(shifts), 1 / len(shifts))
    for _ in range(300):
        squares = (errors[:, None] - shifts) ** 2
        logs = np.log(shares) - (squares / variances + np.log(2 * np.pi * variances)) / 2
        claims = masses[:, None] * special.softmax(logs, axis=1) + 1e-300
        shares = claims.sum(axis=0)
        shifts = errors @ claims / shares
        variances = (claims * (errors[:, None] - shifts) ** 2).sum(axis=0) / shares + 1e-4
    shape = Shape(information, np.log(shares / shares.sum()), shifts, variances)
    return shape, special.logsumexp(logs, axis=1)
