"""What a pool knows of each member, and what it keeps once it has weighed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skbayesbp._core.backend import Floats
from skbayesbp._families.calibration import Calibration
from skbayesbp._model.fit_check import FitCheck
from skbayesbp._model.fitted import RowScores
from skbayesbp._model.validation import HeldOutRows
from skbayesbp._pooling.sets import HeldOutLabels
from skbayesbp.distributions._mixtures import blend_logs


@dataclass(frozen=True)
class Member:
    """A network, or another pool."""

    log_evidence: float
    effective_n_params: float
    scores: RowScores
    held_out: HeldOutRows | None  # None if the pool asked for none


@dataclass(frozen=True)
class FittedPool:
    scores: RowScores
    calibration: Calibration
    labels: HeldOutLabels | None  # of classifiers that were stacked
    # For reports on weights: the estimator of highest evidence that has them, if it is no member.
    network: Any = None


def pooled_scores(members: Sequence[Member], weights: Floats) -> RowScores:
    own = [member.scores for member in members]
    return RowScores(
        blend_logs(weights, (each.log_density for each in own)),
        own[0].counts,
        all(each.is_normalized for each in own),
        FitCheck.pooled([each.check for each in own], weights),
    )
