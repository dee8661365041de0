"""Add a batch of rows to a fitted model, whose posterior stands for all the earlier ones."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.user_warnings import Warn
from skbayesbp._families.classes import Classes
from skbayesbp._families.targets import Observations
from skbayesbp._inference.earlier_rows import EarlierRows
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._inputs.tables import Table
from skbayesbp._inputs.tables.cells import Cells, columns_with, extremes
from skbayesbp._inputs.tables.columns import columns_of
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._model.continuing import continue_fit, obstacle_in_model, require_room, setting_like
from skbayesbp._model.fit import fit_model
from skbayesbp._model.fitted import Fit, FittedModel
from skbayesbp._model.importances import MOST_ROWS
from skbayesbp._model.report import explaining_failures
from skbayesbp._model.setting import Setting
from skbayesbp._model.sketch import Sketch, has_constant_target
from skbayesbp._model.specification import Specification


def add_batch(
    specification: Specification,
    model: FittedModel,
    precisions: dict[str, float],
    log_likelihood: float,
    table: Table,
    observed: Observations,
    monitor: Monitor,
    warn: Warn,
) -> Fit:
    """`precisions` and `log_likelihood` are those that the last fit reported."""
    require_room(model)
    if model.sketch is not None:
        return _fit_with_stand_ins(
            specification, model, model.sketch, table, observed, monitor, warn
        )
    cells = model.inputs.read(table, warn)
    _warn_of_ignored_columns(model.inputs.encoding, table, cells, warn)
    setting = setting_like(specification, model, cells, observed)
    targets, merged = setting.targets, setting.targets.merged
    given = model.posterior, model.prior_precision, targets.likelihood
    with explaining_failures():
        earlier = EarlierRows.of(*given, model.total_count, -log_likelihood, _examples(setting))
    if isinstance(target := targets.target, Classes) and target.base_rates is not None:
        totals = model.total_count * target.base_rates + merged.counts @ targets.values.values
        targets = replace(targets, target=replace(target, base_rates=totals / totals.sum()))
    inputs = _widened(model.inputs, cells, observed)
    setting = replace(setting, inputs=inputs, targets=targets)
    return continue_fit(setting, model.posterior.weights, precisions, earlier, monitor)


def sketched(
    specification: Specification, fit: Fit, cells: Cells, observed: Observations, n_new: int
) -> Fit:
    """Add a sketch of the rows, if further ones could not go on from the posterior alone.

    The first `n_new` are a batch. An ordinary fit has none, and needs one only if y is constant.
    """
    model, task = cast(FittedModel, fit.model), specification.task
    labels = model.target.labels if isinstance(model.target, Classes) else None
    is_needed = n_new or has_constant_target(observed, labels)
    if not is_needed or Trait.FIXED_NOISE in task.traits or obstacle_in_model(model):
        return fit
    sketch = Sketch.of(
        model.inputs.encoding.schema, cells[:], observed, labels, n_new or len(cells)
    )
    return replace(fit, model=replace(model, sketch=sketch))


def _fit_with_stand_ins(
    specification: Specification,
    model: FittedModel,
    sketch: Sketch,
    table: Table,
    observed: Observations,
    monitor: Monitor,
    warn: Warn,
) -> Fit:
    """Fit anew, with the scales of all the rows so far."""
    schema, completer, findings = model.inputs.encoding.schema, model.inputs.model, Findings()
    own, labels = schema.read(table, findings, observed.weights > 0), None
    if completer is None:
        schema.refuse_gaps(own, findings)
    findings.report(warn)
    specification.task.encode_like(own, observed, model.target, model.likelihood)  # for its checks
    if isinstance(model.target, Classes):
        declared = replace(
            cast(Any, specification.task), declared_labels=(labels := model.target.labels)
        )
        specification = replace(specification, task=declared)
    cells, rows = sketch.after(own[:], observed, labels)
    training = TrainingTable(schema.with_ranges_of(cells, rows.weights), cells, completer)
    fit = sketched(
        specification, fit_model(specification, training, rows, monitor), cells, rows, len(own)
    )
    new, n = cast(FittedModel, fit.model), len(own)
    scores = replace(
        new.scores, log_density=new.scores.log_density[:n], counts=new.scores.counts[:n]
    )
    new = replace(new, scores=scores, other_count=float(new.scores.counts[n:].sum()))
    return replace(
        fit, model=new, report=fit.report | {"loo_log_density": fit.report["loo_log_density"][:n]}
    )


def _examples(setting: Setting) -> Floats:
    """Return some of the new rows' inputs and, since those may be few, draws like the first."""
    inputs, examples = setting.inputs, setting.data.sample(MOST_ROWS)[0]
    if inputs.model is None:
        return examples
    drawn, _ = inputs.model.complete(np.full((1, len(inputs.encoding.schema.names)), np.nan))
    return np.vstack([inputs.encoding.apply(drawn), np.random.default_rng(0).permutation(examples)])


def _warn_of_ignored_columns(encoding: Encoding, table: Table, cells: Cells, warn: Warn) -> None:
    scaling, schema = encoding.scaling, encoding.schema
    constant = np.flatnonzero(np.isinf(scaling.scale))
    own, usual = encoding.column[constant], scaling.offset[constant]
    moved = {*own[columns_with(lambda chunk: _differs(chunk, own, usual), cells)[own]].tolist()}
    if schema.empty and not issparse(table):
        columns = columns_of(table)
        moved |= {j for j in schema.empty if len(columns[j].distinct[0]) > 1}
    if moved:
        warn(
            UserWarning(
                f"The columns {[schema.names[j] for j in sorted(moved)]} did not vary in the first "
                "batch, and are ignored though they vary now. Start with a larger batch, or with "
                "rows in random order."
            )
        )


def _differs(cells: Floats, columns: Integers, usual: Floats) -> NDArray[np.bool_]:
    found = np.zeros(cells.shape, bool)
    found[:, columns] = np.abs(cells[:, columns] - usual) > 1e-12 * np.abs(usual)
    return found


def _widened(inputs: InputPipeline, cells: Cells, observed: Observations) -> InputPipeline:
    """Return the pipeline to which the new rows are no longer far. Their encoding stays."""
    encoding, region, schema = inputs.encoding, inputs.region, inputs.encoding.schema
    if schema.ranges is None or region is None:
        return inputs
    rows = np.flatnonzero(observed.weights)
    distances = (region.distances(each.cells) for each in inputs.completed(cells, rows, fills=True))
    radius = max(region.radius, *map(np.max, distances))
    (low, high), old = extremes(cells, rows), schema.ranges.ordinary
    ordinary = np.array([np.fmin(low, old[0]), np.fmax(high, old[1])])
    limits = schema.ranges.limits + np.where(np.isfinite(ordinary), ordinary, 0)
    limits -= np.where(np.isfinite(ordinary), old, 0)
    schema = replace(schema, ranges=replace(schema.ranges, ordinary=ordinary, limits=limits))
    return replace(
        inputs, encoding=replace(encoding, schema=schema), region=replace(region, radius=radius)
    )
