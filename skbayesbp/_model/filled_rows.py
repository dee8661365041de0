"""What kernels and wide networks share: their rows, one completion each, and their reports."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.memory import require_memory
from skbayesbp._families.calibration import UNCALIBRATED
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.pipeline import FilledPipeline, InputPipeline, TrainingTable
from skbayesbp._model.fit_check import FitCheck
from skbayesbp._model.fitted import Fit, Predictor, RowScores, ScoredModel
from skbayesbp._model.held_out import Examination
from skbayesbp._model.importances import MOST_ROWS, importances
from skbayesbp._model.report import of_noise
from skbayesbp._posteriors.base import Posterior
from skbayesbp._targets.held_out import HeldOutRows
from skbayesbp._targets.numbers import NumericTarget


@dataclass(frozen=True)
class FilledRows:
    pipeline: InputPipeline
    inputs: Floats  # of each merged row
    examination: Examination

    @classmethod
    def of(cls, encoding: Encoding, table: TrainingTable, examination: Examination) -> "FilledRows":
        merged = examination.targets.merged
        require_memory(
            3 * len(merged.index) * encoding.n_inputs,
            f"Holding {len(merged.index):,} rows of {encoding.n_inputs:,} inputs",
            "Use solver='lbfgs' and kernel=None, which encode the rows a chunk at a time.",
        )
        n_outputs = examination.targets.likelihood.n_outputs
        require_memory(
            4 * len(merged.index) * n_outputs**2,
            f"Scoring {len(merged.index):,} rows of {n_outputs:,} outputs",
            "Use solver='lbfgs' and kernel=None, which score the rows a chunk at a time.",
        )
        pipeline = FilledPipeline.of(encoding, table, merged)
        inputs = np.concatenate([chunk for chunk, _ in pipeline.chunks(table.cells, merged.index)])
        return cls(pipeline, inputs, examination)

    @property
    def targets(self) -> Targets:
        return self.examination.targets.values

    @property
    def log_jacobians(self) -> Floats:
        return self.examination.targets.row_log_jacobians

    def held_out(self, rows: Integers, mean: Floats, covariance: Floats) -> HeldOut:
        moments = OutputMoments(mean, covariance, self.targets.map(itemgetter(rows)))
        return HeldOut(moments, np.zeros((len(rows), 1)))

    def predictor(self, posterior: Posterior, likelihood: Any) -> Predictor:
        target = self.examination.targets.target
        return Predictor(self.pipeline, posterior, likelihood.refined(), target, UNCALIBRATED)

    def fit(
        self,
        predictor: Predictor,
        unseen: tuple[Integers, HeldOut],
        figures: dict[str, Any],
        warnings: list[str],
        record: HeldOutRows,
    ) -> Fit:
        """Report a fit. `unseen` has some rows, and the outputs that they get when left out."""
        encoding, merged = self.pipeline.encoding, self.examination.targets.merged
        (rows, block), likelihood = unseen, predictor.likelihood
        log_density = np.full(len(self.inputs), np.nan)
        log_density[rows] = block.log_density(likelihood) + self.log_jacobians[rows]
        check = FitCheck.of(self.examination.targets, likelihood, rows, [block])
        scores = RowScores(merged.spread(log_density), merged.shares(), True, check)
        model = ScoredModel(
            **vars(predictor), scores=scores, n_distinct_rows=len(self.inputs), concerns=warnings
        )
        terms = "likelihood", "prior", "posterior_volume", "hyperparameters", "symmetry"
        report: dict[str, Any] = {
            "input_names": np.array(encoding.layout().names, dtype=object),
            "feature_importances": importances(predictor, self.inputs[:MOST_ROWS], remembers=True),
            "loo_log_density": scores.log_density,
            "group_stds": {},
            "log_evidence": -np.inf,
            "evidence_terms": dict.fromkeys(terms, np.nan),
        }
        if isinstance(target := predictor.target, NumericTarget):
            report |= of_noise(target, likelihood, block.moments)
        return Fit(model, report | figures, warnings, record)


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
