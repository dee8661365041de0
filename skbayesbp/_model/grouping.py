"""Give the training rows of a network their groups."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._inputs.group_slopes import slopes_for
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._inputs.tables.cells import columns_with
from skbayesbp._targets.base import EncodedTargets
from skbayesbp._targets.bounded import Amounts, Counts
from skbayesbp._targets.heaped import Heaped

_MOST_TESTED_ROWS, _MOST_TESTED_INPUTS = 20_000, 200


def merged_groups(codes: Integers | None, merged: MergedRows) -> Integers | None:
    """Number the groups of the merged rows; one that has none gets a group of its own."""
    if codes is None:
        return None
    own = codes[merged.index, 0]
    return np.asarray(np.where(own < 0, own.max() + np.cumsum(own < 0), own))


def with_groups(
    pipeline: InputPipeline, table: TrainingTable, targets: EncodedTargets, codes: Integers | None
) -> InputPipeline:
    """`codes` are those of `merged_groups`."""
    if table.groups is None or codes is None:
        return pipeline
    groups, merged, encoding = table.groups, targets.merged, pipeline.encoding
    groups = replace(groups, n_effects=max(len(groups.levels), int(codes.max()) + 1))
    if encoding.n_inputs <= _MOST_TESTED_INPUTS:
        few = np.flatnonzero(codes <= np.sort(codes)[:_MOST_TESTED_ROWS][-1])[:_MOST_TESTED_ROWS]
        cells = table.cells[merged.index[few]]
        inputs = encoding.apply(pipeline.filled(cells))[:, : encoding.n_inputs]
        # All the completions of a row have to share its factors.
        has_gaps = np.isin(encoding.input_columns, columns_with(np.isnan, table.cells).nonzero())
        is_monotone = np.isin(encoding.input_columns, list(encoding.directions))
        offered = np.flatnonzero(encoding.is_continuous & ~has_gaps & ~is_monotone)
        given = codes[few], _score(targets)[few], merged.counts[few]
        groups = replace(groups, slopes=slopes_for(inputs, offered, *given))
    of_rows = np.append(codes, -1)[merged.position]
    return replace(pipeline, groups=groups, group_codes=of_rows)


def _score(targets: EncodedTargets) -> Floats:
    """Return one number for each row, by which to screen the slopes."""
    values: Floats = targets.values.values
    if targets.likelihood.is_categorical:
        ranks = getattr(targets.likelihood, "ranks", np.arange(values.shape[1]))
        return np.asarray(values @ ranks)
    target = targets.target.inner if isinstance(targets.target, Heaped) else targets.target
    if isinstance(target, Counts | Amounts):  # effects multiply their means
        exposure = targets.values.log_exposure
        values = np.log(values + 0.5 * target.is_discrete) - (0 if exposure is None else exposure)
    return values[:, 0]
