"""How well a fit predicts rows that it left out, in familiar measures and against plain rivals."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._families.calibration import UNCALIBRATED, Calibration
from skbayesbp._inputs.encoding import Encoding
from skbayesbp._model.fit_check import FEWEST_ROWS
from skbayesbp._model.validation import Unseen

COVERAGE = 0.9
# A rival is clearly better if the fit's squared error is so many times its own, and its errors are
# larger by so many standard errors. Those are absolute errors, so that no one wild row decides.
_WORSE, _MOST_ERRORS = 1.1, 2.5
_FEWEST_TO_BE_SURE = 30  # rows; of fewer, each has too much say in the scaling to be left out
_NEGLIGIBLE = 0.01  # of a constant's squared error
_MOST_RIDGE_COST = 5e7  # rows times squared inputs
_PENALTIES = np.logspace(-6, 2, 9)  # per row


class Answers(NamedTuple):
    """Held-out predictions of n rows. A mixture's are the weighted sum of its parts'."""

    y: Floats  # (n, m) targets, or one-hot classes
    mean: Floats  # (n, m), or the classes' probabilities
    below: Floats  # (n, m) probabilities of less than y, or NaN if its law is not known
    at_most: Floats
    is_known: Floats  # (n, m): 0 where y has a gap
    exposure: Floats  # (n, 1)

    @classmethod
    def of(cls, unseen: Unseen, added: Calibration = UNCALIBRATED) -> "Answers":
        parts: list[tuple[Any, ...]] = []
        if unseen.numbers is None:
            likelihood = unseen.likelihood.under(unseen.calibration.then(added))
            for block in unseen.blocks:
                shares, (mean, covariance, targets) = np.exp(block.log_weights), block.moments
                each = np.exp(likelihood.log_proba(mean, covariance)).reshape(*shares.shape, -1)
                proba = (shares[..., None] * each).sum(axis=1) / shares.sum(axis=1, keepdims=True)
                y = targets.values[:: shares.shape[1]]
                parts.append((y, proba, np.nan * y, np.nan * y, 1 + 0 * y, np.ones((len(y), 1))))
            return cls(*map(np.concatenate, zip(*parts, strict=True)))
        for own, law in unseen.laws(added):
            y, cells = own.y, np.arange(own.y.size)
            below = at_most = law.tail(y.ravel(), cells, -1).reshape(y.shape)
            if law.is_discrete or law.atoms:
                below = law.tail(np.nextafter(y.ravel(), -np.inf), cells, -1).reshape(y.shape)
            if own.y_std is not None:  # a prediction leaves measurement errors out
                below = np.where(own.y_std > 0, np.nan, below)
            is_known = np.ones_like(y) if own.gaps is None else 1.0 - own.gaps
            exposure = np.ones((len(y), 1)) if own.exposure is None else own.exposure
            parts.append((y, law.mean, below, at_most, is_known, exposure))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Skill:
    """Each array has a last axis of targets. Classes are one, with Brier's score as its error."""

    n_rows: int
    squared_errors: Floats  # (3, m) means: of the fit, of a constant, and of ridge regression
    lags: Floats  # (2, m): by how many standard errors the fit trails each of the others
    coverage: Floats  # of the central intervals
    of_classes: dict[str, float]  # accuracy, commonest, confidence and auc; empty for numbers

    @classmethod
    def of(cls, unseen: Unseen, encoding: Encoding, inputs: Callable[[], Floats]) -> "Skill | None":
        """`inputs` gives those of the same rows. Censoring hides the errors, and gives None."""
        if len(unseen.rows) < FEWEST_ROWS or getattr(unseen.numbers, "censoring", None) is not None:
            return None
        size = len(encoding.column)  # which leaves out any ramps and waves
        is_cheap = len(unseen.rows) * size**2 <= _MOST_RIDGE_COST
        with np.errstate(all="ignore"):  # an infinite error is a large one
            answers, counts = Answers.of(unseen), unseen.counts
            ridge = _ridge(inputs()[:, :size], answers, counts) if is_cheap else np.nan
            return cls._of(answers, counts, ridge, is_of_classes=unseen.numbers is None)

    def pooled(
        self,
        parts: Iterable[tuple[Unseen, Integers, Integers, Floats]],
        counts: Floats,
        calibration: Calibration,
    ) -> "Skill | None":
        """Return the skill of a pool that has this member.

        In each part, some entries of a fit's predictions have places among the rows, and shares.
        """
        if len(counts) < FEWEST_ROWS:
            return None
        totals = np.zeros(0)
        with np.errstate(all="ignore"):
            for unseen, entries, places, shares in parts:
                own = np.stack(np.broadcast_arrays(*Answers.of(unseen, calibration)), axis=1)
                totals = totals if len(totals) else np.zeros((len(counts), *own.shape[1:]))
                np.add.at(totals, places, shares[:, None, None] * own[entries])
            new = self._of(
                Answers(*totals.swapaxes(0, 1)), counts, np.nan, is_of_classes=bool(self.of_classes)
            )
            # The rows may differ, so ridge regression keeps its share of a constant's error.
            scale = new.squared_errors[1] / self.squared_errors[1]
            return replace(
                new,
                squared_errors=np.vstack([new.squared_errors[:2], scale * self.squared_errors[2]]),
                lags=np.vstack([new.lags[0], self.lags[1]]),
            )

    @classmethod
    def _of(
        cls, answers: Answers, counts: Floats, ridge: Floats | float, *, is_of_classes: bool
    ) -> "Skill":
        y, weights = answers.y, counts[:, None] * answers.is_known
        rates = (weights * y).sum(axis=0) / (weights * answers.exposure).sum(axis=0)
        rates = np.where(np.ptp(y, axis=0) + np.ptp(answers.exposure), rates, y[0])  # unrounded
        rivals = answers.mean, rates * answers.exposure, ridge
        losses, of_classes = np.array([(y - each) ** 2 for each in rivals]), {}
        is_inside = (answers.at_most >= (1 - COVERAGE) / 2) & (answers.below < (1 + COVERAGE) / 2)
        is_judged = weights * ~np.isnan(answers.below)
        coverage = (is_judged * is_inside).sum(axis=0) / is_judged.sum(axis=0)
        if is_of_classes:
            losses = losses.sum(axis=2, keepdims=True) / (2 if y.shape[1] == 2 else 1)  # by custom
            weights = weights[:, :1]
            shares, chosen = counts / counts.sum(), answers.mean.argmax(axis=1)
            present = np.flatnonzero(counts @ y)
            areas = [_auc(answers.mean[:, j], y[:, j], counts) for j in present]
            of_classes = {
                "accuracy": float(shares @ (chosen == y.argmax(axis=1))),
                "commonest": float(rates.max()),
                "confidence": float(shares @ answers.mean.max(axis=1)),
                "auc": float(np.mean(areas)),
            }
        shares = weights / weights.sum(axis=0)
        means = (shares * losses).sum(axis=1)
        sizes = losses if is_of_classes else np.sqrt(losses)  # Brier's score is bounded
        gaps = (shares * (sizes[0] - sizes[1:])).sum(axis=1)
        errors = np.linalg.norm(shares * (sizes[0] - sizes[1:] - gaps[:, None]), axis=1)
        return cls(len(counts), means, gaps / errors, coverage, of_classes)

    def loses_to(self, rival: str) -> int | None:
        """Return the first target that "constant" or "ridge" clearly predicts better."""
        row = ("constant", "ridge").index(rival)
        own, constant, other = self.squared_errors[[0, 1, 1 + row]]
        other = other * (1 + 1 / (self.n_rows - 1)) ** 2  # a constant has seen all its rows
        is_sure = (self.lags[row] > _MOST_ERRORS) & (self.n_rows >= _FEWEST_TO_BE_SURE)
        is_worse = is_sure & (own > _WORSE * other) & (own > other + _NEGLIGIBLE * constant)
        is_worse &= constant > 0
        return int(is_worse.argmax()) if is_worse.any() else None

    def against(self, rival: str) -> str | None:
        """Say so, if the rival is clearly better."""
        if (j := self.loses_to(rival)) is None:
            return None
        own, other = self.squared_errors[[0, 1 if rival == "constant" else 2], j]
        measure = "Brier score" if self.of_classes else "RMSE"
        own, other = (own, other) if self.of_classes else (own**0.5, other**0.5)
        name = "a constant" if rival == "constant" else "a linear model"
        target = f" for column {j} of y" * (self.squared_errors.shape[1] > 1)
        return (
            f"On rows that it left out, the model does worse than {name}{target}: its {measure} "
            f"is {own:.4g}, against {other:.4g}."
        )

    @property
    def problem(self) -> str | None:
        found = self.against("constant")
        return found and (
            f"{found} Do not rely on its predictions. Look for mistakes in X and y, and in any "
            "parameters that you set."
        )


def _ridge(inputs: Floats, answers: Answers, counts: Floats) -> Floats:
    """Return the leave-one-out predictions of ridge regression, with its best penalty."""
    weights = counts[:, None] * answers.exposure
    weights, rates = weights / weights.sum(), answers.y / answers.exposure
    if not answers.is_known.all():
        return np.nan * rates
    centred = rates - (weights * rates).sum(axis=0)
    rows = np.sqrt(weights) * (inputs - weights.T @ inputs)
    axes, sizes, _ = np.linalg.svd(rows, full_matrices=False)
    shares = sizes**2 / (sizes**2 + _PENALTIES[:, None])
    fitted = axes @ (shares[..., None] * (axes.T @ (np.sqrt(weights) * centred))) / np.sqrt(weights)
    errors = (centred - fitted) / (1 - weights - (shares @ axes.T**2)[..., None])
    best = np.nan_to_num((weights * errors**2).sum(axis=1), nan=np.inf).argmin(axis=0)
    return np.asarray((rates - errors[best, :, np.arange(len(best))].T) * answers.exposure)


def _auc(scores: Floats, is_positive: Floats, counts: Floats) -> float:
    """Return the chance that a positive row outranks a negative one, with a tie as half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positive, negative = (np.bincount(ranks, counts * e) for e in (is_positive, 1 - is_positive))
    return float(positive @ (negative.cumsum() - negative / 2) / positive.sum() / negative.sum())
