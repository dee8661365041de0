"""Check y and the weights against the table that they belong to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from narwhals import from_native
from narwhals.dependencies import (
    is_into_dataframe,
    is_into_series,
    is_pandas_dataframe,
    is_pandas_series,
)
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait, check_compatible
from skbayesbp._core.user_warnings import Warn
from skbayesbp._core.validation import (
    check_censoring,
    check_exposure,
    check_real_targets,
    check_targets_present,
    check_y_std,
    target_gaps,
)
from skbayesbp._families.base import Violation
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.tables import CategoricalFeatures, Table, learn_schema
from skbayesbp._inputs.tables.columns import cells_of, columns_of, row_name
from skbayesbp._inputs.tables.findings import Findings
from skbayesbp._inputs.tables.kinds import reads_as_number
from skbayesbp._inputs.tables.labels import RESPELLED, plain_label, respelling_in
from skbayesbp._inputs.tables.learning import cause_of_text_in
from skbayesbp._inputs.tables.ranges import Ranges
from skbayesbp._partitions.blocks import check_paired


@contextmanager
def with_problems_of(table: Table, categorical: CategoricalFeatures) -> Iterator[None]:
    """If the block finds fault with y, say first what is wrong with X, which may be the cause."""
    try:
        yield
    except ValueError as of_y:
        try:
            learn_schema(table, categorical, np.ones(table.shape[0]), findings := Findings())
            findings.report(lambda warning: None)
        except (TypeError, ValueError) as of_x:
            raise ValueError(f"{of_x}\n{of_y}") from None
        raise


def without_blank_rows(table: Table, y: Any) -> tuple[Any, NDArray[np.bool_]]:
    """Return y with a stand-in wherever a whole row is blank, and which rows are not."""
    gaps, is_used = target_gaps(y), np.ones(table.shape[0], dtype=bool)
    if gaps is None or len(gaps) != len(is_used) or issparse(table) or not gaps.any():
        return y, is_used
    is_used = ~np.all([*gaps.T, *(column.gaps() for column in columns_of(table))], axis=0)
    if gaps[is_used].any() or not is_used.any():
        return y, is_used  # what gaps y has are refused
    cells = np.asarray(y, dtype=None if hasattr(y, "dtype") else object)
    return cells[np.where(is_used, np.arange(len(is_used)), is_used.argmax())], is_used


def without_gaps(y: Any, traits: set[Trait]) -> tuple[Any, NDArray[np.bool_] | None]:
    """Where rows lack only some of their targets, return y with stand-ins, and where those are."""
    gaps = target_gaps(y)
    if gaps is None or not gaps.any() or gaps.all(axis=1).any():
        return y, None
    check_compatible(traits | {Trait.TARGET_GAPS})
    if gaps.all(axis=0).any():
        raise ValueError(f"Column {gaps.all(axis=0).argmax()} of y is empty. Drop it.")
    numbers = check_real_targets(np.where(gaps, 0.0, cells_of(y)))
    means = np.sort(numbers, axis=0).sum(axis=0) / (~gaps).sum(axis=0)  # in any order of the rows
    return np.where(gaps, means, numbers), gaps


def given(**arguments: Any) -> dict[str, Any]:
    """Leave out what is None, of which a subclass's methods may know nothing."""
    return {name: value for name, value in arguments.items() if value is not None}


def requested(*names: str) -> dict[str, bool]:
    """Ask metadata routing for these. A model that went without them would be another model."""
    return dict.fromkeys(names, True)


def check_alignment(table: Table, arguments: dict[str, Any], warn: Warn) -> None:
    """Rows are matched by position, which pandas' users may not expect."""
    check_paired(arguments)
    if not is_pandas_dataframe(table):
        return
    for name, values in arguments.items():
        if not (is_pandas_series(values) or is_pandas_dataframe(values)):
            continue
        own, other = table.index, values.index
        if not own.equals(other) and own.is_unique and set(own) == set(other):
            warn(
                UserWarning(
                    f"X and {name} have the same index in different orders, but their rows are "
                    f"matched by position. To match them by index, pass {name}.loc[X.index]; to "
                    f"keep them as they are, pass {name}.to_numpy()."
                )
            )


def as_labels(y: Any) -> NDArray[Any]:
    check_targets_present(y)
    is_list = isinstance(y, list | tuple)  # in which NumPy would turn the 1 beside "1" into text
    labels = np.asarray(y, object if is_list else None)
    if labels.dtype.kind == "M" and getattr((cells := cells_of(y)).flat[0], "tzinfo", None):
        labels = cells  # NumPy has dropped their zone
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object:
        labels = np.fromiter(map(plain_label, labels), object)
        by_kind = {isinstance(label, str): label for label in labels}
        if len(by_kind) > 1:
            raise ValueError(
                f"y mixes text, such as {by_kind[True]!r}, with other labels, such as "
                f"{by_kind[False]!r}. Convert them all to one type, as with y.astype(str)."
            )
        if is_list or False in by_kind:
            typed = np.array(labels.tolist())
            is_whole = False not in by_kind or (typed.dtype != object and (typed == labels).all())
            labels = typed if is_whole else labels.astype(str)  # integers of over 64 bits
    return np.asarray(labels)


def check_labels(y: Any, warn: Warn) -> NDArray[Any]:
    assert_all_finite(labels := as_labels(y), input_name="y")
    check_classification_targets(labels)
    texts = sorted(set(labels.tolist())) if labels.dtype.kind in "OU" else []
    if problem := respelling_in(texts, "y has labels"):
        warn(UserWarning(f"{problem} {RESPELLED}"))
    return labels


def check_numbers(y: Any, warn: Warn) -> Floats:
    try:
        numbers = check_real_targets(y)
    except ValueError as error:
        cells = cells_of(y)
        is_text = [isinstance(cell, str) and not reads_as_number(cell) for cell in cells.flat]
        if not any(is_text):
            raise
        rows = np.unique(np.flatnonzero(is_text) * len(cells) // cells.size)
        if cause := cause_of_text_in(rows, len(cells)):
            raise ValueError(f"{cause} In row {rows[0]}, {error}") from None
        raise
    if hasattr(y, "__array__") and (dtype := np.asarray(y).dtype).kind in "mM":
        warn(
            UserWarning(
                f"y holds times, which are modelled and predicted as numbers of the unit "
                f"{np.datetime_data(dtype)[0]!r}. To choose the unit, pass numbers, such as "
                "y / pandas.Timedelta(days=1)."
            )
        )
    return numbers


def observations(
    y: Floats,
    weights: Floats,
    y_std: Any,
    censored: Any,
    exposure: Any,
    *,
    is_used: NDArray[np.bool_],
) -> Observations:
    """Rows that are blank throughout need no exposure, and no word on censoring."""

    def filled(values: Any, stand_in: float) -> Any:
        if is_used.all() or np.shape(values)[:1] != is_used.shape:
            return values
        return np.where(is_used, np.asarray(values, dtype=object).T, stand_in).T

    sides = check_censoring(filled(censored, 0.0), y.shape)
    errors = check_y_std(y_std, y.shape)
    if sides is not None:
        errors = errors * (sides == 0)
        # Where nothing is negative, to lie above zero is no news: a follow-up of no length.
        says_nothing = ((y == 0) & (sides > 0) & ((y > 0) | (y == 0) & (sides >= 0)).all(0)).all(1)
        weights = weights * ~says_nothing if weights[~says_nothing].any() else weights
    return Observations(y, weights, errors, sides, check_exposure(filled(exposure, 1.0), len(y)))


def check_some_observed(observed: Observations) -> None:
    if observed.censoring is not None and observed.censoring[observed.weights > 0].all(0).any():
        raise ValueError(
            "Every value of y is censored, so nothing shows its scale. If censored holds a "
            "status in which 1 means an event, pass censored=(status == 0)."
        )


def check_support(table: Table, observed: Observations, violation: Violation, model: Any) -> None:
    cells = violation.cells & (observed.weights[:, None] > 0)
    if not len(rows := np.flatnonzero(cells.any(axis=1))):
        return
    found = [
        f"{observed.y[i][cells[i]][0]:.12g} in {row_name(table, i)}" for i in rows[:3].tolist()
    ]
    others = f", and so on in {len(rows):,} rows in all" if len(rows) > len(found) else ""
    name = "target_transform='log'" if model.target_transform else f"noise={model.noise!r}"
    raise ValueError(
        f"{name} {violation.need}, but y holds {', '.join(found)}{others}. {violation.advice}"
    )


def declared_order(y: Any) -> list[Any] | None:
    """Return the levels of a y that is an ordered category."""
    if is_into_series(y):
        y = from_native(y, series_only=True).alias("y").to_frame().to_native()
    elif getattr(y, "ordered", False):  # a pandas.Categorical
        return list(y.categories)
    return columns_of(y)[0].declared_order if is_into_dataframe(y) else None


def names_of_targets(y: Any) -> list[str] | None:
    names: list[Any] = (
        from_native(y).columns if is_into_dataframe(y) else [getattr(y, "name", None)]
    )
    return list(names) if all(isinstance(name, str) and name for name in names) else None


def warn_of_alphabetical_order(labels: NDArray[Any], warn: Warn) -> None:
    if labels.dtype.kind in "OUS" and len(classes := np.unique(labels).tolist()) > 2:
        warn(
            UserWarning(
                f"output='ordinal' takes these labels in alphabetical order: {classes}. To set "
                "the order, pass class_order=[...], from the lowest to the highest."
            )
        )


def warn_of_wild_targets(table: Table, y: Floats, weights: Floats, warn: Warn) -> None:
    ranges = Ranges.of(y, weights, list(range(y.shape[1])))
    for j, rows in ranges.wild_rows(y, weights).items():
        low, high = ranges.ordinary[:, j]
        others = f", as in {len(rows):,} rows in all" if len(rows) > 1 else ""
        warn(
            UserWarning(
                f"y holds {y[rows[0], j]:.12g} in {row_name(table, int(rows[0]))}. That lies "
                f"far outside its other values, {low:.6g} to {high:.6g}{others}. If it is a "
                "mistake, a total or a code for a missing value, drop the row. If it is real, "
                "use noise='student_t' or target_transform='log'."
            )
        )
