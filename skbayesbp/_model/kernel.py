"""Fit a kernel, under any family."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from operator import itemgetter
from typing import Any, cast

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets
from skbayesbp._core.lookup import Levels
from skbayesbp._families.base import NumericTarget
from skbayesbp._families.calibration import Calibration
from skbayesbp._inference.kernel_prior import KernelPrior
from skbayesbp._inference.kernel_training import Conditioned, KernelTraining
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.regressed_labels import LabelTraining
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._model.architectures import InfiniteLayer
from skbayesbp._model.filled_rows import FilledRows, history_of, of_outputs
from skbayesbp._model.fitted import Fit, Predictor
from skbayesbp._model.specification import Specification
from skbayesbp._model.validation import Unseen
from skbayesbp._terms.kernel import KernelFeatures

_TAIL_VARIANCE = 0.03  # as a share of the squared errors
_MOST_SAMPLED_ROWS = 20_000  # that place the knots


def fit_kernel(
    specification: Specification, layer: InfiniteLayer, rows: FilledRows, monitor: Monitor
) -> Fit:
    validation, schedule, targets = rows.validation, specification.schedule, rows.validation.targets
    names, columns = _lengths(rows.pipeline.encoding)
    prior = _prior(layer, rows, columns, ties_outputs=specification.regresses_labels)
    kind = LabelTraining if specification.regresses_labels else KernelTraining
    scores = list[float]()
    shift = float(np.average(rows.log_jacobians, weights=targets.merged.counts))

    def trained(shares: Floats) -> tuple[KernelTraining, Conditioned]:
        used = np.flatnonzero(shares)
        own = _as_observations(rows, shares).map(itemgetter(used))
        training = kind(prior, targets.likelihood, rows.inputs[used], own)

        def snapshot() -> Predictor:
            fit = deepcopy(training).conditioned(schedule.tol, monitor.check_deadline)
            return rows.predictor(fit.posterior, fit.likelihood)

        for score in training.steps(schedule.max_rounds, specification.reference):
            monitor.check_deadline()
            monitor.begin_round()
            scores.append(score + shift)
            monitor.report_round(
                len(scores), f"leave-one-out log density {scores[-1]:7.3f}", snapshot
            )
            if monitor.is_stopped:
                break
        return training, training.conditioned(schedule.tol, monitor.check_deadline)

    training, fit = trained(np.ones(len(rows.inputs)))
    n_steps, everyone = len(scores), np.arange(len(rows.inputs))

    def without(own: Integers, shares: Floats) -> HeldOut:
        outputs = fit.outputs.at(own).times(fit.sites.at(own), -shares[own, None])
        if scale := fit.posterior.local_scale:
            outputs = outputs._replace(variance=scale.variances(*outputs))
        moments = outputs.moments(training.targets.map(itemgetter(own)))
        return HeldOut(moments, np.zeros((len(own), 1)))

    judged = np.flatnonzero(validation.shares(None))
    unseen = rows.unseen(judged, fit.likelihood, without(judged, validation.deal.left_out))
    telling = replace(unseen, counts=training.targets.counts[judged, 0])
    if validation.fold_for(0, kind.eagerness * len(names)) is not None:
        folds = validation.deal.trained[: validation.deal.n_needed]
        unseen = _on_folds(rows, (trained(shares)[1] for shares in folds))
        if not validation.deal.is_given:  # the user's rows may be no sample of the others
            telling = unseen
    calibration = validation.calibration(telling)
    if fit.posterior.local_scale and targets.calibration_kind == "reals":
        calibration = calibration.then(_far_tail(fit))
    record = validation.record(replace(unseen, calibration=calibration))

    left_out = without(everyone, np.ones(len(everyone)))
    terms = training.evidence_terms(fit)
    further_copies = (rows.targets.counts - training.targets.counts)[:, 0]
    terms["likelihood"] += float(targets.merged.counts @ rows.log_jacobians) + targets.log_cells
    if further_copies.any():  # each is predicted as a new row would be
        terms["likelihood"] += float(further_copies @ left_out.log_density(fit.likelihood))
    figures = _figures(fit, names, columns) | {
        "evidence_terms": terms,
        "history": history_of(n_steps, n_steps - 1, loo_log_density=np.array(scores[:n_steps])),
        "n_iter": n_steps,
        "converged": not monitor.is_stopped,
    }
    unseen = replace(rows.unseen(everyone, fit.likelihood, left_out), calibration=calibration)
    if validation.deal.left_out.min() < 1:  # it is judged with only some of many copies left out
        figures["loo_log_density"] = targets.merged.spread(unseen.log_density())
        unseen = replace(unseen, blocks=[without(everyone, validation.deal.left_out)])
    return rows.fit(fit.posterior, unseen, figures, record)


def _on_folds(rows: FilledRows, fits: Iterable[Conditioned]) -> Unseen:
    """Return what the fits of the first folds say of the rows that they hold out."""
    parts = []
    for fold, fit in enumerate(fits):
        judged = np.flatnonzero(shares := rows.validation.shares(fold))
        parts.append((judged, shares[judged], *fit.posterior.moments(rows.inputs[judged])))
    judged, shares, mean, covariance = map(np.concatenate, zip(*parts, strict=True))
    return rows.unseen(judged, fit.likelihood, rows.held_out(judged, mean, covariance), shares)


def _far_tail(fit: Conditioned) -> Calibration:
    """A new row has one chance in n + 1 of erring more than any so far, however well they scale."""
    share, leverage = 1 / (len(fit.sites.mean) + 1), fit.outputs.variance / fit.sites.variance
    stretch = (1 + _TAIL_VARIANCE / share / (1 - leverage.mean(axis=0).max())) ** 0.5
    return Calibration(noise_scales=(1.0, float(stretch)), noise_weights=(1 - share, share))


def _figures(fit: Conditioned, names: list[str], columns: Integers) -> dict[str, Any]:
    kernel, weights = fit.posterior.kernel, fit.posterior.straight_weights
    leverage = float(np.mean(fit.outputs.variance / fit.sites.variance))
    return {
        "curvature": "kernel",
        "hidden_layer_sizes": (),
        "effective_n_params": leverage * fit.outputs.mean.size,
        "prior_groups": np.array(names, dtype=object),
        "prior_precision": 1 / np.bincount(columns, kernel.input_rates(0)),
        **of_outputs(weights[: kernel.features.n_inputs], weights[-1]),
    }


def _as_observations(rows: FilledRows, shares: Floats) -> Targets:
    """Equal measurements are one, counted several times: a kernel would take them for exact."""
    targets = rows.validation.targets
    counts = rows.targets.counts * shares[:, None]
    if targets.numbers is not None and not cast(NumericTarget, targets.target).is_discrete:
        counts = counts / max(counts[counts > 0].mean(), 1.0)
    return replace(rows.targets, counts=counts)


def _prior(
    layer: InfiniteLayer, rows: FilledRows, columns: Integers, *, ties_outputs: bool
) -> KernelPrior:
    pipeline = rows.pipeline
    is_continuous, is_trend = pipeline.encoding.is_continuous, pipeline.encoding.is_trend
    features = KernelFeatures.of(rows.inputs[:_MOST_SAMPLED_ROWS], is_continuous, is_trend)
    sizes = [*pipeline.level_terms.values()]
    terms = np.arange(len(sizes)).repeat(sizes)
    levels = Levels(pipeline.n_levels, pipeline.n_factors)
    return KernelPrior.of(
        features,
        layer.metrics,
        columns,
        is_trend,
        levels,
        terms,
        rows.validation.targets.likelihood,
        len(rows.inputs),
        ties_outputs=ties_outputs,
    )


def _lengths(encoding: Encoding) -> tuple[list[str], Integers]:
    """Give a length to each column, each cycle, and the indicators of gaps together."""
    layout = encoding.layout()
    keys = [(j, "") if j >= 0 else (j, b) for j, b in zip(layout.column, layout.block, strict=True)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    names = [str(block or layout.column_names[j]) for j, block in numbers]
    return names, np.array([numbers[key] for key in keys])
