"""Fit members in parallel, and bring back their models, failures and warnings."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from math import inf
from typing import Any

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from skbayesbp._estimators.callbacks import Task
from skbayesbp._inference.monitor import (
    OutOfTimeError,
    check_deadline,
    current_deadline,
    deadline_at,
)
from skbayesbp._meta_estimators.sharing import SharedCompleters
from skbayesbp._meta_estimators.wrappers import fit_through_pipelines, last_step
from skbayesbp._targets.held_out import HeldOutRows, receiving


@dataclass(frozen=True, eq=False)
class Attempt:
    """One fit: a model, or the error that stopped it."""

    model: Any
    error: Exception | None
    seconds: float
    warnings: list[Warning] = field(default_factory=list)
    held_out: HeldOutRows | None = None

    @property
    def fitted(self) -> Any:
        """The estimator that holds the evidence and the other fitted attributes."""
        return last_step(self.model)

    @property
    def failed(self) -> bool:
        return self.error is not None and not isinstance(self.error, OutOfTimeError)


@dataclass(frozen=True)
class _Job:
    # The data travel inside the job. Dask would scatter bare arrays to one worker, and
    # could not recover them if that worker died.
    model: Any
    X: Any
    y: Any
    fit_params: dict[str, Any]
    completer: Any  # a fitted one, to stand in for the model's own
    deadline: float


def _fit(job: _Job) -> Attempt:
    started = time.perf_counter()
    # Training is chaotic, so results repeat only if the thread count does.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with deadline_at(job.deadline), receiving() as received:
                check_deadline()
                with _standing_in(job.model, job.completer):
                    fit_through_pipelines(job.model, job.X, job.y, job.fit_params)
        except Exception as error:
            return Attempt(None, error, time.perf_counter() - started)
    messages = [record.message for record in caught if isinstance(record.message, Warning)]
    seconds = time.perf_counter() - started
    return Attempt(job.model, None, seconds, messages, received[-1] if received else None)


@contextmanager
def _standing_in(model: Any, completer: Any) -> Iterator[None]:
    """The member gets its own parameter back, so that a clone of it fits a new completer."""
    if completer is None:
        yield
        return
    own, model.completer = model.completer, completer
    try:
        yield
    finally:
        model.completer = own


class Fitter:
    """Fits batches of models to one data set, under one time limit."""

    def __init__(
        self,
        X: Any,
        y: Any,
        fit_params: dict[str, Any],
        task: Task,
        *,
        n_jobs: int | None,
        verbose: int,
        max_time: float = inf,
    ) -> None:
        self.X, self.y, self.fit_params = X, y, fit_params
        self.task, self.n_jobs, self.verbose = task, n_jobs, verbose
        self.deadline = time.time() + max_time
        self.completers = SharedCompleters(X, fit_params.get("sample_weight"))
        self.attempts: list[Attempt] = []

    def fit(self, models: Sequence[Any], label: str) -> list[Attempt]:
        """Fit `models` in place or in workers; return what came of each, in order."""
        deadlines = [min(self.deadline, current_deadline())] * len(models)
        if not self.attempts:  # so that there is always something to predict with
            deadlines[0] = current_deadline()
        # Under a threading backend, a job that ends restores this limit for the others.
        with threadpool_limits(1):
            data = (self.X, self.y, self.fit_params)
            jobs = [
                _Job(model, *data, self.completers.completer_for(model), deadline)
                for model, deadline in zip(models, deadlines, strict=True)
            ]
            parallel = Parallel(self.n_jobs, return_as="generator", batch_size=1)
            results = parallel(delayed(_fit)(job) for job in jobs)
            attempts = []
            for attempt in _with_progress(results, len(jobs), label) if self.verbose else results:
                attempts.append(attempt)
                self.task.step(label).end(attributes=None)  # the pool cannot predict yet
        self.attempts += attempts
        return attempts

    def raise_if_nothing_fitted(self) -> None:
        """Bad input fails every fit alike, and its own error says the most."""
        errors = [attempt.error for attempt in self.attempts if attempt.error is not None]
        if len(errors) == len(self.attempts):
            raise errors[0]


def _with_progress(results: Any, total: int, label: str) -> Any:
    if find_spec("tqdm"):
        yield from import_module("tqdm.auto").tqdm(results, desc=label, total=total, unit="fit")
        return
    for done, result in enumerate(results, start=1):
        print(f"{label}: {done}/{total} fits", file=sys.stderr, flush=True)
        yield result
