"""Fit a bag of wide networks. Each holds out a fold, which stops it and sets the noise level."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import Targets, row_slices
from skbayesbp._core.interfaces import Likelihood, OutputMoments
from skbayesbp._core.memory import require_memory
from skbayesbp._core.validation import random_state_of
from skbayesbp._families.calibration import UNCALIBRATED
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._inference.kernel_training import EVIDENCE_TERMS
from skbayesbp._inference.last_layer import last_layer_posterior
from skbayesbp._inference.minibatches import MinibatchDescent
from skbayesbp._inference.monitor import Monitor
from skbayesbp._model.architectures import WideLayers
from skbayesbp._model.filled_rows import FilledRows, history_of, of_outputs
from skbayesbp._model.fitted import Fit, Predictor
from skbayesbp._model.specification import Specification
from skbayesbp._model.validation import Unseen
from skbayesbp._posteriors.bagged import BaggedPosterior
from skbayesbp._terms.networks import layer_activation
from skbayesbp._terms.networks.wide import WideNetworks

_MOST_HELD_OUT_ROWS = 2000  # of each fold, after every round
_PATIENCE = 8  # rounds without a gain, beyond as many as led to the best one


def fit_wide(
    specification: Specification, layers: WideLayers, rows: FilledRows, monitor: Monitor
) -> Fit:
    validation, deal = rows.validation, rows.validation.deal
    if not deal.trained.any(axis=1).all():
        raise ValueError("solver='adam' holds rows out, which 1 sample cannot spare. Add rows.")
    random = np.random.default_rng(random_state_of(specification.random_state).randint(2**31))
    start, max_rounds = _start(layers, rows, random), specification.schedule.max_rounds
    descent = MinibatchDescent(
        start,
        rows.inputs,
        deal.trained * rows.targets.counts[:, 0],
        max_rounds,
        random,
        is_noisy=True,
        reference=specification.reference,
    )
    targets = rows.targets.map(lambda array: array.astype(np.float32))
    monitor.say(f"Training {len(start)} networks of {len(descent.weights) // len(start)} weights.")

    def bag_of(networks: WideNetworks, likelihood: Any) -> tuple[BaggedPosterior, Floats, float]:
        return last_layer_posterior(networks, likelihood, rows.inputs, rows.targets, deal.trained)

    def predictor_of(networks: WideNetworks, likelihood: Any) -> Predictor:
        return rows.predictor(bag_of(networks, likelihood)[0], likelihood)

    likelihood: Any = validation.targets.likelihood
    of_means = likelihood.warm_up() if likelihood.n_noise_outputs else likelihood
    scores, shift = list[float](), float(np.average(rows.log_jacobians, weights=deal.copies))
    while len(scores) < max_rounds and not monitor.is_stopped:
        monitor.begin_round()
        with np.errstate(all="ignore"):  # whatever goes wrong shows in the score
            descent.play_round(
                partial(_slopes, of_means, likelihood, targets),
                of_means.n_outputs,
                monitor.check_deadline,
            )
            held_out = _held_out(networks := descent.networks_at(descent.average), rows)
        if not np.isfinite(held_out.mean).all():
            raise FloatingPointError("training by minibatches diverged")
        size = of_means.n_outputs
        means = held_out._replace(
            mean=held_out.mean[:, :size], covariance=held_out.covariance[:, :size, :size]
        )
        of_means = of_means.updated(means)
        likelihood = likelihood.after(of_means)[0] if likelihood.n_noise_outputs else of_means
        # Noise that varies must not buy its density with a worse mean, so both count.
        scores.append(shift + (_score(of_means, means) + _score(likelihood, held_out)) / 2)
        if (chosen := int(np.argmax(scores))) == len(scores) - 1:
            best = networks, likelihood
        snapshot = partial(predictor_of, networks, likelihood)
        monitor.report_round(len(scores), f"held-out log density {scores[-1]:7.3f}", snapshot)
        if len(scores) > 2 * (chosen + 1) + _PATIENCE:
            break

    (posterior, precisions, n_determined), likelihood = bag_of(*best), best[1]
    figures = {
        "curvature": "last_layer",
        "hidden_layer_sizes": layers.sizes,
        "effective_n_params": n_determined,
        "evidence_terms": dict.fromkeys(EVIDENCE_TERMS, np.nan),
        "prior_groups": np.array([f"output {j}" for j in range(len(precisions))], dtype=object),
        "prior_precision": precisions,
        "history": history_of(len(scores), chosen, loo_log_density=np.array(scores)),
        "n_iter": len(scores),
        "converged": not monitor.is_stopped,
    }
    weights, biases = posterior.networks.layers[-1]
    figures |= of_outputs(np.vstack(weights) / len(start), biases.mean(axis=(0, 1)))
    shares = np.array([validation.shares(fold) for fold in range(len(start))])
    unseen = _out_of_fold(posterior, likelihood, rows, shares)
    calibration = UNCALIBRATED if monitor.is_stopped else validation.calibration(unseen)
    record = validation.record(replace(unseen, calibration=calibration))
    unseen = _out_of_fold(posterior, likelihood, rows, deal.held)
    # The spread among the known levels needs no correction.
    posterior = replace(
        posterior, new_level_stds=posterior.new_level_stds / calibration.function_scale
    )
    return rows.fit(posterior, replace(unseen, calibration=calibration), figures, record)


def _start(layers: WideLayers, rows: FilledRows, random: np.random.Generator) -> WideNetworks:
    encoding, likelihood = rows.pipeline.encoding, rows.validation.targets.likelihood
    n_networks, widths = len(rows.validation.deal.held), layers.sizes
    require_memory(
        n_networks
        * max(widths)
        * (16 * encoding.n_inputs + 4 * sum(widths) * likelihood.n_outputs),
        f"A bag of networks with {encoding.n_inputs:,} inputs and layers of {widths}",
        "Use fewer units or columns.",
    )
    networks = WideNetworks.drawn(
        n_networks,
        (encoding.n_inputs, *widths, likelihood.n_outputs),
        np.flatnonzero(encoding.is_continuous),
        rows.pipeline.n_levels,
        tuple(layer_activation(layers.activations, width) for width in widths),
        random,
    )
    biases = networks.layers[-1][1]
    if type(likelihood) is Categorical:
        rates = np.log(rows.targets.counts[:, 0] @ rows.targets.values + 0.5)
        biases += (rates - rates[0])[-likelihood.n_outputs :]
    return networks


def _slopes(
    of_means: Likelihood, whole: Likelihood, targets: Targets, outputs: Any, rows: Integers
) -> Any:
    """Outputs for the noise follow `whole`, and leave the features to the means."""
    own, size = targets.map(itemgetter(rows)), of_means.n_outputs
    slopes = of_means.energy_and_gradient(outputs[:, :size], own)[1]
    if not whole.n_noise_outputs:
        return slopes
    return np.hstack([slopes, whole.energy_and_gradient(outputs, own)[1][:, size:]])


def _held_out(networks: WideNetworks, rows: FilledRows) -> OutputMoments:
    """Return each network's outputs at some of the rows that it holds out."""
    held = rows.validation.deal.held
    n_rows = min(np.count_nonzero(held, axis=1).max(), _MOST_HELD_OUT_ROWS)
    own = np.argsort(held == 0, axis=1, kind="stable")[:, :n_rows]
    parts = row_slices(n_rows, networks.values_per_row)
    outputs = [
        networks.forward(rows.inputs[own[:, p]].astype(np.float32), derivatives=False).outputs
        for p in parts
    ]
    mean = np.concatenate(outputs, axis=1, dtype=np.float64).reshape(own.size, -1)
    targets = rows.targets.map(itemgetter(own.ravel()))
    counts = targets.counts * np.take_along_axis(held, own, axis=1).reshape(-1, 1)
    covariance = np.broadcast_to(0.0, (*mean.shape, mean.shape[1]))
    return OutputMoments(mean, covariance, replace(targets, counts=counts))


def _score(likelihood: Any, fit: OutputMoments) -> float:
    """Return the mean log likelihood, with varying Gaussian noise brought to the right level."""
    outputs, targets, size = fit.mean, fit.targets, likelihood.n_mean_outputs
    if isinstance(likelihood, NoiseLikelihood) and likelihood.n_noise_outputs:
        slopes = likelihood.energy_and_gradient(outputs, targets)[1][:, :size]
        squares = slopes * (outputs[:, :size] - targets.values)
        levels = np.average(squares, axis=0, weights=targets.counts[:, 0])
        outputs = outputs + np.pad(np.log(levels + 1e-12) / 2, (size, 0))
    energies = likelihood.energy_and_gradient(outputs, targets)[0]
    return -float(np.average(energies, weights=targets.counts))


def _out_of_fold(
    posterior: BaggedPosterior, likelihood: Likelihood, rows: FilledRows, shares: Floats
) -> Unseen:
    """Pair each row with the networks that hold a share of it out; give it the bag's covariance."""
    own, folds = np.nonzero(shares.T)
    outputs, covariance = posterior.outputs_and_covariance(rows.inputs[own])
    block = rows.held_out(own, outputs[folds, np.arange(len(own))], covariance)
    return rows.unseen(own, likelihood, block, shares[folds, own])
