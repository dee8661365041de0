"""Search the hyperparameters in rounds of training, choose a round, and finish training it.

MacKay's updates ignore how the curvature follows the weights, so in a flexible network
they lean towards overfitting, and can walk far downhill in evidence. Runs of them therefore
alternate with runs that tighten the prior, each starting from the best round so far.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from itertools import cycle

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.interfaces import Prior
from skbayesbp._inference.minimum import Minimum, is_mild
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.optimiser import descend
from skbayesbp._inference.redrawing import with_fewer_completions
from skbayesbp._inference.signs import descend_within_signs
from skbayesbp._priors.effects import PriorWithEffects
from skbayesbp._solvers.effects import EffectsCurvature

NUMERICAL_FAILURES = (np.linalg.LinAlgError, FloatingPointError)

_STEPS_PER_ROUND, _STEPS_OF_EFFECTS = 50, 3
_FINAL_DESCENTS = 3  # that share one curvature, once the hyperparameters are fixed
_MOST_LOSS = 0.01  # in nats per row, that finishing a round may cost it
_HARMLESS_ROUNDING = 1e-3  # in the cost, as a share of the least gain that counts
_PATIENCE = 2  # rounds without a gain that end a run
_SETTLED_SPREAD = 0.02  # the step in the log variance of level effects
_TIGHTENING = 6.0  # per round, in the product of the layers' precisions
# The round of highest evidence often underfits. Leave-one-out errs the other way, so a
# network's rounds are scored by both.
_LOO_SHARE = 0.5
_PLENTY_PER_WEIGHT, _FEWEST_COUNTED, _COARSE_SHARE = 100, 300, 0.25
_COSTLY, _FEWEST_ROWS_TO_SHARE = 1e9, 10_000  # the first is rows times weights
# Scores this close differ by rounding alone, which must not decide between rounds.
_TIE = 1e-10


class Outcome(Enum):
    """Why training ended."""

    SETTLED = auto()
    STILL_IMPROVING = auto()
    LOST_PRECISION = auto()
    STOPPED = auto()  # by a callback
    OUT_OF_TIME = auto()


@dataclass(frozen=True)
class Round:
    """A record of one round. It holds no curvature, so a history stays small."""

    noise_variance: Floats  # of each target, as a mean over the rows
    precisions: list[float]  # of the prior's groups
    log_evidence: float
    mean_held_out_log_density: float
    effective_n_params: float
    score: float


def score_of(minimum: Minimum) -> float:
    """Return the evidence, with leave-one-out as a second opinion, in nats per row."""
    evidence = (minimum.log_evidence + minimum.log_hyperprior) / minimum.objective.total_count
    loo_share = _LOO_SHARE if minimum.objective.network.learns_features else 0.0
    return loo_share * minimum.mean_held_out_log_density + (1 - loo_share) * evidence


@dataclass(frozen=True)
class Schedule:
    max_rounds: int
    tol: float  # in nats per row
    # Whether a round works on a few of each row's completions. Its cost is that of all.
    redraw: bool = False
    monitor: Monitor = field(default_factory=Monitor)
    score: Callable[[Minimum], float] = score_of  # that rounds are chosen by
    movable: Floats | None = None  # 1 for each weight that may move, and 0 for the rest
    tightens: bool = True  # False if an earlier stage has already tried tighter priors
    is_near: bool = False  # whether it has already found a good start, for other rows
    ends_rough: bool = False  # whether another stage follows, and needs no exact curvature


@dataclass(frozen=True)
class Training:
    """The weights to keep, and how they were reached."""

    minimum: Minimum
    rounds: list[Round]
    chosen: int
    outcome: Outcome


def train(
    objective: Objective, weights: Floats, schedule: Schedule, curvature: Curvature | None = None
) -> Training:
    """Train from `weights`, until gains fall below the schedule's tolerance.

    The first descent may borrow a `curvature`. Raises one of `NUMERICAL_FAILURES` if not even the
    first round can be scored.
    """
    n_rows, network = len(objective.data), objective.network
    objective = replace(objective, is_rough=True)
    # With this many rows, the updates are sound, as they are for a linear model.
    is_plentiful = n_rows > _PLENTY_PER_WEIGHT * max(network.n_weights, _FEWEST_COUNTED)
    is_far = not schedule.is_near and objective.others is None
    is_costly = n_rows * network.n_weights > _COSTLY and n_rows > _FEWEST_ROWS_TO_SHARE
    if (is_plentiful or is_costly) and is_far and not network.has_convex_cost:
        # A share of the rows finds a good start.
        coarse = train(
            replace(objective, data=objective.data.head(_COARSE_SHARE)),
            weights,
            replace(schedule, ends_rough=True),
        )
        objective = replace(coarse.minimum.objective, data=objective.data)
        weights = coarse.minimum.weights
        del coarse
        schedule = replace(schedule, is_near=is_plentiful)
    search = _Search(Minimum(objective, weights, curvature), schedule)
    tightens = schedule.tightens and network.learns_features and not is_plentiful
    training = search.finished([None, _TIGHTENING] if tightens else [None])
    while tightens and objective.prior.has_free_scale and _is_flattered(training, schedule):
        search.best_score = -np.inf
        del training
        training = search.finished([_TIGHTENING])
    return training


def _is_flattered(training: Training, schedule: Schedule) -> bool:
    """Whether the chosen round owed its lead to stopping early, under a prior that is too weak."""
    chosen, minimum = training.rounds[training.chosen], training.minimum
    if training.outcome is not Outcome.SETTLED or len(training.rounds) == schedule.max_rounds:
        return False
    # The evidence is asked first, since a round's leave-one-out may be that of a sample.
    loss = (chosen.log_evidence - minimum.log_evidence) / minimum.objective.total_count
    return loss > _MOST_LOSS and chosen.score - schedule.score(minimum) > _MOST_LOSS


class _Search:
    """The rounds played so far, and the best of them."""

    def __init__(self, start: Minimum, schedule: Schedule) -> None:
        self.best = start
        self.schedule = schedule
        self.rounds: list[Round] = []
        self.chosen, self.best_score = 0, -np.inf

    def finished(self, moves: list[float | None]) -> Training:
        """A move is a factor to tighten by, or None for MacKay's update."""
        try:
            outcome = self._run(moves)
        except NUMERICAL_FAILURES:
            if not self.rounds:
                raise
            outcome = Outcome.LOST_PRECISION
        minimum, final_outcome = finish(self.best, self.schedule)
        if outcome is Outcome.SETTLED or final_outcome is Outcome.OUT_OF_TIME:
            outcome = final_outcome
        return Training(minimum, self.rounds, self.chosen, outcome)

    def _run(self, moves: list[float | None]) -> Outcome:
        """Play until no kind of move gains `tol` on the best round."""
        max_rounds, tol = self.schedule.max_rounds, self.schedule.tol
        if not self.rounds:
            self._play(self.best, self.best.objective)
        next_moves, exhausted_moves = cycle(moves), 0
        first_tightened, is_cheap = max_rounds, self.best.objective.network.has_convex_cost
        patience = 1 if self.schedule.is_near and not is_cheap else _PATIENCE
        while exhausted_moves < len(moves):
            tightening, latest, idle_rounds = next(next_moves), self.best, 0
            if tightening is not None:
                first_tightened = min(first_tightened, len(self.rounds))
            while idle_rounds < patience:
                if self.schedule.monitor.is_stopped:
                    return Outcome.STOPPED
                if len(self.rounds) == max_rounds:
                    return Outcome.STILL_IMPROVING
                before = latest.objective.prior
                latest, gain = self._play(latest, latest.next_objective(tightening))
                # The evidence is flat in the spread of small groups, which is worth knowing itself.
                idle_rounds += not (gain > 0 and _has_spread_moved(before, latest.objective.prior))
                if gain > tol:
                    idle_rounds = exhausted_moves = 0
                elif gain < -tol and (tightening is None or self.chosen >= first_tightened):
                    # A run that heads downhill keeps going. Only the first tightening may have
                    # to cross a dip, to leave a minimum that fits the noise.
                    break
            exhausted_moves += 1
        return Outcome.SETTLED

    def _play(self, start: Minimum, objective: Objective) -> tuple[Minimum, float]:
        """Train one round; return its minimum, and its score's lead over the best before it."""
        self.schedule.monitor.begin_round()
        minimum, _ = _improve(start, objective, self.schedule, self._least_step_gain(objective))
        record = _record(minimum, self.schedule.score(minimum))
        gain = record.score - self.best_score
        if gain > -_TIE:
            self.best, self.best_score, self.chosen = minimum, record.score, len(self.rounds)
        self.rounds.append(record)
        self.schedule.monitor.end_round(len(self.rounds), minimum)
        return minimum, gain

    def _least_step_gain(self, objective: Objective) -> float:
        """Small steps matter on the plateau at the start, and wherever they can lower the noise."""
        is_numeric = not objective.likelihood.is_categorical
        is_careful = is_numeric or objective.network.has_convex_cost or not self.rounds
        return 1e-5 if is_careful else float(np.clip(self.schedule.tol / 5, 1e-5, 1e-3))


def _has_spread_moved(old: Prior, new: Prior) -> bool:
    if not (isinstance(old, PriorWithEffects) and isinstance(new, PriorWithEffects)):
        return False
    return bool(
        np.abs(np.log(new.effects.precision / old.effects.precision)).max() > _SETTLED_SPREAD
    )


def _improve(
    start: Minimum, objective: Objective, schedule: Schedule, ftol: float, n_descents: int = 1
) -> tuple[Minimum, float]:
    """Train under `objective`; return the result, and the nats that the last descent gained."""
    is_convex = objective.network.has_convex_cost  # then it is cheap to use all the completions
    data = start.data_to_descend_on(redraw=(redraw := schedule.redraw and not is_convex))
    is_whole, objective = (
        data is objective.data,
        replace(objective, data=start.blurred(objective.data)),
    )
    data = objective.data if is_whole else start.blurred(data)
    trained, curvature = replace(objective, data=data), start.quick_curvature
    least_gain = schedule.tol * objective.total_count
    if (
        objective.may_round
        and trained.rounding_error(start.weights) < _HARMLESS_ROUNDING * least_gain
    ):
        trained = replace(objective, data=data.rounded)

    weights, is_free = start.weights, objective.network.directions is None
    lower = descend if is_free else partial(descend_within_signs, objective)
    for _ in range(n_descents):
        before = weights
        weights, gain = lower(
            trained,
            before,
            curvature,
            _STEPS_PER_ROUND,
            ftol,
            schedule.movable,
            schedule.monitor.is_late,
        )
        if data is not objective.data and n_descents > 1:  # a round has no use for its gain
            gain = objective.cost(before) - objective.cost(weights)
        if gain <= least_gain:
            break
    if isinstance(curvature, EffectsCurvature) and not is_convex:
        # L-BFGS moves at the pace of the hidden units. Effects that lagged behind would seem
        # small, and their prior would tighten.
        only_effects = np.pad(
            np.ones(objective.network.n_effects), (objective.network.n_weights, 0)
        )
        given_layers = replace(curvature, coupling=None)
        weights, _ = descend(trained, weights, given_layers, _STEPS_OF_EFFECTS, ftol, only_effects)
    if schedule.movable is None:
        objective, weights = objective.stretched(weights)
    outputs = objective.outputs(weights)
    if not is_convex:
        objective = objective.sharpened(objective.best_sharpening(weights, outputs))
    is_last = n_descents > 1 and gain <= least_gain and not schedule.ends_rough
    objective = replace(
        objective,
        is_rough=not is_last or schedule.monitor.is_late(),
        is_mild=is_mild(objective, weights, curvature),
    )
    redrawn = with_fewer_completions(objective, outputs) if redraw and objective.is_rough else None
    minimum = Minimum(objective, weights, None, objective.cost(weights, outputs), redrawn)
    if objective.likelihood.is_integrated:
        minimum = Minimum(replace(objective, likelihood=minimum.next_likelihood()), weights)
    return minimum, gain


def _record(minimum: Minimum, score: float) -> Round:
    if not np.isfinite(score):
        raise FloatingPointError("the evidence is not finite")
    return Round(
        minimum.mean_noise_variance(),
        list(minimum.objective.prior.group_precisions(minimum.weights).values()),
        minimum.log_evidence,
        minimum.mean_held_out_log_density,
        minimum.effective_n_params,
        score,
    )


def finish(minimum: Minimum, schedule: Schedule) -> tuple[Minimum, Outcome]:
    """Train on with the hyperparameters fixed, until a pass gains less than the tolerance."""
    for _ in range(schedule.max_rounds):
        if schedule.monitor.is_late():
            return minimum, Outcome.OUT_OF_TIME
        try:
            minimum, gain = _improve(minimum, minimum.objective, schedule, 1e-9, _FINAL_DESCENTS)
        except NUMERICAL_FAILURES:
            return minimum, Outcome.LOST_PRECISION
        if gain <= schedule.tol * minimum.objective.total_count:
            return minimum, Outcome.SETTLED
    return minimum, Outcome.STILL_IMPROVING


def retrained(
    objective: Objective,
    start: Floats,
    schedule: Schedule,
    factor: float = 1.0,
    curvature: Curvature | None = None,
) -> Minimum:
    """Train with no search, under prior precisions that are so much higher beside the noise's."""
    prior = objective.prior.sharpened(factor) or objective.prior
    first = Minimum(replace(objective, prior=prior, is_rough=True), start, curvature)
    return finish(first, schedule)[0].exact()
