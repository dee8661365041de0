"""Remove a fifth of the cells, in training and test rows, and compare ways to go on."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor, metrics

from benchmark_data import Dataset, find_datasets

MODELS = {
    "completions": BayesianMLPRegressor,
    "completions, no indicators": lambda **p: BayesianMLPRegressor(missing_indicators=False, **p),
    "IterativeImputer": lambda **p: make_pipeline(IterativeImputer(**p), BayesianMLPRegressor(**p)),
    "SimpleImputer": lambda **p: make_pipeline(SimpleImputer(), BayesianMLPRegressor(**p)),
}


def fit_time(model, X: np.ndarray, y: np.ndarray) -> float:
    started = time.process_time()
    model.fit(X, y)
    return time.process_time() - started


def measure(dataset: Dataset, split: int, informative: bool) -> np.ndarray:
    X, y, X_test, y_test = dataset.split(split)
    complete_time = fit_time(BayesianMLPRegressor(random_state=split), X, y)
    random, median = np.random.RandomState(split), np.median(X, axis=0)
    for cells in (X, X_test):
        chance = np.where(cells > median, 0.35, 0.05) if informative else 0.2
        cells[random.rand(*cells.shape) < chance] = np.nan
    incomplete = np.isnan(X_test).any(axis=1)
    results = []
    for build in MODELS.values():
        model = build(random_state=split)
        seconds = fit_time(model, X, y)
        nll = -metrics.neg_log_predictive_density(model, X_test, y_test)
        rmse = np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))
        coverage = metrics.interval_coverage(model, X_test[incomplete], y_test[incomplete])
        results.append([nll, rmse, coverage, seconds, complete_time])
    return np.array(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--datasets", nargs="+", default=["concrete", "energy"])
    parser.add_argument("--informative", action="store_true", help="mostly remove large values")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", r"\[IterativeImputer\]", ConvergenceWarning)
    print("| data | model | nll | rmse | coverage | time / complete |\n" + "| --- " * 6 + "|")
    for name in arguments.datasets:
        dataset = find_datasets(arguments.data)[name]
        with threadpool_limits(1):
            means = np.mean([measure(dataset, s, arguments.informative) for s in range(5)], axis=0)
        for model, (nll, rmse, coverage, seconds, complete) in zip(MODELS, means, strict=True):
            scores = f"{nll:.2f} | {rmse:.2f} | {coverage:.1%} | {seconds / complete:.1f}"
            print(f"| {name} | {model} | {scores} |", flush=True)
