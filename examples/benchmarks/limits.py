"""Oversized requests, each in a process of its own, under caps on memory and time."""

import argparse
import multiprocessing
import resource
import time
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import skbayesbp as sk
from skbayesbp.bases import Spline

MOST_BYTES, MOST_SECONDS = 4 * 2**30, 20
RANDOM = np.random.default_rng(0)


def numbers(n_rows: int, n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    X = RANDOM.normal(size=(n_rows, n_inputs))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + RANDOM.normal(size=n_rows) / 2


def classes(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    y = np.arange(n_rows) % n_classes
    return RANDOM.normal(size=(n_classes, 20))[y] + RANDOM.normal(size=(n_rows, 20)), y


def levels() -> tuple[pd.DataFrame, np.ndarray]:
    X, y = numbers(100_000, 3)
    return pd.DataFrame(X).rename(columns=str).assign(shop=[f"s{i // 2}" for i in range(len(y))]), y


def gaps() -> tuple[np.ndarray, np.ndarray]:
    X, y = numbers(500, 5)
    return np.where(RANDOM.random(X.shape) < 0.1, np.nan, X), y


def timed_search(max_time: float) -> sk.EvidenceSearch:
    return sk.EvidenceSearch(sk.BayesianMLPClassifier(), max_time=max_time)


CASES = {
    "levels": lambda: (sk.BayesianMLPRegressor(), *levels()),
    "classes": lambda: (sk.BayesianMLPClassifier(), *classes(5000, 500)),
    "inputs": lambda: (sk.BayesianMLPRegressor(), *numbers(60, 20_000)),
    "units": lambda: (sk.BayesianMLPRegressor((2000, 2000)), *numbers(500, 5)),
    "knots": lambda: (sk.BayesianBasisRegressor(Spline(10**6)), *numbers(500, 5)),
    "completions": lambda: (
        sk.BayesianMLPRegressor(completer=sk.MissingValueCompleter(n_completions=10**9)),
        *gaps(),
    ),
    "max_time_1": lambda: (timed_search(1), *classes(5000, 100)),
    "max_time_10": lambda: (timed_search(10), *classes(5000, 100)),
    "max_time_5_rows": lambda: (timed_search(5), *classes(100_000, 2)),
}


def run(name: str) -> None:
    model, X, y = CASES[name]()
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    started = time.perf_counter()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        try:
            model.fit(X, y)
            outcome = "served"
        except (MemoryError, ValueError) as error:
            outcome = f"{type(error).__name__}: {error}"
    print(f"{name}: {time.perf_counter() - started:.1f} s, {outcome}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    for case in parser.parse_args().cases:
        process = multiprocessing.get_context("spawn").Process(target=run, args=(case,))
        process.start()
        process.join(MOST_SECONDS + 3)  # with time for the imports and the table
        if process.is_alive():
            process.kill()
            print(f"{case}: still running after {MOST_SECONDS} s", flush=True)
