"""The figures that `score` returns, for networks and pools, in memory and on Dask."""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, stats
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_consistent_length

from skbayesbp._core.backend import Floats
from skbayesbp._core.user_warnings import warn_user
from skbayesbp._core.validation import check_censoring, check_real_targets, check_weights
from skbayesbp._estimators.row_arguments import as_labels, check_alignment, given
from skbayesbp._inputs.tables.labels import plain_label, positions_among
from skbayesbp._partitions.predictions import summarised


def accuracy(classifier: Any, arguments: dict[str, Any]) -> float:
    rows = summarised(partial(_hits, classifier), arguments)
    return float(np.average(rows["hits"], weights=rows["weights"]))


def _hits(classifier: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
    check_alignment(X, {"y": y, "sample_weight": sample_weight}, warn_user)
    predicted, labels = classifier.predict(X, **given(groups=groups)), as_labels(y)
    check_consistent_length(predicted, labels)
    classes = [*map(plain_label, classifier.classes_)]
    ours, theirs = (
        positions_among(classes, distinct)[places]
        for distinct, places in (
            np.unique(each, return_inverse=True) for each in (predicted, labels)
        )
    )
    if (theirs < 0).all():
        accuracy_score(labels, predicted)  # which refuses labels of another kind
    return {"hits": ours == theirs, "weights": _weights(sample_weight, len(labels))}


def regression_score(regressor: Any, arguments: dict[str, Any]) -> float:
    warn_unless_told(regressor, arguments["censored"])
    rows = summarised(partial(_answers, regressor), arguments)
    y, sides, weights = rows["y"], rows["sides"], rows["weights"]
    if not sides.any():
        return float(r2_score(y, rows["predicted"], sample_weight=weights))
    constant = sum(map(partial(_mean_log_density_of_one_gaussian, weights=weights), y.T, sides.T))
    # For Gaussian noise of the best variance and no censoring, this is the usual coefficient.
    gain = (np.average(rows["log_density"], weights=weights) - constant) / y.shape[1]
    return float(-np.expm1(min(-2 * gain, 700.0)))


def _answers(
    regressor: Any, X: Any, y: Any, sample_weight: Any, censored: Any, **others: Any
) -> dict[str, Any]:
    check_alignment(X, {"y": y, "sample_weight": sample_weight, "censored": censored}, warn_user)
    others = given(**others)
    predicted = regressor.predict(X, **others)
    targets = check_real_targets(y, (*np.shape(predicted), 1)[:2])
    sides, logs = check_censoring(censored, targets.shape), None
    if np.ndim(censored) or sides is not None:
        logs = regressor.log_predictive_density(X, targets, censored=sides, **others)
    return {
        "y": targets,
        "predicted": predicted,
        "log_density": logs,
        "sides": 0 * targets if sides is None else sides,
        "weights": _weights(sample_weight, len(targets)),
    }


def _weights(sample_weight: Any, n_rows: int) -> Floats:
    """One partition may well have no weight at all."""
    is_idle = sample_weight is not None and not np.any(sample_weight)
    return np.zeros(n_rows) if is_idle else check_weights(sample_weight, n_rows)


def _mean_log_density_of_one_gaussian(y: Floats, sides: Floats, weights: Floats) -> float:
    def cost(point: Floats) -> float:
        z = ((y - y.mean()) / unit - point[0]) / np.exp(point[1])
        densities = stats.norm.logpdf(z) - point[1] - np.log(unit)
        return -float(
            np.average(np.where(sides, stats.norm.logsf(sides * z), densities), weights=weights)
        )

    # With few values observed, the best Gaussian may have no spread, or no end to it.
    unit, bounds = y.std() or 1.0, [(-10, 10), (-3, 3)]
    return -float(optimize.minimize(cost, np.zeros(2), bounds=bounds).fun)


def was_censored(estimator: Any) -> bool:
    return bool(getattr(estimator, "_is_censored", False))


def warn_unless_told(estimator: Any, censored: Any) -> None:
    if censored is None and was_censored(estimator):
        warn_user(
            UserWarning(
                "This model was fitted to censored values, but the score takes every y as "
                "observed, which favours biased models. Pass censored= too, or censored=False if "
                "none is. GridSearchCV and cross_validate pass it on to a score only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        )
