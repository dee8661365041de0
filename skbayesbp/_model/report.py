"""What a fit tells its user: figures, and warnings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from skbayesbp._core.backend import Floats
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._families.base import NumericTarget
from skbayesbp._families.reals import Reals
from skbayesbp._families.targets import Target
from skbayesbp._inference.evidence_loop import NUMERICAL_FAILURES, Outcome, Schedule
from skbayesbp._inference.laplace import Result
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._model.architectures import Structure
from skbayesbp._model.fitted import Predictor
from skbayesbp._posteriors.gaussian import GaussianPosterior

PRECISION_ADVICE = (
    "This happens when the data fix some weights far more tightly than the prior fixes "
    "others. Keep standardize=True and sample weights moderate, raise prior_precision, or, "
    "for noise-free targets, set noise_std to the smallest error that matters."
)


@contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except NUMERICAL_FAILURES as error:
        raise ValueError(
            f"The posterior cannot be computed in float64: {error}. {PRECISION_ADVICE}"
        ) from error


def concerns(result: Result, schedule: Schedule) -> list[str]:
    """Return what the user should know about how training ended."""
    outcome, found = result.training.outcome, []
    if outcome is Outcome.STILL_IMPROVING:
        found.append(
            f"The fit was still improving by more than tol={schedule.tol} nats per row after "
            f"max_iter={schedule.max_rounds} rounds. Raise max_iter, or raise tol to accept it."
        )
    if outcome is Outcome.OUT_OF_TIME:
        found.append(
            "max_time ran out during the first fit, which was cut short. Its predictions and error "
            "bars may be poor. Raise max_time."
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


def of_weights(posterior: GaussianPosterior, structure: Structure) -> dict[str, Any]:
    """Lay out the weights by layer; those of a basis are its terms' own."""
    network, curvature = posterior.network, posterior.curvature.of_layers
    weights = posterior.weights[: network.n_weights]
    variances, diagonal = curvature.inverse_diagonal, curvature.diagonal
    if structure.design is not None and (mixing := structure.design.mixing) is not None:
        change = np.kron(block_diag(mixing, 1), np.eye(network.n_outputs))
        covariance = change @ curvature.dense_inverse() @ change.T
        weights, variances = change @ weights, np.diag(covariance)
        diagonal = np.diag(np.linalg.pinv(covariance, hermitian=True))

    def coefs(values: Any) -> list[Any]:
        return [matrix[:-1].copy() for matrix in network.matrices(values)]

    def intercepts(values: Floats) -> list[Floats]:
        return [matrix[-1].copy() for matrix in network.matrices(values)]

    return {
        "input_names": np.array(structure.inputs.names, dtype=object),
        "coefs": coefs(weights),
        "intercepts": intercepts(weights),
        "coefs_std": coefs(np.sqrt(variances)),
        "intercepts_std": intercepts(np.sqrt(variances)),
        "saliencies": coefs(diagonal * weights**2 / 2),
        "weight_mask": coefs(np.ones(len(weights), dtype=bool)),
        "hidden_layer_sizes": network.sizes[1:-1],
    }


def of_training(
    result: Result, target: Target, merged: MergedRows, log_jacobians: Floats, log_cells: float
) -> dict[str, Any]:
    """`log_jacobians` turn each merged row's log density into the user's units."""
    training, minimum = result.training, result.training.minimum
    log_jacobian = float(merged.counts @ log_jacobians)
    terms = result.evidence_terms()
    terms["likelihood"] += log_jacobian + log_cells
    precisions = minimum.objective.prior.group_precisions(minimum.weights)

    def column(name: str) -> Any:
        return np.array([getattr(record, name) for record in training.rounds])

    history = {
        "log_evidence": column("log_evidence") + log_jacobian + log_cells,
        "loo_log_density": column("mean_held_out_log_density") + log_jacobian / merged.counts.sum(),
        "effective_n_params": column("effective_n_params"),
        "prior_precision": column("precisions"),
        "chosen": np.arange(len(training.rounds)) == training.chosen,
    }
    figures = {
        "evidence_terms": terms,
        "log_evidence": sum(terms.values()),
        "loo_log_density": merged.spread(minimum.loo_log_density() + log_jacobians),
        "effective_n_params": minimum.effective_n_params,
        "prior_groups": np.array(list(precisions), dtype=object),
        "prior_precision": np.array(list(precisions.values())),
        "converged": training.outcome is Outcome.SETTLED and not result.collapsed_groups,
        "n_iter": len(training.rounds),
        "history": history,
    }
    if isinstance(target, NumericTarget):
        figures |= of_noise(target, minimum.objective.likelihood, minimum.output_moments())
        by_round = np.sqrt(column("noise_variance")) * target.scaling.scale
        history["noise_std"] = by_round if target.n_targets > 1 else by_round[:, 0]
    return figures


def link_units(target: Any) -> Floats:
    """Return what an output of 1 is, in the units of y or of its link."""
    is_scaled = isinstance(getattr(target, "inner", target), Reals)
    return np.asarray(target.scaling.scale) if is_scaled else np.ones(1)


def of_groups(model: Predictor) -> dict[str, Any]:
    """Return each term's standard deviation between groups, in the units of the targets' link."""
    if (groups := model.inputs.groups) is None:
        return {}
    stds, scale = model.posterior.new_level_stds[-len(groups.n_effects) :], link_units(model.target)
    terms = groups.terms(model.inputs.encoding.layout().names)
    lasts = np.cumsum([*terms.values()]) - 1
    return {
        name: (stds[last] * scale).squeeze()[()] for name, last in zip(terms, lasts, strict=True)
    }


def of_noise(target: NumericTarget, likelihood: Likelihood, fit: OutputMoments) -> dict[str, Any]:
    dispersion = likelihood.mean_dispersion(fit)
    figures = {
        "noise_std": np.sqrt(likelihood.mean_noise_variance(fit)) * target.scaling.scale,
        "dispersion": np.full(target.n_targets, np.nan) if dispersion is None else dispersion,
    }
    return {name: each if len(each) > 1 else float(each[0]) for name, each in figures.items()}
