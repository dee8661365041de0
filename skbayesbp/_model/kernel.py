"""Fit a kernel, under any family."""

from copy import deepcopy
from dataclasses import replace
from operator import itemgetter
from typing import cast

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets
from skbayesbp._core.lookup import Levels
from skbayesbp._families.base import NumericTarget
from skbayesbp._inference.kernel_evidence import KernelPrior
from skbayesbp._inference.kernel_training import N_STEPS, Conditioned, KernelTraining
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.sites import fits_of
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._model.architectures import InfiniteLayer
from skbayesbp._model.filled_rows import FilledRows, history_of, of_outputs
from skbayesbp._model.fitted import Fit, Predictor
from skbayesbp._model.specification import Specification
from skbayesbp._terms.kernel import ADDITIVE, KernelFeatures

_MOST_SAMPLED_ROWS = 20_000  # that place the knots


def fit_kernel(
    specification: Specification, layer: InfiniteLayer, rows: FilledRows, monitor: Monitor
) -> Fit:
    validation, schedule, targets = rows.validation, specification.schedule, rows.validation.targets
    names, columns = _lengths(rows.pipeline.encoding)
    prior, scores = _prior(layer, rows, columns), list[float]()
    shift = float(np.average(rows.log_jacobians, weights=targets.merged.counts))

    def trained(shares: Floats) -> tuple[KernelTraining, Conditioned]:
        used = np.flatnonzero(shares)
        own = _as_observations(rows, shares).map(itemgetter(used))
        training = KernelTraining(prior, targets.likelihood, rows.inputs[used], own)

        def snapshot() -> Predictor:
            fit = deepcopy(training).conditioned(schedule.tol, monitor.check_deadline)
            return rows.predictor(fit.posterior, fit.likelihood)

        for score in training.steps(min(schedule.max_rounds, N_STEPS)):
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
    fits, n_steps = fits_of(training.targets, fit.outputs, fit.sites), len(scores)
    judged = np.flatnonzero(validation.shares(None))
    unseen = rows.unseen(
        judged, fit.likelihood, fits[judged].without(validation.deal.left_out[judged, None])
    )
    calibration = validation.calibration(replace(unseen, counts=training.targets.counts[judged, 0]))
    if (fold := validation.fold_for(0, len(names))) is not None:
        shares, (_, part) = validation.shares(fold), trained(validation.deal.trained[fold])
        judged = np.flatnonzero(shares)
        block = rows.held_out(judged, *part.posterior.moments(rows.inputs[judged]))
        unseen = rows.unseen(judged, part.likelihood, block, shares[judged])
    record = validation.record(replace(unseen, calibration=calibration), fold)

    everyone, kernel, weights = (
        np.arange(len(rows.inputs)),
        fit.posterior.kernel,
        fit.posterior.straight_weights,
    )
    left_out = fits.without(1.0)
    terms = training.evidence_terms(fit)
    further_copies = (rows.targets.counts - training.targets.counts)[:, 0]
    terms["likelihood"] += float(targets.merged.counts @ rows.log_jacobians) + targets.log_cells
    if further_copies.any():  # each is predicted as a new row would be
        terms["likelihood"] += float(further_copies @ left_out.log_density(fit.likelihood))
    rates = np.bincount(
        columns[kernel.features.inputs],
        kernel.layer_rates + kernel.variances[0, ADDITIVE] * kernel.rates[ADDITIVE],
    )
    figures = {
        "curvature": "kernel",
        "hidden_layer_sizes": (),
        "evidence_terms": terms,
        "effective_n_params": float(np.sum(fit.outputs.variance / fit.sites.variance)),
        "prior_groups": np.array(names, dtype=object),
        "prior_precision": 1 / rates,
        "history": history_of(n_steps, n_steps - 1, loo_log_density=np.array(scores[:n_steps])),
        **of_outputs(weights[: kernel.features.n_inputs], weights[-1]),
        "n_iter": n_steps,
        "converged": not monitor.is_stopped,
    }
    unseen = replace(rows.unseen(everyone, fit.likelihood, left_out), calibration=calibration)
    if (
        validation.deal.left_out < 1
    ).any():  # a fit is judged with only some of many copies left out
        figures["loo_log_density"] = targets.merged.spread(unseen.log_density())
        unseen = replace(unseen, blocks=[fits.without(validation.deal.left_out[:, None])])
    return rows.fit(fit.posterior, unseen, figures, record)


def _as_observations(rows: FilledRows, shares: Floats) -> Targets:
    """Equal measurements are one, counted several times: a kernel would take them for exact."""
    targets = rows.validation.targets
    counts = rows.targets.counts * shares[:, None]
    if targets.numbers is not None and not cast(NumericTarget, targets.target).is_discrete:
        counts = counts / max(counts[counts > 0].mean(), 1.0)
    return replace(rows.targets, counts=counts)


def _prior(layer: InfiniteLayer, rows: FilledRows, columns: Integers) -> KernelPrior:
    pipeline = rows.pipeline
    # Ramps end with the rows. Without them, a trend goes on, and the layers return to their prior.
    has_ramps = pipeline.encoding.is_continuous & ~pipeline.encoding.is_trend
    features = KernelFeatures.of(rows.inputs[:_MOST_SAMPLED_ROWS], has_ramps)
    sizes = [*pipeline.level_terms.values()]
    terms = np.arange(len(sizes)).repeat(sizes)
    levels = Levels(pipeline.n_levels, pipeline.n_factors)
    return KernelPrior.of(
        features,
        layer.metrics,
        columns,
        levels,
        terms,
        rows.validation.targets.likelihood,
        len(rows.inputs),
    )


def _lengths(encoding: Encoding) -> tuple[list[str], Integers]:
    """Give a length to each column, each cycle, and the indicators of gaps together."""
    layout = encoding.layout()
    keys = [(j, "") if j >= 0 else (j, b) for j, b in zip(layout.column, layout.block, strict=True)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    names = [str(block or layout.column_names[j]) for j, block in numbers]
    return names, np.array([numbers[key] for key in keys])
