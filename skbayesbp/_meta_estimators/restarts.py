"""Make copies of an estimator that start training from different places."""

from typing import Any

import numpy as np
from sklearn.base import clone

from skbayesbp._core.validation import check_positive
from skbayesbp._meta_estimators.wrappers import last_step

# Each start lies within this factor of the estimator's own.
_START_SPREADS = {"prior_strength_init": 4.0, "noise_init": 1.7}
# Multiples of these fill the square of starts evenly, however many restarts there are.
_STRIDES = np.array([0.7548776662, 0.5698402910])


def restart_of(estimator: Any, number: int, seed: int) -> Any:
    """Return an unfitted copy. Restart 0 keeps the estimator's own starting values."""
    copy = clone(estimator)
    # All restarts share their preprocessing, and it must not depend on the process.
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.endswith("__random_state") and value is None
    ]
    copy.set_params(**dict.fromkeys(unseeded, seed))

    final = last_step(copy)
    final.set_params(random_state=int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
    own = final.get_params(deep=False)
    positions = 2 * ((0.5 + number * _STRIDES) % 1) - 1
    for (name, spread), position in zip(_START_SPREADS.items(), positions, strict=True):
        if number and name in own:
            check_positive(own[name], name)
            final.set_params(**{name: float(own[name] * spread**position)})
    return copy
