"""A network's predictions at some rows, in the user's units. A pool has the same methods."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import entr

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.memory import require_memory
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._inputs.tables import Table
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._model.fitted import Predictor
from skbayesbp._parts.likelihoods.calibration import UNCALIBRATED, Calibration
from skbayesbp._parts.likelihoods.categorical import Categorical
from skbayesbp._parts.likelihoods.noise import NumericLikelihood
from skbayesbp._posteriors.base import Posterior
from skbayesbp._targets.numbers import NumericTarget
from skbayesbp.distributions._law import Law, OutputLaw
from skbayesbp.distributions._mixtures import over_completions


class NumericPredictions(Protocol):
    """Of m targets at n rows."""

    def mean(self) -> Floats:
        """Return (n, m) means, without paying for variances if that can be avoided."""

    def law(self, order: int = 1) -> Law: ...

    def covariance(self) -> Floats:
        """Return (n, n, m) covariances, noise included."""

    def sample(self, n_samples: int, random: np.random.RandomState, noise: bool) -> Floats:
        """Return (n, m, n_samples) draws that are joint over the rows."""

    def gradient(self) -> Floats:
        """Return (n, m, n_features) slopes of the mean."""


class ClassSpread(NamedTuple):
    """How the class probabilities vary over the posterior."""

    proba: Floats  # (n, n_classes), as are the variances
    within_variance: Floats
    between_variance: Floats
    aleatoric_entropy: Floats  # (n,)


class ClassPredictions(Protocol):
    def log_proba(self) -> Floats: ...

    def spread(self) -> ClassSpread: ...

    def second_order_proba(self) -> Floats:
        """Return the probabilities' posterior means by a Taylor series."""


def predictions_of(
    model: Predictor, table: Table, reference: Array, calibration: Calibration
) -> "NetworkNumbers | NetworkClasses":
    """Read `table`, and move the posterior to the device of `reference`."""
    common = model.inputs, model.inputs.read(table), model.posterior.on(reference)
    if isinstance(model.target, NumericTarget):
        return NetworkNumbers(*common, model.likelihood, model.target, calibration)
    return NetworkClasses(*common, replace(model.likelihood, logit_scale=calibration.logit_scale))


@dataclass(frozen=True)
class NetworkNumbers:
    pipeline: InputPipeline
    cells: Cells
    posterior: Posterior
    likelihood: NumericLikelihood
    target: NumericTarget
    calibration: Calibration

    def mean(self) -> Floats:
        return self.pipeline.average(self.cells, self._mean_at)

    def law(self, order: int = 1) -> Law:
        moments, segments = self.pipeline.evaluate(
            self.cells, lambda inputs: self.posterior.moments(inputs, order)
        )
        return over_completions(self._given(*moments), segments)

    def covariance(self) -> Floats:
        n_rows, posterior = len(self.cells), self.posterior
        require_memory(
            3 * n_rows * self.likelihood.n_outputs * (n_rows + posterior.n_dimensions),
            f"The covariance of {n_rows:,} rows",
            "Ask for fewer rows, for return_std, or for sample_y.",
        )
        (*moments, factors), segments = self.pipeline.evaluate(
            self.cells, lambda inputs: (*posterior.moments(inputs), posterior.factors(inputs))
        )
        each, factors = self._given(*moments), self.calibration.function_scale * factors
        covariance = each.covariance_between_rows(factors[:, self._own], segments)
        covariance[np.diag_indices(n_rows)] = sum(over_completions(each, segments).variances)
        return covariance

    def sample(self, n_samples: int, random: np.random.RandomState, noise: bool) -> Floats:
        n_rows, size = len(self.cells), self.posterior.n_dimensions
        require_memory(
            3 * n_samples * (n_rows * self.likelihood.n_mean_outputs + size),
            f"Drawing {n_samples:,} samples at {n_rows:,} rows",
            "Ask for fewer samples or rows at a time.",
        )
        draws = self.calibration.function_scale * random.standard_normal((n_samples, size))
        samples = []
        for inputs, segments in self.pipeline.chunks(self.cells):
            each = self._given(*self.posterior.moments(inputs))
            shifts = self.posterior.shifts(inputs, draws)[:, self._own]
            if noise:
                observed, rows = each.draw_given(shifts, random), np.arange(len(segments.sizes))
                chosen = segments.choose(rows[:, None], random.uniform(size=(len(rows), n_samples)))
                samples.append(np.take_along_axis(observed, chosen[:, None, :], axis=0))
            else:
                samples.append(segments.mean(each.mean_given(shifts)))
        return np.concatenate(samples)

    def gradient(self) -> Floats:
        def slopes(inputs: Floats) -> Floats:
            if not self.target.has_identity_link:  # the mean then moves with the error bar too
                return row_slopes(self._mean_at, inputs)
            gradient = self.posterior.mean_gradient(inputs)[:, self._own]
            return gradient * self.target.scaling.scale[:, None]

        encoding = self.pipeline.encoding
        return self.pipeline.average(self.cells, lambda x: encoding.column_slopes(slopes(x), x))

    def _mean_at(self, inputs: Floats) -> Floats:
        if not self.target.has_identity_link:
            return self._given(*self.posterior.moments(inputs)).mean
        outputs, size = self.posterior.mean(inputs), self.likelihood.n_outputs
        # Skewed noise has a mean, which is the same at every row.
        at_zero = np.zeros((1, size)), np.zeros((1, size, size))
        offset = self.likelihood.predictive(*at_zero, UNCALIBRATED).mean
        return self.target.scaling.undo(outputs[:, self._own] + offset)

    def _given(self, mean: Floats, covariance: Floats) -> OutputLaw:
        """Return the law of y, given the moments of the raw outputs."""
        law = self.likelihood.predictive(mean, covariance, self.calibration)
        return self.target.in_users_units(law)

    @property
    def _own(self) -> slice:
        return slice(self.likelihood.n_mean_outputs)


@dataclass(frozen=True)
class NetworkClasses:
    pipeline: InputPipeline
    cells: Cells
    posterior: Posterior
    likelihood: Categorical

    def log_proba(self) -> Floats:
        logs = [
            segments.log_mean(self.likelihood.log_proba(*self.posterior.moments(inputs)))
            for inputs, segments in self.pipeline.chunks(self.cells)
        ]
        return np.minimum(np.concatenate(logs), 0.0)

    def spread(self) -> ClassSpread:
        # A row's completions are taken to move together with the weights. Whatever else
        # they differ in is aleatoric.
        arrays, segments = self.pipeline.evaluate(self.cells, self._spread_at)
        proba, std, information = map(segments.mean, arrays)
        aleatoric = entr(proba).sum(axis=1) - information
        return ClassSpread(proba, std**2, np.zeros_like(proba), aleatoric)

    def second_order_proba(self) -> Floats:
        likelihood = self.likelihood.expanded()

        def expanded(inputs: Floats) -> Floats:
            at_nodes = likelihood.proba_at_nodes(*self.posterior.moments(inputs, order=2))
            return np.concatenate([proba @ likelihood.node_weights for proba in at_nodes])

        return self.pipeline.average(self.cells, expanded)

    def _spread_at(self, inputs: Floats) -> tuple[Floats, ...]:
        """Return the probabilities, their deviations, and the entropy due to the weights."""
        weights, chunks = self.likelihood.node_weights, []
        for draws in self.likelihood.proba_at_nodes(*self.posterior.moments(inputs)):
            proba = draws @ weights
            variance = (draws - proba[..., None]) ** 2 @ weights
            information = entr(proba).sum(axis=1) - entr(draws).sum(axis=1) @ weights
            chunks.append((proba, np.sqrt(variance), information))
        return tuple(map(np.concatenate, zip(*chunks, strict=True)))
