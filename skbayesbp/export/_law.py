"""The one form in which a distilled network gives the distributions of every family.

Some values may have masses. The rest has a mean, a spread and a shape: a broken line that relates
the link of a value, in standard units, to the logit of its cdf. A count is such a value rounded
up, or else zero.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from skbayesbp._core.backend import Floats, Integers
from skbayesbp.distributions._law import Law, Variances

# The line breaks where logit + SHEAR * value reaches these. Breaks at fixed levels would miss the
# valley between two modes, and breaks at fixed values would miss a narrow peak.
KNOTS, SHEAR = 4 * np.sinh(np.linspace(-3, 3, 41)), 3.0
# A cell's outputs. `MIDDLE` is the value at the middle knot, and a slope is the log of the
# value's part of a piece over the logit's. Any others are the logits of the rest and the masses.
CENTRE, LOG_SPREAD, EPISTEMIC, MIDDLE = range(4)
SLOPES = np.arange(len(KNOTS) - 1) + 4
# Each piece runs outwards from its end that is nearer the middle, and the outer ones never stop.
_STARTS = np.delete(KNOTS, [0, -1]).repeat(1 + (KNOTS[1:-1] == 0))
_REACHES = np.array([[-np.inf, *KNOTS[1:-1]], [*KNOTS[1:-1], np.inf]]) - _STARTS
_PASSED = np.clip(_STARTS[:, None] - _STARTS, *_REACHES).T  # of each piece, up to each start


@dataclass(frozen=True)
class Support:
    low: float
    high: float
    atoms: tuple[float, ...]
    is_discrete: bool

    @property
    def n_outputs(self) -> int:
        return int(SLOPES[-1]) + 1 + len(self.atoms) + bool(self.atoms)

    def link(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the identity, a log or a logit, by which ends are finite; and its log slope."""
        logs = {
            sign: np.log(np.maximum(sign * (values - end), 0))
            for sign, end in ((1, self.low), (-1, self.high))
            if np.isfinite(end)
        }
        linked = sum(sign * each for sign, each in logs.items()) if logs else values
        of_width = np.log(self.high - self.low) if len(logs) == 2 else 0.0
        return np.asarray(linked), np.asarray(of_width - sum(logs.values()))

    def unlink(self, linked: Any) -> tuple[Any, Any]:
        """Return the values, and their slopes in `linked`."""
        if np.isfinite(self.low) and np.isfinite(self.high):
            width, below, above = self.high - self.low, 1 + np.exp(-linked), 1 + np.exp(linked)
            return self.low + width / below, width / below / above
        if np.isfinite(self.low):
            return self.low + (distance := np.exp(linked)), distance
        if np.isfinite(self.high):
            return self.high - (distance := np.exp(-linked)), distance
        return linked, 1.0

    def unit(self, centres: Any, spreads: Any) -> Any:
        """Return the standard unit. Counts that hardly vary still step by one."""
        return (
            np.sqrt(spreads * spreads + np.exp(-2 * centres) / 10) if self.is_discrete else spreads
        )


def softmax(logits: Any) -> Any:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


class _Coordinate(NamedTuple):
    """Along a broken line: where it is at the middle knot, and how fast it rises in each piece."""

    middle: Any
    rates: Any

    def runs_to(self, places: Any) -> Any:
        runs = (places - self.middle - self.rates @ _PASSED) / self.rates
        return np.minimum(np.maximum(runs, _REACHES[0]), _REACHES[1])

    def after(self, runs: Any) -> Any:
        return self.middle + (self.rates * runs).sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class DistilledLaw(Law):
    """`mean`, `variance` and `quantiles` also run on an ONNX graph's values."""

    support: Support
    outputs: Any  # (n m, n_outputs), a row for each cell
    n_targets: int

    @property
    def is_discrete(self) -> bool:
        return self.support.is_discrete

    @property
    def atoms(self) -> tuple[float, ...]:
        return self.support.atoms

    @cached_property
    def mean(self) -> Any:
        return self._mixed(self._rest[0], np.array(self.atoms)).reshape(-1, self.n_targets)

    @property
    def variance(self) -> Any:
        (of_rest, slopes), mean = self._rest, self.mean.reshape(-1, 1)
        stds, offsets = slopes * self._spreads, of_rest - mean
        of_atoms = (np.array(self.atoms) - mean) ** 2 if self.atoms else None
        return self._mixed(stds**2 + offsets**2, of_atoms).reshape(-1, self.n_targets)

    @property
    def variances(self) -> Variances:
        total = self.variance
        epistemic = total * special.expit(self.outputs[:, EPISTEMIC]).reshape(total.shape)
        return Variances(total - epistemic, epistemic, np.zeros_like(total))

    def quantiles(self, levels: Any) -> Any:
        """Return a column of them, for one level or for a column of levels."""
        below, above = levels, 1 - levels
        tops = [above]  # what the rest has above the quantile, if that lies above i of the atoms
        for i in range(len(self.atoms), 0, -1):
            tops.insert(0, tops[0] - self._shares[:, [i]])
        values = self._quantiles_of_rest(below, tops[0])
        for i, atom in enumerate(self.atoms, 1):
            below = below - self._shares[:, [i]]
            values = np.maximum(np.minimum(values, atom), self._quantiles_of_rest(below, tops[i]))
        return values

    def brackets(self, scores: Floats, cells: Integers) -> tuple[Floats, Floats]:
        exact = self._at(cells).quantiles(special.ndtr(scores)[:, None])[:, 0]
        return exact, exact.copy()

    def draw(self, rows: Integers, random: np.random.RandomState) -> Floats:
        cells = (self.n_targets * rows[:, None] + np.arange(self.n_targets)).ravel()
        draws = self._at(cells).quantiles(random.uniform(size=(len(cells), 1)))
        return np.reshape(draws, (len(rows), self.n_targets))

    def tail(self, values: Floats, cells: Integers, side: int) -> Floats:
        own, values = self._at(cells), values[:, None]
        scores = own._scores(np.floor(values) if self.is_discrete else values)[0]
        of_atoms = (values < np.array(self.atoms)) == (side > 0)
        return np.ravel(own._mixed(special.expit(-side * scores), of_atoms))

    def log_density(self, values: Floats, cells: Integers) -> Floats:
        own, values = self._at(cells), values[:, None]
        scores, log_slopes = own._scores(values)
        with np.errstate(divide="ignore", invalid="ignore"):
            lower = own._scores(values - 1)[0] if self.is_discrete else scores
            # expit(b) - expit(a) = expit(b) expit(-a) (1 - exp(a - b))
            logs = special.log_expit(scores) + special.log_expit(-lower)
            logs += np.log(-np.expm1(lower - scores)) if self.is_discrete else log_slopes
            logs[np.isinf(scores) | (self.is_discrete & (values % 1 > 0))] = -np.inf
            if self.atoms:
                logs += np.log(own._shares[:, :1])
                rows, which = np.nonzero(values == np.array(self.atoms))
                logs[rows, 0] = np.log(own._shares[rows, which + 1])
        return np.ravel(logs)

    def _at(self, cells: Integers) -> "DistilledLaw":
        return DistilledLaw(self.support, self.outputs[cells], 1)

    def _mixed(self, of_rest: Any, of_atoms: Any) -> Any:
        if not self.atoms:
            return of_rest
        masses = self._shares[:, np.arange(len(self.atoms)) + 1]
        return self._shares[:, [0]] * of_rest + (masses * of_atoms).sum(axis=1, keepdims=True)

    def _quantiles_of_rest(self, below: Any, above: Any) -> Any:
        of_values, of_logits = self._line
        with np.errstate(divide="ignore", over="ignore"):  # at the ends of the support
            logits = np.log(np.maximum(below, 0.0)) - np.log(np.maximum(above, 0.0))
            values = self.support.unlink(of_values.after(of_logits.runs_to(logits)))[0]
        # Some releases of onnxruntime leave exp(-inf) just above zero.
        return np.floor(values + (1 - 1e-9)) if self.is_discrete else values

    def _scores(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the logits of the rest's cdf, and the logs of their slopes."""
        of_values, of_logits = self._line
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            linked, of_link = self.support.link(values)
            runs = of_values.runs_to(np.where(values >= self.support.high, np.inf, linked))
        pieces = np.searchsorted(KNOTS[1:-1], runs.sum(axis=1, keepdims=True))
        slopes = np.take_along_axis(of_logits.rates / of_values.rates, pieces, axis=1)
        return of_logits.after(runs), of_link + np.log(slopes)

    @cached_property
    def _rest(self) -> tuple[Any, Any]:
        return self.support.unlink(self.outputs[:, [CENTRE]])

    @cached_property
    def _spreads(self) -> Any:
        """Of the rest: its standard deviation, times the slope of the link at its mean."""
        return np.exp(self.outputs[:, [LOG_SPREAD]])

    @cached_property
    def _line(self) -> tuple[_Coordinate, _Coordinate]:
        """The link of the value, and the logit of the cdf."""
        unit = self.support.unit(centres := self.outputs[:, [CENTRE]], self._spreads)
        middles, ratios = self.outputs[:, [MIDDLE]], np.exp(self.outputs[:, SLOPES])
        return (
            _Coordinate(centres + unit * middles, unit / SHEAR * ratios / (1 + ratios)),
            _Coordinate(-SHEAR * middles, 1 / (1 + ratios)),
        )

    @cached_property
    def _shares(self) -> Any:
        return softmax(self.outputs[:, SLOPES[-1] + 1 + np.arange(len(self.atoms) + 1)])
