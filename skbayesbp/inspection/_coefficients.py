"""A generalised linear model's coefficients, in the user's units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from skbayesbp._core.backend import Floats
from skbayesbp._core.memory import require_memory
from skbayesbp._core.validation import central_levels
from skbayesbp._estimators.base import fitted_model
from skbayesbp._families.gamma import Amounts
from skbayesbp._families.ordinal import Ordinal
from skbayesbp._families.reals import Reals
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._meta_estimators.outputs import output_names
from skbayesbp._model.fitted import FittedModel, SampledModel
from skbayesbp.inspection._members import weighted_networks
from skbayesbp.inspection._weak_prior import can_weaken, weakened


def coefficients(estimator: Any, coverage: float = 0.9) -> dict[str, NDArray[Any]]:
    """Return the coefficients of a model with no hidden layer, with their error bars.

    They are per unit of each column, or per day of a time's trend, and on the scale of the link:
    y itself; its logarithm for counts, amounts and ``target_transform="log"``; or log odds for
    shares and classes. With groups, they are those of a typical group.

    The prior that the evidence chooses would shrink them, and their intervals would cover too
    seldom. Like a `contrast`, they are therefore moved and widened to what a weak prior would give,
    and differ a little from the slopes of `predict`. A `prior_precision` that you fix stays in
    force, and chains and monotone fits are not corrected.

    Parameters
    ----------
    estimator : estimator
        A fitted model with ``hidden_layer_sizes=()``, or a pool that has no other member. At
        the end of a Pipeline, its columns are those that the transformers give it.
    coverage : float, default=0.9
        The probability inside each interval.

    Returns
    -------
    table : dict of ndarray
        Columns `name`, `estimate`, `std`, `low` and `high`, for ``pandas.DataFrame``. A level
        is set against its column's first, as in "site=south vs north". With several targets,
        classes or point masses, a name starts with the one that it is for. Ordered classes
        have `thresholds_` in place of an intercept.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor, inspection
    >>> x, noise = np.random.RandomState(0).randn(2, 200)
    >>> model = BayesianMLPRegressor(()).fit(100 * x[:, None], 7 + 300 * x + 0.1 * noise)
    >>> table = inspection.coefficients(model)
    >>> table["name"], table["estimate"].round(1)
    (array(['intercept', 'x0'], dtype=object), array([7., 3.]))
    """
    scores = ndtri(central_levels(coverage))
    network = _linear(estimator)
    model = fitted_model(network)
    posterior = model.draws if isinstance(model, SampledModel) else model.posterior
    names, inputs, origins, steps = _unit_steps(model.inputs)
    require_memory(
        3 * len(names) * model.likelihood.n_outputs * posterior.n_dimensions,
        f"A table of {len(names):,} coefficients",
        "Use inspection.effect for a column that has so many levels.",
    )
    prefixes, mixing, offsets = _links(network, model)
    # The last axis holds the mean, and then a root of the covariance.
    values = np.concatenate([posterior.mean(inputs)[..., None], posterior.factors(inputs)], axis=2)
    values = mixing @ values[:, : mixing.shape[1]]
    values[1:] = (values[1:] - values[0]) / steps[1:, None, None]
    values[0] -= np.tensordot(origins, values, axes=1)
    values[0, :, 0] += offsets
    first = int(isinstance(model.likelihood, Ordinal))
    values = values[first:].swapaxes(0, 1).reshape(-1, values.shape[2])
    if network.prior_precision is None and can_weaken(model):
        own = slice(1, 1 + posterior.network.n_weights)  # any effects of levels follow
        shift, values[:, own] = weakened(model, values[:, own])
        values[:, 0] += shift
    estimate, std = values[:, 0], np.linalg.norm(values[:, 1:], axis=1)
    return {
        "name": np.array([p + name for p in prefixes for name in names[first:]], dtype=object),
        "estimate": estimate,
        "std": std,
        "low": estimate + scores[0] * std,
        "high": estimate + scores[1] * std,
    }


def _linear(estimator: Any) -> Any:
    (_, network), *others = weighted_networks(estimator)
    model = fitted_model(network)
    if (
        others
        or not isinstance(model, FittedModel)
        or model.posterior.network.has_hidden_layers
        or model.posterior.features is not None
        or model.inputs.encoding.kind != "linear"
    ):
        kind = "pools several models" if others else "is not linear in its columns"
        raise ValueError(
            f"This {type(estimator).__name__} {kind}, and so has no coefficients. Fit one "
            "BayesianMLPRegressor or BayesianMLPClassifier with hidden_layer_sizes=() and "
            "input_encoding='linear', or use inspection.contrast, which takes any model."
        )
    return network


def _unit_steps(pipeline: InputPipeline) -> tuple[list[str], Floats, Floats, Floats]:
    """Return names, and the inputs of a base row and of one step from it for each coefficient.

    Also return the value from which each step starts, and its length, in the user's units.
    """
    encoding = pipeline.encoding
    schema, layout, scaling = encoding.schema, encoding.layout(), encoding.scaling
    base, steps = np.zeros(len(schema.names)), []  # of (name, column, length)
    for j, name in enumerate(layout.column_names):
        if levels := schema.levels.get(j):
            steps += [(f"{name}={own} vs {levels[0]}", j, i) for i, own in enumerate(levels) if i]
        elif np.isfinite(scale := scaling.scale[own := np.argmax(encoding.column == j)]):
            base[j] = scaling.offset[own]
            steps.append((name, j, scale))
    cells = np.tile(base, (1 + len(steps), 1))
    for row, (_, j, length) in enumerate(steps, 1):
        cells[row, j] += length
    inputs = np.concatenate([chunk for chunk, _ in pipeline.chunks(cells)])
    is_extra = np.flatnonzero(layout.column < 0)
    indicators = is_extra[is_extra < len(encoding.column)]
    inputs[:, is_extra[len(indicators) :]] = 0.0  # a cycle is no part of its column's trend
    of_gaps = inputs[0] + np.eye(inputs.shape[1])[indicators] / scaling.scale[indicators, None]
    lengths = [1.0 if j in schema.levels else length for _, j, length in steps]
    return (
        ["intercept", *(name for name, _, _ in steps), *(layout.names[i] for i in indicators)],
        np.vstack([inputs, of_gaps]),
        np.pad([base[j] for _, j, _ in steps], (1, len(indicators))),
        np.pad(lengths, (1, len(indicators)), constant_values=1),
    )


def _links(network: Any, model: FittedModel) -> tuple[list[str], Floats, Floats]:
    """Name each linear predictor, and give it as a matrix on the first outputs and an offset."""
    likelihood, target, names = model.likelihood, model.target, output_names(network)
    if likelihood.is_categorical:
        assert names is not None
        if likelihood.is_normalized:
            raise ValueError("output='normalized' has no log odds. Fit with output='softmax'.")
        if (size := likelihood.n_mean_outputs) == 1:
            return [""], np.ones((1, 1)), np.zeros(1)
        logits = np.eye(len(names))[:, -size:]  # a pinned class has no output
        return [f"{n} vs {names[0]}: " for n in names[1:]], logits[1:] - logits[0], np.zeros(1)
    inner, plain = (likelihood.inner, target.inner) if target.atoms else (likelihood, target)
    if inner.n_mean_outputs != (size := target.n_targets):
        raise ValueError("A mixture's modes have no one slope. Use inspection.contrast.")
    scale, offsets = np.ones(size), np.zeros(size)
    offsets += getattr(inner, "base", getattr(inner, "log_base_rate", 0.0))
    if isinstance(plain, Reals):
        scale, offsets = plain.scaling.scale, plain.scaling.undo(offsets)
    elif isinstance(plain, Amounts):
        offsets += np.log(plain.scaling.scale)
    prefixes = [f"{n}: " for n in names or [f"y{j}" for j in range(size)]] if size > 1 else [""]
    if target.atoms:  # the log odds of each mass against the other values
        prefixes += [f"mass at {atom:g}: " for atom in target.atoms]
        scale = np.append(scale, np.ones(len(target.atoms)))
        offsets = np.append(offsets, likelihood.base)
    return prefixes, np.diag(scale), offsets
