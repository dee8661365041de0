"""The stages of one fit: train, move on to any harder noise or prior, prune, and take curvature."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from skbayesbp._core.backend import Floats
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Dataset
from skbayesbp._core.interfaces import CollapseError, Prior
from skbayesbp._inference.evidence_loop import Outcome, Schedule, Training, finish, train
from skbayesbp._inference.exact import exact_curvature
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.noise_change import change_noise
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.pruning import Pruning
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._terms.networks import MLP


@dataclass(frozen=True)
class Result:
    training: Training  # the last stage's
    checkpoint: Checkpoint  # before any pruning or outputs for the noise
    collapsed_groups: list[str] = field(default_factory=list)
    curvature: Curvature | None = None  # of the posterior, if it is not that of training
    n_indefinite: int = 0  # directions of an exact Hessian
    terms_at_peak: dict[str, float] | None = None  # of the evidence, if the prior has left it

    @property
    def minimum(self) -> Minimum:
        return self.training.minimum

    def at(self, minimum: Minimum) -> "Result":
        return replace(self, training=replace(self.training, minimum=minimum))

    def evidence_terms(self) -> dict[str, float]:
        terms, own = (
            dict(self.terms_at_peak or self.minimum.evidence_terms()),
            self.minimum.curvature,
        )
        terms["posterior_volume"] += (
            own.log_determinant - (self.curvature or own).log_determinant
        ) / 2
        return terms


@dataclass(frozen=True)
class LaplaceInference:
    schedule: Schedule
    prior_for: Callable[[MLP], Prior]
    pruning: Pruning | None = None
    form: str = "gauss_newton"  # of the posterior's curvature, which training may not use

    def fit(self, objective: Objective, start: Floats) -> Result:
        """Train `objective`, whose network has no outputs for the noise yet."""
        schedule, warm_up = self.schedule, objective.likelihood.warm_up()
        first = replace(objective, likelihood=warm_up or objective.likelihood)
        training = train(first, start, replace(schedule, ends_rough=warm_up is not None))
        checkpoint = Checkpoint.of(training)
        collapsed: list[str] = []
        if warm_up is not None:
            training = change_noise(training, objective, start, schedule, self.prior_for)
            if not objective.likelihood.n_noise_outputs:
                checkpoint = Checkpoint.of(training)
        minimum = training.minimum
        if (prior := minimum.objective.prior.successor()) is not None:
            try:
                training = train(replace(minimum.objective, prior=prior), minimum.weights, schedule)
            except CollapseError as error:
                collapsed = error.args[0]
        del minimum
        if self.pruning is not None:
            training = self.pruning.apply(_exact(training, schedule.monitor), schedule)
        return Result(_exact(training, schedule.monitor), checkpoint, collapsed)

    def on_all_rows(self, result: Result, data: Dataset) -> Result:
        """Go on from a fit that held some rows out."""
        last, schedule = result.minimum, replace(self.schedule, tightens=False, is_near=True)
        training = train(replace(last.objective, data=data), last.weights, schedule, last.curvature)
        return replace(result, training=_exact(training, schedule.monitor))

    def with_posterior(self, result: Result) -> Result:
        """Take the curvature that was asked for."""
        schedule, minimum = self.schedule, result.minimum
        if schedule.monitor.is_stopped and result.training.outcome is not Outcome.OUT_OF_TIME:
            result = replace(result, training=replace(result.training, outcome=Outcome.STOPPED))
        if self.form != "exact":
            return replace(result, curvature=minimum.curvature_as(self.form))
        # Unlike the Fisher information, the Hessian is positive only very near a minimum.
        minimum = finish(minimum, replace(schedule, tol=schedule.tol / 1000))[0].exact()
        curvature, n_indefinite = exact_curvature(minimum.objective, minimum.weights)
        return replace(result.at(minimum), curvature=curvature, n_indefinite=n_indefinite)


def _exact(training: Training, monitor: Monitor) -> Training:
    """A fit that is out of time keeps its rough curvature, and leaves out only a few rows."""
    minimum = training.minimum
    monitor.expect(1 / minimum.examined_share - 1)
    if not monitor.is_late():
        return replace(training, minimum=minimum.exact())
    minimum.is_hurried = True
    return training
