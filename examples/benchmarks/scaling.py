"""Time the large cases, each in its own process, on all the machine's cores."""

import argparse
import multiprocessing
import time
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.linalg import blas
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor
from skbayesbp._core.data import Dataset, Rows, Targets
from skbayesbp._estimators.base import fitted_model
from skbayesbp._inference.objective import Objective
from skbayesbp.priors import WeightDecay

from benchmark_data import find_datasets
from measure import peak_megabytes


def friedman(n_rows: int, n_inputs: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first problem. Its unit noise allows an NLL of 1.419 at best."""
    random = np.random.default_rng(seed)
    X = random.random((n_rows, n_inputs))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]
    return X, y + random.standard_normal(n_rows)


def timed_fit(model, X, y, X_test, y_test) -> str:
    started = time.perf_counter()
    model.fit(X, y)
    seconds, peak = time.perf_counter() - started, peak_megabytes()
    nll = -model.log_predictive_density(X_test, y_test).mean()
    return f"{len(X):,} rows: {seconds:.1f} s, {peak:.0f} MB, NLL {nll:.3f}, {model.curvature_}"


def best_times(*functions: Callable[[], object]) -> np.ndarray:
    return np.min(
        [[timeit.timeit(each, number=1) for each in functions] for _ in range(15)], axis=0
    )


def rows(n_rows: int) -> str:
    model = BayesianMLPRegressor(random_state=0)
    return timed_fit(model, *friedman(n_rows, 20), *friedman(20_000, 20, seed=1))


def wide() -> str:
    model = BayesianMLPRegressor((256, 256), random_state=0)
    return timed_fit(model, *friedman(20_000, 100), *friedman(5000, 100, seed=1))


def curvature() -> str:
    """Jacobians, their Gram matrix and its inverse factor, against a bare syrk of that size."""
    X, y = friedman(10_000, 35)
    model = BayesianMLPRegressor(27, completer=None, random_state=0).fit(X[:500], y[:500])
    fitted = fitted_model(model)
    posterior, inputs = fitted.posterior, fitted.inputs.encoding.apply(X)
    data = Dataset((Rows(inputs, Targets(y[:, None], np.ones((len(y), 1)))),))
    prior = WeightDecay()._start(posterior.network.layout(fitted.inputs.encoding.layout()), 0.3)
    objective = Objective(posterior.network, fitted.likelihood, prior, data)
    matrix = np.random.default_rng(0).random((10_000, len(posterior.weights)))
    with threadpool_limits(1):
        ours, bare = best_times(
            lambda: objective.curvature(posterior.weights), lambda: blas.dsyrk(1.0, matrix.T)
        )
    rate = matrix.size * matrix.shape[1] / bare / 1e9
    return f"k = {matrix.shape[1]}: {bare / ours:.0%} of syrk's {rate:.0f} GFLOP/s, on one core"


def predict() -> str:
    X, y = friedman(1_000_000, 20)
    ours = BayesianMLPRegressor(random_state=0).fit(X[:1000], y[:1000])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it need not converge to be timed
        theirs = MLPRegressor(hidden_layer_sizes=(16, 16), max_iter=5).fit(X[:1000], y[:1000])
    own, peer = best_times(lambda: ours.predict(X[:100_000]), lambda: theirs.predict(X[:100_000]))
    tracemalloc.start()
    ours.predict_std(X)
    extra = tracemalloc.get_traced_memory()[1] / 2**20
    return (
        f"predict, 100,000 rows: {1000 * own:.1f} ms, {own / peer:.2f} times MLPRegressor's; "
        f"predict_std, 1,000,000 rows: {extra:.0f} MB more"
    )


def protein(folder: Path, device: str) -> str:
    model = BayesianMLPRegressor((64, 64), curvature="gauss_newton", device=device, random_state=0)
    X, y, X_test, y_test = find_datasets(folder)["protein"].split(0)
    BayesianMLPRegressor(2, device=device).fit(X[:100], y[:100])  # starts the device
    return f"{device}, " + timed_fit(model, X, y, X_test, y_test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="+",
        choices=["curvature", "predict", "rows", "wide", "gpu"],
    )
    parser.add_argument("--data", type=Path, help="the scoreboard's folder, for the gpu case")
    arguments = parser.parse_args()
    jobs = {
        "curvature": [(curvature,)],
        "predict": [(predict,)],
        "rows": [(rows, 100_000), (rows, 1_000_000)],
        "wide": [(wide,)],
        "gpu": [(protein, arguments.data, device) for device in ("cuda", "cpu")],
    }
    for case in arguments.cases:
        for job in jobs[case]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print(f"{case}: {process.submit(*job).result()}", flush=True)
