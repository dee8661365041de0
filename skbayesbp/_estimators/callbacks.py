"""scikit-learn's callbacks, where the installed version has them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

_MODULE = import_module("sklearn.callback") if find_spec("sklearn.callback") else None
CallbackSupport: Any = _MODULE.CallbackSupportMixin if _MODULE else type("CallbackSupport", (), {})


def with_callbacks(fit: Method) -> Method:
    wrapped: Method = _MODULE.with_callbacks(fit) if _MODULE else fit
    return wrapped


@dataclass(frozen=True)
class CallbackTask:
    """A fit, or a step of one, that has begun. Without a context, it does nothing."""

    context: Any
    arguments: dict[str, Any]

    def begun(self) -> "CallbackTask":
        if self.context is not None:
            self.context.call_on_fit_task_begin(**self.arguments)
        return self

    def step(self, name: str) -> "CallbackTask":
        context = self.context and self.context.subcontext(task_name=name)
        return CallbackTask(context, self.arguments).begun()

    def end(self, attributes: Callable[[], dict[str, Any]] | None = dict) -> bool:
        """Return whether a callback asks to stop. `attributes` make the estimator predict."""
        if self.context is None:
            return False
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
