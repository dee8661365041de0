"""Turn a regression on the classes' dummies into logits, by its leave-one-out predictions."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood


class Link(NamedTuple):
    """The logits have the mean `slope * mean + intercepts`, and the variance `scale * variance`."""

    slope: float
    scale: float
    intercepts: Floats


def fitted_link(likelihood: Likelihood, mean: Floats, variance: Floats, targets: Targets) -> Link:
    """Fit it under MacKay's approximation of the average over Gaussian logits.

    The slope's log, the scale's log, and the intercepts about those of the base rates have unit
    normal priors.
    """
    rates = np.log(targets.counts[:, 0] @ targets.values + 0.5)
    base = rates[1:] - rates[0] if len(rates) == 2 else rates - rates.mean()

    def cost_and_gradient(vector: Floats) -> tuple[float, Floats]:
        slope, scale = np.exp(vector[:2])
        damping = 1 / (1 + np.pi / 8 * scale * variance[:, None])
        logits = (slope * mean + base + vector[2:]) * np.sqrt(damping)
        energies, gradient = likelihood.energy_and_gradient(logits, targets)
        gradient = gradient * targets.counts
        of_scale = np.vdot(gradient, logits * (damping - 1)) / 2
        gradient *= np.sqrt(damping)
        slopes = np.append([slope * np.vdot(gradient, mean), of_scale], gradient.sum(axis=0))
        return float(np.vdot(energies, targets.counts) + vector @ vector / 2), slopes + vector

    start = np.zeros(2 + len(base))
    bounds = [(-10, 10)] * len(start)
    best = optimize.minimize(cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Link(float(np.exp(best[0])), float(np.exp(best[1])), base + best[2:])
