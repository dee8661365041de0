"""The first rows of a stream, as a model of each class's cells that stand-ins are drawn from.

A posterior cannot stand for rows that have yet to show what there is to learn. After one class,
or one value of y, the network has no features and the noise no size, and both would stay so.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._families.classes import label_codes
from skbayesbp._families.targets import Observations
from skbayesbp._inputs.completion.input_model import InputModel
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.levels import MOST_DUMMIES

_FEWEST_ROWS = 10  # of each class, or in all, that a posterior can stand for
_MOST_ERRORS = 3.0  # by which the mean target of a batch may differ from that of the earlier rows
_N_STAND_INS = 1024  # in all; each class has a quarter of that at least
_NUMBERS = ("y", "y_std", "censoring", "exposure")


@dataclass(frozen=True)
class Sketch:
    """Its columns are the cells, and in regression, which has no `labels`, the `_NUMBERS`."""

    models: dict[int, InputModel]  # by class; regression has one
    counts: dict[int, float]
    ends: Floats  # (2, n_columns)
    is_whole: Any  # of each column
    widths: tuple[int, ...]  # of the `_NUMBERS`

    @classmethod
    def of(
        cls, schema: Schema, cells: Floats, rows: Observations, labels: Any, n_new: int
    ) -> "Sketch | None":
        """Return None once a posterior can go on. Rows after the first `n_new` are stand-ins."""
        numbers = _numbers_of(rows, labels)
        codes = np.zeros(len(cells), int) if labels is None else label_codes(rows.y, labels)
        counts = np.bincount(codes, rows.weights, 1 if labels is None else len(labels))
        y = rows.y if labels is None else codes[:, None] == np.arange(len(labels))
        is_enough = counts.min().round(6) >= _FEWEST_ROWS and not has_constant_target(rows, labels)
        if is_enough and not _is_drifting(y, rows.weights, n_new):
            return None
        table = np.hstack([cells, *numbers])
        schema, models = replace(schema, names=tuple(range(table.shape[1]))), {}
        for code in np.flatnonzero(counts).tolist():
            weights = rows.weights * (codes == code)
            size = max(_N_STAND_INS >> (len(counts) - 1).bit_length(), _N_STAND_INS // 4)
            models[code] = InputModel.fit(
                table,
                weights,
                schema.with_ranges_of(table, weights),
                most_levels=MOST_DUMMIES,
                method="mixture",
                n_completions=size,
                seed=0,
            )
        used = table[rows.weights > 0]
        ends = np.array([np.fmin.reduce(used), np.fmax.reduce(used)])
        widths = tuple(each.shape[1] for each in numbers)
        totals = {code: float(counts[code]) for code in models}
        return cls(models, totals, ends, ~(used % 1 > 0).any(axis=0), widths)

    def after(self, cells: Floats, rows: Observations, labels: Any) -> tuple[Floats, Observations]:
        """Return these rows, followed by stand-ins that weigh as much as the earlier ones did."""
        blank = np.full((1, len(self.is_whole)), np.nan)
        draws = {code: model.complete(blank) for code, model in self.models.items()}
        table = np.vstack([drawn for drawn, _ in draws.values()]).clip(*self.ends)
        table = np.where(self.is_whole, table.round(), table)
        shares = [self.counts[code] * segments.weights for code, (_, segments) in draws.items()]
        drawn, *numbers = np.hsplit(table, np.cumsum([cells.shape[1], *self.widths])[:-1])
        fields: dict[str, Any] = {"weights": np.concatenate([rows.weights, *shares])}
        if labels is not None:
            codes = [label_codes(rows.y, labels), np.repeat([*draws], [*map(len, shares)])]
            fields["y"] = labels[np.concatenate(codes)]
        for name, new, old in zip(_NUMBERS, _numbers_of(rows, labels), numbers, strict=False):
            fields[name] = both if (both := np.vstack([new, old])).any() or name == "y" else None
        return np.vstack([cells, drawn]), replace(rows, **fields)


def _is_drifting(y: Floats, weights: Floats, n_new: int) -> bool:
    """Whether the new targets are unlike the earlier ones, as they are in a sorted stream."""
    new, old = weights[:n_new], weights[n_new:]
    if not len(old):
        return False
    variances = np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
    gaps = np.average(y[:n_new], 0, new) - np.average(y[n_new:], 0, old)
    return bool((gaps**2 > _MOST_ERRORS**2 * variances * (1 / new.sum() + 1 / old.sum())).any())


def _numbers_of(rows: Observations, labels: Any) -> list[Floats]:
    """Zeros stand for what was not given."""
    if labels is not None:
        return []
    none = [rows.y, 0 * rows.y, 0 * rows.y, 0 * rows.y[:, :1]]
    given = (getattr(rows, name) for name in _NUMBERS)
    return [zeros if each is None else each for each, zeros in zip(given, none, strict=True)]


def has_constant_target(rows: Observations, labels: Any) -> bool:
    return labels is None and not np.ptp(rows.y[rows.weights > 0], axis=0).all()
