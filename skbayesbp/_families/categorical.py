"""Class labels: a logistic function of one logit, or a softmax of one logit per class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Array, Floats, moved_to, namespace, row_sums
from skbayesbp._core.data import Targets, row_slices
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.quadrature import normal_rule
from skbayesbp._families.calibration import Calibration, fitted_calibration

_ROUNDING = 1e-7  # of a covariance, relative to its trace
_WIDEST_STEP = 0.6  # between nodes, in deviations and in logits, for the trapezoid rule to be exact
_WIDEST_LOGIT = 50.0  # a standard deviation at which products of odds still stay within float64
_COVARIANCE_SCALES = (1.0, 0.5, 0.25, 0.125, 0.0625)


@dataclass(frozen=True)
class Categorical(Likelihood):
    """Targets are one-hot rows. With two classes, the first one's output is pinned at 0.

    With more, each class keeps an output unless `is_pinned`, so that the prior treats them alike.
    """

    # (n_nodes, n_outputs) points that stand for a standard normal in averages over the
    # posterior. They are fixed, so that a row's probabilities do not depend on its batch.
    nodes: Floats
    node_weights: Floats
    covariance_scale: float = 1.0  # what the outputs' covariance is multiplied by there
    calibrates: bool = False  # whether `calibrated` may change that
    # Whether the probabilities are u / sum(u), with u the smooth ReLU of the outputs. That is
    # the softmax of their inverse hyperbolic sines.
    is_normalized: bool = False
    logit_scale: float = 1.0  # what the outputs' mean is multiplied by in those averages
    is_pinned: bool = False
    # Whether `log_proba` reads the mean outputs alone, and so is monotone wherever they are.
    ignores_variance: bool = False

    is_categorical = True

    @classmethod
    def for_classes(
        cls, n_classes: int, covariance_scale: float | None = 1.0, output: str = "softmax"
    ) -> "Categorical":
        """Build the likelihood, with few enough nodes to score every round of training.

        A `covariance_scale` of None is set by leave-one-out.
        """
        is_pinned = output == "pinned_softmax"
        rule = normal_rule(n_classes - (is_pinned or n_classes == 2), fine=False)
        nodes, weights = (
            cast(Floats, each.astype(np.float32)) for each in rule
        )  # the rule is far coarser
        calibration = covariance_scale or 1.0, covariance_scale is None
        return cls(nodes, weights, *calibration, output == "normalized", is_pinned=is_pinned)

    def refined(self) -> "Categorical":
        nodes, node_weights = normal_rule(self.n_outputs, fine=True)
        return replace(self, nodes=nodes, node_weights=node_weights)

    def under(self, calibration: Calibration) -> "Categorical":
        return replace(
            self,
            logit_scale=calibration.logit_scale * self.logit_scale,
            covariance_scale=calibration.function_scale**2 * self.covariance_scale,
        )

    def expanded(self) -> "Categorical":
        """Return the likelihood whose averages are Taylor series, cut after the second order."""
        step, size = 1e-3, self.n_outputs
        nodes = step * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        node_weights = np.append(1 - size / step**2, np.full(2 * size, 0.5 / step**2))
        return replace(self, nodes=nodes, node_weights=node_weights)

    @property
    def n_outputs(self) -> int:
        return int(self.nodes.shape[1])

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        xp = namespace(outputs)
        shifted, labels = self._below_peak(outputs.T), targets.values.T
        gradient = xp.exp(shifted)
        total = xp.sum(gradient, axis=0)
        energies = xp.log(total) - xp.sum(labels * shifted, axis=0)
        gradient /= total
        gradient -= labels
        return energies[:, None], self._in_outputs(gradient.T, outputs)

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        xp = namespace(outputs)
        proba = xp.exp(self._log_proba_at(outputs))
        if self.n_outputs == 1:
            factor = xp.sqrt(proba[:, :1] * proba[:, 1:])[:, :, None]
        elif self.is_pinned:
            shrunk = proba[:, None, 1:] / (1 + xp.sqrt(proba[:, None, :1]))
            gradients = moved_to(outputs, np.eye(self.n_outputs)) - shrunk
            factor = xp.sqrt(proba[:, 1:, None]) * gradients
        else:  # row c is sqrt(p_c) times the gradient of log p_c
            gradients = moved_to(outputs, np.eye(self.n_outputs)) - proba[:, None, :]
            factor = xp.sqrt(proba)[:, :, None] * gradients
        return self._in_outputs(factor, outputs[:, None, :])

    def entropy_and_gradient(self, outputs: Array) -> tuple[Array, Array]:
        log_proba = self._log_proba_at(outputs)
        proba = namespace(outputs).exp(log_proba)
        entropy = -row_sums(proba * log_proba)
        return entropy, self._in_outputs(-proba * (log_proba + entropy), outputs)

    def calibrated(self, held_out_score: Callable[["Categorical"], float]) -> "Categorical":
        # Where classes separate, the true posterior stops short at the boundary. A Gaussian
        # spreads over both sides of it, and makes the probabilities underconfident.
        if not self.calibrates or self.ignores_variance:
            return self
        # A uniform prior on the scale: each halving has to earn log(2) nats.
        best, best_score = self, -np.inf
        for scale in _COVARIANCE_SCALES[::-1]:  # the score has a single peak
            trial = replace(self, covariance_scale=scale)
            if (score := held_out_score(trial) + np.log(scale)) <= best_score:
                break
            best, best_score = trial, score
        return best

    def calibrated_if_separable(
        self, held_out_score: Callable[["Categorical"], float]
    ) -> "Categorical":
        """The posterior's mean then lies well beyond its mode, too."""
        own = self.calibrated(held_out_score)
        return own.under(
            fitted_calibration(
                lambda c: held_out_score(own.under(c)), "classes", np.inf, may_narrow=True
            )
        )

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        return np.asarray(np.vecdot(self.log_proba(fit.mean, fit.covariance), fit.targets.values))

    def log_proba(self, mean: Floats, covariance: Floats) -> Floats:
        """Return (n, n_classes) log probabilities, averaged over Gaussian logits."""
        if self.ignores_variance:
            return self.log_proba_given(mean)
        if self._is_softmax and self.n_outputs == 1:
            proba = self._of_one_logit(mean, covariance)
        elif self._is_softmax and self.covariance_scale * covariance.max() < _WIDEST_LOGIT**2:
            proba = self._of_mirrored_nodes(mean, covariance)
        else:
            at_nodes = self.proba_at_nodes(mean, covariance)
            proba = np.concatenate([p @ self.node_weights for p in at_nodes], dtype=float)
        if proba.all():
            return np.log(np.minimum(proba, 1.0))
        # Where a probability underflows, the mean logits still give its order of magnitude.
        log_proba = self.log_proba_given(mean)
        np.log(np.minimum(proba, 1.0), out=log_proba, where=proba > 0)
        return log_proba

    @property
    def _is_softmax(self) -> bool:
        return not self.is_normalized and (self.n_outputs == 1 or not self.is_pinned)

    def _of_mirrored_nodes(self, mean: Floats, covariance: Floats) -> Floats:
        """A node multiplies the classes' odds by some factors, and its mirror divides them."""
        odds, roots = np.exp(self.log_proba_given(mean)), self._roots(covariance)
        half, sums = self.nodes[: len(self.nodes) // 2].T.astype(float), np.zeros_like(odds)
        for rows in row_slices(len(mean), half.size, budget=2**15):
            factors = np.exp(roots[rows].reshape(-1, len(half)) @ half).reshape(-1, *half.shape)
            for own in (factors, 1 / factors):
                sums[rows] += (own @ (1 / (odds[rows, None] @ own)).mT)[..., 0]
        return np.asarray(odds * sums / len(self.nodes))

    def _of_one_logit(self, mean: Floats, covariance: Floats) -> Floats:
        """The nodes are evenly spaced, and a row with a small error bar needs few of them."""
        logits, stds = self._scaled(mean), np.sqrt(self.covariance_scale * covariance[:, 0])
        step, proba = self.nodes[1, 0] - self.nodes[0, 0], np.empty((len(mean), 2))
        halvings = np.log2(np.fmax(_WIDEST_STEP / step / np.maximum(stds[:, 0], 1), 1)).astype(int)
        with np.errstate(over="ignore", divide="ignore"):
            for each in set(halvings.tolist()):
                (own,), kept = (halvings == each).nonzero(), slice(None, None, 2**each)
                nodes, weights = self.nodes[kept, 0], self.node_weights[kept]
                weights = weights / weights.sum(dtype=float)
                for part in row_slices(len(own), len(nodes), budget=2**15):
                    odds = np.exp(logits[rows := own[part]] + stds[rows] * nodes)
                    proba[rows, 0] = 1 / (1 + odds) @ weights
                    proba[rows, 1] = 1 / (1 + 1 / odds) @ weights
        return proba

    def log_proba_given(self, outputs: Floats) -> Floats:
        return np.asarray(self._log_proba_at(self._scaled(outputs)))

    def proba_shifted(self, mean: Floats, shifts: Floats) -> Floats:
        """Return (n, n_classes, s) probabilities, for (n, m, s) deviations of the outputs."""
        return self._proba_of(self._scaled(mean)[..., None] + self.covariance_scale**0.5 * shifts)

    def proba_at_nodes(self, mean: Floats, covariance: Floats) -> Iterator[Floats]:
        """Yield (rows, n_classes, n_nodes) probabilities, a few rows at a time."""
        return (self._proba_of(outputs) for _, outputs in self._outputs_at_nodes(mean, covariance))

    def _roots(self, covariance: Floats) -> Floats:
        covariance = self.covariance_scale * covariance
        if self.n_outputs == 1:
            return np.sqrt(covariance)
        rounding = _ROUNDING * np.trace(covariance, axis1=1, axis2=2)[:, None, None]
        return np.linalg.cholesky(covariance + rounding * np.eye(self.n_outputs))

    def _outputs_at_nodes(self, mean: Floats, covariance: Floats) -> Iterator[tuple[slice, Floats]]:
        mean, roots = self._scaled(mean), self._roots(covariance)
        affine = np.concatenate([roots, mean[..., None]], axis=2).astype(self.nodes.dtype)
        nodes = np.vstack([self.nodes.T, np.ones(len(self.nodes), self.nodes.dtype)])
        for rows in row_slices(len(mean), self.nodes.size, budget=2**16):
            outputs = affine[rows].reshape(-1, len(nodes)) @ nodes
            yield rows, outputs.reshape(-1, self.n_outputs, len(self.nodes))

    def _scaled(self, mean: Floats) -> Floats:
        return self.logit_scale * mean

    def _proba_of(self, outputs: Floats) -> Floats:
        proba: Floats = self._below_peak(outputs)
        np.exp(proba, out=proba)
        proba /= proba.sum(axis=1, keepdims=True)
        return proba

    def _below_peak(self, outputs: Array) -> Array:
        """Return each class's logit less the largest.

        Classes are on axis -2, because reductions over a short last axis are far slower.
        """
        xp = namespace(outputs)
        logits = xp.asinh(outputs) if self.is_normalized else outputs
        if self.is_pinned or self.n_outputs == 1:
            logits = xp.concat([xp.zeros_like(logits[..., :1, :]), logits], axis=-2)
        return logits - xp.max(logits, axis=-2, keepdims=True)

    def _log_proba_at(self, outputs: Array) -> Array:
        xp, shifted = namespace(outputs), self._below_peak(outputs.T)
        return (shifted - xp.log(xp.sum(xp.exp(shifted), axis=0))).T

    def _in_outputs(self, in_logits: Array, outputs: Array) -> Array:
        """Apply the chain rule to derivatives that have a last axis of classes."""
        free = in_logits[..., -self.n_outputs :]
        return free * (1 + outputs * outputs) ** -0.5 if self.is_normalized else free
