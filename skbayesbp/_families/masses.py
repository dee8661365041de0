"""Point masses beside any likelihood of one target.

A density is unbounded at a value that many rows share: it could shrink onto them and win every
score. Such a value gets a probability instead, and the density explains the other rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayesbp._core.backend import Array, Floats, Integers, moved_to, take, to_numpy
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.noise import NumericLikelihood
from skbayesbp._families.switching import logit_factor, mixed
from skbayesbp.distributions._switched import mean_shares


@dataclass(frozen=True)
class MassesLikelihood(Likelihood):
    """The masses' logits come after `inner`'s mean outputs, and before those for its noise."""

    inner: NumericLikelihood
    base: Floats  # to which the logits add

    @property
    def n_outputs(self) -> int:
        return self.inner.n_outputs + len(self.base)

    @property
    def n_noise_outputs(self) -> int:
        return self.inner.n_noise_outputs

    @property
    def is_integrated(self) -> bool:
        return self.inner.is_integrated

    @property
    def constants(self) -> Floats:
        return self.inner.constants

    def with_constants(self, constants: Floats) -> "MassesLikelihood":
        return self._around(self.inner.with_constants(constants))

    @property
    def drawn_constants(self) -> Floats:
        return self.inner.drawn_constants

    def given(self, drawn: Floats) -> "MassesLikelihood":
        return self._around(self.inner.given(drawn))

    def log_prior_of_drawn(self) -> float:
        return self.inner.log_prior_of_drawn()

    def split(self, mean: Floats, covariance: Floats) -> tuple[tuple[Floats, Floats], ...]:
        """Return the moments of `inner`'s outputs, and those of the logits."""
        own, logits = self._own, self._logits
        of_logits = mean[:, logits] + self.base, covariance[:, logits, logits]
        return (mean[:, own], covariance[:, own[:, None], own]), of_logits

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        raw, gradient = to_numpy(outputs), np.empty(outputs.shape)
        energies, inner = self.inner.energy_and_gradient(*self._for_inner(raw, targets))
        logs, responsibilities, gradient[:, self._logits] = self._mixed(raw, energies, targets)
        gradient[:, self._own] = responsibilities[:, :1] * inner
        return moved_to(outputs, -logs), moved_to(outputs, gradient)

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        raw, own = to_numpy(outputs), self._own
        factor = np.zeros((*raw.shape, self.n_outputs))
        inner = self.inner.fisher_factor(*self._for_inner(raw, targets))
        factor[:, own[:, None], own] = np.sqrt(self._inner_shares(raw, targets))[..., None] * inner
        factor[:, self._logits, self._logits] = logit_factor(raw[:, self._logits] + self.base)
        return moved_to(outputs, factor)

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        entropy, inner = self.inner.entropy_and_gradient(take(outputs, self._own, axis=1))
        return entropy, inner @ moved_to(outputs, np.eye(self.n_outputs)[self._own])

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        inner, logits = self.split(fit.mean, fit.covariance)
        own = self.inner.log_predictive_density(OutputMoments(*inner, fit.targets))
        logs = _log_sources(own[:, None], fit.targets) + np.log(mean_shares(*logits) + 1e-300)
        return np.asarray(np.logaddexp.reduce(logs, axis=1))

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        return self.inner.mean_noise_variance(self._inner_fit(fit))

    def mean_dispersion(self, fit: OutputMoments) -> Floats | None:
        return self.inner.mean_dispersion(self._inner_fit(fit))

    def gain_over_constant(self, fit: OutputMoments) -> float:
        return self.inner.gain_over_constant(self._inner_fit(fit))

    def warm_up(self) -> "MassesLikelihood | None":
        simpler = self.inner.warm_up()
        return None if simpler is None else self._around(simpler)

    def after(self, warm_up: "MassesLikelihood") -> tuple["MassesLikelihood", Floats]:
        inner, starts = self.inner.after(warm_up.inner)
        return self._around(inner), starts

    def updated(self, fit: OutputMoments) -> "MassesLikelihood":
        return self._around(self.inner.updated(self._inner_fit(fit)))

    def log_hyperprior(self) -> float:
        return self.inner.log_hyperprior()

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        return self.inner.log_hyperparameter_volume(self._inner_fit(fit))

    def calibrated(self, held_out_score: Callable[[Any], float]) -> "MassesLikelihood":
        return self._around(self.inner.calibrated(lambda each: held_out_score(self._around(each))))

    @property
    def _logits(self) -> slice:
        return slice(self.inner.n_mean_outputs, self.n_mean_outputs)

    @property
    def _own(self) -> Integers:
        return np.delete(np.arange(self.n_outputs), self._logits)

    def _around(self, inner: Any) -> "MassesLikelihood":
        return replace(self, inner=inner)

    def _for_inner(self, raw: Floats, targets: Targets) -> tuple[Floats, Targets]:
        targets = targets.map(to_numpy)
        if (variance := targets.output_variance) is not None:
            targets = replace(targets, output_variance=variance[:, self._own])
        return raw[:, self._own], targets

    def _mixed(self, raw: Floats, energies: Floats, targets: Targets) -> tuple[Floats, ...]:
        return mixed(raw[:, self._logits] + self.base, _log_sources(-energies, targets))

    def _inner_shares(self, raw: Floats, targets: Targets) -> Floats:
        energies, _ = self.inner.energy_and_gradient(*self._for_inner(raw, targets))
        return self._mixed(raw, energies, targets)[1][:, :1]

    def _inner_fit(self, fit: OutputMoments) -> OutputMoments:
        counts = fit.targets.counts * self._inner_shares(fit.mean, fit.targets)
        # A fold may hold only rows that lie on the masses.
        targets = replace(fit.targets, counts=counts + 1e-12 * fit.targets.counts)
        return OutputMoments(*self.split(fit.mean, fit.covariance)[0], targets)


def _log_sources(inner: Floats, targets: Targets) -> Floats:
    """Return each row's log likelihood under the inner family, and under each mass."""
    sources = to_numpy(targets.sources)
    return np.where(sources > 0, np.pad(inner, [(0, 0), (0, sources.shape[1] - 1)]), -np.inf)
