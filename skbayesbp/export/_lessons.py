"""Turn a teacher's predictions into the outputs that a distilled network should give."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats
from skbayesbp._model.predictions import ClassSpread
from skbayesbp.distributions import Distribution
from skbayesbp.distributions._law import Law
from skbayesbp.export._law import CENTRE, KNOTS, MIDDLE, SHEAR, SLOPES, Support

N_DETAILED = 1000  # rows, for what is dear to ask and varies slowly
_LEAST_SHARE, _FARTHEST_LOGIT = 1e-6, 20.0
_N_PASSES = 4
# Beside those of the mean or of the class logits.
_SAY_OF_SPREAD, _SAY_OF_DETAIL, _LEAST_SAY = 0.1, 0.003, 0.02


class Lesson(NamedTuple):
    targets: Floats  # (n, n_outputs), NaN where nothing is known
    says: Floats
    units: Floats  # (n_outputs,)


def of_classes(proba: Floats, spread: ClassSpread) -> Lesson:
    """The logits; the logit of each one's variance, as a share of its most; and the entropy's."""
    logits, says = _logits(proba)
    few, entropy = spread.proba, special.entr(spread.proba).sum(axis=1)
    details = np.full((len(proba), proba.shape[1] + 1), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (spread.within_variance + spread.between_variance) / (few * (1 - few))
        details[: len(few)] = _logit(np.column_stack([shares, spread.aleatoric_entropy / entropy]))
    of_details = np.full(details.shape, _SAY_OF_DETAIL * len(proba) / len(few) / details.shape[1])
    targets = np.hstack([logits, details])
    return Lesson(targets, np.hstack([says, of_details]), np.ones(targets.shape[1]))


def support_of(law: Law) -> Support:
    low, high = Distribution(law)[0].interval(1.0)
    atoms = (0.0,) if law.is_discrete else tuple(map(float, law.atoms))
    return Support(float(np.min(low)), float(np.max(high)), atoms, law.is_discrete)


def of_numbers(law: Law, support: Support) -> Lesson:
    """The outputs of a `DistilledLaw`, for each target in turn."""
    teacher, (n_rows, n_targets) = Distribution(law), law.mean.shape
    atoms = np.reshape(support.atoms, (-1, *[1] * len(teacher.shape)))
    masses, variances = np.exp(teacher.logpdf(atoms)), law.variances
    rest, total = 1 - masses.sum(axis=0), np.reshape(sum(variances), teacher.shape)
    with np.errstate(all="ignore"):  # what cannot be computed is left untaught
        # The rest's moments are those of the whole, less what the masses add.
        known = np.where(rest > _LEAST_SHARE, rest, np.nan)
        offsets = atoms - teacher.mean()
        shift = -(masses * offsets).sum(axis=0) / known
        variance = (total - (masses * offsets**2).sum(axis=0)) / known - shift**2
        centres, log_slopes = support.link(teacher.mean() + shift)
        spreads = np.sqrt(variance) * np.exp(log_slopes)
        epistemic = _logit(1 - variances.aleatoric.reshape(total.shape) / total)
        targets = np.full((*teacher.shape, SLOPES[-1] + 1), np.nan)
        targets[..., :MIDDLE] = np.stack([centres, np.log(spreads), epistemic], axis=-1)
        few, unit = slice(N_DETAILED), support.unit(centres, spreads)
        logits_at = partial(_logits_of_rest, teacher[few], support, masses[:, few], known[few])
        targets[few, ..., MIDDLE:] = _shapes(logits_at, centres[few], unit[few])
    targets = np.where(np.isfinite(targets), targets, np.nan).reshape(n_rows, n_targets, -1)

    says, units = np.full(targets.shape, _SAY_OF_DETAIL), np.ones(targets.shape[1:])
    says[..., [MIDDLE, *SLOPES]] *= n_rows / N_DETAILED
    # An error in the mean matters less where the teacher is unsure.
    spreads = spreads.reshape(n_rows, n_targets)
    typical = np.nanmedian(spreads, axis=0)
    says[..., :2] = np.stack(
        np.broadcast_arrays(2 / (1 + (spreads / typical) ** 2), _SAY_OF_SPREAD), -1
    )
    units[:, CENTRE] = np.hypot(np.nanstd(targets[..., CENTRE], axis=0), typical)
    if support.atoms:
        says *= np.sqrt(rest.clip(0)).reshape(n_rows, n_targets, 1)
        logits, of_logits = _logits(np.stack([rest, *masses], -1).reshape(n_rows, n_targets, -1))
        targets, says = np.dstack([targets, logits]), np.dstack([says, of_logits])
        units = np.hstack([units, np.ones(logits.shape[1:])])
    return Lesson(targets.reshape(n_rows, -1), says.reshape(n_rows, -1), units.ravel())


def _shapes(logits_at: Callable[[Floats], Floats], centres: Floats, units: Floats) -> Floats:
    """Return the middles and the slopes. Each pass interpolates among all the points so far."""
    knots = KNOTS.reshape(-1, *[1] * centres.ndim)
    values, points = knots / SHEAR + np.zeros(centres.shape), []
    for _ in range(_N_PASSES):
        points.append([SHEAR * values + logits_at(np.nan_to_num(centres + units * values)), values])
        by_cell = np.sort(np.hstack(points), axis=1).reshape(2, -1, centres.size).T.swapaxes(1, 2)
        values = np.transpose([np.interp(KNOTS, *each) for each in by_cell]).reshape(values.shape)
    is_far = np.abs(knots - SHEAR * values) > _FARTHEST_LOGIT - 1
    slopes = _logit(SHEAR * np.diff(values, axis=0) / np.diff(knots, axis=0))
    slopes[is_far[1:] | is_far[:-1]] = np.nan
    return np.stack([values[len(KNOTS) // 2], *slopes], axis=-1)


def _logits_of_rest(
    teacher: Distribution, support: Support, masses: Floats, rest: Floats, linked: Floats
) -> Floats:
    """Return those of its cdf, at the values whose links are given."""

    def logits_at(values: Floats) -> Floats:
        passed = sum(m * (values >= atom) for m, atom in zip(masses, support.atoms, strict=True))
        logits = special.logit(((teacher.cdf(values) - passed) / rest).clip(0, 1))
        return np.asarray(logits.clip(-_FARTHEST_LOGIT, _FARTHEST_LOGIT))

    values = support.unlink(linked)[0].clip(-1e100, 1e12 if support.is_discrete else 1e100)
    if not support.is_discrete:
        return logits_at(values)
    # Interpolate between the counts on either side; below the first, go on as from the second.
    counts = np.maximum(np.ceil(values), 2)
    start, end = logits_at(counts - 1), logits_at(counts)
    return np.asarray(end - (end - start) * (linked - np.log(counts)) / np.log1p(-1 / counts))


def _logits(proba: Floats) -> tuple[Floats, Floats]:
    """Return those that sum to zero, and their says, which are least where a class is sure."""
    logs = np.log(proba.clip(_LEAST_SHARE))
    says = np.sqrt((proba * (1 - proba)).clip(0)) + _LEAST_SAY
    return logs - logs.mean(axis=-1, keepdims=True), says


def _logit(shares: Floats) -> Floats:
    return np.asarray(special.logit(shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)))
