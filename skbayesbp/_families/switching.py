"""Several modes of any likelihood, or point masses beside it, chosen by further outputs.

A density is unbounded at a value that many rows share: it could shrink onto them and win every
score. Such a value gets a probability instead, and the density explains the other rows.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skbayesbp._core.backend import (
    Array,
    Floats,
    Integers,
    log_sum_and_softmax,
    moved_to,
    take,
    to_numpy,
)
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._families.calibration import Calibration
from skbayesbp._families.dispersed import DispersedLikelihood, NumericLikelihood
from skbayesbp.distributions._switched import Switched, mean_shares


@dataclass(frozen=True)
class SwitchedLikelihood(NumericLikelihood):
    """The outputs are each mode's for its mean, the logits, and then each mode's for its noise.

    The logits are those of the further modes, or of the masses, against the first mode. The
    information is that of rows whose sources are known, which is too much where they overlap.
    """

    inner: NumericLikelihood
    base: Floats  # to which the logits add
    # (n_modes, m), to which the modes' locations add.
    modes: Floats = field(default_factory=lambda: np.zeros((1, 1)))

    @property
    def core(self) -> DispersedLikelihood:
        return self.inner.core

    @property
    def n_outputs(self) -> int:
        return len(self.modes) * self.inner.n_outputs + len(self.base)

    @property
    def n_noise_outputs(self) -> int:
        return len(self.modes) * self.inner.n_noise_outputs

    @property
    def is_integrated(self) -> bool:
        return self.inner.is_integrated

    @property
    def constants(self) -> Floats:
        return self.inner.constants

    def with_constants(self, constants: Floats) -> Self:
        return self._around(self.inner.with_constants(constants))

    @property
    def drawn_constants(self) -> Floats:
        return self.inner.drawn_constants

    def given(self, drawn: Floats) -> Self:
        return self._around(self.inner.given(drawn))

    def log_prior_of_drawn(self) -> float:
        return self.inner.log_prior_of_drawn()

    def log_hyperprior(self) -> float:
        return self.inner.log_hyperprior()

    def warm_up(self) -> Self | None:
        simpler = self.inner.warm_up()
        return None if simpler is None else self._around(simpler)

    def after(self, warm_up: Self) -> tuple[Self, Floats]:
        inner, starts = self.inner.after(warm_up.inner)
        return self._around(inner), np.tile(starts, len(self.modes))

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        raw, gradient = to_numpy(outputs), np.empty(outputs.shape)
        energies, inner = self.inner.energy_and_gradient(*self._for_inner(raw, targets))
        logs, shares, gradient[:, self._logits] = self._mixed(raw, energies, targets)
        gradient[:, self._own] = (shares * inner).reshape(len(raw), *self._own.shape)
        return moved_to(outputs, -logs), moved_to(outputs, gradient)

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        raw, own = to_numpy(outputs), self._own
        factor = np.zeros((*raw.shape, self.n_outputs))
        inner = self.inner.fisher_factor(*self._for_inner(raw, targets))
        inner = np.sqrt(self._shares(raw, targets))[..., None] * inner
        factor[:, own[..., None], own[:, None]] = inner.reshape(len(raw), *own.shape, -1)
        roots = np.sqrt(log_sum_and_softmax(self._padded_logits(raw))[1])
        shrunk = roots[:, None, 1:] ** 2 / (1 + roots[:, None, :1])
        factor[:, self._logits, self._logits] = roots[:, 1:, None] * (
            np.eye(len(self.base)) - shrunk
        )
        return moved_to(outputs, factor)

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        (own,) = self._own  # several modes take no entropic prior
        entropy, inner = self.inner.entropy_and_gradient(take(outputs, own, axis=1))
        return entropy, inner @ moved_to(outputs, np.eye(self.n_outputs)[own])

    def updated(self, fit: OutputMoments) -> Self:
        """A step of expectation-maximisation. The modes' noises stay uncorrelated."""
        if not len(self.drawn_constants):
            return self
        return self.with_constants(self.inner.updated(self._inner_fit(fit)).drawn_constants)

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        return self.inner.log_hyperparameter_volume(self._inner_fit(fit))

    def mean_noise_variance(self, fit: OutputMoments) -> Floats:
        return self.inner.mean_noise_variance(self._inner_fit(fit))

    def mean_dispersion(self, fit: OutputMoments) -> Floats | None:
        return self.inner.mean_dispersion(self._inner_fit(fit))

    def gain_over_constant(self, fit: OutputMoments) -> float:
        return self.inner.gain_over_constant(self._inner_fit(fit))

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        inner, logits = self.split(fit.mean, fit.covariance)
        targets = fit.targets.repeat(len(self.modes))
        logs = self.inner.log_predictive_density(OutputMoments(*inner, targets))
        logs = self._log_sources(logs, fit.targets) + np.log(mean_shares(*logits) + 1e-300)
        return np.asarray(np.logaddexp.reduce(logs, axis=1))

    def predictive(self, mean: Floats, covariance: Floats, calibration: Calibration) -> Switched:
        """That of the modes. Masses lie in the user's units, so `Heaped` adds those."""
        ((means, covariances), logits), n = self.split(mean, covariance), len(self.modes)
        laws = [
            self.inner.predictive(means[k::n], covariances[k::n], calibration) for k in range(n)
        ]
        return Switched(laws, *logits)

    def split(self, mean: Floats, covariance: Floats) -> tuple[tuple[Floats, Floats], ...]:
        """Return the moments of `inner`'s outputs, with a row for each mode, and the logits'."""
        own, logits = self._own, self._logits
        of_modes = covariance[:, own[..., None], own[:, None]].reshape(-1, *own.shape[1:] * 2)
        of_logits = mean[:, logits] + self.base, covariance[:, logits, logits]
        return (self._inner_outputs(mean), of_modes), of_logits

    @property
    def _logits(self) -> slice:
        return slice(self.n_mean_outputs - len(self.base), self.n_mean_outputs)

    @cached_property
    def _own(self) -> Integers:
        """The positions of each mode's outputs."""
        parts = np.arange(self._logits.start), np.arange(self.n_mean_outputs, self.n_outputs)
        return np.hstack([each.reshape(len(self.modes), -1) for each in parts])

    def _around(self, inner: Any) -> Self:
        return replace(self, inner=inner)

    def _inner_outputs(self, raw: Floats) -> Floats:
        outputs = raw[:, self._own]
        outputs[..., : self.modes.shape[1]] += self.modes
        return outputs.reshape(-1, self._own.shape[1])

    def _for_inner(self, raw: Floats, targets: Targets) -> tuple[Floats, Targets]:
        outputs, own = self._inner_outputs(raw), targets.map(to_numpy).repeat(len(self.modes))
        if (variance := targets.output_variance) is not None:
            own = replace(
                own, output_variance=to_numpy(variance)[:, self._own].reshape(outputs.shape)
            )
        return outputs, own

    def _padded_logits(self, raw: Floats) -> Floats:
        padded = np.zeros((len(raw), 1 + len(self.base)), order="F")  # for fast sums along a row
        padded[:, 1:] = raw[:, self._logits] + self.base
        return padded

    def _log_sources(self, inner: Floats, targets: Targets) -> Floats:
        """Return each row's log likelihood under each mode, or under `inner` and each mass."""
        if len(self.modes) > 1:
            return inner.reshape(-1, len(self.modes))
        logs = np.where(to_numpy(targets.sources) > 0, 0.0, -np.inf)
        logs[:, 0] = np.where(logs[:, 0], -np.inf, inner.ravel())
        return logs

    def _mixed(self, raw: Floats, energies: Floats, targets: Targets) -> tuple[Floats, ...]:
        """Return the log likelihoods, a column of the modes' shares, and the logits' gradient."""
        logits, logs = self._padded_logits(raw), self._log_sources(-energies, targets)
        normaliser, before = log_sum_and_softmax(logits)
        total, after = log_sum_and_softmax(np.add(logits, logs, order="F"))
        return (
            total - normaliser,
            after[:, : len(self.modes)].reshape(-1, 1),
            (before - after)[:, 1:],
        )

    def _shares(self, raw: Floats, targets: Targets) -> Floats:
        energies, _ = self.inner.energy_and_gradient(*self._for_inner(raw, targets))
        return self._mixed(raw, energies, targets)[1]

    def _inner_fit(self, fit: OutputMoments) -> OutputMoments:
        _, targets = self._for_inner(fit.mean, fit.targets)
        # A fold may hold only rows that lie on the masses.
        counts = targets.counts * (self._shares(fit.mean, fit.targets) + 1e-12)
        moments, _ = self.split(fit.mean, fit.covariance)
        return OutputMoments(*moments, replace(targets, counts=counts))
