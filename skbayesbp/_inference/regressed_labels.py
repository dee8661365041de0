"""Train a kernel on class labels as if they were numbers, and then turn its outputs into logits.

Under a softmax, only the rows near a boundary say anything of the kernel. Here all of them do, and
all the classes share one covariance, so that many cost little more than two.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._inference.kernel_prior import KernelPrior
from skbayesbp._inference.kernel_training import EVIDENCE_TERMS, Conditioned, KernelTraining
from skbayesbp._inference.sites import Marginals

_VARIANCE = 4.0  # of the responses, which is that of logits under the kernel's prior
_FIRST_NOISE, _LEAST_NOISE = 0.1, 1e-3  # as shares of it


class LabelTraining(KernelTraining):
    """The sites are the labels, with one noise level."""

    eagerness = 4

    def __init__(
        self, prior: KernelPrior, likelihood: Likelihood, inputs: Floats, targets: Targets
    ) -> None:
        labels = targets.values
        if likelihood.n_outputs < labels.shape[1]:  # the first logit is held at zero
            labels = labels[:, 1:] - labels[:, :1]
        self.responses = labels * (_VARIANCE / (labels.var(axis=0).mean() or 1.0)) ** 0.5
        self.precisions = targets.counts / targets.counts.mean()
        self.noise = _FIRST_NOISE * _VARIANCE
        super().__init__(prior, likelihood, inputs, targets)

    @property
    def _redundancy(self) -> float:
        return 1.0

    def conditioned(self, tol: float, check_deadline: Callable[[], object]) -> Conditioned:
        fit = super().conditioned(tol, check_deadline)
        factor, shifts = self._link(fit.outputs.times(fit.sites, -1).mean)
        outputs, sites = (
            Marginals(factor * mean + shifts, factor**2 * variance)
            for mean, variance in (fit.outputs, fit.sites)
        )
        posterior = fit.posterior.stretched(factor, shifts)
        return replace(fit, posterior=posterior, outputs=outputs, sites=sites)

    def evidence_terms(self, fit: Conditioned) -> dict[str, float]:
        """The density of numbers is no probability of labels, so nothing compares with it."""
        return dict.fromkeys(EVIDENCE_TERMS, np.nan)

    def _link(self, left_out: Floats) -> tuple[float, Floats]:
        """Return the most probable factor and shifts. Their prior keeps separate classes finite."""
        centre, counts = left_out.mean(axis=0), self.targets.counts

        def cost_and_gradient(values: Floats) -> tuple[float, Floats]:
            logits = np.exp(values[0]) * (left_out - centre)
            energies, slopes = self.likelihood.energy_and_gradient(
                logits + values[1:], self.targets
            )
            gradient = np.append(np.vdot(counts * slopes, logits), counts[:, 0] @ slopes)
            pulls = values / np.append(1.0, np.full(len(centre), self.prior.typical.constant))
            return float(np.vdot(counts, energies) + values @ pulls / 2), gradient + pulls

        bounds = [(-10, 10)] + [(None, None)] * len(centre)
        best = optimize.minimize(
            cost_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds
        ).x
        return float(np.exp(best[0])), best[1:] - np.exp(best[0]) * centre

    def _best_constant(self) -> Floats:
        return np.asarray(self.responses.mean(axis=0))

    def _sites(self, rows: Any) -> Marginals:
        return Marginals(self.responses[rows], self.noise / self.precisions[rows])

    def _update_noise(
        self, targets: Targets, outputs: Marginals, sites: Marginals, share: float
    ) -> None:
        """Take MacKay's step."""
        squares = np.mean((sites.mean - outputs.mean) ** 2 / sites.variance)
        ratio = float(squares / np.mean(1 - outputs.variance / sites.variance))
        self.noise = max(self.noise * ratio**share, _LEAST_NOISE * _VARIANCE)
