"""Reach through the Pipelines and meta-estimators that surround one of our networks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skbayesbp._estimators.base import BasePredictor, fitted_model
from skbayesbp._estimators.network import BaseNetwork


def is_pool(model: Any) -> bool:
    return isinstance(model, BasePredictor) and hasattr(model, "estimator")


def layers(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield `model` and everything it wraps down to its network, with parameter prefixes."""
    yield prefix, model
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        yield from layers(last, f"{prefix}{name}__")
    elif is_pool(model):
        yield from layers(model.estimator, f"{prefix}estimator__")
    elif isinstance(model, BasePredictor) and not isinstance(model, BaseNetwork):
        raise TypeError("A distilled model only predicts. Use the model that taught it.")
    elif not isinstance(model, BaseNetwork):
        raise TypeError(
            f"Expected an estimator from skbayesbp, or a Pipeline that ends in one; got {model!r}."
        )


def network_of(model: Any) -> Any:
    """Return the innermost estimator, for its parameters."""
    *_, (_, network) = layers(model)
    return network


def has_one_minimum(model: Any) -> bool:
    """Whether the cost is convex, by parameters that need not be valid."""
    network = network_of(model)
    sizes: Any = getattr(network, "hidden_layer_sizes", ())
    return bool(network.kernel is not None or (np.iterable(sizes) and not list(sizes)))


def last_step(model: Any) -> Any:
    """Return the estimator at the end of any Pipelines, which holds the fitted attributes."""
    ours = [layer for _, layer in layers(model) if not isinstance(layer, Pipeline)]
    return ours[0]


def best_network(model: Any) -> Any:
    """Return a fitted model's network; in a pool, the best by evidence of any with weights."""
    model = unwrapped(model)[0]
    if not is_pool(model):
        return network_of(model)
    others = fitted_model(model).network, getattr(model, "best_estimator_", None)
    networks = [best_network(each) for each in (*model.estimators_, *others) if each is not None]
    # The members come first, unless none has weights.
    own = [each for each in networks[: len(model.estimators_)] if is_of_weights(each)]
    own = own or [each for each in networks if is_of_weights(each)]
    return max(own, key=lambda each: each.log_evidence_) if own else networks[0]


def network_with_weights(model: Any) -> Any:
    """Return the `best_network`, for a report on its weights."""
    if not is_of_weights(network := best_network(model)):
        raise ValueError(
            "This needs a posterior over all the weights, which a model with a kernel or with "
            "solver='adam' does not have. Fit one with kernel=None and solver='lbfgs'."
        )
    return network


def preprocessing_steps(model: Any) -> list[Any]:
    """Return every transformer that the rows pass on their way to the network."""
    pipelines = [layer for _, layer in layers(model) if isinstance(layer, Pipeline)]
    return [step for pipeline in pipelines for step in _transformers(pipeline)]


def unwrapped(model: Any) -> tuple[Any, list[Any]]:
    """Return the fitted network or pool that predicts for `model`, and the steps before it."""
    steps: list[Any] = []
    while not isinstance(model, BasePredictor):
        if isinstance(model, Pipeline):
            steps, model = steps + _transformers(model), model[-1]
        elif isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            raise TypeError(
                "Expected a fitted estimator from skbayesbp, alone, at the end of a Pipeline, or "
                f"refitted by a search such as GridSearchCV; got {model!r}."
            )
    check_is_fitted(model)
    return model, steps


def through_pipelines(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the `unwrapped` estimator, and `X` as it sees it."""
    final, steps = unwrapped(model)
    for step in steps:
        X = step.transform(X)
    return final, X


def with_fitted_steps(model: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Fit the transformers of any Pipelines; return their last step, and `X` as it sees it."""
    while isinstance(model, Pipeline):
        if len(model) > 1:
            head = model[:-1]
            X = head.fit_transform(X, y)
            model.steps[:-1] = head.steps  # with `memory`, a Pipeline fits clones
        model = model[-1]
    return model, X


def _transformers(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]


def is_of_weights(model: Any) -> bool:
    """Whether its posterior covers all its weights."""
    network = network_of(model)
    return bool(network.kernel is None and network.solver == "lbfgs")
