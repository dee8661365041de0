"""Fit one model on one split, and measure its scores, time and memory."""

import sys
import time
import warnings

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmark_data import Dataset
from contestants import CONTESTANTS


def measure(model_name: str, dataset: Dataset, split: int) -> dict[str, float]:
    """Call this in a new process: peak memory is the whole process's."""
    X_train, y_train, X_test, y_test = dataset.split(split)
    model = CONTESTANTS[model_name].build(dataset.task, split)
    score = _regression_scores if dataset.task == "regression" else _class_scores
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        started = time.process_time()
        model.fit(X_train, y_train)
        seconds = time.process_time() - started
        scores = score(model, X_test, y_test)
        if dataset.task == "regression":
            is_new = ~_repeats(X_test, X_train)
            scores["nll_new"] = -np.mean(model.log_predictive_density(X_test, y_test)[is_new])
    return scores | {"cpu_s": seconds, "peak_mb": peak_megabytes(), "warnings": len(caught)}


def _repeats(rows: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    seen = {row.tobytes() for row in earlier}
    return np.array([row.tobytes() in seen for row in rows])


def _regression_scores(model, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    def coverage(level: float) -> float:
        lower, upper = model.predict_interval(X, coverage=level).T
        return np.mean((lower <= y) & (y <= upper))

    return {
        "nll": -np.mean(model.log_predictive_density(X, y)),
        "rmse": root_mean_squared_error(y, model.predict(X)),
        "in_90": coverage(0.9),
        "in_50": coverage(0.5),
    }


def _class_scores(model, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    probabilities = model.predict_proba(X)
    probabilities /= probabilities.sum(axis=1, keepdims=True)  # some peers work in float32
    return {
        "nll": log_loss(y, probabilities, labels=np.arange(probabilities.shape[1])),
        "accuracy": np.mean(probabilities.argmax(axis=1) == y),
    }


def peak_megabytes() -> float:
    if sys.platform == "win32":
        return float("nan")
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
