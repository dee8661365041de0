"""Check that the search does no harm where a linear model is all that the data can support."""

import argparse

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import BayesianRidge

from skbayesbp import BayesianMLPRegressor, EvidenceSearch

N_TEST_ROWS = 1000
# The training rows, and the true coefficient of each input. The noise is standard normal.
PLANES = {
    "pure noise, 200 x 5": (200, np.zeros(5)),
    "pure noise, 50 x 100": (50, np.zeros(100)),
    "5 inputs matter, 50 x 100": (50, np.repeat([1.0, 0.0], [5, 95])),
    "all inputs matter, 50 x 100": (50, np.full(100, 0.3)),
}


def draw(problem: str, seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return X, y, and how many of their first rows to train on."""
    random = np.random.RandomState(seed)
    if problem == "diabetes":
        X, y = load_diabetes(return_X_y=True)
        order = random.permutation(len(y))
        return X[order], y[order], 330
    n_rows, coefficients = PLANES[problem]
    X = random.randn(n_rows + N_TEST_ROWS, len(coefficients))
    return X, X @ coefficients + random.randn(len(X)), n_rows


def losses(problem: str, seed: int) -> tuple[float, float]:
    X, y, n = draw(problem, seed)
    search = EvidenceSearch(BayesianMLPRegressor(), random_state=seed).fit(X[:n], y[:n])
    ridge = stats.norm(*BayesianRidge().fit(X[:n], y[:n]).predict(X[n:], return_std=True))
    return -search.log_predictive_density(X[n:], y[n:]).mean(), -ridge.logpdf(y[n:]).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    print("| problem | search | BayesianRidge | difference | in the worst draw |")
    print("| --- | --- | --- | --- | --- |")
    for problem in ["diabetes", *PLANES]:
        jobs = (delayed(losses)(problem, seed) for seed in range(arguments.draws))
        own, ridge = np.transpose(Parallel(arguments.jobs)(jobs))
        excess = own - ridge
        difference = f"{excess.mean():+.3f} ± {stats.sem(excess):.3f}"
        cells = f"{own.mean():.3f} | {ridge.mean():.3f} | {difference} | {excess.max():+.3f}"
        print(f"| {problem} | {cells} |", flush=True)
