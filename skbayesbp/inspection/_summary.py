"""A short report of a fit: how well it predicts, what matters, and what to worry about."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from inspect import signature
from typing import Any, cast

import numpy as np
from sklearn.base import is_regressor

from skbayesbp._estimators.base import fitted_model, has_relative_weights
from skbayesbp._estimators.scores import was_censored
from skbayesbp._families.categorical import Categorical
from skbayesbp._families.noise import NoiseLikelihood
from skbayesbp._meta_estimators.outputs import output_names
from skbayesbp._meta_estimators.wrappers import is_pool, unwrapped
from skbayesbp._model.fit_check import FEWEST_ROWS
from skbayesbp._model.fitted import FittedModel, SampledModel
from skbayesbp._model.skill import COVERAGE, Skill
from skbayesbp._solvers import LAYERWISE
from skbayesbp._solvers.effects import EffectsCurvature
from skbayesbp.inspection._members import kind_of, weighted_networks

_MOST_SHARE_OF_ROWS = 0.3  # that the effective parameters may be, before error bars are suspect
_SURPRISE = 8.0  # nats below the median row; a Gaussian error of 4 standard deviations
_RARE = 0.002  # as a share of the rows
# A leak leaves so little of a constant's error, and matters so many times more than any other.
_LEAKY_ERROR, _LEAKY_BRIER, _DOMINANT = 0.01, 0.05, 4.0
_MOST_ERRORS, _MOST_SHORTFALL = 3.0, 0.05  # by which a share may lack what was promised
_MOST_NAMED, _WIDTH = 20, 96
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
    """Say how well a model predicts, what matters to it, what to worry about, and what it is.

    The figures are of training rows that the fit left out, one at a time or in folds. One network
    leaves them out by an approximation, which flatters it if it has few rows for each weight.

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
    ...
    """
    model, _ = unwrapped(estimator)
    n_rows = np.count_nonzero(_heaviest(model).scores.counts)
    lines = [
        f"{type(model).__name__}, fitted to {n_rows:,} rows and {model.n_features_in_} columns"
    ]
    lines += _section("How well it predicts rows that it left out", _skill_facts(model))
    lines += _section("What matters", _input_facts(model))
    worries = [
        textwrap.fill(worry, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
        for worry in (*_worries_about_skill(model), *_worries(model))
    ]
    lines += (
        ["", "To look into", *worries] if worries else ["", "Nothing to worry about was found."]
    )
    facts = _pool_facts(model) if is_pool(model) else _network_facts(model)
    lines += _section("The model", [*facts, *_reading_facts(model)])
    return _Report("\n".join(lines))


def _section(title: str, facts: Iterable[tuple[str, str]]) -> list[str]:
    lines = [
        textwrap.fill(text, _WIDTH, initial_indent=f"  {label:21} ", subsequent_indent=24 * " ")
        for label, text in facts
    ]
    return ["", title, *lines]


def _skill(model: Any) -> Skill | None:
    """A pool that held no rows out together is judged by its heaviest member."""
    return cast(Skill | None, fitted_model(model).scores.skill or _heaviest(model).scores.skill)


def _heaviest(model: Any) -> Any:
    return fitted_model(_networks(model)[0])


def _skill_facts(model: Any) -> Iterator[tuple[str, str]]:
    if (skill := _skill(model)) is None:
        yield (
            "Not measured",
            f"That needs {FEWEST_ROWS} distinct rows, no censoring, and a fit by this release.",
        )
        return
    if fitted_model(model).scores.skill is None:
        yield "Of", "the pool's heaviest member alone"
    if _heaviest(model).inputs.groups is not None:
        yield "Of", "further rows of the known groups; a new group is harder"
    if own := skill.of_classes:
        brier, constant, _ = skill.squared_errors[:, 0]
        yield "Accuracy", f"{own['accuracy']:.1%}; the commonest class has {own['commonest']:.1%}"
        mean = ", as the mean over the classes" * (len(model.classes_) > 2)
        yield "AUC", f"{own['auc']:.3f}{mean}; a constant has 0.5"
        yield "Brier score", f"{brier:.3g}; a constant has {constant:.3g}"
        yield (
            "Probabilities",
            f"It is {own['confidence']:.1%} sure of its answers on average, and right in "
            f"{own['accuracy']:.1%}.",
        )
        return
    names = output_names(model) or range(len(skill.coverage))
    for name, errors, coverage in zip(names, skill.squared_errors.T, skill.coverage, strict=True):
        if len(names) > 1:
            yield "Target", str(name)
        rmse, constant, ridge = np.sqrt(errors)
        rival = "" if np.isnan(ridge) else f", and ridge regression on X alone {ridge:.4g}"
        yield "RMSE", f"{rmse:.4g}; a constant has {constant:.4g}{rival}"
        if constant:
            yield "R2", f"{1 - errors[0] / errors[1]:.3f}"
        if not np.isnan(coverage):
            target = _heaviest(model).target
            ends = ", counting their ends" * bool(target.is_discrete or target.atoms)
            yield f"{COVERAGE:.0%} intervals", f"hold {coverage:.1%} of those rows{ends}"


def _importances(model: Any) -> list[tuple[str, float]]:
    # Members that are Pipelines may each read other columns.
    shares = getattr(model, "feature_importances_", _networks(model)[0].feature_importances_)
    names = _heaviest(model).inputs.encoding.layout().column_names
    return [(names[j], shares[j]) for j in np.argsort(-shares, kind="stable")]


def _input_facts(model: Any) -> Iterator[tuple[str, str]]:
    yield "Main inputs", ", ".join(f"{name} ({own:.0%})" for name, own in _importances(model)[:5])
    if stds := _networks(model)[0].group_stds_:
        yield "Sd between groups", "; ".join(f"{name} {_numbers(v)}" for name, v in stds.items())


def _worries_about_skill(model: Any) -> Iterator[str]:
    if (skill := _skill(model)) is None:
        return
    errors, constants, _ = skill.squared_errors
    (name, share), *others = _importances(model)
    most_left = _LEAKY_BRIER if skill.of_classes else _LEAKY_ERROR
    if others and (errors < most_left * constants).any() and share > _DOMINANT * others[0][1]:
        yield (
            f"The column {name!r} gives y away almost exactly. If it is a copy of y, or is known "
            "only once y is, it has leaked: drop it from X, and fit again."
        )
    if skill.problem:
        yield skill.problem
    elif found := skill.against("ridge"):
        if _has_searched(model):
            yield f"{found} Look for mistakes in X and y, and in any parameters that you set."
        else:
            yield f"{found} EvidenceSearch with no param_grid weighs both kinds."
    margin = _MOST_ERRORS * (COVERAGE * (1 - COVERAGE) / skill.n_rows) ** 0.5
    if (skill.coverage < COVERAGE - max(margin, _MOST_SHORTFALL)).any():
        yield f"The {COVERAGE:.0%} intervals hold too few rows, so the error bars are too narrow."
    if (own := skill.of_classes) and own["confidence"] - own["accuracy"] > max(
        _MOST_ERRORS * 0.5 / skill.n_rows**0.5, _MOST_SHORTFALL
    ):
        yield "The model is surer of its answers than it is right, so its probabilities mislead."


def _has_searched(model: Any) -> bool:
    return getattr(model, "param_grid", ()) is None


def _networks(model: Any) -> list[Any]:
    """Return the networks that predict, the heaviest first."""
    return [network for _, network in sorted(weighted_networks(model), key=lambda pair: -pair[0])]


def _description(network: Any) -> str:
    """Return its kind, and the choices of structure that are not the defaults."""
    own, defaults = network.get_params(), signature(type(network)).parameters
    changed = (n for n in _STRUCTURAL if n in defaults and own[n] != defaults[n].default)
    sizes = " + ".join(map(str, network.hidden_layer_sizes_))
    kind = kind_of(network) + f" of {sizes} hidden units" * bool(sizes)
    return ", ".join([kind, *(f"{name}={own[name]!r}" for name in changed)])


def _network_facts(network: Any) -> Iterator[tuple[str, str]]:
    model = fitted_model(network)
    of_all = f" of {model.posterior.n_dimensions}" if isinstance(model, FittedModel) else ""
    yield "Kind", _description(network)
    yield "Effective parameters", f"{network.effective_n_params_:.1f}{of_all}"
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
    size = len(members := weighted_networks(pool))
    if reason := getattr(pool, "family_reason_", None):
        yield "Family", reason
    yield "Predicts with", f"a pool of these {size} members" if size > 1 else "this one member"
    alike: dict[str, list[float]] = {}
    for weight, member in members:
        alike.setdefault(_description(member), []).append(weight)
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
    yield "Effective parameters", f"{pool.effective_n_params_:.1f}, on average"


def _reading_facts(model: Any) -> Iterator[tuple[str, str]]:
    yield "Held-out log density", f"{fitted_model(model).scores.mean_log_density:.3f} nats per row"
    if has_relative_weights(_networks(model)[0]):
        yield "Sample weights", "read as relative weights, and not as counts of repeats"
    if len(masses := getattr(model, "masses_", ())):
        yield "Point masses at", _numbers(masses)
    encoding = _heaviest(model).inputs.encoding
    names = encoding.layout().column_names
    if levels := [f"{names[j]} ({len(own):,})" for j, own in encoding.schema.levels.items()]:
        more = [f"and {len(levels) - _MOST_NAMED} more"] if len(levels) > _MOST_NAMED else []
        yield "Categories (levels)", ", ".join(levels[:_MOST_NAMED] + more)
    for j, clock in encoding.schema.clocks.items():
        cycles = dict.fromkeys(encoding.cycles[j].names) if j in encoding.cycles else ()
        yield clock.kind.capitalize(), f"{names[j]}: " + ", ".join(["trend", *cycles])


def _worries(model: Any) -> Iterator[str]:
    """In a pool, any member's concerns count; the structure is judged by the heaviest."""
    networks, scores = _networks(model), fitted_model(model).scores
    has_chosen = getattr(model, "family_reason_", None) is not None
    has_chosen |= (
        len({repr((one.noise, one.target_transform)) for one in networks if is_regressor(one)}) > 1
    )
    if scores.check is not None:
        yield from filter(None, [scores.check.problem, None if has_chosen else scores.check.advice])
    # Where families are pooled or were compared, held-out rows have settled which to use.
    concerns = (each for one in networks for each in fitted_model(one).concerns)
    own = (each for each in concerns if not (has_chosen and "noise=" in each))
    # Members say the same thing, each with its own figures.
    yield from {re.sub(r"[\d.]+", "", each): each for each in own}.values()
    network, fitted = networks[0], fitted_model(networks[0])
    n_outputs = fitted.likelihood.n_outputs
    if model.effective_n_params_ < n_outputs + 0.5:
        advice = "" if _has_searched(model) else " If they should, try the default EvidenceSearch."
        yield f"The fit is nearly constant: the inputs hardly matter to it.{advice}"
    densities = scores.log_density
    surprising = np.flatnonzero(densities < np.nanmedian(densities) - _SURPRISE)
    # Masses and densities, or densities at large and small amounts, have no common median.
    is_alike = isinstance(fitted.likelihood, NoiseLikelihood | Categorical)
    is_alike &= not was_censored(network)
    if is_alike and len(surprising) > _RARE * np.isfinite(densities).sum():
        worst = surprising[np.argsort(densities[surprising])][:5].tolist()
        is_plain = is_regressor(network) and network.noise == "gaussian" and not has_chosen
        advice = ", or try noise='student_t' or 'heteroscedastic'" * is_plain
        yield (
            f"The model finds {len(surprising)} of the rows very surprising, most of all those at "
            f"positions {worst}. Check them for mistakes{advice}."
        )
    encoding = fitted.inputs.encoding
    names = encoding.layout().column_names
    if unused := [names[j] for j in encoding.column[np.isinf(encoding.scaling.scale)]]:
        yield f"The columns {unused} were constant or empty, and are ignored."
    ranges = encoding.schema.ranges
    if ranges and (wild := [names[j] for j in ranges.wild_columns]):
        yield f"The columns {wild} have cells far outside their other values. Check those cells."
    if isinstance(fitted, FittedModel):
        is_on_folds = is_pool(model) and scores.skill is not None and network.hidden_layer_sizes_
        yield from _worries_about_weights(fitted, network.curvature_, is_on_folds=bool(is_on_folds))
    if not scores.is_normalized:
        yield "The prior cannot be normalised, so the evidence does not compare structures."
    if n_failed := np.sum(getattr(model, "results_", {}).get("status", np.array([])) == "failed"):
        yield f"{n_failed} candidates failed; results_['error'] has the reasons."


def _worries_about_weights(fitted: FittedModel, form: str, *, is_on_folds: bool) -> Iterator[str]:
    n_values = fitted.scores.counts.sum() * fitted.posterior.network.n_outputs
    if not is_on_folds and fitted.n_determined_in_layers > _MOST_SHARE_OF_ROWS * n_values:
        yield (
            "There are few rows for each weight that they determine, so the figures above may be "
            "optimistic. Check them by cross-validation."
        )
    if form in LAYERWISE and fitted.posterior.network.has_hidden_layers:
        yield "The curvature is approximate, which blurs error bars and lowers the evidence."
    curvature = fitted.posterior.curvature
    if isinstance(curvature, EffectsCurvature) and curvature.coupling is None:
        yield (
            "The level effects are taken as uncorrelated with the weights, so coefs_std_ is too "
            "small for inputs that are constant within a level. Raise working_memory"
            + (", and use curvature='gauss_newton'." if form in LAYERWISE else ".")
        )
    if fitted.posterior.network.kept is not None:
        yield "Pruning chose weights by these same rows, so the scores above are optimistic."
