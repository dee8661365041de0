"""A short report of a fit, with what its user should worry about."""

import textwrap
from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from skbayesbp._estimators.base import fitted_model
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._meta_estimators.wrappers import is_pool, unwrapped
from skbayesbp._model.fitted import FittedModel, SampledModel
from skbayesbp._solvers import LAYERWISE
from skbayesbp._solvers.effects import EffectsCurvature

_MOST_SHARE_OF_ROWS = 0.3  # that the effective parameters may be, before error bars are suspect
_SURPRISE = 8.0  # nats below the median row; a Gaussian error of 4 standard deviations
_RARE = 0.002  # as a share of the rows
_MOST_NAMED = 20
_STRUCTURAL = (
    *("basis", "kernel", "solver", "activation", "input_encoding"),
    *("prior", "noise", "target_transform", "output", "inference"),
)


class _Report(str):
    """Shows as text, and not as a quoted string, at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def summary(estimator: Any) -> str:
    """Describe a fitted model in a few lines, and list anything to worry about.

    Parameters
    ----------
    estimator : estimator
        A fitted model, ensemble or search, or a Pipeline that ends in one.

    Returns
    -------
    report : str
        For reading; its layout may change.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.inspection import summary
    >>> print(summary(BayesianMLPRegressor(()).fit(*load_diabetes(return_X_y=True))))
    BayesianMLPRegressor, fitted to 442 rows and 10 columns
    ...
    Nothing to worry about was found.
    """
    model, _ = unwrapped(estimator)
    rows = f"{fitted_model(model).scores.counts.sum():,.0f} rows and {model.n_features_in_} columns"
    facts = [*_pool_facts(model)] if is_pool(model) else [*_network_facts(model)]
    lines = [f"{type(model).__name__}, fitted to {rows}"]
    for label, value in [*facts, *_fit_facts(model)]:
        lines.append(
            textwrap.fill(value, 100, initial_indent=f"  {label:22}", subsequent_indent=26 * " ")
        )
    worries = [
        textwrap.fill(worry, 88, initial_indent="  - ", subsequent_indent="    ")
        for worry in _worries(model)
    ]
    lines += ["To look into:", *worries] if worries else ["Nothing to worry about was found."]
    return _Report("\n".join(lines))


def _networks(model: Any) -> list[Any]:
    """Return the networks that predict, the heaviest member's first."""
    if not is_pool(model):
        return [model]
    members = (model.estimators_[i] for i in np.argsort(-model.weights_, kind="stable"))
    return [network for member in members for network in _networks(unwrapped(member)[0])]


def _layers(network: Any) -> str:
    model = fitted_model(network)
    if isinstance(model, FittedModel):
        return " - ".join(map(str, model.posterior.network.sizes))
    hidden = network.hidden_layer_sizes_ or ["infinite"]
    return " - ".join(map(str, [len(network.input_names_), *hidden, model.likelihood.n_outputs]))


def _description(network: Any) -> str:
    """Return the layers, and the choices of structure that are not the defaults."""
    own, defaults = network.get_params(), signature(type(network)).parameters
    changed = (n for n in _STRUCTURAL if n in defaults and own[n] != defaults[n].default)
    settings = [f"{name}={own[name]!r}" for name in changed]
    return ", ".join([f"layers {_layers(network)}", *settings])


def _network_facts(network: Any) -> Iterator[tuple[str, str]]:
    model = fitted_model(network)
    of_all = f" of {model.posterior.n_dimensions}" if isinstance(model, FittedModel) else ""
    yield "Layers", f"{_layers(network)}, {network.curvature_} curvature"
    yield "Weights determined", f"{network.effective_n_params_:.1f}{of_all}"
    if is_regressor(network):
        yield "Noise sd", _numbers(network.noise_std_)
        if not np.isnan(network.dispersion_).any():
            yield "Dispersion", _numbers(network.dispersion_)
    elif network.class_order_ is not None:
        yield "Order of classes", " < ".join(map(str, network.class_order_))
    has_none = np.isnan(network.log_evidence_) or network.log_evidence_ == -np.inf
    yield (
        "Log evidence",
        "none: held-out rows judge this model" if has_none else f"{network.log_evidence_:.1f}",
    )
    if isinstance(model, SampledModel):
        sizes = f"{len(model.constants)} draws, {network.effective_sample_size_:.0f} effective"
        yield "Chains", f"{sizes}, R-hat {network.r_hat_:.2f}"


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in np.atleast_1d(values))


def _pool_facts(pool: Any) -> Iterator[tuple[str, str]]:
    size = len(pool.weights_)
    if reason := getattr(pool, "family_reason_", None):
        yield "Family", reason
    yield "Predicts with", f"a pool of these {size} members" if size > 1 else "this one member"
    alike: dict[str, list[float]] = {}
    for estimator, weight in zip(pool.estimators_, pool.weights_, strict=True):
        member, _ = unwrapped(estimator)
        facts = f"a pool of {len(member.weights_)}" if is_pool(member) else _description(member)
        alike.setdefault(facts, []).append(weight)
    for facts, weights in sorted(alike.items(), key=lambda pair: -sum(pair[1])):
        copies = f" ({len(weights)} fits)" if len(weights) > 1 else ""
        yield f"  weight {sum(weights):.2f}", facts + copies
    if hasattr(pool, "best_params_") and pool.log_evidence_ > -np.inf:
        weight = pool.results_["weight"][pool.best_index_]
        share = f"has weight {weight:.2f} in" if weight else "is not in"
        yield (
            "Highest evidence",
            f"{pool.log_evidence_:.1f}, of {len(pool.results_['rank'])} candidates. That is "
            f"best_params_, {pool.best_params_}, which {share} the pool.",
        )
    yield "Weights determined", f"{pool.effective_n_params_:.1f}, on average"


def _fit_facts(model: Any) -> Iterator[tuple[str, str]]:
    yield "Leave-one-out density", f"{fitted_model(model).scores.mean_log_density:.3f} nats per row"
    if (check := fitted_model(model).scores.check) is not None:
        yield "Held-out mean", f"{_numbers(check.predicted)}; y has {_numbers(check.observed)}"
    if len(masses := getattr(model, "masses_", ())):
        yield "Point masses at", _numbers(masses)
    heaviest = _networks(model)[0]
    # Members that are Pipelines may each read other columns.
    shares = getattr(model, "feature_importances_", heaviest.feature_importances_)
    names = fitted_model(heaviest).inputs.encoding.layout().column_names
    top = np.argsort(-shares, kind="stable")[:5]
    yield "Main inputs", ", ".join(f"{names[j]} ({shares[j]:.0%})" for j in top)
    encoding = fitted_model(heaviest).inputs.encoding
    if stds := heaviest.group_stds_:
        yield "Sd between groups", "; ".join(f"{name} {_numbers(v)}" for name, v in stds.items())
    if levels := [f"{names[j]} ({len(own):,})" for j, own in encoding.schema.levels.items()]:
        more = [f"and {len(levels) - _MOST_NAMED} more"] if len(levels) > _MOST_NAMED else []
        yield "Categories (levels)", ", ".join(levels[:_MOST_NAMED] + more)
    for j, clock in encoding.schema.clocks.items():
        cycles = dict.fromkeys(encoding.cycles[j].names) if j in encoding.cycles else ()
        yield clock.kind.capitalize(), f"{names[j]}: " + ", ".join(["trend", *cycles])


def _worries(model: Any) -> Iterator[str]:
    """In a pool, any member's concerns count; the structure is judged by the heaviest."""
    networks, scores = _networks(model), fitted_model(model).scores
    if scores.check is not None:
        has_chosen = getattr(model, "family_reason_", None) is not None
        yield from filter(None, [scores.check.problem, None if has_chosen else scores.check.advice])
    yield from dict.fromkeys(each for one in networks for each in fitted_model(one).concerns)
    network, fitted = networks[0], fitted_model(networks[0])
    n_outputs = fitted.likelihood.n_outputs
    if network.effective_n_params_ < n_outputs + 0.5:
        yield (
            "The fit is nearly constant. If the inputs should matter, try EvidenceSearch, or a "
            "lower prior_strength_init."
        )
    densities = scores.log_density
    surprising = np.flatnonzero(densities < np.nanmedian(densities) - _SURPRISE)
    # Masses and densities, or densities at large and small amounts, have no common median.
    is_alike = isinstance(fitted.likelihood, NoiseLikelihood | Categorical)
    if is_alike and len(surprising) > _RARE * np.isfinite(densities).sum():
        worst = surprising[np.argsort(densities[surprising])][:5].tolist()
        advice = "their labels"
        if is_regressor(network):
            is_plain = network.noise == "gaussian"
            advice = "noise='student_t' or 'heteroscedastic'" if is_plain else "another noise"
        yield (
            f"The model finds {len(surprising)} of the rows very surprising, most of all those at "
            f"positions {worst}. Check them for mistakes, or look at {advice}."
        )
    encoding = fitted.inputs.encoding
    names = encoding.layout().column_names
    if unused := [names[j] for j in encoding.column[np.isinf(encoding.scaling.scale)]]:
        yield f"The columns {unused} were constant or empty, and are ignored."
    ranges = encoding.schema.ranges
    if ranges and (wild := [names[j] for j in ranges.wild_columns]):
        yield f"The columns {wild} have cells far outside their other values. Check those cells."
    if isinstance(fitted, FittedModel):
        yield from _worries_about_weights(fitted, network.curvature_)
    if not scores.is_normalized:
        yield "The prior cannot be normalised, so the evidence does not compare structures."
    if n_failed := np.sum(getattr(model, "results_", {}).get("status", np.array([])) == "failed"):
        yield f"{n_failed} candidates failed; results_['error'] has the reasons."


def _worries_about_weights(fitted: FittedModel, form: str) -> Iterator[str]:
    n_values = fitted.scores.counts.sum() * fitted.posterior.network.n_outputs
    if fitted.n_determined_in_layers > _MOST_SHARE_OF_ROWS * n_values:
        yield (
            "There are few rows for each weight that they determine, so leave-one-out is "
            "optimistic. Check the error bars on held-out rows."
        )
    if form in LAYERWISE and fitted.posterior.network.has_hidden_layers:
        yield "The curvature is approximate, which blurs error bars and lowers the evidence."
    curvature = fitted.posterior.curvature
    if isinstance(curvature, EffectsCurvature) and curvature.coupling is None:
        yield (
            "The level effects are taken as uncorrelated with the weights, so coefs_std_ is too "
            "small for inputs that are constant within a level. Raise working_memory, and use "
            "curvature='gauss_newton'."
        )
    if fitted.posterior.network.kept is not None:
        yield "Pruning chose weights by these same rows, so the scores above are optimistic."
