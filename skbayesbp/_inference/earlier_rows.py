"""Rows that are gone, as the Gaussian that they added to a posterior.

That Gaussian is about functions: those of the network as it was linearised then. Read as one about
weights, it would hold the network to its first, poor features, since weights that move far no
longer do what their linearisation says. So new weights are scored by the step that brings the old
linearisation closest to their function, at some stand-in inputs.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.row_fits import log_densities
from skbayesbp._posteriors.gaussian import GaussianPosterior

# What an earlier row tells of each of the likelihood's constants. It told 0.5 of a Gaussian's log
# variance, but the model was poorer then.
_INFORMATION_PER_ROW = 0.1
_LARGEST_STEP = 5.0
_STAND_INS_PER_WEIGHT, _MOST_STAND_INS = 5, 4000  # counted once for each output
_WEIGHT_OF_STAND_INS = 1e4  # over that of the earlier rows, which decide where they say nothing
_MOST_PULL = 3.0  # in standard deviations; any more is due to unfinished training


@dataclass(frozen=True)
class _Bend:
    """How far a network's function lies from its linearisation, as a step in the latter."""

    inputs: Floats
    outputs: Floats  # flat, at the centre
    jacobian: Floats
    inverse: Floats  # takes outputs to steps

    @classmethod
    def of(cls, posterior: GaussianPosterior, inputs: Floats, precision: Floats) -> "_Bend":
        """`precision` is the posterior's."""
        forward = posterior.network.forward(posterior.weights, inputs)
        variances = 1 / np.diag(precision)
        gram = (jacobian := forward.jacobian().dense()).T @ jacobian
        weight = _WEIGHT_OF_STAND_INS * len(gram) / (np.diag(gram) @ variances)
        inverse = linalg.cho_solve(linalg.cho_factor(gram + precision / weight), jacobian.T)
        return cls(inputs, forward.outputs.ravel(), jacobian, inverse)


@dataclass(frozen=True)
class EarlierRows:
    """`OtherRows` whose cost is a quadratic about `centre`. It leaves the prior free to move."""

    total_count: float
    centre: Floats
    cost: float
    gradient: Floats
    explained_gradient: Floats  # the part of it that rows with this information can have given
    root: Floats  # R, with R'R that information
    constants: Floats  # of the likelihood
    bend: _Bend | None

    is_summary = True

    @classmethod
    def of(
        cls,
        posterior: GaussianPosterior,
        prior_precision: Floats,
        likelihood: Likelihood,
        total_count: float,
        cost: float,
        examples: Floats,
    ) -> "EarlierRows":
        """Divide the Gaussian prior out of the posterior. `examples` are inputs like the rows'."""
        scales, weights = np.sqrt(prior_precision), posterior.weights
        whitened = linalg.inv(posterior.curvature.project(np.diag(scales)))
        sizes, axes = np.linalg.eigh(whitened.T @ whitened)
        lengths = np.sqrt(np.maximum(sizes - 1, 0))
        root, gradient = (axes * lengths).T * scales, -prior_precision * weights
        pulls = (gradient / scales @ axes).clip(-_MOST_PULL * lengths, _MOST_PULL * lengths)
        network, bend = posterior.network, None
        if network.has_hidden_layers:
            size = min(_STAND_INS_PER_WEIGHT * len(weights), _MOST_STAND_INS) // network.n_outputs
            precision = root.T @ root + np.diag(prior_precision)
            bend = _Bend.of(posterior, _stand_ins(examples, size + 1), precision)
        explained, constants = scales * (axes @ pulls), likelihood.drawn_constants
        return cls(total_count, weights, cost, gradient, explained, root, constants, bend)

    def cost_and_gradient(self, objective: Objective, weights: Floats) -> tuple[float, Floats]:
        step, bend = weights - self.centre, self.bend
        if bend is None:
            scores = self.root @ step
            cost = step @ self.gradient + scores @ scores / 2
            return self.cost + float(cost), self.gradient + scores @ self.root
        forward = objective.network.forward(weights, bend.inputs)
        extra = bend.inverse @ (forward.outputs.ravel() - bend.outputs - bend.jacobian @ step)
        scores = self.root @ (step + extra)
        cost = step @ self.gradient + extra @ self.explained_gradient + scores @ scores / 2
        in_outputs = (self.explained_gradient + (pull := scores @ self.root)) @ bend.inverse
        gradient = forward.weight_gradient(in_outputs.reshape(forward.outputs.shape))
        return self.cost + float(cost), gradient + self.gradient + pull - in_outputs @ bend.jacobian

    def information(self, objective: Objective, weights: Floats, at_hand: Array) -> Array:
        root, bend = self.root, self.bend
        if bend is not None:
            change = (
                objective.network.forward(weights, bend.inputs).jacobian().dense() - bend.jacobian
            )
            root = root + root @ (bend.inverse @ change)
        return root.T @ root

    def next_likelihood(self, minimum: Minimum) -> Likelihood:
        """Weigh how well constants predict the new rows, each left out, against the last ones."""
        likelihood = minimum.objective.likelihood
        counts = np.concatenate([fit.targets.counts[:, 0] for fit in minimum.fits])
        if not len(self.constants):
            return likelihood
        blocks = [fit.without(1.0) for fit in minimum.fits]
        precision = self.total_count * _INFORMATION_PER_ROW

        def cost(step: Floats) -> float:
            logs = log_densities(likelihood.given(self.constants + step), blocks)
            return float((precision * step @ step / 2 - counts @ logs) / (precision + counts.sum()))

        bounds = [(-_LARGEST_STEP, _LARGEST_STEP)] * len(self.constants)
        step = optimize.minimize(cost, 0 * self.constants, method="L-BFGS-B", bounds=bounds).x
        trial = likelihood.given(self.constants + step)
        return trial if np.isfinite(trial.log_prior_of_drawn()) else likelihood


def _stand_ins(examples: Floats, size: int) -> Floats:
    """Blur the examples, most of them a little, and keep their mean and their covariance."""
    random, mean = np.random.default_rng(0), examples.mean(axis=0)
    first, second = examples[random.integers(len(examples), size=(2, size))]
    blurs = random.random((size, 1)) ** 2 * (np.arange(size) >= len(examples))[:, None]
    own = np.resize(examples, (size, examples.shape[1])) - mean
    return np.asarray(mean + np.sqrt(1 - blurs**2) * own + blurs * (first - second) / 2**0.5)
