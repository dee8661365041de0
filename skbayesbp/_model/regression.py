"""One fitted network's predictions of real targets, from a table to the user's units."""

from copy import copy
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from skbayesbp._core.backend import Floats
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.memory import require_memory
from skbayesbp._estimators.network import BaseBayesianModel
from skbayesbp._estimators.regressor import RegressionMethods
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._parts.likelihoods.calibration import Calibration
from skbayesbp._parts.likelihoods.noise import NoiseLikelihood
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp.distributions._mixtures import over_completions
from skbayesbp.distributions._noisy_function import Distribution, NoisyFunction


class RegressionHooks(RegressionMethods, BaseBayesianModel):
    _family: type[NoisyFunction]
    _target_scaling: Scaling
    _likelihood: NoiseLikelihood
    _widths = Calibration()

    def _corrected(self, widths: Calibration) -> "RegressionHooks":
        """Return a view that predicts with a pool's correction."""
        view = copy(self)
        view._widths = widths
        if len(widths.noise_scales) > 1:  # their components multiply
            view._likelihood = self._likelihood.coarsened()
        return view

    def _mean(self, X: ArrayLike) -> Floats:
        values = self._read(X)
        return self._intake.average(values, partial(self._mean_at, self._placed_posterior))

    def _distribution(self, X: ArrayLike, order: int = 1) -> Distribution:
        values, posterior = self._read(X), self._placed_posterior
        expansion = posterior.moments if order == 1 else posterior.second_order_moments
        moments, segments = self._intake.evaluate(values, expansion)
        return over_completions(self._given(*moments), segments)

    def _covariance(self, X: ArrayLike) -> Floats:
        values, posterior = self._read(X), self._placed_posterior
        require_memory(
            len(values) * posterior.network.n_outputs * 3 * (len(values) + len(posterior.weights)),
            f"The covariance of {len(values):,} rows",
            "Ask for fewer rows, for return_std, or for sample_y.",
        )

        def moments_and_factors(inputs: Floats) -> tuple[Floats, ...]:
            return *posterior.moments(inputs), posterior.factors(inputs)

        (*moments, factors), segments = self._intake.evaluate(values, moments_and_factors)
        each = self._given(*moments)
        scale = self._widths.function_scale * self._target_scaling.scale
        factors = factors[:, self._own] * scale[:, None]
        covariance = each.covariance_between_rows(factors, segments)
        variance = sum(over_completions(each, segments).variance_parts.values())
        covariance[np.diag_indices(len(covariance))] = variance
        return covariance

    def _sample(
        self, X: ArrayLike, n_samples: int, random: np.random.RandomState, noise: bool
    ) -> Floats:
        values, posterior = self._read(X), self._placed_posterior
        require_memory(
            3 * n_samples * (len(values) * self._likelihood.n_targets + len(posterior.weights)),
            f"Drawing {n_samples:,} samples at {len(values):,} rows",
            "Ask for fewer samples or rows at a time.",
        )
        draws = random.standard_normal((n_samples, len(posterior.weights)))
        draws *= self._widths.function_scale
        samples = []
        for inputs, segments in self._intake.chunks(values):
            each = self._given(*posterior.moments(inputs))
            functions = posterior.sample(inputs, draws)[:, self._own]
            functions = self._target_scaling.undo(functions.mT).mT
            if noise:
                observed = each.unwarp(functions + each.noise.draw(random, n_samples))
                chosen = segments.choose(random.uniform(size=(len(segments.sizes), n_samples)))
                samples.append(np.take_along_axis(observed, chosen[:, None, :], axis=0))
            else:
                samples.append(segments.mean(each.mean_given(functions)))
        return np.concatenate(samples)

    def _gradient(self, X: ArrayLike) -> Floats:
        values, posterior = self._read(X), self._placed_posterior

        def slopes(inputs: Floats) -> Floats:
            if self._family is not NoisyFunction:  # whose mean moves with the error bar too
                return row_slopes(partial(self._mean_at, posterior), inputs)
            gradient = posterior.mean_gradient(inputs)[:, self._own]
            return gradient * self._target_scaling.scale[:, None]

        encoding = self._intake.encoding
        return self._intake.average(values, lambda x: encoding.column_slopes(slopes(x), x))

    def _mean_at(self, posterior: GaussianPosterior, inputs: Floats) -> Floats:
        if self._family is not NoisyFunction:
            return self._given(*posterior.moments(inputs)).mean
        mean = posterior.mean(inputs)
        # Skewed noise has a mean, which is the same at every row.
        offset = self._likelihood.noise(mean[:1], np.zeros((1, *mean.shape[1:] * 2))).mean
        return self._target_scaling.undo(mean[:, self._own] + offset)

    def _given(self, mean: Floats, covariance: Floats) -> NoisyFunction:
        """Return the targets' distribution, given the moments of the raw outputs."""
        scaling, own = self._target_scaling, self._own
        scale = self._widths.function_scale * scaling.scale
        return self._family(
            scaling.undo(mean[:, own]),
            covariance[:, own, own] * np.outer(scale, scale),
            self._widths.of_noise(self._likelihood.noise(mean, covariance).scaled(scaling.scale)),
        )

    @property
    def _own(self) -> slice:
        """The raw outputs that predict the targets."""
        return slice(self._likelihood.n_targets)
