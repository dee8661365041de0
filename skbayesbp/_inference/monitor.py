"""What follows one fit through all its stages: the deadline, progress lines and callbacks."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Protocol

from skbayesbp._core.progress import Progress
from skbayesbp._inference.minimum import Minimum


class OutOfTimeError(Exception):
    """Training was abandoned at its deadline."""


class Listener(Protocol):
    def begin_round(self) -> None: ...

    def end_round(self, snapshot: Callable[[], Any]) -> bool:
        """Return whether to stop. `snapshot` makes a model of the round, at some cost."""


@dataclass
class Monitor:
    deadline: float = inf  # as a `time.time()`, which other processes share
    listener: Listener | None = None
    finishes: bool = False  # whether the deadline only cuts training short, and a model results
    progress: Progress = field(default_factory=Progress)
    # These two are set by whoever knows the user's units.
    snapshot: Callable[[Minimum], Any] = lambda minimum: minimum
    mean_log_jacobian: float = 0.0

    n_rounds: int = 0
    round_began: float = 0.0
    round_seconds: float = 0.0  # of the last one
    # Once it is set, a stage that the model cannot do without plays one round, unannounced.
    is_stopped: bool = False

    def check_deadline(self) -> None:
        if self.is_late() and not self.finishes:
            raise OutOfTimeError("max_time was reached")

    def is_late(self) -> bool:
        return self.seconds_left < 0

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    def expect(self, n_rounds: float) -> None:
        """Hurry from now on, if work that cannot stop and takes so long would end too late."""
        if self.finishes and n_rounds * self.round_seconds > self.seconds_left:
            self.deadline = -inf

    def say(self, line: str) -> None:
        self.progress.show(line)

    def begin_round(self) -> None:
        self.n_rounds, self.round_began = self.n_rounds + 1, time.time()
        if self.listener and not self.is_stopped:
            self.listener.begin_round()

    def end_round(self, number: int, minimum: Minimum) -> None:
        shift = self.mean_log_jacobian
        evidence = minimum.log_evidence + minimum.objective.data.total_count * shift
        line = (
            f"log evidence {evidence:11.2f}, "
            f"leave-one-out log density {minimum.mean_held_out_log_density + shift:7.3f}, "
            f"{minimum.effective_n_params:.1f} of {len(minimum.weights)} weights determined"
        )
        self.report_round(number, line, lambda: self.snapshot(minimum))

    def report_round(self, number: int, line: str, snapshot: Callable[[], Any]) -> None:
        self.say(f"Round {number:3d}: {line}")
        if self.listener and not self.is_stopped:
            self.is_stopped = self.listener.end_round(snapshot)
        self.round_seconds = time.time() - self.round_began
        self.expect(1)
        self.is_stopped |= self.is_late()
