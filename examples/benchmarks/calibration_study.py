"""The coverage of 90% intervals, from few rows to many and from few inputs to many.

Every finished fit is appended to the results file, so an interrupted run resumes.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor, EvidenceSearch

CURVATURES = ("gauss_newton", "exact", "kronecker", "block", "diagonal")
MODELS = {
    **{
        name: BayesianMLPRegressor(curvature=name, random_state=0) for name in ("auto", *CURVATURES)
    },
    **{f"linear {name}": BayesianMLPRegressor((), curvature=name) for name in CURVATURES[::4]},
    "search": EvidenceSearch(BayesianMLPRegressor(), random_state=0),
}
N_TESTED = 500


def problem(n_rows: int, n_inputs: int, draw: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws take turns: all inputs matter or five, bent or straight, correlated or not."""
    random = np.random.default_rng([n_rows, n_inputs, draw])
    X = random.normal(size=(n_rows + N_TESTED, n_inputs))
    if draw % 3 == 2:
        X = (X + random.normal(size=(len(X), 3)) @ random.normal(size=(3, n_inputs))) / 2
    used = X if draw % 2 else X[:, :5]
    sums = used @ random.normal(size=(used.shape[1], 3)) / np.sqrt(used.shape[1])
    function = sums[:, 0] if draw % 4 < 2 else np.tanh(sums).sum(axis=1) + np.abs(sums[:, 0])
    return X, function / function.std() + random.uniform(0.2, 1) * random.normal(size=len(X))


def measure(model: str, rows: int, ratio: float, draw: int) -> dict[str, float]:
    """A ratio of zero stands for Friedman's first problem, with 45 columns of junk."""
    X, y = make_friedman1(rows + N_TESTED, 50, noise=1, random_state=draw)
    if ratio:
        X, y = problem(rows, max(round(ratio * rows), 1), draw)
    start = time.process_time()
    distribution = MODELS[model].fit(X[:rows], y[:rows]).predict_distribution(X[rows:])
    return {
        "coverage": float(np.mean(abs(distribution.cdf(y[rows:]) - 0.5) < 0.45)),
        "nll": float(-distribution.logpdf(y[rows:]).mean()),
        "cpu_s": time.process_time() - start,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", nargs="+", type=int, default=[10, 30, 100, 1000])
    parser.add_argument("--ratios", nargs="+", type=float, default=[0, 0.05, 0.3, 1, 3])
    parser.add_argument("--draws", type=int, default=12)
    parser.add_argument("--results", type=Path, default=Path("calibration.jsonl"))
    args = parser.parse_args()
    args.results.touch()
    keys = ["model", "rows", "ratio", "draw"]
    done = [json.loads(line) for line in args.results.read_text().splitlines()]
    seen = {tuple(each[key] for key in keys) for each in done}
    for case in product(args.models, args.rows, args.ratios, range(args.draws)):
        if case not in seen:
            with threadpool_limits(1):
                done.append(dict(zip(keys, case, strict=True)) | measure(*case))
            with args.results.open("a") as file:
                print(json.dumps(done[-1]), file=file)
    table = pd.DataFrame(done).pivot_table(["coverage", "nll", "cpu_s"], keys[:2], "ratio")
    print(table.round(3).to_string())
