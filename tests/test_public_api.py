"""The public signatures and fitted attributes. A release may add to them, and remove none."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd

import skbayesbp

PINNED = Path(__file__).with_name("public_api.txt")


def signature(function):
    if isinstance(function, type) and issubclass(function, Warning):
        return ""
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


def fitted_attributes():
    X = pd.DataFrame({"x": np.linspace(0, 1, 20)})
    y = np.arange(20) % 3
    regressor, classifier = skbayesbp.BayesianMLPRegressor(()), skbayesbp.BayesianMLPClassifier(())
    models = [
        regressor,
        classifier,
        skbayesbp.BayesianBasisRegressor("polynomial"),
        skbayesbp.BayesianBasisClassifier("polynomial"),
        skbayesbp.MissingValueCompleter(),
        *(skbayesbp.RestartEnsemble(each, n_restarts=1) for each in (regressor, classifier)),
        *(skbayesbp.EvidenceSearch(each, {}) for each in (regressor, classifier)),
    ]
    for model in models:
        model.fit(X, y)
        yield f"fitted {' '.join(repr(model).split())}"
        for name in dir(model):
            if name.endswith("_") and not name.startswith("_") and hasattr(model, name):
                value = getattr(model, name)
                yield f"    {name}" + (f" {list(value)}" if isinstance(value, dict) else "")


def pinned_lines():
    return [*public_api(), *fitted_attributes()]


def test_signatures_and_attributes_are_those_that_are_pinned():
    assert pinned_lines() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(pinned_lines()) + "\n")
