"""Fit a network whose weights are few enough for one Gaussian: build it, and train it."""

from dataclasses import replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.threads import blas_threads_for
from skbayesbp._core.validation import random_state_of
from skbayesbp._inference.laplace import LaplaceInference, Trial
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.objective import Objective
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._model import report
from skbayesbp._model.architectures import FixedBasis, HiddenLayers, Structure
from skbayesbp._model.curvature_choice import can_couple_effects, choose_curvature
from skbayesbp._model.fitted import Fit, FittedModel
from skbayesbp._model.held_out import Examination
from skbayesbp._model.row_span import RowSpan
from skbayesbp._model.sampling import Sampled
from skbayesbp._model.setting import Setting
from skbayesbp._model.specification import Specification
from skbayesbp._solvers import LAYERWISE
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
    structure = architecture.build(inputs, data, targets.likelihood.n_mean_outputs)
    setting = Setting(specification, inputs, targets, data, order, structure)
    network = structure.network
    objective, form = _objective(setting, seconds := monitor.seconds_left)
    objective, start = _start(specification, objective, structure, encoding, targets, last)
    start = np.pad(start, (0, network.n_effects))  # one step finds the effects, given the rest
    trained, monitor = setting, setting.watched(monitor)
    if span := None if last else RowSpan.of(setting, form if form == "exact" else objective.form):
        trained, start = span.reduced, span.start(start)
        objective, _ = _objective(trained, seconds)
        monitor = replace(monitor, snapshot=lambda at: setting.predictor_at(span.minimum(at)))
    inference = LaplaceInference(
        specification.schedule,
        trained.prior_for,
        specification.pruning,
        is_exact=form == "exact",
        may_watch=specification.sampler is None,
    )
    monitor.say(f"Training {network.n_weights} weights with curvature={form!r}.")

    records: list[HeldOutRows] = []
    sampler = specification.sampler
    n_groups = len(objective.prior.group_precisions(start))
    n_tuned = network.n_weights if network.learns_features else n_groups
    # Chains have no leave-one-out, and are judged as if they had tuned a number for every row.
    fold = examination.fold_for(len(data) if sampler else n_tuned) if examination else None

    def sampled_from(minimum: Minimum) -> Sampled:
        assert sampler is not None
        seed = random_state_of(specification.random_state).randint(2**31)
        return Sampled.of(sampler, minimum, np.random.default_rng(seed), monitor)

    def judge(minimum: Minimum) -> None:
        assert examination is not None
        shares = examination.shares(fold)[order]
        rows = np.flatnonzero(shares * minimum.is_scored)
        if sampler is not None and fold is not None:
            sampled = sampled_from(minimum)
            drawn = order[rows], shares[rows], sampled.likelihood, sampled.held_out(rows)
            records.append(examination.record(*drawn, fold=fold))
            return
        still_in = examination.deal.left_out[order][rows] * (fold is None)
        blocks, thinned = (minimum.held_out(rows, still_in, thinned=t) for t in (False, True))
        given = order[rows], shares[rows], minimum.predictive_likelihood, blocks
        own = setting.calibration(minimum)
        records.append(examination.record(*given, fold=fold, thinned=thinned, own=own))

    trial = None
    if examination is not None and fold is not None:
        trial = Trial(examination.deal.trained[fold][order], judge)
    with blas_threads_for(objective.network.n_weights):
        with report.explaining_failures():
            result = inference.fit(objective, start, monitor, trial)
            if examination is not None and trial is None:
                judge(result.training.minimum)
            result = span.result(result) if span else result
        minimum = result.training.minimum
        fit = setting.reported(result, form, monitor)
        fit = replace(fit, held_out=records[0] if records else None)
        if sampler is None or monitor.is_stopped:
            return fit
        return sampled_from(minimum).fit(fit, cast(FittedModel, fit.model))


def _objective(setting: Setting, seconds: float) -> tuple[Objective, str]:
    """Return it as training starts, and the curvature that the posterior is to have."""
    asked = setting.specification
    network = setting.structure.network
    likelihood = setting.targets.likelihood
    sizes = (*network.sizes[:-1], likelihood.n_outputs)
    final = replace(network, sizes=sizes, n_noise_outputs=likelihood.n_noise_outputs)
    prunes, n_rows = asked.pruning is not None, len(setting.data)
    form = choose_curvature(
        asked.curvature, final, n_rows, prunes=prunes, reference=asked.reference, seconds=seconds
    )
    objective = Objective(
        network,
        likelihood,
        setting.prior_for(network),
        setting.data_on_device,
        form=form if form in LAYERWISE else "gauss_newton",
        may_round=setting.may_round,
        couples_effects=can_couple_effects(form, final),
    )
    return objective, form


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
        random = random_state_of(specification.random_state)
        return objective, network.initial_weights(network.layout(structure.inputs), random)
    checkpoint = last.checkpoint
    unchanged = (np.eye(network.n_outputs), np.zeros(network.n_outputs))
    changes = encoding.map_to(last.inputs.encoding), targets.output_change or unchanged
    weights = checkpoint.network.rescaled(checkpoint.weights, *changes)[: network.n_weights]
    return replace(objective, prior=objective.prior.inheriting(checkpoint.precisions)), weights
