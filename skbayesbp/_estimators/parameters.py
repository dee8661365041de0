"""Check the parameters of one network, and turn them into a `Specification`."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import utils

from skbayesbp._core.compatibility import WITHOUT_EFFECT
from skbayesbp._core.devices import reference_on
from skbayesbp._core.validation import (
    check_flag,
    check_layer_sizes,
    check_magnitudes,
    check_option,
    check_positive,
    check_skips,
)
from skbayesbp._estimators.saved import own_defaults
from skbayesbp._families.base import NoiseFamily
from skbayesbp._inference.evidence_loop import Schedule
from skbayesbp._inference.mcmc import MCMC
from skbayesbp._inference.pruning import TARGETS, Pruning
from skbayesbp._inference.pruning_tests import TESTS
from skbayesbp._inputs.encoding import INPUT_ENCODINGS
from skbayesbp._model.architectures import (
    Architecture,
    FixedBasis,
    HiddenLayers,
    InfiniteLayer,
    WideLayers,
)
from skbayesbp._model.continuing import obstacle_in_settings
from skbayesbp._model.curvature_choice import CURVATURES
from skbayesbp._model.specification import Specification
from skbayesbp._priors.resolve import resolve_prior
from skbayesbp._terms.bases.families import Polynomial
from skbayesbp._terms.bases.resolve import resolve_basis
from skbayesbp._terms.kernel import METRICS
from skbayesbp._terms.networks import ACTIVATIONS
from skbayesbp.likelihoods import _NOISES


def specification_of(network: Any) -> Specification:
    """Check an estimator's parameters, one by one and together."""
    for name in ("prior_strength_init", "tol"):
        check_positive(getattr(network, name), name)
    for name in ("missing_indicators", "redraw_completions", "standardize", "warm_start"):
        check_flag(getattr(network, name), name)
    check_option(network.input_encoding, "input_encoding", (*INPUT_ENCODINGS, "quadratic"))
    check_option(network.curvature, "curvature", CURVATURES)
    check_option(network.prune, "prune", (None, *TESTS))
    check_option(network.prune_by, "prune_by", TARGETS)
    check_positive(network.prune_confidence, "prune_confidence", below=1)
    utils.check_scalar(network.max_iter, "max_iter", Integral, min_val=1)
    utils.check_scalar(network.verbose, "verbose", Integral, min_val=0)
    if (precision := network.prior_precision) is not None:
        precision = check_magnitudes(precision, "prior_precision", allow_zero=False).ravel()
    return Specification(
        task=network._task(),
        architecture=_architecture(network),
        monotonic_cst=network.monotonic_cst,
        input_encoding=network.input_encoding.replace("quadratic", "linear"),
        missing_indicators=network.missing_indicators,
        fills_once=network.completer == "expected",
        standardize=network.standardize,
        prior=resolve_prior(network.prior),
        prior_precision=precision,
        prior_strength_init=network.prior_strength_init,
        curvature=network.curvature,
        sampler=_sampler(network.inference),
        regresses_labels=network.inference == "least_squares",
        pruning=network.prune
        and Pruning(network.prune, network.prune_by, network.prune_confidence),
        schedule=Schedule(network.max_iter, network.tol, network.redraw_completions),
        reference=reference_on(network.device),
        random_state=network.random_state,
    )


def _sampler(inference: object) -> MCMC | None:
    if isinstance(inference, MCMC):
        return inference
    if not (isinstance(inference, str) and inference in ("laplace", "least_squares", "mcmc")):
        raise ValueError(
            "inference must be 'laplace', 'least_squares', 'mcmc' or a skbayesbp.inference.MCMC; "
            f"got {inference!r}."
        )
    return MCMC() if inference == "mcmc" else None


def _architecture(network: Any) -> Architecture:
    if not hasattr(network, "hidden_layer_sizes"):
        prior = resolve_prior(network.prior)
        return FixedBasis(resolve_basis(network.basis), prior, network.random_state)
    activations = _names(network.activation, "activation", ACTIVATIONS)
    sizes = check_layer_sizes(network.hidden_layer_sizes)
    skips = check_skips(network.direct_connections, len(sizes))
    check_option(network.solver, "solver", ("lbfgs", "adam"))
    if network.input_encoding == "quadratic":
        if sizes or network.kernel is not None:
            raise ValueError(
                "input_encoding='quadratic' needs hidden_layer_sizes=() and kernel=None."
            )
        return FixedBasis(Polynomial(), resolve_prior(network.prior), network.random_state)
    if network.kernel is not None:
        _refuse_other_settings(network, "kernel")
        return InfiniteLayer(_names(network.kernel, "kernel", METRICS))
    if network.solver == "lbfgs":
        return HiddenLayers(sizes, activations, skips)
    _refuse_other_settings(network, "solver")
    if not sizes:
        raise ValueError(
            "solver='adam' needs a hidden layer. Use solver='lbfgs' for a linear model."
        )
    return WideLayers(sizes, activations)


def _refuse_other_settings(network: Any, choice: str) -> None:
    """An option that would have no effect must not pass in silence."""
    defaults = own_defaults(type(network))
    for name in (name for name in WITHOUT_EFFECT[choice] if name in defaults):
        value, default = getattr(network, name), defaults[name]
        if not (np.isscalar(value) and value == default) and value is not default:
            raise ValueError(
                f"{choice}={getattr(network, choice)!r} cannot have {name}={value!r}. "
                f"Leave it at {default!r}."
            )


def takes_batches(network: Any) -> bool:
    """Tell `available_if` why not. Invalid parameters are left for `partial_fit` to report."""
    try:
        obstacle = obstacle_in_settings(specification_of(network))
    except (TypeError, ValueError):
        return True
    if obstacle is not None:
        raise AttributeError(f"partial_fit needs {obstacle}.")
    return True


def _names(value: Any, name: str, options: Collection[str]) -> tuple[str, ...]:
    """Check a parameter that takes one option, or several."""
    names = tuple(value) if isinstance(value, tuple | list) and value else (value,)
    for each in names:
        check_option(each, name, options)
    return names


def resolve_noise(noise: object) -> NoiseFamily:
    """Return the noise that a regressor's `noise` parameter stands for."""
    if isinstance(noise, NoiseFamily):
        return noise
    if isinstance(noise, str) and noise in _NOISES:
        return _NOISES[noise]
    raise ValueError(
        f"noise must be one of {list(_NOISES)}, or an object from skbayesbp.likelihoods; "
        f"got {noise!r}."
    )
