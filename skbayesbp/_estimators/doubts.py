"""What `fit` warns of when its result should not be trusted."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from skbayesbp._core.compatibility import Trait
from skbayesbp._core.user_warnings import Warn
from skbayesbp._estimators.base import BasePredictor, fitted_model
from skbayesbp._estimators.parameters import resolve_noise
from skbayesbp._families.targets import Observations

# Measurements take many values, and some of those are rare. Coded classes seldom do both.
_MOST_CLASSES, _FEWEST_ROWS, _MOST_RARE = 20, 3, 0.1


def warn_of_poor_fit(model: BasePredictor, network: Any, warn: Warn) -> None:
    """Heavy tails that the user chose are meant to ignore outliers, though not tied values."""
    check, skill = fitted_model(model).scores.check, fitted_model(model).scores.skill
    is_robust = is_regressor(network) and Trait.HEAVY_TAILS in resolve_noise(network.noise)._traits
    if check and check.problem:
        if check.is_tied or not is_robust:
            warn(UserWarning(check.problem))
    elif skill and skill.problem:
        warn(UserWarning(skill.problem))


def warn_of_measured_labels(observed: Observations, warn: Warn) -> None:
    if observed.y.dtype.kind not in "iuf":
        return
    values, codes = np.unique(observed.y, return_inverse=True)
    is_rare = np.bincount(codes) < _FEWEST_ROWS
    is_rare &= np.bincount(codes, observed.weights) < _FEWEST_ROWS
    # Where most rows have a value of their own, scikit-learn has said so.
    if _MOST_CLASSES < len(values) <= round(len(codes) / 2) and is_rare.mean() > _MOST_RARE:
        warn(
            UserWarning(
                f"y holds {len(values)} different numbers from {values[0]:g} to {values[-1]:g}, "
                "and each becomes a class of its own. If they are measurements, use a regressor. "
                "If they are classes, pass them as text."
            )
        )
