"""Chains over the weights and the hyperparameters, which start at a minimum."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import Likelihood
from skbayesbp._core.slice_sampling import slice_step
from skbayesbp._inference.completed import energy_and_gradient
from skbayesbp._inference.hamiltonian import Metric, StepSize, trajectory
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.objective import Objective

_NEW_METRICS = (0.2, 0.4, 0.7)  # the shares of the warm-up after which the curvature is renewed
_STATES_PER_METRIC, _RESCALINGS = 4, 6


@dataclass(frozen=True)
class MCMC:
    """Hamiltonian Monte Carlo, in place of the Gaussian around the minimum.

    The chains start at that minimum, and take their metric from its curvature. Between their
    moves of the weights, they draw the prior's precisions and the likelihood's constants.

    Parameters
    ----------
    n_chains : int, default=2
        The number of chains. They run one after another.
    n_draws : int, default=200
        The draws that each chain keeps. A prediction evaluates the network at all of them.
    n_warmup : int, default=200
        The draws that come first in each chain, tune it, and are thrown away.
    max_steps : int, default=128
        The most gradients between two draws. Raise this if the chains mix badly: unlike
        `n_draws`, it does not make the model larger or its predictions slower.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inference import MCMC
    >>> model = BayesianMLPRegressor(inference=MCMC(max_steps=512))
    """

    n_chains: int = 2
    n_draws: int = 200
    n_warmup: int = 200
    max_steps: int = 128

    def __post_init__(self) -> None:
        for name, least in {"n_chains": 1, "n_draws": 8, "n_warmup": 10, "max_steps": 1}.items():
            check_scalar(getattr(self, name), name, Integral, min_val=least)


@dataclass(frozen=True)
class Chains:
    """The draws of each chain in turn."""

    weights: Floats  # (n_draws, k)
    constants: Floats  # (n_draws, q), of the likelihood
    level_variances: Floats  # (n_draws, n_columns), of the effects of each looked-up column


def run_chains(
    settings: MCMC, minimum: Minimum, random: np.random.Generator, monitor: Monitor
) -> Chains:
    network, draws = minimum.objective.network, []
    firsts = network.n_weights + np.cumsum([0, *network.n_levels])[:-1] * network.n_mean_outputs
    for number, own in enumerate(random.spawn(settings.n_chains), start=1):
        chain = _Chain(minimum, settings.max_steps, own, monitor)
        chain.warm_up(settings.n_warmup)
        chances = []
        for _ in range(settings.n_draws):
            chances.append(chain.move(chain.step_size.settled))
            precisions = chain.objective.prior.precision_diagonal(chain.weights)
            constants = chain.objective.likelihood.drawn_constants
            draws.append((chain.weights, constants, 1 / precisions[firsts]))
        monitor.say(
            f"Chain {number}: steps of {chain.step_size.settled:.3g}, "
            f"{np.mean(chances):.0%} of its moves accepted."
        )
    return Chains(*map(np.array, zip(*draws, strict=True)))


class _Chain:
    def __init__(
        self, start: Minimum, max_steps: int, random: np.random.Generator, monitor: Monitor
    ) -> None:
        self.objective, self.weights = start.objective, start.weights
        self.max_steps, self.random, self.monitor = max_steps, random, monitor
        self.metric = Metric.of(start.objective, [start.weights])
        self.step_size = StepSize(len(start.weights) ** -0.25)

    def warm_up(self, n_moves: int) -> None:
        """The directions that the data fix turn as a chain leaves the minimum. A curvature that
        is averaged over several states allows for that.
        """
        states, renewals = [], {round(share * n_moves) for share in _NEW_METRICS}
        for number in range(1, n_moves + 1):
            self.step_size.learn(self.move(self.step_size.trial))
            states.append(self.weights)
            if number in renewals:
                spaced = states[:: -max(len(states) // _STATES_PER_METRIC, 1)]
                self.metric = Metric.of(self.objective, spaced[:_STATES_PER_METRIC])
                self.step_size, states = StepSize(self.step_size.settled), []

    def move(self, step_size: float) -> float:
        """Move the weights and then the hyperparameters; return the first move's chance."""
        self.monitor.check_deadline()
        objective, random = self.objective, self.random
        end, chance = trajectory(
            objective, self.weights, self.metric, step_size, self.max_steps, random
        )
        if random.random() < chance:
            self.weights = end
        self.objective = replace(
            objective,
            prior=objective.prior.redrawn(self.weights, random),
            likelihood=_redrawn_likelihood(objective, self.weights, random),
        )
        self._rescale_groups()
        return chance

    def _rescale_groups(self) -> None:
        """Weights that the data leave free pin their precision down, unless they move with it."""

        def energy(objective: Objective, weights: Floats) -> float:
            # The weights' prior density cancels against the Jacobian of the move.
            of_weights = objective.prior.energy_and_gradient(weights)[0]
            return objective.cost(weights) - of_weights - objective.prior.log_hyperprior()

        present = energy(self.objective, self.weights)
        for _ in range(_RESCALINGS):
            if (proposal := self.objective.prior.rescaled(self.random)) is None:
                continue
            objective, weights = replace(self.objective, prior=proposal[0]), self.weights.copy()
            weights[-len(proposal[1]) :] *= proposal[1]
            with np.errstate(all="ignore"):  # a move that overflows is refused
                proposed = energy(objective, weights)
            if proposed < present + self.random.exponential():
                self.objective, self.weights, present = objective, weights, proposed


def _redrawn_likelihood(
    objective: Objective, weights: Floats, random: np.random.Generator
) -> Likelihood:
    likelihood = objective.likelihood
    if not len(constants := likelihood.drawn_constants):
        return likelihood
    passes = objective.outputs(weights)

    def log_density(trial: Floats) -> float:
        drawn = likelihood.given(trial)
        if (log_prior := drawn.log_prior_of_drawn()) == -np.inf:
            return log_prior
        return log_prior - sum(energy_and_gradient(drawn, *each)[0] for each in passes)

    width = 4 / np.sqrt(1 + objective.data.total_count)
    return likelihood.given(slice_step(log_density, constants, width, random))
