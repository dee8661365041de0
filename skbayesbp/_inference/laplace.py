"""The stages of one fit: train, move on to any harder noise or prior, prune, and take curvature."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from skbayesbp._core.backend import Floats
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.interfaces import CollapseError, Prior
from skbayesbp._inference.evidence_loop import (
    Outcome,
    Schedule,
    Training,
    finish,
    on_all_rows,
    train,
)
from skbayesbp._inference.exact import exact_curvature
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.noise_change import change_noise
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.pruning import Pruning
from skbayesbp._inference.separable import loosened
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._terms.networks import MLP


@dataclass(frozen=True)
class Result:
    training: Training  # the last stage's
    curvature: Curvature  # of the posterior
    checkpoint: Checkpoint  # before any pruning or outputs for the noise
    collapsed_groups: list[str] = field(default_factory=list)
    n_indefinite: int = 0  # directions of an exact Hessian
    terms_at_peak: dict[str, float] | None = None  # of the evidence, if the prior has left it

    def evidence_terms(self) -> dict[str, float]:
        minimum = self.training.minimum
        terms = dict(self.terms_at_peak or minimum.evidence_terms())
        terms["posterior_volume"] += (
            minimum.curvature.log_determinant - self.curvature.log_determinant
        ) / 2
        return terms


@dataclass(frozen=True)
class LaplaceInference:
    schedule: Schedule
    prior_for: Callable[[MLP], Prior]
    pruning: Pruning | None = None
    form: str = "gauss_newton"  # of the posterior's curvature, which training may not use

    def fit(
        self,
        objective: Objective,
        start: Floats,
        monitor: Monitor,
        trained: Floats | None = None,
        judge: Callable[[Minimum], object] = id,
        tightening: Callable[[Minimum], float] = lambda minimum: 1.0,
    ) -> Result:
        """Train `objective`, whose network has no outputs for the noise yet.

        Given the `trained` share of each row, a fit goes through its stages on those, is shown to
        the `judge`, and goes on with them all. The last precisions get the factor of `tightening`.
        """
        all_rows = objective.data
        objective = replace(objective, check_deadline=monitor.check_deadline)
        if trained is not None:
            validation = all_rows.thinned(1 - trained) if needs_validation(objective) else None
            objective = replace(objective, data=all_rows.thinned(trained), validation=validation)
        schedule, warm_up = replace(self.schedule, monitor=monitor), objective.likelihood.warm_up()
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
            training = self.pruning.apply(_exact(training, monitor), schedule)
        if trained is not None:
            judge(_exact(loosened(training, schedule), monitor).minimum)
            training = on_all_rows(training, all_rows, schedule)
        training = _exact(training, monitor)
        if monitor.is_stopped and training.outcome is not Outcome.OUT_OF_TIME:
            training = replace(training, outcome=Outcome.STOPPED)
        minimum, factor = training.minimum, tightening(training.minimum)
        terms = minimum.evidence_terms() if minimum.objective.is_separable or factor > 1 else None
        if factor > 1:
            training = replace(
                training, minimum=retrained(minimum.objective, minimum.weights, schedule, factor)
            )
        training = _exact(loosened(training, schedule), monitor)
        if self.form != "exact":
            minimum = training.minimum
            curvature = minimum.curvature
            if minimum.objective.form != self.form:
                curvature = replace(minimum.objective, form=self.form).curvature(minimum.weights)
            return Result(training, curvature, checkpoint, collapsed, 0, terms)

        # Unlike the Fisher information, the Hessian is positive only very near a minimum.
        minimum = finish(training.minimum, replace(schedule, tol=schedule.tol / 1000))[0].exact()
        curvature, n_indefinite = exact_curvature(minimum.objective, minimum.weights)
        training = replace(training, minimum=minimum)
        return Result(training, curvature, checkpoint, collapsed, n_indefinite, terms)


def retrained(objective: Objective, start: Floats, schedule: Schedule, factor: float) -> Minimum:
    """Train with no search, under prior precisions that are so much higher beside the noise's."""
    objective = replace(
        objective, prior=objective.prior.sharpened(factor) or objective.prior, is_rough=True
    )
    return finish(Minimum(objective, start), schedule)[0].exact()


def needs_validation(objective: Objective) -> bool:
    """Whether no curvature can tell what a row has taught, so that the rounds would fit the noise.

    Hyperparameters that the user has fixed ask for the minimum itself, and get it.
    """
    is_blind = objective.misjudges_rows and not objective.needs_kernel
    return is_blind and objective.network.learns_features and objective.prior.has_free_scale


def _exact(training: Training, monitor: Monitor) -> Training:
    """A fit that is out of time keeps its rough curvature, and leaves out only a few rows."""
    minimum = training.minimum
    monitor.expect(1 / minimum.examined_share - 1)
    if not monitor.is_late():
        return replace(training, minimum=minimum.exact())
    (minimum := minimum.fit_to_predict()).is_hurried = True
    return replace(training, minimum=minimum)
