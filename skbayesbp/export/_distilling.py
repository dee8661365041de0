"""Teach one small network the predictive distributions of any fitted model."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from skbayesbp._core.backend import Floats
from skbayesbp._core.threads import one_thread
from skbayesbp._core.user_warnings import OneCall, warn_user
from skbayesbp._core.validation import Seed, random_state_of
from skbayesbp._estimators.base import fitted_model, predictions
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._inputs.tables import Table, as_table, learn_schema
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._meta_estimators.wrappers import (
    best_network,
    preprocessing_steps,
    through_pipelines,
    unwrapped,
)
from skbayesbp._model.teaching import learnt
from skbayesbp._terms.networks.activations import ACTIVATIONS
from skbayesbp._terms.networks.wide import WideNetworks
from skbayesbp.export import _lessons
from skbayesbp.export._distilled import Distilled, DistilledClassifier, DistilledRegressor, Student
from skbayesbp.export._law import LOG_SPREAD
from skbayesbp.export._made_up import RowMaker
from skbayesbp.export._reading import Reading

_FEWEST_ROWS = 10
_MADE_UP_PER_ROW, _MADE_UP_ROWS = 60, (8000, 100_000)
_FEWER_FOR_CLASSES = 4  # whose probabilities are dearer to ask for, and need less precision
_N_CHECKED, _N_DRAWS = 1000, 20
_MARGIN = 0.3  # by which made-up numbers may leave their range, in the units of the inputs
_MANY_ROWS, _MOST_WITH_WAVES, _MOST_INPUT_WEIGHTS = 500, 12, 150_000
_N_COURSES = 3
_MOST_DIVERGENCE = 0.05  # nats, which an error of a third of a standard deviation costs


def distill(
    estimator: Any, X: ArrayLike, random_state: Seed = None
) -> DistilledRegressor | DistilledClassifier:
    """Return one small network that gives nearly the predictive distributions of `estimator`.

    It learns from the teacher's answers at rows that are made up from `X`, and is then compared
    with the teacher at further such rows. It warns if it loses more than 0.05 nats for each.

    Parameters
    ----------
    estimator : estimator
        A fitted network or pool, alone or at the end of a Pipeline. If it has groups or an
        exposure, the result predicts for a new group, and for one unit of exposure.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Rows like those to be predicted, such as the training rows. The result knows only their
        levels, and is flat beyond the range of their numbers.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the made-up rows and the training.

    Returns
    -------
    distilled : DistilledRegressor or DistilledClassifier
        Its `divergence_` and `difference_` say how far it is from `estimator`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor, export
    >>> X, y = load_diabetes(return_X_y=True)
    >>> small = export.distill(BayesianMLPRegressor(()).fit(X, y), X, random_state=0)
    >>> small.divergence_ < 0.01
    True
    """
    random = np.random.default_rng(random_state_of(random_state).randint(2**31))
    model = unwrapped(estimator)[0]
    table = as_table(X, sparse=False, names=getattr(estimator, "feature_names_in_", ()))
    if isinstance(model, Distilled):
        raise TypeError("This model is distilled already. Pass its teacher.")
    if table.shape[0] < _FEWEST_ROWS:
        raise ValueError(
            f"distill needs at least {_FEWEST_ROWS} rows to make others up from, but X has "
            f"{table.shape[0]}. Pass the training rows."
        )
    distilled = DistilledClassifier() if is_classifier(model) else DistilledRegressor()
    validate_data(distilled, table, skip_check_array=True)
    with one_thread():
        maker = RowMaker.of(table, *_read(estimator, table), random)
        student = _taught(estimator, maker, has_classes=is_classifier(model))
        rows, cells = maker.rows(_N_CHECKED, are_typical=True)
        compared = _compared_classes if student.support is None else _compared_numbers
        distilled._student, distilled.divergence_, distilled.difference_ = compared(
            student, _ask(estimator, rows), cells, random
        )
    if is_classifier(model):
        distilled.classes_ = model.classes_
    if not distilled.divergence_ <= _MOST_DIVERGENCE:
        warn_user(
            UserWarning(
                f"The distilled model loses {distilled.divergence_:.2g} nats for each row against "
                "its teacher, whose distributions may be too narrow for a small network, or have "
                "correlated targets. Compare the two on held-out rows, and keep the teacher if the "
                "loss matters."
            )
        )
    return distilled


class _Silently(OneCall):
    def warn(self, warning: Warning) -> None:
        """Warnings of made-up rows would name cells that the user never gave."""


def _ask(estimator: Any, rows: Table) -> Any:
    at_rows = predictions(*through_pipelines(estimator, rows), call=_Silently())
    has_exposure = getattr(fitted_model(best_network(estimator)).target, "has_exposure", False)
    return at_rows.exposed(1.0) if has_exposure else at_rows


def _read(estimator: Any, table: Table) -> tuple[Floats, Reading]:
    """Read columns as the teacher does. Of a Pipeline's steps, nothing is known but X."""
    network, (model, steps) = best_network(estimator), unwrapped(estimator)
    if is_direct := not (steps or preprocessing_steps(model)):
        predictions(network, table)  # so that its messages name the user's own rows
    levels = list(fitted_model(network).inputs.encoding.schema.levels) if is_direct else []
    findings = Findings()
    schema, cells = learn_schema(table, levels, np.ones(table.shape[0]), findings)
    findings.report(lambda said_already: None)
    # An ordered category may declare levels that no row has, and that would not be taught.
    seen = {j: np.unique(cells[:][:, j]) for j in schema.levels}
    taught = {j: tuple(schema.levels[j][int(i)] for i in seen[j] if i >= 0) for j in seen}
    schema = replace(schema, levels=taught)
    cells = np.asarray(schema.read(table, Findings())[:], np.float64)
    takes_gaps = is_direct and network.completer is not None
    return cells, Reading.of(schema, cells, _MARGIN * is_direct, takes_gaps=takes_gaps)


def _taught(estimator: Any, maker: RowMaker, *, has_classes: bool) -> Student:
    per_row = _MADE_UP_PER_ROW // (_FEWER_FOR_CLASSES if has_classes else 1)
    n_rows = int(np.clip(per_row * len(maker.cells), *_MADE_UP_ROWS))
    rows, cells = maker.rows(n_rows, are_typical=False)
    teacher = _ask(estimator, rows)
    if not has_classes:
        support = _lessons.support_of(law := teacher.law())
        lesson, size = _lessons.of_numbers(law, support), law.mean.shape[1]
    else:
        proba = np.exp(teacher.log_proba())
        spread = _ask(estimator, rows[: _lessons.N_DETAILED]).spread()
        lesson, size, support = _lessons.of_classes(proba, spread), proba.shape[1], None

    is_known = ~np.isnan(lesson.targets + lesson.says)
    says = np.where(is_known, lesson.says, 0.0)
    centres = np.nansum(lesson.targets * says, axis=0) / says.sum(axis=0).clip(1e-300)
    scaling = Scaling(centres, lesson.units)
    targets, inputs = np.nan_to_num(scaling.apply(lesson.targets)), maker.reading.inputs(cells)
    network = _untaught(maker, inputs.shape[1], targets.shape[1])
    for _ in range(_N_COURSES):
        network = learnt(network, inputs, targets, says, maker.random)
    return Student(maker.reading, network, scaling, support, size)


def _untaught(maker: RowMaker, n_inputs: int, n_outputs: int) -> WideNetworks:
    n_levels = tuple(map(len, maker.reading.schema.levels.values()))
    width = 64 if len(maker.cells) < _MANY_ROWS else 128
    first = int(np.clip(_MOST_INPUT_WEIGHTS // (n_inputs + 7 * len(n_levels)), 16, width))
    sizes = n_inputs - len(n_levels), first, width, width, n_outputs
    waved = maker.moving if len(maker.moving) <= _MOST_WITH_WAVES else maker.moving[:0]
    network = WideNetworks.drawn(
        1, sizes, waved, n_levels, (ACTIVATIONS["relu"],) * 3, maker.random
    )
    network.layers[-1][0][:] = 0.0  # many outputs hardly vary, and then have nothing to unlearn
    return network


def _compared_classes(
    student: Student, teacher: Any, cells: Floats, random: np.random.Generator
) -> tuple[Student, float, float]:
    ours, theirs = np.exp(student.at(cells).log_proba()), np.exp(teacher.log_proba())
    divergence = special.rel_entr(theirs, ours).sum(axis=1).mean()
    return student, float(divergence), float(np.sqrt(np.mean((ours - theirs) ** 2)))


def _compared_numbers(
    student: Student, teacher: Any, cells: Floats, random: np.random.Generator
) -> tuple[Student, float, float]:
    """Return the student with its own error added to its spread, and its distances."""
    law, offsets = teacher.law(), student.scaling.offset.reshape(student.size, -1).copy()
    squares = np.mean((student.at(cells).mean() - law.mean) ** 2 / sum(law.variances), axis=0)
    offsets[:, LOG_SPREAD] += np.log1p(squares) / 2
    student = replace(student, scaling=replace(student.scaling, offset=offsets.ravel()))
    ours, rows = student.at(cells).law(), np.arange(len(cells))
    draws = (law.draw(rows, random_state_of(random)) for _ in range(_N_DRAWS))
    logs = [law.joint_log_density(y, 0 * y) - ours.joint_log_density(y, 0 * y) for y in draws]
    return student, max(float(np.mean(logs)), 0.0), float(np.sqrt(squares.mean()))
