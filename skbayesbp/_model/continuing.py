"""Train a fitted network on further rows, in the encodings that it already has."""

from dataclasses import replace
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.memory import require_memory
from skbayesbp._core.threads import blas_threads_for
from skbayesbp._families.targets import Observations
from skbayesbp._inference.evidence_loop import Training, train
from skbayesbp._inference.laplace import Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.objective import Objective, OtherRows
from skbayesbp._inference.warm_start import Checkpoint
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._model import report
from skbayesbp._model.architectures import FixedBasis, HiddenLayers, Structure, expanded
from skbayesbp._model.fitted import Fit, FittedModel
from skbayesbp._model.setting import Setting
from skbayesbp._model.specification import Specification
from skbayesbp._priors.smoothness import Smoothness
from skbayesbp._priors.weight_decay import WeightDecay
from skbayesbp._terms.bases.features import Design

# Earlier rows pin a network's function, and not how its layers share the scale. Batch by batch, one
# layer's weights would grow until float64 failed, so its precision stops falling here.
_WEAKEST = 1e-3
_COPIES = 7  # of a matrix with a row and a column for each weight


def obstacle_in_settings(specification: Specification) -> str | None:
    """Return what the settings lack for the posterior to be a sum over the rows."""
    needs = {
        "kernel=None and solver='lbfgs'": isinstance(
            specification.architecture, HiddenLayers | FixedBasis
        ),
        "curvature='auto' or 'gauss_newton'": specification.curvature in ("auto", "gauss_newton"),
        "inference='laplace'": specification.sampler is None,
        "prune=None": specification.pruning is None,
        "weight decay or a smoothness prior": isinstance(
            specification.prior, WeightDecay | Smoothness
        ),
        "class weights as a dict": getattr(specification.task, "class_weight", None) != "balanced",
    }
    return next((need for need, is_met in needs.items() if not is_met), None)


def obstacle_in_model(model: object) -> str | None:
    if type(model) is not FittedModel or model.posterior.network.kept is not None:
        return "a model that was fitted with kernel=None, solver='lbfgs' and no pruning or chains"
    if model.inputs.groups:
        return "a model with no groups"
    if lookups := model.inputs.encoding.lookups:
        names = [model.inputs.encoding.schema.names[j] for j in lookups]
        return f"columns of at most 64 levels, unlike {names}, which TargetEncoder can replace"
    if model.posterior.curvature.is_layerwise:
        return "a network that is small enough for curvature='gauss_newton'"
    if model.likelihood.is_integrated:
        return "integrate_scale=False"
    return None


def setting_like(
    specification: Specification, model: FittedModel, cells: Cells, observed: Observations
) -> Setting:
    targets = specification.task.encode_like(cells, observed, model.target, model.likelihood)
    data, order = model.inputs.dataset(cells, targets.merged.index, targets.values)
    network, design = model.posterior.network, cast(Design | None, model.posterior.features)
    if design is None:
        structure = Structure(network, model.inputs.encoding.layout(), data)
    else:
        structure = Structure(network, design.layout, expanded(data, design, 0), design)
    return Setting(specification, model.inputs, targets, data, order, structure)


def require_room(model: FittedModel) -> None:
    size = len(model.posterior.weights)
    what = f"Updating the full curvature of {size:,} weights"
    require_memory(_COPIES * size**2, what, "Use fewer units, terms or inputs.")


def continue_fit(
    setting: Setting,
    start: Floats,
    precisions: dict[str, float],
    others: OtherRows,
    monitor: Monitor,
    exactly: OtherRows | None = None,
) -> Fit:
    """`exactly` is for the posterior, if `others` only estimate their information."""
    network, monitor = setting.structure.network, setting.in_users_units(monitor, "gauss_newton")
    prior = setting.prior_for(network).inheriting(precisions)
    if others.is_summary and network.has_hidden_layers:
        prior = prior.holding([name for name, own in precisions.items() if own < _WEAKEST])
    objective = Objective(
        network,
        setting.targets.likelihood,
        prior,
        setting.data_on_device,
        may_round=setting.may_round,
        others=others,
    )
    schedule = replace(
        setting.specification.schedule,
        monitor=monitor,
        tightens=False,
        is_near=not others.is_summary,
        ends_rough=True,
    )
    with blas_threads_for(network.n_weights):
        with report.explaining_failures():
            training = train(objective, start, schedule)
            last = training.minimum
            objective = replace(last.objective, others=exactly or others, is_rough=False)
            training = replace(training, minimum=Minimum(objective, last.weights))
        result = Result(training, _without_noise(training))
        return setting.reported(result, "gauss_newton", monitor)


def _without_noise(training: Training) -> Checkpoint:
    """A warm start begins under constant noise."""
    whole = Checkpoint.of(training)
    network, size = whole.network, whole.network.n_mean_outputs
    if not network.n_noise_outputs:
        return whole
    return replace(
        whole,
        network=replace(network, sizes=(*network.sizes[:-1], size), n_noise_outputs=0),
        weights=network.rescaled(
            whole.weights, None, (np.eye(network.n_outputs, size), np.zeros(size))
        ),
        likelihood=whole.likelihood.warm_up() or whole.likelihood,
    )
