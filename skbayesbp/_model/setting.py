"""A network's rows, prior and targets, and the model and figures that a minimum makes of them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skbayesbp._core.backend import Floats, Integers, has_true_single, moved_to, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Dataset
from skbayesbp._core.interfaces import Prior
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._inference.few_rows import own_calibration, shortfall
from skbayesbp._inference.laplace import Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.watching import best_calibration
from skbayesbp._inputs.folds import held_out_share
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._model import report
from skbayesbp._model.architectures import Structure
from skbayesbp._model.fit_check import MOST_CHECKED_ROWS, FitCheck
from skbayesbp._model.fitted import Fit, FittedModel, Predictor, RowScores
from skbayesbp._model.importances import MOST_ROWS, importances
from skbayesbp._model.specification import Specification
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._priors.effects import PriorWithEffects
from skbayesbp._solvers.effects import EffectsCurvature
from skbayesbp._targets.base import EncodedTargets
from skbayesbp._terms.networks import MLP


@dataclass(frozen=True)
class Setting:
    specification: Specification
    inputs: InputPipeline
    targets: EncodedTargets
    data: Dataset  # encoded, and not yet expanded in any basis
    order: Integers  # of the merged rows in it
    structure: Structure

    @property
    def data_on_device(self) -> Dataset:
        return self.structure.data.map(partial(moved_to, self.specification.reference))

    @property
    def may_round(self) -> bool:
        is_convex = self.structure.network.has_convex_cost  # and so solved to the last digit
        return not is_convex and has_true_single(self.specification.reference)

    def prior_for(self, network: MLP) -> Prior:
        asked, inputs, layout = self.specification, self.inputs, self.structure.inputs
        of_layers = partial(asked.prior._start, network.layout(layout), asked.prior_strength_init)
        if not inputs.n_levels:
            return of_layers(asked.prior_precision)
        sizes = {f"{layout.column_names[j]} levels": n for j, n in inputs.encoding.lookups.items()}
        if groups := inputs.groups:
            terms = groups.terms(inputs.encoding.layout().names)
            sizes |= {name: n * groups.n_effects for name, n in terms.items()}
        sizes = {name: n * network.n_mean_outputs for name, n in sizes.items()}
        return PriorWithEffects.start(of_layers, sizes, asked.prior_precision, network.n_weights)

    def watched(self, monitor: Monitor) -> Monitor:
        """Return the monitor that knows the user's units."""
        shift = float(np.average(self._log_jacobians, weights=self._merged.counts))
        return replace(
            monitor,
            snapshot=lambda at: self.predictor_at(at.fit_to_predict()),
            mean_log_jacobian=shift,
        )

    def predictor_at(self, minimum: Minimum, curvature: Curvature | None = None) -> Predictor:
        on_host = (curvature or minimum.curvature).map(to_numpy).without_rows()
        trained, design = minimum.objective.network, self.structure.design
        if isinstance(on_host, EffectsCurvature):
            on_host = on_host.uncoupled_at(
                self._rows_per_level(trained).repeat(trained.n_mean_outputs) == 1
            )
        posterior = GaussianPosterior(trained, minimum.weights, on_host, design)
        likelihood, calibration = minimum.predictive_likelihood.refined(), self.calibration(minimum)
        if self._is_scalable:
            calibration = calibration.then(shortfall(minimum))
        return Predictor(self.inputs, posterior, likelihood, self.targets.target, calibration)

    def _rows_per_level(self, network: MLP) -> Integers:
        chunks = self.data.chunks(self.data.first_input.shape[1])
        slots = np.concatenate([network.lookup(c.inputs[:: c.n_completions]).slots for c in chunks])
        return np.bincount(slots[slots >= 0], minlength=sum(network.n_levels))

    def calibration(self, minimum: Minimum) -> Calibration:
        """Return what the covariances of the minimum's own rows call for."""
        objective, rescorer = minimum.objective, self.targets.rescorer
        if not self._is_scalable or rescorer is None:
            return UNCALIBRATED
        if not objective.watched:
            return own_calibration(minimum)
        rows = np.flatnonzero(counts := objective.watched_counts(objective.data))
        held_out = rescorer(
            minimum.held_out(rows, np.ones(len(rows))), minimum.predictive_likelihood
        )
        return best_calibration(
            lambda trial: float(counts[rows] @ held_out.log_densities(trial).sum(axis=1))
        )

    @property
    def _is_scalable(self) -> bool:
        return self.targets.numbers is not None and self.targets.rescorer is not None

    def reported(self, result: Result, form: str, monitor: Monitor) -> Fit:
        minimum, target, merged = result.training.minimum, self.targets.target, self._merged
        objective = minimum.objective
        warnings = report.concerns(result, self.specification.schedule)
        model = FittedModel(
            **vars(self.predictor_at(minimum, result.curvature)),
            scores=RowScores(
                merged.spread(minimum.held_out_log_density + self._log_jacobians),
                merged.shares(),
                self.specification.prior.is_normalized,
                self._checked(minimum),
            ),
            checkpoint=result.checkpoint,
            prior_precision=objective.prior.precision_diagonal(minimum.weights),
            n_distinct_rows=len(merged.index),
            n_rounds=monitor.n_rounds,
            other_count=objective.others.total_count if objective.others else 0.0,
            concerns=warnings + target.caveats(minimum),
        )
        figures = {
            "curvature": form,
            "feature_importances": importances(model, *self.data.sample(MOST_ROWS)),
            "group_stds": report.of_groups(model),
            **report.of_weights(model.posterior, self.structure),
            **report.of_training(
                result, target, merged, self._log_jacobians, self.targets.log_cells
            ),
        }
        if "noise_std" in figures:
            figures["noise_std"] *= model.calibration.noise_scale
        monitor.say(f"Kept round {result.training.chosen + 1}, and finished training its weights.")
        return Fit(model, figures, warnings, None)

    @property
    def _merged(self) -> MergedRows:
        return self.targets.merged.reordered(self.order)

    @property
    def _log_jacobians(self) -> Floats:
        return self.targets.row_log_jacobians[self.order]

    def _checked(self, minimum: Minimum) -> FitCheck | None:
        if self.targets.numbers is None:
            return None
        rows = np.flatnonzero((self.order < MOST_CHECKED_ROWS) & minimum.is_scored)  # as if random
        shares = np.full(len(rows), held_out_share(self.targets.merged.counts))
        blocks = minimum.held_out(rows, shares)
        return FitCheck.of(self.targets, minimum.predictive_likelihood, self.order[rows], blocks)
