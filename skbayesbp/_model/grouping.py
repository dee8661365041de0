"""Give the training rows of a network their groups."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._families.gamma import Amounts
from skbayesbp._families.heaped import Heaped
from skbayesbp._families.poisson import Counts
from skbayesbp._families.targets import EncodedTargets
from skbayesbp._inputs.group_slopes import slopes_for
from skbayesbp._inputs.pipeline import InputPipeline, TrainingTable
from skbayesbp._inputs.tables.cells import columns_with

_MOST_TESTED_ROWS, _MOST_TESTED_INPUTS = 20_000, 200


def with_groups(
    pipeline: InputPipeline,
    table: TrainingTable,
    targets: EncodedTargets,
    of_rows: Integers | None,
    *,
    has_slopes: bool,
) -> InputPipeline:
    """`of_rows` holds the group of each row of the table. One that has none gets its own."""
    if table.groups is None or of_rows is None:
        return pipeline
    groups, merged, encoding = table.groups, targets.merged, pipeline.encoding
    codes = of_rows[merged.index, 0]
    codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    groups = replace(groups, n_effects=max(len(groups.levels), int(codes.max()) + 1))
    if has_slopes and encoding.n_inputs <= _MOST_TESTED_INPUTS:
        few = np.flatnonzero(codes <= np.sort(codes)[:_MOST_TESTED_ROWS][-1])[:_MOST_TESTED_ROWS]
        cells = table.cells[merged.index[few]]
        inputs = encoding.apply(pipeline.filled(cells))[:, : encoding.n_inputs]
        # All the completions of a row have to share its factors.
        has_gaps = np.isin(encoding.input_columns, columns_with(np.isnan, table.cells).nonzero())
        is_monotone = np.isin(encoding.input_columns, list(encoding.directions))
        offered = np.flatnonzero(encoding.is_continuous & ~has_gaps & ~is_monotone)
        given = codes[few], _score(targets)[few], merged.counts[few]
        groups = replace(groups, slopes=slopes_for(inputs, offered, *given))
    return replace(pipeline, groups=groups, group_codes=np.append(codes, -1)[merged.position])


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
