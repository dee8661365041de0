"""Class labels: a logistic function of one logit, or a softmax of one logit per class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special, stats

from skbayesbp._backend import Array, Floats, moved_to, namespace, row_sums
from skbayesbp._data import Targets, row_slices
from skbayesbp._interfaces import Likelihood, OutputMoments

_COVARIANCE_SCALES = (1.0, 0.5, 0.25, 0.125, 0.0625)


@dataclass(frozen=True)
class Categorical:
    """Targets are one-hot rows. With two classes, the first one's logit is pinned at 0.

    With more, each class keeps a logit, so that the prior treats them all alike.

    Parameters
    ----------
    nodes : ndarray of shape (n_nodes, n_outputs)
        Points that stand for a standard normal in averages over the posterior. They are
        fixed, so that a row's probabilities do not depend on its batch.
    node_weights : ndarray of shape (n_nodes,)
        Their weights, which sum to one.
    covariance_scale : float
        What the logits' covariance is multiplied by in those averages.
    calibrates : bool
        Whether `calibrated` may change `covariance_scale`.
    """

    nodes: Floats
    node_weights: Floats
    covariance_scale: float = 1.0
    calibrates: bool = False

    @classmethod
    def for_classes(cls, n_classes: int, covariance_scale: float | None = 1.0) -> "Categorical":
        """Build the likelihood, with few enough nodes to score every round of training.

        A `covariance_scale` of None is set by leave-one-out.
        """
        rule = _normal_rule(1 if n_classes == 2 else n_classes, fine=False)
        return cls(*rule, covariance_scale or 1.0, calibrates=covariance_scale is None)

    def refined(self) -> "Categorical":
        """Return the same likelihood with enough nodes to predict with."""
        nodes, node_weights = _normal_rule(self.n_outputs, fine=True)
        return replace(self, nodes=nodes, node_weights=node_weights)

    @property
    def n_outputs(self) -> int:
        return int(self.nodes.shape[1])

    def energy_and_gradient(self, outputs: Array, targets: Targets) -> tuple[Array, Array]:
        log_proba = _log_softmax(outputs.T).T
        gradient = namespace(outputs).exp(log_proba) - targets.values
        return -row_sums(targets.values * log_proba), gradient[:, -self.n_outputs :]

    def fisher_factor(self, outputs: Array, targets: Targets) -> Array:
        xp = namespace(outputs)
        proba = xp.exp(_log_softmax(outputs.T).T)
        if self.n_outputs == 1:
            return xp.sqrt(proba[:, :1] * proba[:, 1:])[:, :, None]
        # Row c is sqrt(p_c) times the gradient of log p_c.
        gradients = moved_to(outputs, np.eye(self.n_outputs)) - proba[:, None, :]
        return xp.sqrt(proba)[:, :, None] * gradients

    def updated(self, fit: OutputMoments) -> "Categorical":
        return self

    def sharpened(self, factor: float, targets: Targets) -> None:
        return None

    def log_hyperprior(self) -> float:
        return 0.0

    def log_hyperparameter_volume(self, fit: OutputMoments) -> float:
        return 0.0

    def calibrated(self, held_out_score: Callable[[Likelihood], float]) -> "Categorical":
        # Where classes separate, the true posterior stops short at the boundary. A Gaussian
        # spreads over both sides of it, and makes the probabilities underconfident.
        if not self.calibrates:
            return self
        # A uniform prior on the scale: each halving has to earn log(2) nats.
        return max(
            (replace(self, covariance_scale=scale) for scale in _COVARIANCE_SCALES),
            key=lambda each: held_out_score(each) + np.log(each.covariance_scale),
        )

    def log_predictive_density(self, fit: OutputMoments) -> Floats:
        return np.asarray(np.vecdot(self.log_proba(fit.mean, fit.covariance), fit.targets.values))

    def log_proba(self, mean: Floats, covariance: Floats) -> Floats:
        """Return (n, n_classes) log probabilities, averaged over Gaussian logits."""
        proba = np.concatenate(
            [p @ self.node_weights for p in self.proba_at_nodes(mean, covariance)]
        )
        # Where a probability underflows, the mean logits still give its order of magnitude.
        log_proba: Floats = _log_softmax(mean.T).T
        np.log(np.minimum(proba, 1.0), out=log_proba, where=proba > 0)
        return log_proba

    def proba_at_nodes(self, mean: Floats, covariance: Floats) -> Iterator[Floats]:
        """Yield (rows, n_classes, n_nodes) probabilities, a few rows at a time."""
        for rows in row_slices(len(mean), self.nodes.size, budget=2**15):
            scaled = self.covariance_scale * covariance[rows]
            rounding = 1e-13 * np.trace(scaled, axis1=1, axis2=2)[:, None, None]
            root = np.linalg.cholesky(scaled + rounding * np.eye(self.n_outputs))
            proba = np.exp(_below_peak(mean[rows, :, None] + root @ self.nodes.T))
            yield proba / proba.sum(axis=1, keepdims=True)


def _normal_rule(n_dimensions: int, *, fine: bool) -> tuple[Floats, Floats]:
    """Return the trapezoid rule in one dimension, and mirrored Sobol points in several."""
    if n_dimensions == 1:
        nodes = np.linspace(-6, 6, 257 if fine else 33)
        return nodes[:, None], special.softmax(-(nodes**2) / 2)
    half = special.ndtri(stats.qmc.Sobol(n_dimensions, rng=0).random(1024 if fine else 64))
    return np.vstack([half, -half]), np.full(2 * len(half), 0.5 / len(half))


def _below_peak(logits: Array) -> Array:
    """Return each class's logit less the largest.

    Classes are on axis -2, because reductions over a short last axis are far slower.
    """
    xp = namespace(logits)
    if logits.shape[-2] == 1:
        logits = xp.concat([xp.zeros_like(logits), logits], axis=-2)
    return logits - xp.max(logits, axis=-2, keepdims=True)


def _log_softmax(logits: Array) -> Array:
    xp = namespace(logits)
    shifted = _below_peak(logits)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-2, keepdims=True))
