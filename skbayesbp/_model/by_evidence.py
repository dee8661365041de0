"""Fit a network whose weights are few enough for one Gaussian: build it, and train it."""

from dataclasses import replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.threads import blas_threads_for
from skbayesbp._core.validation import random_state_of
from skbayesbp._families.calibration import UNCALIBRATED
from skbayesbp._families.targets import EncodedTargets
from skbayesbp._inference.laplace import LaplaceInference
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.objective import Objective
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._model import report
from skbayesbp._model.architectures import FixedBasis, HiddenLayers, Structure
from skbayesbp._model.cross_check import CrossCheck
from skbayesbp._model.curvature_choice import can_couple_effects, choose_curvature, training_form
from skbayesbp._model.fitted import Fit, FittedModel
from skbayesbp._model.sampling import Sampled
from skbayesbp._model.setting import Setting
from skbayesbp._model.specification import Specification
from skbayesbp._model.validation import Validation


def fit_by_evidence(
    specification: Specification,
    architecture: HiddenLayers | FixedBasis,
    table: TrainingTable,
    inputs: InputPipeline,
    validation: Validation,
    monitor: Monitor,
    last: FittedModel | None,
) -> Fit:
    targets, sampler = validation.targets, specification.sampler
    data, order = inputs.dataset(table.cells, targets.merged.index, targets.values)
    inputs = replace(inputs, group_codes=None)
    structure = architecture.build(inputs, data, targets.likelihood.n_mean_outputs)
    setting, network = (
        Setting(specification, inputs, targets, data, order, structure),
        structure.network,
    )
    objective, form = _objective(setting, monitor.seconds_left)
    objective, start = _start(specification, objective, structure, inputs.encoding, targets, last)
    start = np.pad(start, (0, network.n_effects))  # one step finds the effects, given the rest
    monitor = setting.in_users_units(monitor, form)
    monitor.say(f"Training {network.n_weights} weights with curvature={form!r}.")
    schedule = replace(specification.schedule, monitor=monitor)
    inference = LaplaceInference(schedule, setting.prior_for, specification.pruning, form)
    objective = replace(objective, check_deadline=monitor.check_deadline)

    def sampled(minimum: Minimum) -> Sampled:
        assert sampler is not None
        seed = random_state_of(specification.random_state).randint(2**31)
        if minimum.objective.form == "row_kernel":  # too costly for a metric of several states
            minimum = Minimum(replace(minimum.objective, form=form), minimum.weights)
        return Sampled.of(sampler, minimum, np.random.default_rng(seed), monitor)

    with blas_threads_for(network.n_weights):
        with report.explaining_failures():
            check = CrossCheck(setting, validation, inference, sampled if sampler else None)
            result, unseen = check.fit(objective, start)
            result = inference.with_posterior(result)
        # A pool calibrates its members together.
        is_alone = unseen and not validation.asked
        checked = validation.calibration(*unseen.values()) if is_alone else UNCALIBRATED
        fit = setting.reported(result, form, monitor, checked)
        for fold, rows in unseen.items():
            fit = replace(fit, held_out=validation.record(rows, fold))
        if sampler is None or monitor.is_stopped:
            return fit
        return sampled(result.minimum).fit(fit, cast(FittedModel, fit.model))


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
        form=training_form(form, final, n_rows),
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
