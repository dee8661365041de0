"""What kernels and wide networks share: their rows, one completion each, and their reports."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.memory import require_memory
from skbayesbp._families.base import NumericTarget
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._families.categorical import Categorical
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._model.fit_check import FitCheck
from skbayesbp._model.fitted import Fit, Predictor, RowScores, ScoredModel
from skbayesbp._model.importances import MOST_ROWS, importances
from skbayesbp._model.report import of_groups, of_noise
from skbayesbp._model.skill import Skill
from skbayesbp._model.validation import HeldOutRows, Unseen, Validation
from skbayesbp._posteriors.base import Posterior


@dataclass(frozen=True)
class FilledRows:
    pipeline: InputPipeline
    inputs: Floats  # of each merged row
    validation: Validation

    @classmethod
    def of(
        cls, pipeline: InputPipeline, table: TrainingTable, validation: Validation
    ) -> "FilledRows":
        merged, encoding = validation.targets.merged, pipeline.encoding
        require_memory(
            3 * len(merged.index) * encoding.n_inputs,
            f"Holding {len(merged.index):,} rows of {encoding.n_inputs:,} inputs",
            "Use solver='lbfgs' and kernel=None, which encode the rows a chunk at a time.",
        )
        n_outputs = validation.targets.likelihood.n_outputs
        require_memory(
            4 * len(merged.index) * n_outputs**2,
            f"Scoring {len(merged.index):,} rows of {n_outputs:,} outputs",
            "Use solver='lbfgs' and kernel=None, which score the rows a chunk at a time.",
        )
        inputs = np.concatenate([chunk for chunk, _ in pipeline.chunks(table.cells, merged.index)])
        return cls(replace(pipeline, group_codes=None), inputs, validation)

    @property
    def targets(self) -> Targets:
        return self.validation.targets.values

    @property
    def log_jacobians(self) -> Floats:
        return self.validation.targets.row_log_jacobians

    def held_out(self, rows: Integers, mean: Floats, covariance: Floats) -> HeldOut:
        moments = OutputMoments(mean, covariance, self.targets.map(itemgetter(rows)))
        return HeldOut(moments, np.zeros((len(rows), 1)))

    def unseen(
        self, rows: Integers, likelihood: Likelihood, block: HeldOut, shares: Floats | float = 1.0
    ) -> Unseen:
        # The outputs are independent in these posteriors, but their errors go with the noises.
        errors = block.moments._replace(covariance=0 * block.moments.covariance)
        likelihood = likelihood.correlated(errors)
        return Unseen.of(self.validation.targets, rows, likelihood, [block], shares)

    def predictor(
        self, posterior: Posterior, likelihood: Likelihood, calibration: Calibration = UNCALIBRATED
    ) -> Predictor:
        if isinstance(likelihood, Categorical):
            likelihood, calibration = likelihood.under(calibration), UNCALIBRATED
        target = self.validation.targets.target
        return Predictor(self.pipeline, posterior, likelihood.refined(), target, calibration)

    def fit(
        self,
        posterior: Posterior,
        unseen: Unseen,
        figures: dict[str, Any],
        record: HeldOutRows | None,
    ) -> Fit:
        """Report a fit, given its predictions of rows when they are left out."""
        targets, predictor = (
            self.validation.targets,
            self.predictor(posterior, unseen.likelihood, unseen.calibration),
        )
        log_density = np.full(len(self.inputs), np.nan)
        log_density[unseen.rows] = unseen.log_density()
        check = FitCheck.of(unseen, targets.support)
        skill = Skill.of(unseen, self.pipeline.encoding, lambda: self.inputs[unseen.rows])
        scores = RowScores(
            targets.merged.spread(log_density), targets.merged.shares(), True, check, skill
        )
        model = ScoredModel(
            **vars(predictor), scores=scores, n_distinct_rows=len(self.inputs), concerns=[]
        )
        report: dict[str, Any] = {
            "input_names": np.array(self.pipeline.encoding.layout().names, dtype=object),
            "feature_importances": importances(predictor, self.inputs[:MOST_ROWS], remembers=True),
            "loo_log_density": scores.log_density,
            "group_stds": of_groups(predictor),
            "log_evidence": sum(figures["evidence_terms"].values()),
        }
        if isinstance(target := predictor.target, NumericTarget):
            report |= of_noise(target, predictor.likelihood, unseen.blocks[0].moments)
            report["noise_std"] *= predictor.calibration.noise_scale
        return Fit(model, report | figures, [], record)


def of_outputs(weights: Floats, biases: Floats) -> dict[str, Any]:
    """Report the outputs' weights alone, with NaN for what only a full posterior can say."""
    return {
        "coefs": [weights],
        "intercepts": [biases],
        "coefs_std": [np.full_like(weights, np.nan)],
        "intercepts_std": [np.full_like(biases, np.nan)],
        "saliencies": [np.full_like(weights, np.nan)],
        "weight_mask": [np.ones(weights.shape, dtype=bool)],
    }


def history_of(n_rounds: int, chosen: int, **columns: Floats) -> dict[str, Any]:
    """Give `columns` the keys of any other network's history, for code that reads a pool's."""
    names = "log_evidence", "loo_log_density", "effective_n_params", "prior_precision", "noise_std"
    unknown = {name: np.full(n_rounds, np.nan) for name in names}
    return unknown | columns | {"chosen": np.arange(n_rounds) == chosen}
