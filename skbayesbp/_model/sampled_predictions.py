"""Predictions that are a mixture over the draws of Markov chains."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from scipy.special import logsumexp

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import row_slices
from skbayesbp._core.memory import require_memory
from skbayesbp._core.segments import Segments
from skbayesbp._families.categorical import Categorical
from skbayesbp._model.predictions import NetworkClasses, NetworkNumbers, Sampler, sampled_rows
from skbayesbp._posteriors.sampled import SampledPosterior, factors_of
from skbayesbp.distributions._law import Law, OutputLaw
from skbayesbp.distributions._mixtures import OverDraws, over_completions


def smoothed(outputs: Floats) -> tuple[Floats, Floats]:
    """Return (n, m, s) centres and (n, m, m) covariances of Gaussians that blur the draws.

    Their mixture has the draws' mean and covariance, and no gaps where the noise is small.
    """
    factors, n_draws = factors_of(outputs), outputs.shape[2]
    share = n_draws**-0.4  # the square of Scott's bandwidth
    centres = outputs - (1 - np.sqrt(1 - share)) * np.sqrt(n_draws) * factors
    return centres, share * factors @ factors.mT


@dataclass(frozen=True)
class SampledNumbers(NetworkNumbers):
    posterior: SampledPosterior
    constants: Floats = field(kw_only=True)  # of the likelihood, at each draw

    def law(self, order: int = 1) -> Law:
        n_rows, n_draws = len(self.cells), len(self.constants)
        require_memory(
            8 * n_rows * n_draws * self.likelihood.n_outputs,
            f"The distribution of {n_rows:,} rows under {n_draws:,} draws",
            "Ask for fewer rows at a time.",
        )
        arrays, segments = self._evaluate(self._draws_at)
        return over_completions(self._over_draws(*arrays, segments=segments), segments)

    def covariance(self) -> Floats:
        covariance = super().covariance()
        covariance[np.diag_indices(len(covariance))] = sum(self.law().variances)
        return covariance

    def sample(self, n_samples: int, random: np.random.RandomState, noise: bool) -> Floats:
        self._require_room_to_sample(n_samples, self.likelihood.n_mean_outputs)
        chosen = random.randint(len(self.constants), size=n_samples)
        of_new_levels = self._new_effects.shifts(n_samples, random)
        samples = np.empty((len(self.cells), self.target.n_targets, n_samples))
        for inputs, (_, _, segments), own in self._encoded():
            outputs, known = self._outputs(inputs), self.posterior.of_means(np.zeros(len(inputs)))
            for draw in np.unique(chosen):
                columns = np.flatnonzero(chosen == draw)
                shifts = segments.repeat(of_new_levels[own, :, columns])
                each = self._of_draw(draw)._given((outputs[..., draw], known), segments, own)
                drawn = sampled_rows(each, shifts, segments, random if noise else None)
                samples[own, :, columns] = drawn
        return samples

    def _mean_at(self, inputs: Floats) -> Floats:
        if self._is_linear and not self._mean_of_noise().any():
            return super()._mean_at(inputs)
        per_unit, single = replace(self, exposure=None), Segments.single
        chunks = (inputs[rows] for rows in row_slices(len(inputs), len(self.constants)))
        return np.concatenate(
            [per_unit._over_draws(*self._draws_at(x), segments=single(len(x))).mean for x in chunks]
        )

    def _outputs(self, inputs: Floats) -> Floats:
        outputs = self.posterior.outputs(inputs)
        own = outputs[:, self._own]
        own += (self.calibration.function_scale - 1) * (own - own.mean(axis=2, keepdims=True))
        return outputs

    def _draws_at(self, inputs: Floats) -> tuple[Floats, ...]:
        scale = self.calibration.function_scale
        of_levels = scale**2 * self.posterior.new_level_variances(inputs)
        return *smoothed(self._outputs(inputs)), of_levels

    def _over_draws(self, *arrays: Floats, segments: Segments) -> Law:
        centres, covariance, of_levels = arrays
        laws: list[OutputLaw] = []
        for draw, variances in enumerate(of_levels.T):
            moments = centres[..., draw], covariance + self.posterior.of_means(variances)
            laws.append(self._of_draw(draw)._given(moments, segments))
        return OverDraws(np.full(len(laws), 1 / len(laws)), laws)

    def _of_draw(self, draw: int) -> "SampledNumbers":
        """Its outputs are to come with the calibration's stretch already in them."""
        likelihood: Any = self.likelihood.given(self.constants[draw])
        calibration = replace(self.calibration, function_scale=1.0)
        return replace(self, likelihood=likelihood, calibration=calibration)


@dataclass(frozen=True)
class SampledClasses(NetworkClasses):
    posterior: SampledPosterior
    constants: Floats

    def second_order_proba(self) -> Floats:
        """The draws need no series."""
        return np.exp(self.log_proba())

    def _sampler(self, n_samples: int, random: np.random.RandomState) -> Sampler:
        chosen = random.randint(len(self.constants), size=n_samples)
        likelihoods = [cast(Categorical, self.likelihood.given(self.constants[s])) for s in chosen]

        def proba(inputs: Floats, of_new_levels: Floats) -> Floats:
            outputs = self.posterior.outputs(inputs)[..., chosen]
            outputs[:, : of_new_levels.shape[1]] += of_new_levels
            each = (own.log_proba_given(outputs[..., s]) for s, own in enumerate(likelihoods))
            return np.exp(np.stack(list(each), axis=2))

        return proba

    def _log_proba_at(self, inputs: Floats) -> Floats:
        logs = [logsumexp(each, axis=2) for each in self._logs_of_draws(inputs)]
        return np.asarray(np.concatenate(logs) - np.log(len(self.constants)))

    def _proba_at_nodes(self, inputs: Floats) -> tuple[Floats, Iterator[Floats]]:
        n_draws = len(self.constants)
        return np.full(n_draws, 1 / n_draws), map(np.exp, self._logs_of_draws(inputs))

    def _logs_of_draws(self, inputs: Floats) -> Iterator[Floats]:
        """Yield chunks of (rows, n_classes, s) log probabilities."""
        likelihoods = [cast(Categorical, self.likelihood.given(each)) for each in self.constants]
        size = self.likelihood.n_mean_outputs
        # Each draw has its own effect for a new level, the same at every call.
        effects = np.random.default_rng(0).standard_normal((size, len(likelihoods)))
        for rows in row_slices(len(inputs), 4 * effects.size):
            outputs = self.posterior.outputs(inputs[rows])
            stds = np.sqrt(self.posterior.new_level_variances(inputs[rows]))
            outputs[:, :size] += stds[:, None] * effects
            each = (own.log_proba_given(outputs[..., s]) for s, own in enumerate(likelihoods))
            yield np.stack(list(each), axis=2)
