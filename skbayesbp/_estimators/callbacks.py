"""scikit-learn's callbacks, where the installed version has them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

_MODULE = import_module("sklearn.callback") if find_spec("sklearn.callback") else None
CallbackSupport: Any = _MODULE.CallbackSupportMixin if _MODULE else type("CallbackSupport", (), {})
# The stack level at which a warning raised in `fit` itself points to the user's line.
FIT_CALLER = 3 if _MODULE else 2


def with_callbacks(fit: Method) -> Method:
    wrapped: Method = _MODULE.with_callbacks(fit) if _MODULE else fit
    return wrapped


@dataclass(frozen=True)
class Task:
    """A fit, or a step of one, that has begun. With no callbacks, it does nothing."""

    context: Any
    arguments: dict[str, Any]

    @classmethod
    def begin(cls, estimator: Any, X: Any, y: Any) -> "Task":
        # No metadata is passed on, since each version of scikit-learn routes it another way.
        arguments = {"estimator": estimator, "X": X, "y": y}
        if _MODULE is None:
            return cls(None, arguments)
        context = estimator._init_callback_context(max_subtasks=None)
        context.call_on_fit_task_begin(**arguments)
        return cls(context, arguments)

    def step(self, name: str) -> "Task":
        if self.context is None:
            return self
        context = self.context.subcontext(task_name=name)
        context.call_on_fit_task_begin(**self.arguments)
        return Task(context, self.arguments)

    def end(self, attributes: Callable[[], dict[str, Any]] | None = dict) -> bool:
        """Return whether a callback asks to stop. `attributes` make the estimator predict."""
        if self.context is None:
            return False
        arguments = self.arguments | {"reconstruction_attributes": attributes}
        return bool(self.context.call_on_fit_task_end(**arguments))
