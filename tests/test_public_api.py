"""The public signatures. A release may add to them, but must keep all that is listed."""

import inspect
from pathlib import Path

import skbayesbp

PINNED = Path(__file__).with_name("public_api.txt")


def signature(function):
    parameters = [
        each.replace(annotation=each.empty, default=getattr(each.default, "__name__", each.default))
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def public_api(module=skbayesbp):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_api(value)
            continue
        yield f"{module.__name__}.{name}{signature(value)}"
        owners = [each for each in getattr(value, "__mro__", ()) if "skbayesbp" in each.__module__]
        methods = {
            key for owner in owners for key in vars(owner) if not key.startswith(("_", "set_"))
        }
        for key in sorted(methods):
            if inspect.isroutine(member := getattr(value, key)):
                yield f"    {key}{signature(member)}"


def test_signatures_are_those_that_are_pinned():
    assert list(public_api()) == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(public_api()) + "\n")
