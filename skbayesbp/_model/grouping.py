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
from skbayesbp._model.fitted import Predictor
from skbayesbp._model.report import link_units
from skbayesbp._posteriors.gaussian import GaussianPosterior
from skbayesbp._posteriors.kernel import KernelPosterior
from skbayesbp._posteriors.student import StudentPosterior
from skbayesbp._terms.kernel import EFFECTS

_MOST_TESTED_ROWS, _MOST_TESTED_INPUTS = 20_000, 200


def with_groups(
    pipeline: InputPipeline,
    table: TrainingTable,
    targets: EncodedTargets,
    of_rows: Integers | None,
    *,
    has_slopes: bool,
) -> InputPipeline:
    """`of_rows` holds the groups of each row of the table. One that has none gets its own."""
    if table.groups is None or of_rows is None:
        return pipeline
    groups, merged, encoding = table.groups, targets.merged, pipeline.encoding
    every = of_rows[merged.index]
    every = np.where(every < 0, groups.n_known - 1 + np.cumsum(every < 0, axis=0), every)
    sizes, codes = np.maximum(groups.n_known, every.max(axis=0) + 1).tolist(), every[:, -1]
    pairs = zip(groups.groupings, sizes, strict=True)
    groups = replace(groups, groupings=tuple(replace(each, n_effects=n) for each, n in pairs))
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
    every = np.pad(every, [(0, 1), (0, 0)], constant_values=-1)
    return replace(pipeline, groups=groups, group_codes=every[merged.position])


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


def effects_of_groups(model: Predictor) -> tuple[Floats, Floats] | None:
    """Return the (n_labels, m) means and variances, grouping by grouping, if the effects add."""
    groups, posterior, sizes = model.inputs.groups, model.posterior, model.inputs.n_levels
    assert groups is not None
    starts = np.cumsum([0, *sizes])[len(sizes) - len(groups.n_effects) :]
    slots = np.concatenate(
        [start + np.arange(n) for start, n in zip(starts, groups.n_known, strict=False)]
    )
    if isinstance(posterior, GaussianPosterior):
        own = posterior.weights, posterior.curvature.inverse_diagonal
        means, variances = (
            each[posterior.network.n_weights :].reshape(sum(sizes), -1) for each in own
        )
    elif isinstance(posterior, KernelPosterior | StudentPosterior):
        kernel = posterior.kernel
        prior = kernel.level_variances[kernel.levels.columns, None]
        means = posterior.level_weights * np.sqrt(prior)
        variances = posterior.level_shares[:-1] * prior * kernel.variances[:, EFFECTS]
    else:
        return None
    scale = link_units(model.target)
    n_outputs = getattr(model.target, "n_targets", model.likelihood.n_mean_outputs)
    return means[slots, :n_outputs] * scale, variances[slots, :n_outputs] * scale**2
