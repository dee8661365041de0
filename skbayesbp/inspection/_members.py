"""The single models that a fitted estimator predicts with."""

from typing import Any

from skbayesbp._meta_estimators.wrappers import has_one_minimum, is_pool, network_of, unwrapped

_ENCODINGS = {"linear": "linear", "quadratic": "quadratic"}


def weighted_networks(estimator: Any) -> list[tuple[float, Any]]:
    """Return each with its share of the predictions, in the order of any pools' members."""
    model = unwrapped(estimator)[0]
    if not is_pool(model):
        return [(1.0, network_of(model))]
    return [
        (weight * share, network)
        for weight, member in zip(model.weights_, model.estimators_, strict=True)
        for share, network in weighted_networks(member)
    ]


def kind_of(network: Any) -> str:
    """Return what a statistician would call it. It need not be fitted."""
    if network.kernel is not None:
        return "Gaussian process"
    if hasattr(network, "basis"):
        return "regression on a basis"
    if not has_one_minimum(network):
        return "neural network"
    return f"{_ENCODINGS.get(network.input_encoding, 'additive')} model"
