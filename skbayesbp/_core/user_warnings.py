"""Warnings are handed to a function, so that a pool can collect its members' own.

`warnings.catch_warnings` cannot do that: it changes the filters of every thread.
"""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

Warn = Callable[[Warning], None]

_PASSED_THROUGH = ("skbayesbp", "sklearn", "joblib")


class ExtrapolationWarning(UserWarning):
    """A row to predict has a cell that lies far outside the range of the training values.

    Examples
    --------
    >>> import warnings
    >>> from skbayesbp import ExtrapolationWarning
    >>> with warnings.catch_warnings():  # to refuse such rows
    ...     warnings.simplefilter("error", ExtrapolationWarning)
    """


def warn_user(warning: Warning) -> None:
    """Raise `warning` at the user's own line, whatever estimators lie in between."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_THROUGH:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def located(where: str, warn: Warn) -> Iterator[Warn]:
    """Say in errors and warnings which part of a table their row numbers count in."""
    try:
        yield lambda warning: warn(type(warning)(f"{where}: {warning}"))
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error


class OneCall:
    """Lets the members of a pool, which all read the same table, say each thing once."""

    def __init__(self) -> None:
        self._done: set[Hashable] = set()

    def is_first(self, key: Hashable) -> bool:
        is_new = key not in self._done
        self._done.add(key)
        return is_new

    def warn(self, warning: Warning) -> None:
        if self.is_first(str(warning)):
            warn_user(warning)


class ExpectingFarRows(OneCall):
    def strict(self) -> OneCall:
        """Return a call that does warn of them, and with which this one repeats nothing."""
        call = OneCall()
        call._done = self._done
        return call

    def warn(self, warning: Warning) -> None:
        if not isinstance(warning, ExtrapolationWarning):
            super().warn(warning)
