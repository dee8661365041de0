"""The names of what a model predicts: its targets, or its classes."""

from numbers import Integral
from typing import Any

from sklearn.base import is_classifier

from skbayesbp._core.validation import checked_output
from skbayesbp._estimators.base import target_names
from skbayesbp._meta_estimators.wrappers import best_network


def output_names(estimator: Any) -> list[Any] | None:
    """Return the class labels, or the names that y's columns had, if they had any."""
    network = best_network(estimator)
    return network.classes_.tolist() if is_classifier(network) else target_names(network)


def output_position(estimator: Any, output: Any, size: int) -> int:
    """An integer is a position even among classes that are integers; all else is a name."""
    if isinstance(output, Integral):
        return checked_output(int(output), size) % size
    if output in (names := output_names(estimator) or []):
        return names.index(output)
    known = f"whose names are {names}" if names else "which have none, as y had none in fit"
    raise ValueError(
        f"{output!r} is not the name of one of the model's outputs, {known}. Pass a name, or a "
        f"position from 0 to {size - 1}."
    )


def output_label(estimator: Any, position: int, size: int, unnamed: str) -> str:
    """Return the words for an output on the axis of a plot."""
    if (names := output_names(estimator)) is None:
        return unnamed if size == 1 else f"{unnamed} of target {position}"
    name, network = names[position], best_network(estimator)
    if not is_classifier(network):
        return str(name)
    target = target_names(network)
    return f"Probability that {target[0]} is {name}" if target else f"Probability of {name}"
