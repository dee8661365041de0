"""Teach a network what a kernel has learnt, on rows that are made up to look like real ones."""

from dataclasses import replace

import numpy as np

from skbayesbp._core.backend import Array, Floats, Integers, ignoring_false_alarms, single, to_numpy
from skbayesbp._inference.minibatches import MinibatchDescent
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._model.made_up_rows import MARGIN, Variations
from skbayesbp._posteriors.kernel import KernelPosterior
from skbayesbp._posteriors.student import StudentPosterior
from skbayesbp._terms.kernel import ADDITIVE, EFFECTS
from skbayesbp._terms.networks.activations import ACTIVATIONS
from skbayesbp._terms.networks.wide import WideNetworks

# Each lesson has so many made-up rows for each real one, within bounds, and so many rounds.
_LESSONS = (6, (8000, 50_000), 8), (24, (24_000, 120_000), 10)
_GOOD_ENOUGH = 0.015  # the student's squared error, over that of the teacher's predictions
_N_WITH_VARIANCE, _N_CHECKED, _N_NEIGHBOURS = 6000, 1000, 10
_N_ROUNDS, _MANY_ROWS, _MOST_WITH_WAVES = 10, 2000, 16
_SAY_OF_VARIANCE = 0.03  # beside that of the mean, at most


def taught(
    teacher: KernelPosterior, encoding: Encoding, reference: Array = None
) -> StudentPosterior:
    """The student learns on the device of `reference`, until it is good enough."""
    kernel, random, sites = teacher.kernel, np.random.default_rng(0), teacher.inputs
    size, n_outputs = kernel.features.n_inputs, len(teacher.offsets)
    neighbours, reach = _neighbours(teacher)
    layout = encoding.input_columns, encoding.is_continuous, np.flatnonzero(encoding.is_trend)
    variations = Variations(sites, neighbours, *layout, random)
    box = np.array([sites[:, :size].min(axis=0), sites[:, :size].max(axis=0)])
    box += np.outer([-MARGIN, MARGIN], encoding.is_continuous)

    def made_up(n_rows: int) -> tuple[Floats, Integers]:
        sources = np.resize(random.permutation(len(sites)), n_rows)
        inputs = variations.near_and_far(sources)
        codes = inputs[:, size : size + len(kernel.levels.sizes)]
        codes[(random.random((n_rows, 1)) < 0.1) | (random.random(codes.shape) < 0.05)] = -1
        inputs[:, :size] = inputs[:, :size].clip(*box)
        return inputs, sources

    def read(inputs: Floats) -> Floats:
        is_new = kernel.levels.lookup(inputs).slots < 0
        return np.hstack([kernel.features(inputs), is_new], dtype=np.float32)

    student = StudentPosterior(
        kernel,
        box,
        _untaught(teacher, encoding, random),
        np.zeros(0),
        np.zeros((2, n_outputs)),
        teacher.straight_weights,
        teacher.level_weights,
        teacher.level_shares,
        np.zeros((n_outputs, 0, 0)),
        reach,
        teacher.local_scale,
    )
    inputs, sources = made_up(_N_WITH_VARIANCE)
    means = teacher.mean_of_layers(inputs)
    logs = np.log(_variances(student, teacher, inputs, sources))
    targets, values = np.hstack([means, logs]), read(inputs)
    units = np.append(means.std(axis=0) + 1e-12, np.ones(logs.shape[1]))
    student = replace(student, scaling=np.array([targets.mean(axis=0), units]))
    checked = variations.near(sources[:_N_CHECKED])
    answers = teacher.mean(checked)
    assert teacher.left_out is not None
    doubts = np.median(teacher.left_out + teacher.site_variances, axis=0)
    # Means that the teacher knows very finely need more of the network.
    say = np.clip(np.min(doubts / units[:n_outputs] ** 2), _SAY_OF_VARIANCE**2, _SAY_OF_VARIANCE)

    for per_row, bounds, n_rounds in _LESSONS:
        inputs, _ = made_up(int(np.clip(per_row * len(sites), *bounds)) - len(values))
        more = np.pad(teacher.mean_of_layers(inputs), [(0, 0), (0, logs.shape[1])])
        targets, values = np.vstack([targets, more]), np.vstack([values, read(inputs)])
        says = np.ones_like(targets)
        says[:, n_outputs:] = 0.0
        says[: len(logs), n_outputs:] = say * len(says) / len(logs)
        scaled = (targets - student.scaling[0]) / units
        network = learnt(student.network, values, scaled, says, random, n_rounds, reference)
        student = replace(student, network=network)
        means, covariances = student.moments(checked)
        if np.max(np.mean(squares := (means - answers) ** 2, axis=0) / doubts) < _GOOD_ENOUGH:
            break
    student = replace(student, squared_errors=_errors(squares, np.linalg.diagonal(covariances)))
    return replace(student, roots=_roots(student, teacher))


def learnt(
    start: WideNetworks,
    inputs: Floats,
    targets: Floats,
    says: Floats,
    random: np.random.Generator,
    n_rounds: int = _N_ROUNDS,
    reference: Array = None,
) -> WideNetworks:
    """Fit noise-free `targets` by least squares, with those weights."""
    descent = MinibatchDescent(
        start,
        inputs,
        np.ones((1, len(inputs))),
        n_rounds,
        random,
        is_noisy=False,
        reference=reference,
    )
    with ignoring_false_alarms():
        for _ in range(n_rounds):
            descent.play_round(
                lambda outputs, rows: (outputs - targets[rows]) * says[rows], targets.shape[1]
            )
    if not np.isfinite(to_numpy(descent.weights)).all():
        raise FloatingPointError("training by minibatches diverged")
    return descent.networks_at(descent.weights)


def _errors(squares: Floats, variances: Floats) -> Floats:
    """Return the likeliest a and b, if errors have a variance of a + b times the kernel's."""
    floors = np.logspace(-3, 3, 13)[:, None, None] * variances.mean(axis=0)
    factors = np.mean(squares / (floors + variances), axis=1, keepdims=True) + 1e-300
    best = np.log(factors * (floors + variances)).sum(axis=1, keepdims=True).argmin(axis=0)
    pairs = np.hstack([factors * floors, factors])
    return np.asarray(np.take_along_axis(pairs, best[None], axis=0)[0])


def _variances(
    student: StudentPosterior, teacher: KernelPosterior, inputs: Floats, sources: Integers
) -> Floats:
    """Return what the network has to supply at made-up rows.

    A real new row has no such twin as their source, so it is as unsure as that row, left out.
    """
    kernel, whole = teacher.kernel, teacher.variances(inputs)
    lookup = kernel.levels.lookup(inputs)
    whole -= kernel.of_new_levels(lookup)
    own = np.maximum(whole - student.of_known_levels(lookup), whole / 10)

    assert teacher.left_out is not None
    left_out, lookup = teacher.left_out[sources], kernel.levels.lookup(teacher.inputs[sources])
    prior = (lookup.factors**2 * kernel.level_variances)[..., None] * kernel.variances[:, EFFECTS]
    by_others = (
        1 / student.level_shares[lookup.slots].clip(1e-12)
        - prior / teacher.site_variances[sources, None]
    )
    of_levels = (prior / by_others.clip(1)).sum(axis=1)
    return np.asarray(np.maximum(own, np.maximum(left_out - of_levels, left_out / 10)))


def _neighbours(teacher: KernelPosterior) -> tuple[Integers, float]:
    """Return the nearest rows in each row's region, and the typical distance to them."""
    kernel, found, reaches = (
        teacher.kernel,
        np.empty((len(teacher.inputs), _N_NEIGHBOURS), np.intp),
        [],
    )
    for rows in teacher.members:
        features = single(kernel.features(teacher.inputs[rows]))
        distances = kernel.total_distances(features, features)
        nearest = np.argpartition(distances, min(_N_NEIGHBOURS, len(rows) - 1))
        nearest = nearest[:, np.arange(_N_NEIGHBOURS) % len(rows)]
        found[rows] = rows[nearest]
        reaches.append(np.take_along_axis(distances, nearest, axis=1).mean())
    return found, float(np.mean(reaches) ** 0.5)


def _untaught(
    teacher: KernelPosterior, encoding: Encoding, random: np.random.Generator
) -> WideNetworks:
    """Each feature starts with the gain that the kernel has found for it."""
    kernel, sites = teacher.kernel, teacher.inputs
    gains = np.sqrt(kernel.layer_rates)
    gains *= (
        len(gains) / (gains**2 @ kernel.features(sites[:_N_CHECKED]).var(axis=0) + 1e-12)
    ) ** 0.5
    gains = np.append(gains.clip(max=10), np.ones(len(kernel.levels.sizes)))
    widths = (64 if len(sites) < _MANY_ROWS else 128,) * 3
    numbers = np.flatnonzero(encoding.is_continuous)
    numbers = np.sort(numbers[np.argsort(-gains[numbers], kind="stable")[:_MOST_WITH_WAVES]])
    sizes, units = (
        (len(gains), *widths, len(teacher.offsets) + len(kernel.variances)),
        (ACTIVATIONS["relu"],) * len(widths),
    )
    network = WideNetworks.drawn(1, sizes, numbers, (), units, random)
    network.arrays["gains"][0, :, 0] = gains
    return network


def _roots(student: StudentPosterior, teacher: KernelPosterior) -> Floats:
    """Take the student's last layer and the inputs as a basis, and regress the sites on it."""
    kernel, rows = teacher.kernel, slice(_N_WITH_VARIANCE * 2)
    values, lookup = (
        student.last_layer(teacher.inputs[rows]),
        kernel.levels.lookup(teacher.inputs[rows]),
    )
    n_inputs, effects, roots = kernel.features.n_inputs, kernel.effects(lookup), []
    if kernel.levels.sizes:  # the column that varies most takes what its levels can explain
        effects = effects[:, kernel.levels.columns == kernel.level_variances.argmax()]
    for j, (variances, own) in enumerate(
        zip(kernel.variances, teacher.site_variances.T, strict=True)
    ):
        of_units = (variances[:ADDITIVE].sum() + kernel.constant) / (
            values[:, :-n_inputs] ** 2
        ).sum(axis=1).mean()
        weighted = values / own[rows, None]
        shared = effects.T @ weighted * variances[EFFECTS] ** 0.5
        shared /= np.sqrt(1 + (effects**2).T @ (variances[EFFECTS] / own[rows]))[:, None]
        information = (values.T @ weighted - shared.T @ shared) * (len(own) / len(values))
        prior = np.append(np.full(values.shape[1] - n_inputs, of_units), kernel.input_rates(j))
        sizes, axes = np.linalg.eigh(information * np.sqrt(np.outer(prior, prior)))
        roots.append(np.sqrt(prior)[:, None] * axes / np.sqrt(1 + sizes.clip(0)))
    return np.array(roots).astype(np.float32).astype(np.float64)
