"""A network's rows, prior and targets, and the model and figures that a minimum makes of them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skbayesbp._core.backend import Floats, Integers, has_true_single, moved_to, to_numpy
from skbayesbp._core.curvature import Curvature
from skbayesbp._core.data import Dataset
from skbayesbp._core.interfaces import Prior
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._families.targets import EncodedTargets
from skbayesbp._inference.few_rows import layerwise_correction, own_calibration
from skbayesbp._inference.laplace import Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.sandwich import score_root
from skbayesbp._inputs.folds import held_out_share
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._model import report
from skbayesbp._model.architectures import Structure
from skbayesbp._model.fit_check import MOST_CHECKED_ROWS, FitCheck
from skbayesbp._model.fitted import Fit, FittedModel, Predictor, RowScores
from skbayesbp._model.importances import MOST_ROWS, importances
from skbayesbp._model.skill import Skill
from skbayesbp._model.specification import Specification
from skbayesbp._model.validation import Unseen
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._priors.effects import PriorWithEffects
from skbayesbp._solvers.compacting import shortened_if_large
from skbayesbp._solvers.effects import EffectsCurvature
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
        terms, n_effects = inputs.level_terms, np.array(inputs.n_levels) * network.n_mean_outputs
        totals = np.bincount(np.arange(len(terms)).repeat([*terms.values()]), n_effects)
        sizes = dict(zip(terms, totals.astype(int).tolist(), strict=True))
        given = of_layers, sizes, asked.prior_precision, network.n_weights
        return PriorWithEffects.start(*given, has_groups=inputs.groups is not None)

    def in_users_units(self, monitor: Monitor, form: str) -> Monitor:
        shift = float(np.average(self._log_jacobians, weights=self._merged.counts))
        return replace(
            monitor,
            snapshot=lambda at: self.predictor_at(at, at.curvature_as(form)),
            mean_log_jacobian=shift,
        )

    def predictor_at(self, minimum: Minimum, curvature: Curvature | None = None) -> Predictor:
        on_host = shortened_if_large((curvature or minimum.curvature).map(to_numpy).without_rows())
        trained, design = minimum.objective.network, self.structure.design
        if isinstance(on_host, EffectsCurvature):
            on_host = on_host.uncoupled_at(
                self._rows_per_level(trained).repeat(trained.n_mean_outputs) == 1
            )
        posterior = GaussianPosterior(trained, minimum.weights, on_host, design)
        likelihood = minimum.predictive_likelihood.refined()
        return Predictor(self.inputs, posterior, likelihood, self.targets.target, UNCALIBRATED)

    def _rows_per_level(self, network: MLP) -> Integers:
        chunks = self.data.chunks(self.data.first_input.shape[1])
        slots = np.concatenate([network.lookup(c.inputs[:: c.n_completions]).slots for c in chunks])
        return np.bincount(slots[slots >= 0], minlength=sum(network.n_levels))

    def calibration(self, minimum: Minimum) -> Calibration:
        """Return what the covariances of the minimum's own rows call for."""
        return own_calibration(minimum) if self._has_noise_level else UNCALIBRATED

    @property
    def _has_noise_level(self) -> bool:
        is_additive = isinstance(self.targets.likelihood, NoiseLikelihood)
        return is_additive and self.targets.calibration_kind == "reals"

    def reported(
        self, result: Result, form: str, monitor: Monitor, checked: Calibration = UNCALIBRATED
    ) -> Fit:
        """`checked` is what held-out rows called for."""
        minimum, target, merged = result.training.minimum, self.targets.target, self._merged
        objective = minimum.objective
        warnings = report.concerns(result, self.specification.schedule)
        calibration = self.calibration(minimum).then(checked)
        if self._has_noise_level:
            calibration = calibration.then(layerwise_correction(minimum, form))
        predictor = replace(self.predictor_at(minimum, result.curvature), calibration=calibration)
        squares = self.targets.squared_shares
        model = FittedModel(
            **vars(predictor),
            scores=RowScores(
                merged.spread(minimum.held_out_log_density + self._log_jacobians),
                merged.shares(),
                self.specification.prior.is_normalized,
                *self._checked(minimum, calibration),
            ),
            checkpoint=result.checkpoint,
            prior_precision=objective.prior.precision_diagonal(minimum.weights),
            n_distinct_rows=len(merged.index),
            n_rounds=monitor.n_rounds,
            other_count=objective.others.total_count if objective.others else 0.0,
            score_root=None if squares is None else score_root(minimum, squares[self.order]),
            concerns=warnings
            + target.caveats(
                objective.likelihood,
                minimum.output_moments(),
                minimum.effective_n_params / objective.data.total_count,
            ),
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

    def _checked(
        self, minimum: Minimum, calibration: Calibration
    ) -> tuple[FitCheck | None, Skill | None]:
        rows = np.flatnonzero((self.order < MOST_CHECKED_ROWS) & minimum.is_scored)  # as if random
        shares = np.full(len(rows), held_out_share(self.targets.merged.counts))
        blocks = minimum.held_out(rows, shares)
        unseen = Unseen.of(self.targets, self.order[rows], minimum.predictive_likelihood, blocks)

        def inputs() -> Floats:
            chunks = self.data.chunks(self.data.first_input.shape[1])
            parts, start = [], 0
            for own in (to_numpy(chunk.inputs[:: chunk.n_completions]) for chunk in chunks):
                parts.append(own[rows[(start <= rows) & (rows < start + len(own))] - start])
                start += len(own)
            return np.concatenate(parts)

        skill = Skill.of(replace(unseen, calibration=calibration), self.inputs.encoding, inputs)
        return FitCheck.of(unseen, self.targets.support), skill
