"""Refuse to rank candidates whose evidences are not probabilities of the same thing."""

from collections.abc import Sequence
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone, is_classifier

from skbayesbp._families.base import NoiseFamily
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.negative_binomial import NegativeBinomial
from skbayesbp._families.poisson import Poisson
from skbayesbp._meta_estimators.wrappers import last_step, network_of, preprocessing_steps
from skbayesbp._priors.resolve import PRIORS
from skbayesbp.likelihoods import _NOISES


def check_comparable(models: Sequence[Any], X: Any, y: Any) -> None:
    """Raise ValueError, with the reason, unless the evidence can rank the seeded `models`."""
    if len({is_classifier(model) for model in models}) > 1:
        raise ValueError(
            "Evidences are not comparable between regressors and classifiers: one is a density "
            "and the other a probability."
        )

    if len({_has_counts(network_of(model)) for model in models}) > 1:
        raise ValueError(
            "Evidences are not comparable between counts and real targets: one is a probability "
            "and the other a density. Pass no param_grid, and the search compares them on "
            "equal terms."
        )

    check_normalized(models)
    class_weights = [getattr(network_of(model), "class_weight", None) for model in models]
    if others := [weight for weight in class_weights if weight != class_weights[0]]:
        raise ValueError(
            "Evidences are not comparable across class weights, which change the data that "
            f"are explained; found class_weight={class_weights[0]!r} and {others[0]!r}. "
            "Fix class_weight, or choose it by cross-validation."
        )

    chains = {_fingerprint(steps): steps for steps in map(preprocessing_steps, models)}
    if len(chains) == 1:  # whatever the steps learn from y, every candidate gets the same
        return
    for steps in chains.values():
        if (step := _step_that_sees_y(steps, X, y)) is not None:
            raise ValueError(
                "Evidences are not comparable across Pipelines that differ and have a step that "
                f"sees y, as {step!r} does: what it learns from y is not charged to the "
                "evidence. Give all candidates the same preprocessing, choose it by "
                "cross-validation, or let prior='ard' select the inputs."
            )


def read_alike(models: Sequence[Any]) -> bool:
    """Whether the networks of `models` read the same cells, and so put the rows in one order."""
    steps = ([*preprocessing_steps(m), network_of(m).categorical_features] for m in models)
    return len(set(map(_fingerprint, steps))) == 1


def check_normalized(models: Sequence[Any]) -> None:
    for given in (network_of(model).prior for model in models):
        # An invalid prior is reported when its candidate fails.
        prior = PRIORS.get(given) if isinstance(given, str) else given
        if not getattr(prior, "is_normalized", True):
            raise ValueError(
                f"Evidences are not comparable under {prior!r}, which cannot be normalised. "
                "Use RestartEnsemble, or choose among such models by cross-validation."
            )


def may_have_masses(model: Any) -> bool:
    network = network_of(model)
    return network.kernel is None and not isinstance(_noise_of(network), Gaussian | None)


def check_same_masses(fitted: Sequence[Any]) -> None:
    if _has_counts(network_of(fitted[0])):
        return
    first, *others = dict.fromkeys(tuple(getattr(last_step(m), "masses_", ())) for m in fitted)
    if others:
        raise ValueError(
            f"Evidences are not comparable between models with masses at {[*map(float, first)]} "
            f"and at {[*map(float, others[0])]}: for such a value, one gives a probability and the "
            "other a density. Pass no param_grid, and the search compares them on equal terms."
        )


def _noise_of(network: Any) -> NoiseFamily | None:
    # An invalid noise is reported when its candidate fails.
    given = getattr(network, "noise", None)
    noise = _NOISES.get(given) if isinstance(given, str) else given
    return noise if isinstance(noise, NoiseFamily) else None


def _has_counts(network: Any) -> bool:
    return isinstance(_noise_of(network), Poisson | NegativeBinomial)


def _fingerprint(steps: Sequence[Any]) -> str:
    try:
        return str(joblib.hash(steps))
    except PicklingError:  # a lambda, whose repr holds an address that cloning preserves
        return repr([(type(step), getattr(step, "get_params", step.__repr__)()) for step in steps])


def _step_that_sees_y(steps: Sequence[Any], X: Any, y: Any) -> Any:
    """Try each step with and without y; tags miss a step inside a ColumnTransformer."""
    for step in steps:
        informed = _transformed(step, X, y)
        if informed is None:
            return None  # the candidate will fail, and be reported, when it is fitted
        blind = _transformed(step, X, None)
        if blind is None or not _same_values(informed, blind):
            return step
        X = informed
    return None


def _transformed(step: Any, X: Any, y: Any) -> Any:
    try:
        return clone(step).fit_transform(X, y)
    except Exception:
        return None


def _same_values(first: Any, second: Any) -> bool:
    if np.shape(first) != np.shape(second):
        return False
    try:
        return np.allclose(np.asarray(first, float), np.asarray(second, float), equal_nan=True)
    except (TypeError, ValueError):  # text or sparse columns, on their way to another step
        return bool(joblib.hash(first) == joblib.hash(second))
