"""Check class labels, and turn them into codes and weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.validation import check_magnitudes


def label_codes(labels: NDArray[Any], classes: NDArray[Any]) -> Integers:
    """Return each label's position in `classes`."""
    position = {label: code for code, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()])
    except KeyError as error:
        raise ValueError(
            f"y holds the label {error}, which is not among the classes {list(position)}."
        ) from None


def class_weights(
    class_weight: object, classes: NDArray[Any], codes: Integers, sample_weight: Floats
) -> Floats:
    """Return the factor that `class_weight` asks for on each class."""
    totals = np.bincount(codes, sample_weight)
    weights = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        # A key with no rows is normal in cross-validation, unless it leaves a class without one.
        labels = classes.tolist()
        unknown = [key for key in class_weight if key not in labels]
        if unknown and any(label not in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
        given = [class_weight.get(label, 1.0) for label in labels]
        weights = check_magnitudes(given, "class_weight", allow_zero=True)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        seen = totals > 0
        weights[seen] = totals.sum() / (seen.sum() * totals[seen])
    elif class_weight is not None:
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict by label; got {class_weight!r}."
        )
    if (n_classes := np.count_nonzero(weights * totals)) < 2:
        raise ValueError(
            f"At least 2 classes of positive weight are needed, but y has {n_classes} class."
        )
    return weights
