"""Ordered classes: a latent value plus logistic noise, which thresholds cut into classes."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from scipy import optimize, special

from skbayesbp._core.backend import Array, Floats, Integers, moved_to, to_numpy
from skbayesbp._core.data import Targets
from skbayesbp._core.differences import row_slopes
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.quadrature import normal_rule
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.variation import Variation

# The prior on the log of each gap between thresholds is centred on an even share of this span.
_TYPICAL_SPAN, _LOG_GAP_STD = 4.0, 2.0
_VARIATION = Variation(most_fall=2.0)
_LARGEST_SCORE = 300.0  # whose exponential can be squared


@dataclass(frozen=True)
class Ordinal(Categorical):
    """The first output is the latent value. A second, if there is one, is its noise's log scale."""

    ranks: Integers = field(kw_only=True)  # of the sorted classes
    log_gaps: Floats = field(kw_only=True)
    anchor: int = field(kw_only=True)  # the threshold that is zero, as the network has an intercept

    @classmethod
    def start(
        cls, ranks: Integers, counts: Floats, covariance_scale: float | None, *, is_varying: bool
    ) -> "Ordinal":
        """Start from the thresholds that give each class its share of the `counts`."""
        below = (counts[ranks.argsort()] + 0.5).cumsum()
        cuts = special.logit(below[:-1] / below[-1])
        return cls(
            *normal_rule(1 + is_varying, fine=False),
            covariance_scale or 1.0,
            covariance_scale is None,
            ranks=ranks,
            log_gaps=np.log(np.diff(cuts)),
            anchor=int(np.abs(cuts).argmin()),
        )

    @property
    def thresholds(self) -> Floats:
        cuts = np.append(0, np.exp(self.log_gaps).cumsum())
        return np.asarray(cuts - cuts[self.anchor])

    @property
    def n_noise_outputs(self) -> int:
        return self.n_outputs - 1

    @property
    def constants(self) -> Floats:
        return self.log_gaps

    def with_constants(self, constants: Floats) -> "Ordinal":
        return replace(self, log_gaps=constants)

    def stretched(self, factor: float) -> "Ordinal | None":
        return self.with_constants(self.log_gaps + np.log(factor)) if len(self.log_gaps) else None

    def warm_up(self) -> "Ordinal | None":
        nodes, weights = normal_rule(1, fine=False)
        return replace(self, nodes=nodes, node_weights=weights) if self.n_noise_outputs else None

    def after(self, warm_up: "Ordinal") -> tuple["Ordinal", Floats]:
        return self.with_constants(warm_up.log_gaps), np.zeros(1)

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        logs, slopes, _ = self._of_ranks(to_numpy(outputs), self._ranks_of(targets))
        return moved_to(outputs, -logs), moved_to(outputs, -slopes[:, 0])

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        logs, slopes, _ = self._of_ranks(to_numpy(outputs), np.arange(len(self.ranks))[None])
        weighted = np.exp(logs / 2)[..., None] * slopes
        if self.n_outputs == 1:
            return moved_to(outputs, np.linalg.norm(weighted, axis=1, keepdims=True))
        return moved_to(outputs, np.linalg.qr(weighted, mode="r"))

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        logs, slopes, _ = self._of_ranks(to_numpy(outputs), np.arange(len(self.ranks))[None])
        terms = -np.exp(logs) * logs
        entropy, gradient = terms.sum(axis=1, keepdims=True), (terms[:, None] @ slopes)[:, 0]
        return moved_to(outputs, entropy), moved_to(outputs, gradient)

    def gain_over_constant(self, fit: OutputMoments) -> float:
        counts, ranks = fit.targets.counts[:, 0], self._ranks_of(fit.targets)
        level = fit.mean.copy()
        level[:, 1:] = np.average(level[:, 1:], axis=0, weights=counts)
        gains = self._of_ranks(fit.mean, ranks)[0] - self._of_ranks(level, ranks)[0]
        return float(counts @ gains[:, 0])

    def updated(self, fit: OutputMoments) -> "Ordinal":
        if not len(self.log_gaps):
            return self
        bounds = np.add.outer(self.log_gaps, [-3, 3])
        best = optimize.minimize(self._cost, self.log_gaps, (fit,), "L-BFGS-B", True, bounds=bounds)
        return self.with_constants(best.x)

    def log_hyperprior(self) -> float:
        normaliser = np.log(2 * np.pi * _LOG_GAP_STD**2)
        return -float(np.sum(self._prior_scores**2 + normaliser) / 2)

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        if not len(self.log_gaps):
            return 0.0
        hessian = row_slopes(lambda point: self._cost(point[0], fit)[1], self.log_gaps[None])
        sizes = np.maximum(np.linalg.eigvalsh(hessian), _LOG_GAP_STD**-2)
        return float(np.log(2 * np.pi / sizes).sum() / 2)

    @property
    def _prior_scores(self) -> Floats:
        return np.asarray((self.log_gaps - np.log(_TYPICAL_SPAN / len(self.ranks))) / _LOG_GAP_STD)

    def _cost(self, log_gaps: Floats, fit: OutputMoments) -> tuple[float, Floats]:
        """Return minus the log posterior of the gaps, and its gradient."""
        trial = self.with_constants(log_gaps)
        ranks = self._ranks_of(fit.targets)
        counts = fit.targets.counts
        logs, _, (in_lower, in_upper) = trial._of_ranks(fit.mean, ranks)
        size = len(self.ranks) + 1
        in_cuts = np.bincount(ranks[:, 0], (counts * in_lower)[:, 0], size)
        in_cuts += np.bincount(ranks[:, 0] + 1, (counts * in_upper)[:, 0], size)
        gaps, cuts = np.arange(len(log_gaps)), np.arange(size - 2)[:, None]
        in_gaps = in_cuts[1:-1] @ (1.0 * (cuts > gaps) - (self.anchor > gaps))
        cost = -float(np.vdot(counts, logs)) - trial.log_hyperprior()
        return cost, trial._prior_scores / _LOG_GAP_STD - in_gaps * np.exp(log_gaps)

    def _ranks_of(self, targets: Targets) -> Integers:
        return cast(Integers, self.ranks[to_numpy(targets.values).argmax(axis=1)][:, None])

    def _of_ranks(
        self, outputs: Floats, ranks: Integers
    ) -> tuple[Floats, Floats, tuple[Floats, Floats]]:
        """Return the log probabilities of `ranks`, and their slopes: in the outputs, along a last
        axis, and in the lower and upper thresholds.
        """
        cuts = self.logit_scale * np.concatenate([[-np.inf], self.thresholds, [np.inf]])
        sharpness, bend = _sharpness(outputs[:, 1:])
        lower, upper = ((cuts[ranks + step] - outputs[:, :1]) * sharpness for step in (0, 1))
        # expit(b) - expit(a) is expit(b) expit(-a) (1 - exp(a - b)), which loses no digits.
        gaps = np.diff(cuts)[ranks] * sharpness
        rest = -np.expm1(-gaps)
        (log_upper, above), (log_lower, below) = _logistic(upper), _logistic(-lower)
        logs, shared = log_upper + log_lower + np.log(rest), np.exp(-gaps) / rest
        in_lower, in_upper = -below - shared, above + shared
        slopes = [(below - above) * sharpness]
        if self.n_noise_outputs:
            lower, upper = (np.nan_to_num(z, posinf=0, neginf=0) for z in (lower, upper))
            slopes.append(-(lower * in_lower + upper * in_upper) * bend)
        return logs, np.stack(slopes, axis=-1), (in_lower * sharpness, in_upper * sharpness)

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        """Average over the nodes for each row's own class alone."""
        if self.ignores_variance:
            return super().log_predictive_density(fit)
        cuts = self.logit_scale * np.concatenate([[-np.inf], self.thresholds, [np.inf]])
        ranks, parts = self._ranks_of(fit.targets), []
        for rows, outputs in self._outputs_at_nodes(fit.mean, fit.covariance):
            sharpness, _ = _sharpness(outputs[:, 1] if self.n_noise_outputs else outputs[:, :0])
            lower, upper = ((cuts[ranks[rows] + n] - outputs[:, 0]) * sharpness for n in (0, 1))
            below, above = (np.exp(np.minimum(z, _LARGEST_SCORE)) for z in (lower, -upper))
            proba = -np.expm1(-np.diff(cuts)[ranks[rows]] * sharpness) / (1 + below) / (1 + above)
            parts.append(np.log(proba @ self.node_weights))
        return np.concatenate(parts)

    def _scaled(self, mean: Floats) -> Floats:
        return np.hstack([self.logit_scale * mean[:, :1], mean[:, 1:]])

    @property
    def _is_softmax(self) -> bool:
        return False

    def _proba_of(self, outputs: Floats) -> Floats:
        sharpness, _ = _sharpness(outputs[:, 1:])
        scores = (self.logit_scale * self.thresholds[:, None] - outputs[:, :1]) * sharpness
        odds = np.exp(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
        above = 1 / (1 + odds)
        below = odds * above
        gaps = self.logit_scale * np.exp(self.log_gaps)[:, None] * sharpness
        inner = below[:, 1:] * above[:, :-1] * -np.expm1(-gaps)
        return np.concatenate([below[:, :1], inner, above[:, -1:]], axis=1)[:, self.ranks]

    def _log_proba_at(self, outputs: Array) -> Array:
        return self._of_ranks(outputs, self.ranks[None])[0]


def _logistic(scores: Floats) -> tuple[Floats, Floats]:
    """Return log expit, and its slope, from one exponential; SciPy's are several times slower."""
    small = np.exp(-np.abs(scores))
    return np.minimum(scores, 0) - np.log1p(small), np.where(scores > 0, small, 1) / (1 + small)


def _sharpness(outputs: Floats) -> tuple[Floats, Floats]:
    """Return one over the noise's scale, which levels off, and the slope of the scale's log."""
    if not outputs.shape[1]:
        return np.ones(1), np.zeros(1)
    change, slope = _VARIATION(outputs)
    return np.exp(-change), slope
