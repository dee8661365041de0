"""What monotone constraints gain, and what partial_fit loses against one fit."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch

from benchmark_data import find_datasets

DIRECTIONS = [1, 1, -1, 0]


def rising(X: np.ndarray) -> np.ndarray:
    a, b, c, d = X.T
    return 2 * np.tanh(2 * a) + 0.7 * np.logaddexp(0, 2 * b) - 0.1 * c**3 + np.sin(2 * d)


def n_violations(model, random: np.random.Generator) -> int:
    """Take a step with the constraints from each of 100,000 points, half of them far out."""
    X = random.normal(size=(100_000, 4)) * random.choice([1, 30], (100_000, 1))
    steps = np.diag(DIRECTIONS)[random.integers(3, size=len(X))] * random.exponential(
        size=(len(X), 1)
    )
    return int(np.sum(model.predict(X + steps) < model.predict(X) - 1e-9))


def monotone(arguments: argparse.Namespace) -> None:
    found = []
    for seed in range(arguments.draws):
        random = np.random.default_rng(seed)
        X = random.normal(size=(2100, 4))
        y = rising(X) + random.normal(size=len(X)) / 2
        for name, directions in (("free", None), ("monotone", DIRECTIONS)):
            network = BayesianMLPRegressor(monotonic_cst=directions, random_state=seed)
            for model in (network, EvidenceSearch(network)):
                error = np.mean(
                    (model.fit(X[:100], y[:100]).predict(X[100:]) - rising(X[100:])) ** 2
                )
                found.append((type(model).__name__, name, error**0.5, n_violations(model, random)))
    table = pd.DataFrame(found, columns=["model", "constraint", "rmse", "violations"])
    print(table.groupby(["model", "constraint"]).agg(["mean", "sem"]).round(3))


def tables(folder: Path) -> Iterator[tuple]:
    for n_rows in (1000, 5000):
        X, y = make_friedman1(n_rows + 2000, noise=1, random_state=0)
        yield f"friedman {n_rows}", BayesianMLPRegressor, X[2000:], y[2000:], X[:2000], y[:2000]
    for name in ("concrete", "kin8nm", "power", "phoneme", "wdbc"):
        data = find_datasets(folder)[name]
        kind = BayesianMLPRegressor if data.task == "regression" else BayesianMLPClassifier
        yield name, kind, *data.split(0)


def batches(arguments: argparse.Namespace) -> None:
    for name, kind, X, y, X_test, y_test in tables(arguments.data):
        stepwise = kind(random_state=0)
        whole = clone(stepwise).fit(X, y)
        for rows in np.array_split(np.random.default_rng(0).permutation(len(y)), 10):
            stepwise.partial_fit(X[rows], y[rows])
        nlls = (-each.log_predictive_density(X_test, y_test).mean() for each in (whole, stepwise))
        print(f"{name}, {len(y)} rows: one fit {next(nlls):.3f}, ten batches {next(nlls):.3f}")


if __name__ == "__main__":
    trials = {each.__name__: each for each in (monotone, batches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--data", type=Path, help="the scoreboard's folder, for batches")
    parser.add_argument("--draws", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of far rows
    with threadpool_limits(1):
        for trial in arguments.trials:
            trials[trial](arguments)
