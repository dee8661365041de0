"""Encode a table, and hand it to the fit that its specification calls for."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.threads import blas_threads_for
from skbayesbp._families.targets import Observations
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inputs.directions import directions_of
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._inputs.folds import HoldOut
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.pipeline import FilledPipeline, InputPipeline, TrainingTable
from skbayesbp._model import report
from skbayesbp._model.architectures import FixedBasis, HiddenLayers, InfiniteLayer, WideLayers
from skbayesbp._model.by_evidence import fit_by_evidence
from skbayesbp._model.filled_rows import FilledRows
from skbayesbp._model.fitted import Fit, FittedModel
from skbayesbp._model.grouping import with_groups
from skbayesbp._model.kernel import fit_kernel
from skbayesbp._model.specification import Specification
from skbayesbp._model.validation import Validation
from skbayesbp._model.wide import fit_wide


def fit_model(
    specification: Specification,
    table: TrainingTable,
    observed: Observations,
    monitor: Monitor,
    last: FittedModel | None = None,
    hold_out: HoldOut | None = None,
) -> Fit:
    """`last` is the model that a warm start goes on from."""
    resumed = (
        None
        if last is None
        else (last.target, last.checkpoint.likelihood if last.checkpoint.is_alive else None)
    )
    targets = specification.task.encode(table.cells, observed, resumed)
    if observed.groups is not None:  # rows of known groups cannot show what new groups need
        targets = replace(targets, calibration_kind=None)
    if observed.has_relative_weights and np.ptp(observed.weights[observed.weights > 0]):
        targets = replace(targets, squared_shares=targets.merged.squared_shares(observed.weights))
    encoding = _encoding(specification, table, targets.merged, last)
    architecture, has_trend = specification.architecture, bool(encoding.is_trend.any())
    validation = Validation.of(hold_out, targets, observed.weights, has_trend=has_trend)
    fills_once = specification.fills_once or isinstance(architecture, InfiniteLayer | WideLayers)
    inputs = (FilledPipeline if fills_once else InputPipeline).of(encoding, table, targets.merged)
    # A wide network's embedding of a group can give it any slopes.
    inputs = with_groups(
        inputs, table, targets, observed.groups, has_slopes=not isinstance(architecture, WideLayers)
    )
    if isinstance(architecture, HiddenLayers | FixedBasis):
        return fit_by_evidence(
            specification, architecture, table, inputs, validation, monitor, last
        )
    rows = FilledRows.of(inputs, table, validation)
    with blas_threads_for(0), report.explaining_failures():
        if isinstance(architecture, InfiniteLayer):
            return fit_kernel(specification, architecture, rows, monitor)
        return fit_wide(specification, architecture, rows, monitor)


def _encoding(
    specification: Specification, table: TrainingTable, merged: MergedRows, last: FittedModel | None
) -> Encoding:
    linear = Encoding.learn(
        table.schema,
        table.cells,
        merged,
        standardize=specification.standardize,
        indicators=specification.missing_indicators,
        all_dummies=specification.architecture.reads_every_level,
        squashes=specification.architecture.squashes_far_cells,
        directions=directions_of(specification.monotonic_cst, table.schema),
    )
    kind = specification.input_encoding
    if kind != "linear" and specification.has_link:  # whose exponential would explode there
        linear = linear.levelling_off()
    if last is None or not last.checkpoint.is_alive:
        return linear.with_knots(kind, table.cells, merged)
    if last.inputs.encoding.kind != kind:
        raise ValueError(
            "warm_start=True needs the input_encoding of the last fit, "
            f"{last.inputs.encoding.kind!r}; got {kind!r}. Set warm_start=False."
        )
    return linear.with_knots_of(last.inputs.encoding)
