"""Reach through the Pipelines and meta-estimators that surround one of our networks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skbayesbp._estimators.network import BaseBayesianModel


class PoolsNetworks(ABC):
    """Marks the meta-estimators that stand in for the network inside their `estimator`."""

    estimator: Any
    estimators_: list[Any]

    @property
    @abstractmethod
    def _pool(self) -> Any:
        """The object with the prediction hooks that a network has itself."""


def layers(model: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield `model` and everything it wraps down to its network, with parameter prefixes."""
    yield prefix, model
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        yield from layers(last, f"{prefix}{name}__")
    elif isinstance(model, PoolsNetworks):
        yield from layers(model.estimator, f"{prefix}estimator__")
    elif not isinstance(model, BaseBayesianModel):
        raise TypeError(
            f"Expected an estimator from skbayesbp, or a Pipeline that ends in one; got {model!r}."
        )


def network_of(model: Any) -> Any:
    """Return the innermost estimator, for its parameters."""
    *_, (_, network) = layers(model)
    return network


def last_step(model: Any) -> Any:
    """Return the estimator at the end of any Pipelines, which holds the fitted attributes."""
    ours = [layer for _, layer in layers(model) if not isinstance(layer, Pipeline)]
    return ours[0]


def best_network(model: Any) -> Any:
    """Return a fitted model's network; in a pool, the one of highest evidence."""
    model = last_step(model)
    check_is_fitted(model)
    while isinstance(model, PoolsNetworks):
        model = max(map(last_step, model.estimators_), key=lambda member: member.log_evidence_)
    return model


def preprocessing_steps(model: Any) -> list[Any]:
    """Return every transformer that the rows pass on their way to the network."""
    pipelines = [layer for _, layer in layers(model) if isinstance(layer, Pipeline)]
    return [step for pipeline in pipelines for step in _transformers(pipeline)]


def through_pipelines(model: Any, X: Any) -> tuple[Any, Any]:
    """Return a fitted model's `last_step`, and `X` as that step sees it."""
    final = last_step(model)
    while model is not final:
        for step in _transformers(model):
            X = step.transform(X)
        model = model[-1]
    return final, X


def fit_through_pipelines(model: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
    """Fit `model`, giving `fit_params` to its last step whether or not routing is on."""
    while isinstance(model, Pipeline):
        if len(model) > 1:
            head = model[:-1]
            X = head.fit_transform(X, y)
            model.steps[:-1] = head.steps  # with `memory`, a Pipeline fits clones
        model = model[-1]
    model.fit(X, y, **fit_params)


def _transformers(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
