"""Give classes their public address, which is the one that pickle records."""

import inspect
import sys


def publish(module_name: str) -> None:
    """Make the module own the classes in its `__all__`, so that their files are free to move."""
    module = sys.modules[module_name]
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, type):
            value.__module__ = module_name
            if inspect.isfunction(init := vars(value).get("__init__")):
                own = inspect.signature(init)  # spelt out, its annotations would bury help()
                plain = [each.replace(annotation=each.empty) for each in own.parameters.values()]
                vars(init)["__signature__"] = inspect.Signature(plain)
