"""Tell scikit-learn's callbacks of a fit and its steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sklearn import callback

Method = TypeVar("Method", bound=Callable[..., Any])


def with_callbacks(fit: Method) -> Method:
    """scikit-learn's decorator, which would otherwise hide the signature from type checkers."""
    wrapped: Method = callback.with_callbacks(fit)
    return wrapped


@dataclass(frozen=True)
class CallbackTask:
    """A fit, or a step of one, that has begun."""

    context: Any
    arguments: dict[str, Any]

    def begun(self) -> "CallbackTask":
        self.context.call_on_fit_task_begin(**self.arguments)
        return self

    def step(self, name: str) -> "CallbackTask":
        context = self.context.subcontext(task_name=name)
        return CallbackTask(context, self.arguments).begun()

    def end(self, attributes: Callable[[], dict[str, Any]] | None = dict) -> bool:
        """Return whether a callback asks to stop. `attributes` make the estimator predict."""
        arguments = self.arguments | {"reconstruction_attributes": attributes}
        return bool(self.context.call_on_fit_task_end(**arguments))


class RoundListener:
    """Makes each round of training a step of a fit's task."""

    def __init__(self, task: CallbackTask, attributes_of: Callable[[Any], dict[str, Any]]) -> None:
        self.task = self.round = task
        self.attributes_of = attributes_of

    def begin_round(self) -> None:
        self.round = self.task.step("round")

    def end_round(self, snapshot: Callable[[], Any]) -> bool:
        return self.round.end(lambda: self.attributes_of(snapshot()))
