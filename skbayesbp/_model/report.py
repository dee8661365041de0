"""What a fit tells its user: fitted attributes, progress lines and warnings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from skbayesbp._core.backend import Floats
from skbayesbp._estimators.callbacks import Task
from skbayesbp._inference.evidence_loop import Outcome, Round, Schedule
from skbayesbp._inference.laplace import Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._posteriors.gaussian import GaussianPosterior

PRECISION_ADVICE = (
    "This happens when the data fix some weights far more tightly than the prior fixes "
    "others. Keep standardize=True and sample weights moderate, raise prior_precision, or, "
    "for noise-free targets, set noise_std to the smallest error that matters."
)


class RoundReporter:
    """Tells the callbacks of each round, and prints a line for it if `verbose`."""

    def __init__(
        self,
        task: Task,
        predictor_at: Callable[[Minimum], dict[str, Any]],
        mean_log_jacobian: float,
        *,
        verbose: bool,
    ) -> None:
        self.task = self.round = task
        self.n_rounds = 0  # over all the stages of a fit
        self.predictor_at, self.mean_log_jacobian, self.verbose = (
            predictor_at,
            mean_log_jacobian,
            verbose,
        )

    def begin_round(self) -> None:
        self.n_rounds += 1
        self.round = self.task.step("round")

    def end_round(self, number: int, record: Round, minimum: Minimum) -> bool:
        if self.verbose:
            n_rows = minimum.objective.data.total_count
            shift = self.mean_log_jacobian
            print(
                f"Round {number:3d}: log evidence {record.log_evidence + n_rows * shift:11.2f}, "
                f"leave-one-out log density {record.mean_held_out_log_density + shift:7.3f}, "
                f"{record.effective_n_params:.1f} of {len(minimum.weights)} weights determined",
                flush=True,
            )
        return self.round.end(lambda: self.predictor_at(minimum))


def concerns(result: Result, schedule: Schedule) -> list[str]:
    """Return what the user should know about how training ended."""
    outcome, found = result.training.outcome, []
    if outcome is Outcome.STILL_IMPROVING:
        found.append(
            f"The fit was still improving by more than tol={schedule.tol} nats per row after "
            f"max_iter={schedule.max_rounds} rounds. Raise max_iter, or raise tol to accept it."
        )
    if outcome is Outcome.LOST_PRECISION:
        found.append(
            "Training stopped at the limit of float64 precision, and kept the best round "
            f"before that; its error bars may be too wide. {PRECISION_ADVICE}"
        )
    if result.collapsed_groups:
        found.append(
            f"With its scale integrated out, the prior collapsed the weights of the groups "
            f"{result.collapsed_groups} to zero. The fit keeps the precisions that the evidence "
            "chose. Give IntegratedScale a positive shape and rate, or use its base prior."
        )
    if result.n_indefinite:
        found.append(
            f"The exact Hessian is not positive in {result.n_indefinite} directions, so the "
            "weights are not at a strict minimum. The prior's curvature stands in wherever it is "
            "the greater. Use smooth units, lower tol, or use curvature='gauss_newton'."
        )
    return found


def weight_attributes(posterior: GaussianPosterior, mixing: Floats | None) -> dict[str, Any]:
    """Lay out the weights by layer; `mixing` takes a basis network's to those of its terms."""
    network, weights, curvature = posterior.network, posterior.weights, posterior.curvature
    variances, diagonal = curvature.inverse_diagonal, curvature.diagonal
    if mixing is not None:
        change = np.kron(block_diag(mixing, 1), np.eye(network.n_outputs))
        covariance = change @ curvature.dense_inverse() @ change.T
        weights, variances = change @ weights, np.diag(covariance)
        diagonal = np.diag(np.linalg.pinv(covariance, hermitian=True))

    def coefs(values: Any) -> list[Any]:
        return [matrix[:-1].copy() for matrix in network.matrices(values)]

    def intercepts(values: Floats) -> list[Floats]:
        return [matrix[-1].copy() for matrix in network.matrices(values)]

    return {
        "coefs_": coefs(weights),
        "intercepts_": intercepts(weights),
        "coefs_std_": coefs(np.sqrt(variances)),
        "intercepts_std_": intercepts(np.sqrt(variances)),
        "saliencies_": coefs(diagonal * weights**2 / 2),
        "weight_mask_": coefs(np.ones(len(weights), dtype=bool)),
        "hidden_layer_sizes_": network.sizes[1:-1],
    }


def score_attributes(result: Result, merged: MergedRows, log_jacobians: Floats) -> dict[str, Any]:
    """`log_jacobians` turn each merged row's log density into the user's units."""
    training, minimum = result.training, result.training.minimum
    log_jacobian = float(merged.counts @ log_jacobians)
    terms = result.evidence_terms()
    terms["likelihood"] += log_jacobian
    precisions = minimum.objective.prior.group_precisions(minimum.weights)

    def column(name: str) -> Any:
        return np.array([getattr(record, name) for record in training.rounds])

    return {
        "evidence_terms_": terms,
        "log_evidence_": sum(terms.values()),
        "loo_log_density_": merged.spread(minimum.loo_log_density() + log_jacobians),
        "_held_out_log_density": merged.spread(minimum.held_out_log_density + log_jacobians),
        "_optimism": minimum.optimism,
        "_row_counts": merged.shares(),
        "_n_distinct_rows": len(merged.index),
        "effective_n_params_": minimum.effective_n_params,
        "prior_groups_": np.array(list(precisions), dtype=object),
        "prior_precision_": np.array(list(precisions.values())),
        "converged_": training.outcome is Outcome.SETTLED and not result.collapsed_groups,
        "n_iter_": len(training.rounds),
        "history_": {
            "log_evidence": column("log_evidence") + log_jacobian,
            "loo_log_density": column("mean_held_out_log_density")
            + log_jacobian / merged.counts.sum(),
            "effective_n_params": column("effective_n_params"),
            "prior_precision": column("precisions"),
            "chosen": np.arange(len(training.rounds)) == training.chosen,
        },
    }
