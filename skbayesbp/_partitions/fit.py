"""Go on from the fit of a sample, with all the rows of a partitioned table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from skbayesbp._core.backend import Integers
from skbayesbp._core.data import Dataset
from skbayesbp._core.user_warnings import Warn
from skbayesbp._families.targets import Observations
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inputs.completion.draws import fixed_uniforms
from skbayesbp._inputs.tables import Table, as_table
from skbayesbp._model.continuing import continue_fit, require_room, setting_like
from skbayesbp._model.fitted import Fit, FittedModel
from skbayesbp._model.specification import Specification
from skbayesbp._partitions.blocks import Block, Blocks
from skbayesbp._partitions.rows import PartitionedRows

Reader = Callable[[Table, dict[str, Any], Warn], tuple[Specification, Observations]]

_MOST_COMPLETIONS = 4  # of a row on a worker


def fit_partitions(
    specification: Specification,
    model: FittedModel,
    precisions: dict[str, float],
    sample: Table,
    observed: Observations,
    blocks: Blocks,
    at_hand: list[Integers],
    read: Reader,
    monitor: Monitor,
    warn: Warn,
) -> Fit:
    """`model` was fitted to the `sample`, which holds the rows `at_hand` of each block."""
    require_room(model)
    cells = model.inputs.read(sample, lambda said_already: None)
    setting = setting_like(specification, model, cells, observed)
    encode = partial(_encoded, _with_few_completions(model), read)
    others = PartitionedRows.of(blocks, at_hand, encode, warn)
    monitor.say(f"Going on with all {blocks.n_rows:,} rows, in {len(blocks.tasks):,} partitions.")
    blocks.tasks.clear()  # which frees the rows as they came, now that they are encoded
    exactly = replace(others, is_exact=True)
    return continue_fit(setting, model.posterior.weights, precisions, others, monitor, exactly)


def _with_few_completions(model: FittedModel) -> FittedModel:
    if (completer := model.inputs.model) is None or len(completer.uniforms) <= _MOST_COMPLETIONS:
        return model
    uniforms = fixed_uniforms(_MOST_COMPLETIONS, completer.uniforms.shape[1], seed=0)
    return replace(model, inputs=replace(model.inputs, model=replace(completer, uniforms=uniforms)))


def _encoded(model: FittedModel, read: Reader, block: Block, warn: Warn) -> tuple[Dataset, float]:
    table = as_table(block["X"])
    specification, observed = read(table, block, warn)
    setting = setting_like(specification, model, model.inputs.read(table, warn), observed)
    targets = setting.targets
    return setting.structure.data, float(
        targets.merged.counts @ targets.row_log_jacobians
    ) + targets.log_cells
