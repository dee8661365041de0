"""Sets of classes that hold the true one, by the ranks of held-out probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers


@dataclass(frozen=True)
class HeldOutLabels:
    """The log probabilities that a pool gave to held-out rows' own classes, highest first."""

    log_proba: Floats
    classes: Integers
    counts: Floats

    @classmethod
    def of(cls, log_proba: Floats, classes: Integers, counts: Floats) -> "HeldOutLabels":
        order = np.argsort(-log_proba, kind="stable")
        return cls(log_proba[order], classes[order], counts[order])

    def sets(self, log_proba: Floats, coverage: float, *, per_class: bool) -> NDArray[np.bool_]:
        classes = range(log_proba.shape[1])
        kinds = [self.classes == each for each in classes] if per_class else [slice(None)]
        limits = [_limit(self.log_proba[own], self.counts[own], coverage) for own in kinds]
        return np.asarray(log_proba >= np.array(limits))


def _limit(log_proba: Floats, counts: Floats, coverage: float) -> float:
    """A new row counts as one more, of the mean weight, whose probability is the lowest of all."""
    if not len(counts):
        return -np.inf
    needed = coverage * (counts.sum() + counts.mean())
    rank = np.searchsorted(counts.cumsum(), needed * (1 - 1e-12))
    # Rows that are alike must not fall on both sides of the limit by rounding.
    return float(np.append(log_proba, -np.inf)[rank] - 1e-9)
