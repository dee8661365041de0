"""Fit a network whose weights are few enough for one Gaussian: build, train, and report."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.utils import check_random_state

from skbayesbp._core.backend import Floats, Integers, moved_to, to_numpy
from skbayesbp._core.interfaces import Curvature, Prior
from skbayesbp._core.threads import blas_threads_for
from skbayesbp._inference.few_rows import own_calibration
from skbayesbp._inference.laplace import LaplaceInference, Trial
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.objective import Objective
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.folds import held_out_share
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._model import report
from skbayesbp._model.architectures import FixedBasis, HiddenLayers, Structure
from skbayesbp._model.curvature_choice import can_couple_effects, choose_curvature
from skbayesbp._model.fit_check import MOST_CHECKED_ROWS, FitCheck
from skbayesbp._model.fitted import Fit, FittedModel, Predictor, RowScores
from skbayesbp._model.held_out import Examination
from skbayesbp._model.importances import MOST_ROWS, importances
from skbayesbp._model.sampling import Sampled
from skbayesbp._model.specification import Specification
from skbayesbp._parts.curvature import LAYERWISE
from skbayesbp._parts.likelihoods.calibration import UNCALIBRATED, Calibration
from skbayesbp._parts.networks import MLP
from skbayesbp._parts.priors.effects import PriorWithEffects
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._targets.base import EncodedTargets
from skbayesbp._targets.held_out import HeldOutRows


def fit_by_evidence(
    specification: Specification,
    architecture: HiddenLayers | FixedBasis,
    table: TrainingTable,
    targets: EncodedTargets,
    inputs: InputPipeline,
    monitor: Monitor,
    last: FittedModel | None,
    examination: Examination | None,
) -> Fit:
    data, order = inputs.dataset(table.cells, targets.merged.index, targets.values)
    inputs, encoding = replace(inputs, group_codes=None), inputs.encoding
    merged = targets.merged.reordered(order)
    log_jacobians = targets.row_log_jacobians[order]
    structure = architecture.build(inputs, data, targets.likelihood.n_mean_outputs)
    network = structure.network

    def prior_for(network: MLP) -> Prior:
        strength, fixed = specification.prior_strength_init, specification.prior_precision
        of_layers = partial(specification.prior._start, network.layout(structure.inputs), strength)
        if not inputs.n_levels:
            return of_layers(fixed)
        names = structure.inputs.column_names
        sizes = {f"{names[j]} levels": n for j, n in encoding.lookups.items()}
        if groups := inputs.groups:
            sizes |= {
                k: n * groups.n_effects for k, n in groups.terms(encoding.layout().names).items()
            }
        sizes = {name: n * network.n_mean_outputs for name, n in sizes.items()}
        return PriorWithEffects.start(of_layers, sizes, fixed, network.n_weights)

    def predictor_at(minimum: Minimum, curvature: Curvature | None = None) -> Predictor:
        on_host = (curvature or minimum.curvature).map(to_numpy)
        trained = minimum.objective.network
        posterior = GaussianPosterior(trained, minimum.weights, on_host, structure.design)
        likelihood = minimum.predictive_likelihood.refined()
        return Predictor(inputs, posterior, likelihood, targets.target, calibration_at(minimum))

    def calibration_at(minimum: Minimum) -> Calibration:
        is_scalable = targets.numbers is not None and targets.rescorer is not None
        return own_calibration(minimum) if is_scalable else UNCALIBRATED

    final = replace(
        network,
        sizes=(*network.sizes[:-1], targets.likelihood.n_outputs),
        n_noise_outputs=targets.likelihood.n_noise_outputs,
    )
    form = choose_curvature(
        specification.curvature,
        final,
        len(data),
        prunes=specification.pruning is not None,
        reference=specification.reference,
    )
    objective = Objective(
        network,
        targets.likelihood,
        prior_for(network),
        structure.data.map(partial(moved_to, specification.reference)),
        form=form if form in LAYERWISE else "gauss_newton",
        may_round=not network.has_convex_cost,
        couples_effects=can_couple_effects(form, final),
    )
    objective, start = _start(specification, objective, structure, encoding, targets, last)
    start = np.pad(start, (0, network.n_effects))  # one step finds the effects, given the rest
    inference = LaplaceInference(
        specification.schedule, prior_for, specification.pruning, is_exact=form == "exact"
    )
    shift = float(np.average(log_jacobians, weights=merged.counts))
    monitor = replace(monitor, snapshot=predictor_at, mean_log_jacobian=shift)
    monitor.say(f"Training {network.n_weights} weights with curvature={form!r}.")

    records: list[HeldOutRows] = []
    sampler = specification.sampler
    n_groups = len(objective.prior.group_precisions(start))
    n_tuned = network.n_weights if network.learns_features else n_groups
    # Chains have no leave-one-out, and are judged as if they had tuned a number for every row.
    fold = examination.fold_for(len(data) if sampler else n_tuned) if examination else None

    def sampled_from(minimum: Minimum) -> Sampled:
        assert sampler is not None
        seed = check_random_state(specification.random_state).randint(2**31)
        return Sampled.of(sampler, minimum, np.random.default_rng(seed), monitor)

    def judge(minimum: Minimum) -> None:
        assert examination is not None
        shares = examination.shares(fold)[order]
        rows = np.flatnonzero(shares)
        if sampler is not None and fold is not None:
            sampled = sampled_from(minimum)
            drawn = order[rows], shares[rows], sampled.likelihood, sampled.held_out(rows)
            records.append(examination.record(*drawn, fold=fold))
            return
        still_in = examination.deal.left_out[order][rows] * (fold is None)
        blocks, thinned = (minimum.held_out(rows, still_in, thinned=t) for t in (False, True))
        given = order[rows], shares[rows], minimum.predictive_likelihood, blocks
        own = calibration_at(minimum)
        records.append(examination.record(*given, fold=fold, thinned=thinned, own=own))

    trial = None
    if examination is not None and fold is not None:
        trial = Trial(examination.deal.trained[fold][order], judge)
    with blas_threads_for(network.n_weights):
        with report.explaining_failures():
            result = inference.fit(objective, start, monitor, trial)
        minimum, warnings = result.training.minimum, report.concerns(result, specification.schedule)
        if examination is not None and trial is None:
            judge(minimum)
        model = FittedModel(
            **vars(predictor_at(minimum, result.curvature)),
            scores=RowScores(
                merged.spread(minimum.held_out_log_density + log_jacobians),
                merged.shares(),
                specification.prior.is_normalized,
                _checked(minimum, targets, order),
            ),
            checkpoint=result.checkpoint,
            prior_precision=minimum.objective.prior.precision_diagonal(minimum.weights),
            n_distinct_rows=len(merged.index),
            n_rounds=monitor.n_rounds,
            concerns=warnings + targets.target.caveats(minimum),
        )
        figures = {
            "curvature": form,
            "feature_importances": importances(model, *data.sample(MOST_ROWS)),
            "group_stds": report.of_groups(model),
            **report.of_weights(model.posterior, structure),
            **report.of_training(result, targets.target, merged, log_jacobians),
        }
        if "noise_std" in figures:
            figures["noise_std"] *= model.calibration.noise_scale
        monitor.say(f"Kept round {result.training.chosen + 1}, and finished training its weights.")
        fit = Fit(model, figures, warnings, records[0] if records else None)
        if sampler is None or monitor.is_stopped:
            return fit
        return sampled_from(minimum).fit(fit, model)


def _checked(minimum: Minimum, targets: EncodedTargets, order: Integers) -> FitCheck | None:
    if targets.numbers is None:
        return None
    rows = np.flatnonzero(order < MOST_CHECKED_ROWS)  # the merged rows' order is as good as random
    shares = np.full(len(rows), held_out_share(targets.merged.counts))
    blocks = minimum.held_out(rows, shares)
    return FitCheck.of(targets, minimum.predictive_likelihood, order[rows], blocks)


def _start(
    specification: Specification,
    objective: Objective,
    structure: Structure,
    encoding: Encoding,
    targets: EncodedTargets,
    last: FittedModel | None,
) -> tuple[Objective, Floats]:
    """Return the layers' first weights; from a warm start, with its precisions in the objective."""
    network = objective.network
    if last is not None:
        old, new = ((each.sizes[1:], each.skips) for each in (last.checkpoint.network, network))
        # A target may have gained or lost a mass, and an output with it.
        is_same = targets.output_change is not None and old[0][:-1] == new[0][:-1]
        if old != new and not (is_same and old[1] == new[1]):
            raise ValueError(
                f"warm_start=True needs the layer sizes of the last fit, {old[0]}, and its "
                f"direct_connections, but hidden_layer_sizes and y now give {new[0]}. Set "
                "warm_start=False."
            )
    if last is None or not last.checkpoint.is_alive:
        random = check_random_state(specification.random_state)
        return objective, network.initial_weights(network.layout(structure.inputs), random)
    checkpoint, unchanged = (
        last.checkpoint,
        (np.eye(network.n_outputs), np.zeros(network.n_outputs)),
    )
    changes = encoding.map_to(last.inputs.encoding), targets.output_change or unchanged
    weights = checkpoint.network.rescaled(checkpoint.weights, *changes)[: network.n_weights]
    return replace(objective, prior=objective.prior.inheriting(checkpoint.precisions)), weights
