"""Check a fit's predictions of rows that it left out against y: their mean, and their support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._families.support import Support
from skbayesbp._inputs.scaling import Scaling
from skbayesbp._model.validation import Unseen
from skbayesbp.distributions._law import Law
from skbayesbp.distributions._mixtures import blend

MOST_CHECKED_ROWS = 10_000
FEWEST_ROWS = 20  # with fewer, leaving one out changes the fit too much to judge it by
# A mean is far off if it misses by this many standard errors, and by this share of y's size.
_MOST_ERRORS, _MOST_SHARE = 3.0, 0.1
_MOST_IMPOSSIBLE = 0.05  # the probability that may fall beyond y's natural bounds
_MOST_RATINGS = 11


@dataclass(frozen=True)
class FitCheck:
    """The first four have an entry for each target."""

    observed: Floats  # the mean of y
    predicted: Floats  # that of the held-out predictions
    standard_error: Floats  # of their difference
    size: Floats  # y's standard deviation, or its mean if that is less and y keeps one sign
    is_tied: bool  # whether many rows share a value
    advice: str | None  # a family that would suit y better

    @classmethod
    def of(cls, unseen: Unseen, support: Support | None) -> "FitCheck | None":
        """Return None for classes, for very few rows, and if censoring hides the mean of y."""
        if (own := unseen.numbers) is None or own.censoring is not None or len(own.y) < FEWEST_ROWS:
            return None
        with np.errstate(over="ignore", invalid="ignore"):  # an infinite mean is far off too
            laws = [law for _, law in unseen.laws()]
            means = np.concatenate([law.mean for law in laws])
            if own.gaps is not None:  # a cell that y lacks shows no error
                own = replace(own, y=np.where(own.gaps, means, own.y))
            predicted, of_y = own.weights @ means, Scaling.of_targets(own.y, own.weights)
            spread = np.sqrt(np.average((own.y - means) ** 2, 0, own.weights))
            is_plain = unseen.target.has_identity_link
            if not is_plain:  # an exponential that explodes must not excuse itself
                spread = np.fmin(spread, of_y.scale)
            advice = _advice(support, laws) if is_plain and support else None
        has_one_sign = (own.y >= 0).all(axis=0) | (own.y <= 0).all(axis=0)
        return cls(
            of_y.offset,
            predicted / own.weights.sum(),
            spread / np.sqrt(min(own.weights.sum(), len(own.y))),
            np.where(
                has_one_sign & of_y.offset.any(), np.fmin(abs(of_y.offset), of_y.scale), of_y.scale
            ),
            bool(support and support.is_tied),
            advice,
        )

    @classmethod
    def pooled(cls, checks: Sequence["FitCheck | None"], weights: Floats) -> "FitCheck | None":
        if len(own := [each for each in checks if each is not None]) < len(checks):
            return None
        heaviest = own[int(weights.argmax())]
        bias = blend(weights, (each.predicted - each.observed for each in own))
        error = blend(weights, (each.standard_error for each in own))
        return replace(heaviest, predicted=heaviest.observed + bias, standard_error=error)

    @property
    def problem(self) -> str | None:
        limit = np.maximum(_MOST_ERRORS * self.standard_error, _MOST_SHARE * self.size)
        if not len(far := np.flatnonzero(~(abs(self.predicted - self.observed) <= limit))):
            return None
        name = "y" if len(limit) == 1 else f"column {far[0]} of y"
        return (
            "On rows that it left out, the model's mean prediction is "
            f"{self.predicted[far[0]]:.4g}, but the mean of {name} is {self.observed[far[0]]:.4g}. "
            "Unless the difference is due to outliers that you mean to ignore, the noise does not "
            "suit y. Check y for codes and mistakes, or try another noise."
        )


def _advice(support: Support, laws: list[Law]) -> str | None:
    """Name a family for a y that additive noise on the real line does not suit."""
    is_share = support.low >= 0 and support.high <= 1

    def beyond(bound: float, side: int) -> float:
        sizes = [len(law.mean) for law in laws]
        tails = (
            law.tail(np.full(n, bound), np.arange(n), side)
            for law, n in zip(laws, sizes, strict=True)
        )
        return float(sum(map(np.sum, tails)) / sum(sizes))

    impossible = beyond(0.0, -1) + is_share * beyond(1.0, 1) if support.low >= 0 else 0.0
    if support.n_values == 2:
        return "y has only two values. Use a classifier."
    if impossible > _MOST_IMPOSSIBLE or (0.0 in support.heaps[:1] and support.low == 0):
        if support.is_count:
            kind, family = "whole numbers from 0", "noise='negative_binomial'"
        elif is_share:
            kind, family = "shares from 0 to 1", "noise='beta'"
        elif support.low == 0:
            kind, family = "zeros and positive amounts", "noise='hurdle'"
        else:
            kind, family = "positive amounts", "noise='gamma' or target_transform='log'"
        return (
            f"y holds {kind}, but this model puts {impossible:.0%} of its probability on "
            f"impossible values. Try {family}, or let EvidenceSearch choose."
        )
    if support.is_whole and support.is_tied and support.n_values <= _MOST_RATINGS:
        return (
            f"y takes only {support.n_values} whole values. If they are ratings, a classifier with "
            "output='ordinal' gives the probability of each."
        )
    if support.heaps:
        return (
            f"Many rows share the values {list(support.heaps)}, to which this model gives no "
            "probability of their own. Let EvidenceSearch choose a family."
        )
    return None
