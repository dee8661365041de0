"""Fit a bag of wide networks. Each holds out a fold, which stops it and sets the noise level."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import optimize

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.data import row_slices
from skbayesbp._core.interfaces import OutputMoments
from skbayesbp._core.memory import require_memory
from skbayesbp._core.validation import random_state_of
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.heteroscedastic import VaryingNoise
from skbayesbp._inference.last_layer import last_layer_posterior
from skbayesbp._inference.minibatches import MinibatchDescent
from skbayesbp._inference.monitor import Monitor
from skbayesbp._inference.row_fits import HeldOut
from skbayesbp._model.architectures import WideLayers
from skbayesbp._model.filled_rows import FilledRows, history_of, of_outputs
from skbayesbp._model.fitted import Fit, Predictor
from skbayesbp._model.specification import Specification
from skbayesbp._posteriors.bagged import BaggedPosterior
from skbayesbp._terms.networks import layer_activation
from skbayesbp._terms.networks.wide import WideNetworks

_MOST_WATCHED_ROWS = 2000  # of each fold, after every round
_PATIENCE = 8  # rounds without a gain, beyond as many as led to the best one
_NOISE_SHIFTS = (-1.5, 1.5)  # of its log standard deviation, on held-out rows


def fit_wide(
    specification: Specification, layers: WideLayers, rows: FilledRows, monitor: Monitor
) -> Fit:
    examination, deal = rows.examination, rows.examination.deal
    if not deal.trained.any(axis=1).all():
        raise ValueError("solver='adam' holds rows out, which 1 sample cannot spare. Add rows.")
    random = np.random.default_rng(random_state_of(specification.random_state).randint(2**31))
    start, max_rounds = _start(layers, rows, random), specification.schedule.max_rounds
    descent = MinibatchDescent(start, rows.inputs, rows.targets, deal.trained, max_rounds, random)
    monitor.say(f"Training {len(start)} networks of {len(descent.weights) // len(start)} weights.")

    def bag_of(weights: Any, likelihood: Any) -> _Bag:
        return _Bag.of(descent.networks_at(weights.copy()), likelihood, rows)

    def predictor_of(weights: Any, likelihood: Any) -> Predictor:
        return bag_of(weights, likelihood).predictor

    likelihood: Any = examination.targets.likelihood
    of_means = likelihood.warm_up() if likelihood.n_noise_outputs else likelihood
    scores, shift = list[float](), float(np.average(rows.log_jacobians, weights=deal.copies))
    while len(scores) < max_rounds and not monitor.is_stopped:
        monitor.begin_round()
        with np.errstate(all="ignore"):  # whatever goes wrong shows in the score
            descent.play_round(of_means, likelihood, monitor.check_deadline)
            watched = _watched(descent.networks_at(descent.average), rows)
        if not np.isfinite(watched.mean).all():
            raise FloatingPointError("training by minibatches diverged")
        size = of_means.n_outputs
        means = watched._replace(
            mean=watched.mean[:, :size], covariance=watched.covariance[:, :size, :size]
        )
        of_means = of_means.updated(means)
        likelihood = likelihood.after(of_means)[0] if likelihood.n_noise_outputs else of_means
        # Noise that varies must not buy its density with a worse mean, so both count.
        scores.append(shift + (_score(of_means, means) + _score(likelihood, watched)) / 2)
        if (chosen := int(np.argmax(scores))) == len(scores) - 1:
            best = descent.average.copy(), likelihood
        snapshot = partial(predictor_of, descent.average, likelihood)
        monitor.report_round(len(scores), f"held-out log density {scores[-1]:7.3f}", snapshot)
        if len(scores) > 2 * (chosen + 1) + _PATIENCE:
            break

    bag = bag_of(*best)
    figures = {
        "curvature": "last_layer",
        "hidden_layer_sizes": layers.sizes,
        "effective_n_params": bag.n_determined,
        "prior_groups": np.array([f"output {j}" for j in range(len(bag.precisions))], dtype=object),
        "prior_precision": bag.precisions,
        "history": history_of(len(scores), chosen, loo_log_density=np.array(scores)),
        "n_iter": len(scores),
        "converged": not monitor.is_stopped,
    }
    judged = np.array([examination.shares(fold) for fold in range(len(start))])
    own, _, block = _out_of_fold(bag.posterior, rows, judged)
    record = examination.record(own, judged.T[judged.T > 0], bag.likelihood, [block])
    own, _, block = _out_of_fold(bag.posterior, rows, deal.held)
    weights, biases = bag.posterior.networks.layers[-1]
    figures |= of_outputs(np.vstack(weights) / len(start), biases.mean(axis=(0, 1)))
    return rows.fit(bag.predictor, (own, block), figures, [], record)


def _start(layers: WideLayers, rows: FilledRows, random: np.random.Generator) -> WideNetworks:
    encoding, likelihood = rows.pipeline.encoding, rows.examination.targets.likelihood
    n_networks, widths = len(rows.examination.deal.held), layers.sizes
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
        tuple(len(encoding.schema.levels[j]) for j in encoding.lookups),
        tuple(layer_activation(layers.activations, width) for width in widths),
        random,
    )
    biases = networks.layers[-1][1]
    if type(likelihood) is Categorical:
        rates = np.log(rows.targets.counts[:, 0] @ rows.targets.values + 0.5)
        biases += (rates - rates[0])[-likelihood.n_outputs :]
    return networks


def _watched(networks: WideNetworks, rows: FilledRows) -> OutputMoments:
    """Return each network's outputs at some of the rows that it holds out."""
    held = rows.examination.deal.held
    n_rows = min(np.count_nonzero(held, axis=1).max(), _MOST_WATCHED_ROWS)
    own = np.argsort(held == 0, axis=1, kind="stable")[:, :n_rows]
    parts = row_slices(n_rows, networks.values_per_row)
    outputs = [networks.forward(rows.inputs[own[:, p]].astype(np.float32)).outputs for p in parts]
    mean = np.concatenate(outputs, axis=1, dtype=np.float64).reshape(own.size, -1)
    targets = rows.targets.map(itemgetter(own.ravel()))
    counts = targets.counts * np.take_along_axis(held, own, axis=1).reshape(-1, 1)
    covariance = np.broadcast_to(0.0, (*mean.shape, mean.shape[1]))
    return OutputMoments(mean, covariance, replace(targets, counts=counts))


def _score(likelihood: Any, fit: OutputMoments) -> float:
    """Return the mean log likelihood, with varying Gaussian noise brought to the right level."""
    outputs, targets, size = fit.mean, fit.targets, likelihood.n_mean_outputs
    if isinstance(likelihood, VaryingNoise):
        slopes = likelihood.energy_and_gradient(outputs, targets)[1][:, :size]
        squares = slopes * (outputs[:, :size] - targets.values)
        levels = np.average(squares, axis=0, weights=targets.counts[:, 0])
        outputs = outputs + np.pad(np.log(levels + 1e-12) / 2, (size, 0))
    energies = likelihood.energy_and_gradient(outputs, targets)[0]
    return -float(np.average(energies, weights=targets.counts))


def _out_of_fold(
    posterior: BaggedPosterior, rows: FilledRows, shares: Floats
) -> tuple[Integers, Integers, HeldOut]:
    """Pair each row with the networks that hold a share of it out; give it the bag's covariance."""
    own, folds = np.nonzero(shares.T)
    outputs, covariance = posterior.outputs_and_covariance(rows.inputs[own])
    return own, folds, rows.held_out(own, outputs[folds, np.arange(len(own))], covariance)


@dataclass(frozen=True)
class _Bag:
    rows: FilledRows
    posterior: BaggedPosterior
    likelihood: Any
    precisions: Floats
    n_determined: float

    @classmethod
    def of(cls, networks: WideNetworks, likelihood: Any, rows: FilledRows) -> "_Bag":
        deal = rows.examination.deal
        given = rows.inputs, rows.targets, deal.trained
        posterior, *figures = last_layer_posterior(networks, likelihood, *given)
        few = deal.held * (deal.held.cumsum(axis=1) <= _MOST_WATCHED_ROWS)
        own, folds, block = _out_of_fold(posterior, rows, few)
        counts = few[folds, own] * rows.targets.counts[own, 0]
        if likelihood.is_categorical:
            likelihood = likelihood.calibrated(lambda trial: counts @ block.log_density(trial))
        elif likelihood.n_noise_outputs or getattr(likelihood, "variance_range", None) is not None:
            likelihood, shifts = _levelled(likelihood, block.moments, counts)
            networks.layers[-1][1][...] += shifts
        return cls(rows, posterior, likelihood, *figures)  # type: ignore[arg-type]

    @property
    def predictor(self) -> Predictor:
        return self.rows.predictor(self.posterior, self.likelihood)


def _levelled(likelihood: Any, fit: OutputMoments, counts: Floats) -> tuple[Any, Floats]:
    """Return the likelihood and the shifts of the outputs under which the noise fits best."""
    is_noise = np.arange(likelihood.n_outputs) >= likelihood.n_mean_outputs

    def at(shift: float) -> tuple[Any, Floats]:
        if likelihood.n_noise_outputs:
            return likelihood, shift * is_noise
        return replace(likelihood, variance=likelihood.variance * np.exp(2 * shift)), 0.0 * is_noise

    def cost(shift: float) -> float:
        trial, shifts = at(shift)
        return -float(counts @ trial.log_predictive_density(fit._replace(mean=fit.mean + shifts)))

    return at(optimize.minimize_scalar(cost, bounds=_NOISE_SHIFTS, options={"xatol": 0.01}).x)
