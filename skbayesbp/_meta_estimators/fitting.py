"""Fit members in parallel, and bring back their models, failures and warnings."""

import os
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from math import inf
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from skbayesbp._core.progress import Progress
from skbayesbp._core.threads import one_thread
from skbayesbp._estimators.base import Supervision, fit_member, fitted_model
from skbayesbp._estimators.callbacks import CallbackTask
from skbayesbp._inference.monitor import Monitor, OutOfTimeError
from skbayesbp._inputs.folds import Folds, HoldOut
from skbayesbp._meta_estimators.sharing import SharedCompleters
from skbayesbp._meta_estimators.wrappers import last_step, with_fitted_steps
from skbayesbp._model.validation import HeldOutRows
from skbayesbp._pooling.pool import Member
from skbayesbp._pooling.weighting import distinct_minima


class StoppedError(Exception):
    """A callback asked the pool to stop before this fit began."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """One fit: a model, or the error that stopped it."""

    model: Any
    error: Exception | None
    seconds: float
    warnings: list[Warning] = field(default_factory=list)
    held_out: HeldOutRows | None = None

    @cached_property
    def member(self) -> Member:
        final = last_step(self.model)
        scores = fitted_model(final).scores
        return Member(
            np.nan_to_num(final.log_evidence_, nan=-np.inf, neginf=-np.inf),
            final.effective_n_params_,
            scores,
            self.held_out,
        )

    @property
    def failed(self) -> bool:
        return not isinstance(self.error, OutOfTimeError | StoppedError | None)


def distinct_fits(fits: Sequence[Attempt]) -> list[Attempt]:
    return [fits[position] for position in distinct_minima([fit.member for fit in fits])]


@dataclass(frozen=True)
class _Job:
    # The data travel inside the job. Dask would scatter bare arrays to one worker, and
    # could not recover them if that worker died.
    model: Any
    X: Any
    y: Any
    fit_params: dict[str, Any]
    completer: Any
    deadline: float
    finishes: bool
    hold_out: HoldOut | None
    has_masses: bool
    # scikit-learn's own `Parallel` would pass this on, but resets the warning filters in threads.
    config: dict[str, Any] = field(default_factory=get_config)
    home_process: int = field(default_factory=os.getpid)


def _fit(job: _Job) -> Attempt:
    started, raised = time.perf_counter(), list[Warning]()
    supervision = Supervision(
        job.deadline, job.completer, raised.append, job.hold_out, job.has_masses, True, job.finishes
    )
    # Training is chaotic, so results repeat only if the thread count does.
    with config_context(**job.config), one_thread(), _collecting(raised, job.home_process):
        try:
            Monitor(job.deadline, finishes=job.finishes).check_deadline()
            final, X = with_fitted_steps(job.model, job.X, job.y)
            held_out = fit_member(final, X, {"y": job.y} | job.fit_params, supervision)
        except Exception as error:
            return Attempt(None, error, time.perf_counter() - started)
    return Attempt(job.model, None, time.perf_counter() - started, raised, held_out)


@contextmanager
def _collecting(raised: list[Warning], home_process: int) -> Iterator[None]:
    """Bring other libraries' warnings home from a worker process, where that is thread-safe."""
    if os.getpid() == home_process or threading.current_thread() is not threading.main_thread():
        yield
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    raised += [record.message for record in caught if isinstance(record.message, Warning)]


class Fitter:
    """Fits batches of models to one data set, under one time limit."""

    def __init__(
        self,
        X: Any,
        y: Any,
        fit_params: dict[str, Any],
        task: CallbackTask,
        supervision: Supervision,
        n_jobs: int | None,
        verbose: int,
        max_time: float,
        folds: Folds | None,
    ) -> None:
        self.X, self.y, self.fit_params = X, y, fit_params
        self.folds = folds  # None if the weighting needs no held-out rows
        self.has_masses = supervision.has_masses
        self.is_reading = bool(supervision.hold_out and supervision.hold_out.is_read)
        self.task, self.n_jobs = task, n_jobs
        self.deadline = min(time.time() + max_time, supervision.deadline)
        # The first fit gives something to predict with, unless a search that holds this one has.
        self.must_finish = supervision.finishes or supervision.deadline == inf
        self.progress = Progress(None if supervision.is_member else "Pool", verbose > 0)
        self.completers = SharedCompleters(X, y, fit_params.get("sample_weight"), supervision.warn)
        self.attempts: list[Attempt] = []
        self.is_asked_to_stop = False
        self.stages: tuple[str, ...] = ()  # the labels to come, if they are known

    def fit(self, models: Sequence[tuple[Any, int]], label: str) -> list[Attempt]:
        """Fit `models`, each with its number among its copies; return what came of each."""
        data, first = (self.X, self.y, self.fit_params), len(self.attempts)
        with one_thread():  # for the completers, and for threads that may not set the limit
            jobs = [
                _Job(
                    model,
                    *data,
                    self.completers.completer_for(model),
                    self.deadline,
                    self.must_finish and not first + position,
                    HoldOut(self.folds, number, self.is_reading) if self.folds else None,
                    self.has_masses,
                )
                for position, (model, number) in enumerate(models)
            ]
            for done, attempt in enumerate(self._run(jobs), start=1):
                self.attempts.append(attempt)
                self.progress.show(
                    f"{self._stage(label)}: {done}/{len(jobs)} fits; "
                    f"{len(self.attempts)} fits are done in all."
                )
                # The pool cannot predict yet.
                self.is_asked_to_stop |= self.task.step(label).end(attributes=None)
        n_left = first + len(jobs) - len(self.attempts)
        self.attempts += [Attempt(None, StoppedError(), 0.0) for _ in range(n_left)]
        return self.attempts[first:]

    def _stage(self, label: str) -> str:
        if label not in self.stages:
            return label
        return f"{label} (stage {self.stages.index(label) + 1} of {len(self.stages)})"

    def _run(self, jobs: list[_Job]) -> Any:
        def goes_on(job: _Job) -> bool:
            return not self.is_asked_to_stop or all(each.error for each in self.attempts)

        is_lazy = getattr(get_active_backend()[0], "supports_return_generator", False)
        parallel = Parallel(self.n_jobs, return_as="generator" if is_lazy else "list", batch_size=1)
        return parallel(map(delayed(_fit), takewhile(goes_on, jobs)))

    def raise_if_nothing_fitted(self) -> None:
        """Bad input fails every fit alike, and its own error says the most."""
        errors = [attempt.error for attempt in self.attempts if attempt.error is not None]
        if len(errors) == len(self.attempts):
            raise errors[0]
