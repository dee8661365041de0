"""A network's predictions at some rows, in the user's units. A pool has the same methods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import entr

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.memory import require_memory
from skbayesbp._core.segments import Segments
from skbayesbp._core.validation import check_exposure
from skbayesbp._families.additive import AdditiveLikelihood
from skbayesbp._families.base import NumericTarget
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.dispersed import NumericLikelihood
from skbayesbp._inputs.asked import AskedRows
from skbayesbp._inputs.shared import SharedTable
from skbayesbp._inputs.tables.columns import row_name
from skbayesbp._inputs.tables.oddities import furthest_cell
from skbayesbp._inputs.tables.ranges import rows_beyond
from skbayesbp._model.new_levels import NewLevels
from skbayesbp._posteriors.base import Posterior
from skbayesbp.distributions._law import Law, OutputLaw
from skbayesbp.distributions._mixtures import over_completions

_MOST_SECOND_ORDER = 1.0  # the mean square of its term, over that of the first order's
_SERIES_DIVERGES = (
    "At some rows the network's expansion in its weights does not hold: the term of the second "
    "order outweighs that of the first. Those rows are expanded to the first order. To go beyond "
    "it, fit with inference='mcmc'."
)

# Gives draws of class probabilities at some inputs, whose outputs have further shifts.
Sampler = Callable[[Floats, Floats], Floats]


class Predictions(Protocol):
    def grouped(self, groups: Any) -> Any:
        """Check the user's groups, and return the predictions for them; these are for new ones."""

    def novelty(self) -> Floats:
        """Return, for each row, the share of the training rows that are less unusual."""

    def functions(self, n_samples: int, random: np.random.RandomState) -> Floats:
        """Return (n, m, n_samples) draws of the mean, or of the class probabilities.

        A seed gives the same functions at any rows. New levels and groups get no effect.
        """


class NumericPredictions(Predictions, Protocol):
    """Of m targets at n rows."""

    def exposed(self, exposure: Any) -> "NumericPredictions":
        """Check the user's exposures, and return the predictions for them; these are per unit."""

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


class ClassPredictions(Predictions, Protocol):
    def log_proba(self) -> Floats: ...

    def spread(self) -> ClassSpread: ...

    def sample(self, n_samples: int, random: np.random.RandomState) -> Floats:
        """Return (n, n_classes, n_samples) probabilities; new levels and groups get effects."""

    def second_order_proba(self) -> Floats:
        """Return the probabilities' posterior means by a Taylor series."""


@dataclass(frozen=True)
class _AtRows(AskedRows):
    posterior: Posterior
    checks_series: bool = field(default=True, kw_only=True)
    draws_new_levels: bool = field(default=True, kw_only=True)

    def _new_levels(self, n_outputs: int, scale: float = 1.0) -> NewLevels:
        if not self.draws_new_levels:
            return NewLevels([], len(self.cells), n_outputs)
        return NewLevels.of(self, scale * self.posterior.new_level_stds, n_outputs)

    def _moments(self, inputs: Floats, order: int) -> tuple[Floats, Floats]:
        """A row keeps the terms of the second order only if they are the smaller ones."""
        mean, covariance = self.posterior.moments(inputs, 1 if self.checks_series else order)
        if order == 2 and self.checks_series:
            shifted, widened = self.posterior.moments(inputs, order)
            first, second = np.linalg.diagonal(covariance), np.linalg.diagonal(widened)
            holds = ((shifted - mean) ** 2 + second - first <= _MOST_SECOND_ORDER * first).all(1)
            mean[holds], covariance[holds] = shifted[holds], widened[holds]
            if not holds.all():
                self.warn(UserWarning(_SERIES_DIVERGES))
        return mean, covariance

    def _require_room_to_sample(self, n_samples: int, n_outputs: int) -> None:
        n_rows, size = len(self.cells), self.posterior.n_dimensions
        require_memory(
            3 * n_samples * (n_rows * n_outputs + size),
            f"Drawing {n_samples:,} samples at {n_rows:,} rows",
            "Ask for fewer samples or rows at a time.",
        )


@dataclass(frozen=True)
class NetworkNumbers(_AtRows):
    likelihood: NumericLikelihood
    target: NumericTarget
    calibration: Calibration
    exposure: Floats | None = None  # (n, 1)

    def functions(self, n_samples: int, random: np.random.RandomState) -> Floats:
        return replace(self, draws_new_levels=False).sample(n_samples, random, noise=False)

    def exposed(self, exposure: Any) -> "NetworkNumbers":
        if self.target.has_exposure and exposure is None:
            raise ValueError(
                "This model was fitted with an exposure, and needs one to predict. Pass "
                "exposure=, or exposure=1 for the rate per unit."
            )
        if exposure is not None and not self.target.has_exposure:
            raise ValueError("This model was fitted with no exposure. Pass one to fit as well.")
        return replace(self, exposure=check_exposure(exposure, len(self.cells)))

    def mean(self) -> Floats:
        return self._average(self._mean_at) * self._factors

    def law(self, order: int = 1) -> Law:
        moments, segments = self._evaluate(lambda inputs: self._moments(inputs, order))
        return over_completions(self._given(moments, segments), segments)

    def covariance(self) -> Floats:
        n_rows, posterior = len(self.cells), self.posterior
        require_memory(
            3 * n_rows * self.likelihood.n_outputs * (n_rows + posterior.n_dimensions),
            f"The covariance of {n_rows:,} rows",
            "Ask for fewer rows, for return_std, or for sample_y.",
        )
        (*moments, factors), segments = self._evaluate(
            lambda inputs: (*posterior.moments(inputs), posterior.factors(inputs))
        )
        each, factors = self._given(moments, segments), self.calibration.function_scale * factors
        factors = np.concatenate(
            [factors[:, self._own], *map(segments.repeat, self._new_effects.factors())], axis=2
        )
        covariance = each.covariance_between_rows(factors, segments)
        covariance[np.diag_indices(n_rows)] = sum(over_completions(each, segments).variances)
        return covariance

    def sample(self, n_samples: int, random: np.random.RandomState, noise: bool) -> Floats:
        self._require_room_to_sample(n_samples, self.likelihood.n_mean_outputs)
        size = self.posterior.n_dimensions
        draws = self.calibration.function_scale * random.standard_normal((n_samples, size))
        samples, of_new_levels = [], self._new_effects.shifts(n_samples, random)
        for inputs, (_, _, segments), own in self._encoded():
            moments = self.posterior.moments if noise or not self._is_linear else self._if_known
            each = self._given(moments(inputs), segments, own)
            shifts = self.posterior.shifts(inputs, draws)[:, self._own]
            shifts += segments.repeat(of_new_levels[own])
            samples.append(sampled_rows(each, shifts, segments, random if noise else None))
        return np.concatenate(samples)

    def gradient(self) -> Floats:
        def slopes(inputs: Floats) -> Floats:
            if not self._is_linear:  # the mean then moves with the error bar too
                return row_slopes(self._mean_at, inputs)
            gradient = self.posterior.mean_gradient(inputs)[:, self._own]
            return gradient * self.target.scaling.scale[:, None]

        parts = [
            segments.mean(self.pipeline.encoding.column_slopes(slopes(inputs), inputs, completed))
            for inputs, (completed, _, segments), _ in self._encoded()
        ]
        return np.concatenate(parts) * self._factors[..., None]

    def refuse_overflow(self) -> None:
        """An exponential can outgrow float64 at a cell that would be harmless in a sum."""
        schema = self.pipeline.encoding.schema
        if self.target.has_identity_link or schema.ranges is None:
            return
        if not (far := rows_beyond(self.cells, schema.ranges.limits)):
            return
        rows = np.unique(np.concatenate([*far.values()]))
        with np.errstate(over="ignore", invalid="ignore"):
            law = replace(self, cells=self.cells[rows], shared=SharedTable()).law()
            overflowing = rows[~np.isfinite(law.mean + sum(law.variances)).all(axis=1)].tolist()
        if overflowing:
            cell = furthest_cell(schema, self.table, self.cells, overflowing[0])
            raise ValueError(
                f"The prediction for {row_name(self.table, overflowing[0])} is an exponential too "
                f"large for float64. {cell}"
            )

    @property
    def _new_effects(self) -> NewLevels:
        return self._new_levels(self.likelihood.n_mean_outputs, self.calibration.function_scale)

    def _mean_at(self, inputs: Floats) -> Floats:
        if not self._is_linear:
            return self._law_at(self.posterior.moments(inputs)).mean
        return self.target.scaling.undo(
            self.posterior.mean(inputs)[:, self._own] + self._mean_of_noise()
        )

    def _if_known(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return moments with no variance, which costs the most and moves no linear mean."""
        mean = self.posterior.mean(inputs)
        return mean, np.zeros((*mean.shape, mean.shape[1]))

    def _mean_of_noise(self) -> Floats:
        """Skewed noise has a mean, which is the same at every row."""
        if not isinstance(self.likelihood, AdditiveLikelihood):
            return np.zeros(1)
        size = self.likelihood.n_outputs
        at_zero = np.zeros((1, size)), np.zeros((1, size, size))
        return self.likelihood.predictive(*at_zero, UNCALIBRATED).mean

    def _given(self, moments: Any, segments: Segments, rows: slice = slice(None)) -> OutputLaw:
        """Return the law of y, given the outputs' moments at the completions of `rows`."""
        exposure = None if self.exposure is None else segments.repeat(self.exposure[rows])
        return self._law_at(moments, exposure)

    def _law_at(self, moments: Any, exposure: Floats | None = None) -> OutputLaw:
        mean, covariance = moments
        if self.pipeline.encoding.directions and not self._is_linear:
            # An exponential's mean would grow with the error bar, which is not monotone.
            mean = mean.copy()
            variances = (
                np.linalg.diagonal(covariance)[:, self._own] * self.calibration.function_scale**2
            )
            mean[:, self._own] -= self.target.log_slope * variances / 2
        return self.target.law(self.likelihood, (mean, covariance), self.calibration, exposure)

    @property
    def _factors(self) -> Floats:
        return np.ones((1, 1)) if self.exposure is None else self.exposure

    @property
    def _is_linear(self) -> bool:
        is_one_each = self.likelihood.n_mean_outputs == self.target.n_targets
        return self.target.has_identity_link and is_one_each

    @property
    def _own(self) -> slice:
        return slice(self.likelihood.n_mean_outputs)


def sampled_rows(
    law: OutputLaw, shifts: Floats, segments: Segments, noise: np.random.RandomState | None
) -> Floats:
    """Return each row's mean given the `shifts` of its completions, or with `noise` a draw."""
    if noise is None:
        return segments.mean(law.mean_given(shifts))
    observed, rows = law.draw_given(shifts, noise), np.arange(len(segments.sizes))
    chosen = segments.choose(rows[:, None], noise.uniform(size=(len(rows), shifts.shape[2])))
    return np.take_along_axis(observed, chosen[:, None, :], axis=0)


@dataclass(frozen=True)
class NetworkClasses(_AtRows):
    """Beyond all the training rows, a network grows ever surer on no evidence.

    There it is mixed with ignorance: a row has one class or another, by their base rates.
    """

    likelihood: Categorical
    base_rates: Floats | None

    def log_proba(self) -> Floats:
        logs = [
            segments.log_mean(self._log_proba_at(inputs))
            for inputs, (_, _, segments), _ in self._encoded()
        ]
        log_proba, (far, share, rates) = np.concatenate(logs), self._ignorance()
        if len(far):
            with np.errstate(divide="ignore"):  # a share may round to 1, and a rate be 0
                kept = log_proba[far] + np.log1p(-share)
                log_proba[far] = np.logaddexp(kept, np.log(share * rates))
        return np.minimum(log_proba, 0.0)

    def spread(self) -> ClassSpread:
        # A row's completions are taken to move together with the weights. Whatever else
        # they differ in is aleatoric.
        arrays, segments = self._evaluate(self._spread_at)
        proba, std, information = map(segments.mean, arrays)
        aleatoric = entr(proba).sum(axis=1) - information
        variance, (far, share, rates) = std**2, self._ignorance()
        of_ignorance = rates * (1 - rates) + (1 - share) * (rates - proba[far]) ** 2
        variance[far] = (1 - share) * variance[far] + share * of_ignorance
        aleatoric[far] *= 1 - share[:, 0]
        return ClassSpread(self._with_ignorance(proba), variance, np.zeros_like(proba), aleatoric)

    def functions(self, n_samples: int, random: np.random.RandomState) -> Floats:
        return replace(self, draws_new_levels=False).sample(n_samples, random)

    def sample(self, n_samples: int, random: np.random.RandomState) -> Floats:
        self._require_room_to_sample(n_samples, (size := self.likelihood.n_mean_outputs) + 1)
        sampler = self._sampler(n_samples, random)
        of_new_levels = self._new_levels(size).shifts(n_samples, random)
        parts = [
            segments.mean(sampler(inputs, segments.repeat(of_new_levels[own])))
            for inputs, (_, _, segments), own in self._encoded()
        ]
        return self._with_ignorance(np.concatenate(parts))

    def _sampler(self, n_samples: int, random: np.random.RandomState) -> Sampler:
        posterior = self.posterior
        draws = random.standard_normal((n_samples, posterior.n_dimensions))

        def proba(inputs: Floats, of_new_levels: Floats) -> Floats:
            shifts = posterior.shifts(inputs, draws)
            shifts[:, : of_new_levels.shape[1]] += of_new_levels
            return self.likelihood.proba_shifted(posterior.mean(inputs), shifts)

        return proba

    def second_order_proba(self) -> Floats:
        likelihood = self.likelihood.expanded()

        def expanded(inputs: Floats) -> Floats:
            at_nodes = likelihood.proba_at_nodes(*self._moments(inputs, order=2))
            return np.concatenate([proba @ likelihood.node_weights for proba in at_nodes])

        return self._with_ignorance(self._average(expanded))

    def _with_ignorance(self, proba: Floats) -> Floats:
        """Overwrite (n, n_classes) probabilities, or draws of them along a further axis."""
        (far, share, rates), by_draw = self._ignorance(), np.moveaxis(proba, (0, 1), (-2, -1))
        by_draw[..., far, :] += share * (rates - by_draw[..., far, :])
        return proba

    def _ignorance(self) -> tuple[Integers, Floats, Floats | float]:
        """Return the far rows, the (n, 1) shares that ignorance has in them, and the base rates."""
        if (region := self.pipeline.region) is None or self.base_rates is None:
            return np.zeros(0, dtype=np.intp), np.zeros((0, 1)), 0.0
        key = region.fingerprint, self._completer(fills=True)
        shares = self.shared.once(key, lambda: self._of_filled_rows(region.strangeness))
        far = np.flatnonzero(shares)
        return far, shares[far, None], self.base_rates

    def _log_proba_at(self, inputs: Floats) -> Floats:
        return self.likelihood.log_proba(*self.posterior.moments(inputs))

    def _proba_at_nodes(self, inputs: Floats) -> tuple[Floats, Iterator[Floats]]:
        """Return the nodes' weights, and chunks of (rows, n_classes, n_nodes) probabilities."""
        likelihood = self.likelihood
        return likelihood.node_weights, likelihood.proba_at_nodes(*self.posterior.moments(inputs))

    def _spread_at(self, inputs: Floats) -> tuple[Floats, ...]:
        """Return the probabilities, their deviations, and the entropy due to the weights."""
        (weights, at_nodes), chunks = self._proba_at_nodes(inputs), []
        for draws in at_nodes:
            proba = draws @ weights
            variance = (draws - proba[..., None]) ** 2 @ weights
            information = entr(proba).sum(axis=1) - entr(draws).sum(axis=1) @ weights
            chunks.append((proba, np.sqrt(variance), information))
        proba, std, information = map(np.concatenate, zip(*chunks, strict=True))
        if self.likelihood.ignores_variance:
            proba = np.exp(self._log_proba_at(inputs))
            information = np.minimum(information, entr(proba).sum(axis=1))
        return proba, std, information
