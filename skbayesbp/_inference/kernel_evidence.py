"""Set a kernel's lengths, roughness and noise by the evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from scipy.linalg import lapack

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._terms.kernel import RoughKernel

_LEAST_POWER = 0.25  # a rougher kernel cannot be told from noise
# The priors, on the logs: of the columns' lengths about their mean, and of the rest.
_LENGTH_STD, _OTHER_STD = 1.5, 2.0
_RATE_RANGE, _VARIANCE_RANGE, _NOISE_RANGE = (-20.0, 6.0), (-6.0, 8.0), (-15.0, 8.0)
_FIRST_DISTANCE, _FIRST_NOISE = 0.3, 0.1


def inverse_of(root: Floats) -> Floats:
    """Invert a matrix, given its lower Cholesky factor, which is overwritten."""
    lower = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse[np.diag_indices(len(lower))] /= 2
    return np.asarray(inverse)


@dataclass(frozen=True)
class KernelEvidence:
    """The evidence of standardised `values` at distinct `sites`, as a function of a vector.

    That holds the log rate of each group of inputs, the log variance of the function, the log
    ratio of the noise's variance to that, and the logit of the power.
    """

    sites: Floats
    values: Floats  # (n, m)
    noise_factors: Floats  # (n,)
    groups: Integers  # of each input, numbered from 0 with none left out
    is_absolute: NDArray[np.bool_]
    learns_power: bool

    @property
    def start(self) -> Floats:
        n_groups = self.groups.max() + 1
        rates = np.full(n_groups, np.log(_FIRST_DISTANCE / n_groups))
        return np.append(rates, [0.0, np.log(_FIRST_NOISE), 0.0])

    def kernel_at(self, vector: Floats) -> tuple[RoughKernel, float]:
        """Return the kernel, and the variance of the noise in its units."""
        power = _LEAST_POWER + (1 - _LEAST_POWER) * special.expit(vector[-1])
        kernel = RoughKernel(
            np.exp(vector[self.groups]),
            self.is_absolute,
            float(power) if self.learns_power else 1.0,
            float(np.exp(-vector[-3])),
        )
        return kernel, float(np.exp(vector[-2]))

    def cost_and_gradient(self, vector: Floats) -> tuple[float, Floats]:
        """Return minus the log of the evidence times the prior, up to a constant."""
        cost, gradient = self.energy_and_gradient(vector)
        # A squared distance takes twice the log of a length.
        rate_std = _LENGTH_STD * (2**0.5 if self.learns_power else 1)
        stds = np.append(np.full(len(vector) - 3, rate_std), [_OTHER_STD, np.inf, _OTHER_STD])
        offsets = np.append(vector[:-3] - vector[:-3].mean(), vector[-3:]) / stds
        return cost + float(offsets @ offsets) / 2, gradient + offsets / stds

    def energy_and_gradient(self, vector: Floats) -> tuple[float, Floats]:
        """Return minus the log evidence."""
        (kernel, noise), (n_sites, n_outputs) = self.kernel_at(vector), self.values.shape
        variance, nuggets = np.exp(vector[-3]), noise * self.noise_factors
        distances = kernel.among(self.sites)
        is_apart = distances > 0
        distances[~is_apart] = 1.0
        logs = np.log(distances) if self.learns_power else None
        exponents = (distances if logs is None else np.exp(kernel.power * logs)) * is_apart
        decays = np.exp(-exponents)
        covariance = decays + kernel.constant
        covariance[np.diag_indices(n_sites)] += nuggets
        root, failure = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failure:
            raise np.linalg.LinAlgError("the kernel's matrix is not positive definite")
        log_determinant = 2 * np.log(root.diagonal()).sum() + n_sites * np.log(2 * np.pi * variance)

        slopes = inverse_of(root)
        solved = slopes @ self.values
        misfit = np.vdot(solved, self.values) / variance
        slopes *= n_outputs / 2
        slopes -= (solved / (2 * variance)) @ solved.T
        of_variance = (self.values.size - misfit) / 2 - kernel.constant * slopes.sum()
        of_noise = slopes.diagonal() @ nuggets
        slopes *= decays
        slopes *= exponents
        share, of_power = special.expit(vector[-1]), 0.0
        if logs is not None:
            of_power = -np.vdot(slopes, logs) * (1 - _LEAST_POWER) * share * (1 - share)
        slopes /= distances
        of_rates = np.bincount(self.groups, -kernel.power * kernel.rate_slopes(self.sites, slopes))
        energy = float(n_outputs * log_determinant + misfit) / 2
        return energy, np.array([*of_rates, of_variance, of_noise, of_power])

    def maximised(
        self, start: Floats, max_steps: int, after_step: Callable[[Floats, float], bool]
    ) -> tuple[Floats, bool]:
        """Return the best vector, and whether it settled. `after_step` may ask to stop."""
        costs, unit = [], self.values.size**0.5

        def scaled(vector: Floats) -> tuple[float, Floats]:
            """Within bounds, the first step is the gradient itself, and must not reach them."""
            cost, gradient = self.cost_and_gradient(vector)
            return cost / unit, gradient / unit

        def callback(intermediate_result: optimize.OptimizeResult) -> None:
            costs.append(unit * intermediate_result.fun)
            if after_step(intermediate_result.x, costs[-1]) or _has_settled(costs):
                raise StopIteration

        bounds = [*[_RATE_RANGE] * (len(start) - 3), _VARIANCE_RANGE, _NOISE_RANGE, (-8, 8)]
        result = optimize.minimize(
            scaled,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=callback,
            options={"maxiter": max_steps},
        )
        return result.x, len(costs) < max_steps or _has_settled(costs)


def _has_settled(costs: list[float]) -> bool:
    """Hyperparameters within a nat of the peak are as good as those at it."""
    return len(costs) > 3 and costs[-4] - costs[-1] < 1
