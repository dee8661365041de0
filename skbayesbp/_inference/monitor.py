"""A time limit that reaches a training loop through whatever wraps the estimator."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

_deadline: ContextVar[float] = ContextVar("deadline", default=inf)


class OutOfTimeError(Exception):
    """Training was abandoned at its deadline."""


def current_deadline() -> float:
    """Return the deadline in force, as a `time.time()`, which other processes share."""
    return _deadline.get()


@contextmanager
def deadline_at(moment: float) -> Iterator[None]:
    token = _deadline.set(moment)
    try:
        yield
    finally:
        _deadline.reset(token)


def check_deadline() -> None:
    if time.time() > _deadline.get():
        raise OutOfTimeError("max_time was reached")
