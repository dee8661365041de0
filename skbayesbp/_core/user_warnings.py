"""Warnings are handed to a function, so that a pool can collect its members' own.

`warnings.catch_warnings` cannot do that: it changes the filters of every thread.
"""

import inspect
import warnings
from collections.abc import Callable

Warn = Callable[[Warning], None]

_PASSED_THROUGH = ("skbayesbp", "sklearn", "joblib")


def warn_user(warning: Warning) -> None:
    """Raise `warning` at the user's own line, whatever estimators lie in between."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_THROUGH:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
