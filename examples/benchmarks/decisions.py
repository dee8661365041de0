"""Whether effects' bands cover the truth, importances match shuffling, and suggestions pay."""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skbayesbp import (
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    EvidenceSearch,
    ExtrapolationWarning,
    inspection,
)
from skbayesbp.acquisition import suggest

from resuming import recorded

NETWORK = BayesianMLPRegressor(random_state=0)
TABLES = ["concrete_compressive_strength", "healthcare_insurance_expenses", "airfoil_self_noise"]
TABLES += ["wine_quality", "diabetes", "churn"]
# Of Hartmann's function of six inputs.
SHARPNESS = [
    [10, 3, 17, 3.5, 1.7, 8],
    [0.05, 10, 17, 0.1, 8, 14],
    [3, 3.5, 1.7, 10, 17, 8],
    [17, 8, 0.05, 10, 0.1, 14],
]
CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)
MODELS = {
    "network": NETWORK,
    "kernel": BayesianMLPRegressor(kernel="euclidean"),
    "search": EvidenceSearch(BayesianMLPRegressor(), random_state=0),
}


def friedman(X: np.ndarray) -> np.ndarray:
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def bands(arguments: argparse.Namespace) -> None:
    found = []
    for seed in range(arguments.draws):
        X, y = make_friedman1(300, 6, noise=1.0, random_state=seed)
        model, rows, inside = clone(MODELS[arguments.models[0]]).fit(X, y), X[:50], []
        for j in range(6):
            curve = inspection.effect(model, rows, j)
            truth = [friedman(np.where(np.arange(6) == j, x, rows)).mean() for x in curve.grid]
            inside.append(np.mean((curve.low <= truth) & (truth <= curve.high)))
        leads = inspection.interactions(model, X).pairs[0] == ("x0", "x1")
        found.append((np.mean(inside), curve.low.max() <= curve.high.min(), leads))
    columns = ["coverage", "junk is flat", "true pair leads"]
    print(pd.DataFrame(found, columns=columns).agg(["mean", "sem"]).round(3))


def shuffles(arguments: argparse.Namespace) -> None:
    for name in TABLES:
        table = pd.read_csv(arguments.data / "arena" / f"{name}.csv.gz")
        y = table.pop("target")
        model = BayesianMLPClassifier(random_state=0) if y.nunique() == 2 else clone(NETWORK)
        X, X_new, y, y_new = train_test_split(table, y, test_size=0.3, random_state=0)
        scoring = "neg_log_loss" if is_classifier(model.fit(X, y)) else "neg_mean_squared_error"
        costs = permutation_importance(model, X_new, y_new, scoring=scoring, random_state=0)
        ours = inspection.importances(model, X_new).values, model.feature_importances_
        print(name, *(f"{stats.spearmanr(each, costs.importances_mean)[0]:.2f}" for each in ours))


def problem(name: str, data: Path, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return candidates in the unit cube, and the values to maximise."""
    if name == "concrete":
        table = pd.read_csv(data / "arena" / f"{TABLES[0]}.csv.gz")
        table = table.drop_duplicates(table.columns.drop("target"))
        y, X = table.pop("target").to_numpy(), table.to_numpy()
        return (X - X.min(axis=0)) / np.ptp(X, axis=0), y
    if name == "hartmann":
        X = random.random((5000, 6))
        return X, np.exp(-np.vecdot((X[:, None] - CENTRES) ** 2, SHARPNESS)) @ [1, 1.2, 3, 3.2]
    X = random.random((2000, 2))
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return X, -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def next_row(method: str, X: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> int:
    if method == "chance":
        return 0
    if method in MODELS:
        return suggest(clone(MODELS[method]).fit(X, y), candidates, random_state=0)[0]
    return improvement(*process_at(X, y, candidates), y.max()).argmax()


def process_at(X: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
    kernel = 1.0 * kernels.Matern(np.ones(X.shape[1]), (0.01, 100), 2.5) + kernels.WhiteKernel(0.01)
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    return process.predict(candidates, return_std=True)


def improvement(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    scores = (mean - best) / std
    return std * (scores * stats.norm.cdf(scores) + stats.norm.pdf(scores))


def optima(arguments: argparse.Namespace) -> None:
    """Ten random rows are followed by twenty that are chosen one at a time."""
    found = []
    for name, seed in product(("branin", "hartmann", "concrete"), range(arguments.draws)):
        random = np.random.default_rng(seed)
        X, y = problem(name, arguments.data, random)
        order = random.permutation(len(y)).tolist()
        for method in (*arguments.models, "gaussian process", "chance"):
            seen, left = order[:10], order[10:]
            for _ in range(20):
                seen.append(left.pop(next_row(method, X[seen], y[seen], X[left])))
            found.append((name, method, y.max() - y[seen].max()))
    regrets = pd.DataFrame(found, columns=["problem", "method", "regret"])
    print(regrets.pivot_table("regret", "problem", "method", "median").round(3))


def constrained_problem(name: str, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return candidates, and columns of a cost to minimise and of a limit to keep below zero."""
    X = random.random((1000, 3 if name == "hartmann" else 2))
    a, b = X.T[:2]
    if name == "gramacy":
        return X, np.column_stack([a + b, 1.5 - a - 2 * b - np.sin(2 * np.pi * (a**2 - 2 * b)) / 2])
    if name == "gardner":
        a, b = 6 * a, 6 * b
        return X, np.column_stack([np.cos(2 * a) * np.cos(b) + np.sin(a), np.cos(a + b) - 0.5])
    sharpness = [[3, 10, 30], [0.1, 10, 35]] * 2
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    peaks = np.exp(-np.vecdot((X[:, None] - 1e-4 * np.array(centres)) ** 2, sharpness))
    return X, np.column_stack([-peaks @ [1, 1.2, 3, 3.2], np.linalg.norm(X, axis=1) - 1])


def next_feasible_row(method: str, X: np.ndarray, Y: np.ndarray, candidates: np.ndarray) -> int:
    if method in MODELS:
        models, limits = [clone(MODELS[method]).fit(X, y) for y in Y.T], {1: (None, 0)}
        return suggest(models, candidates, goal="minimize", random_state=0, constraints=limits)[0]
    merit = stats.norm.cdf(0, *process_at(X, Y[:, 1], candidates))
    if (is_feasible := Y[:, 1] <= 0).any():
        merit *= improvement(*process_at(X, -Y[:, 0], candidates), -Y[is_feasible, 0].min())
    return merit.argmax()


def runs_to_optimum(name: str, method: str, seed: int) -> dict[str, float]:
    """Count up to 30 runs, after eight random ones, to one of the three best feasible rows."""
    X, Y = constrained_problem(name, np.random.default_rng(100 + seed))
    best = set(np.where(Y[:, 1] <= 0, Y[:, 0], np.inf).argsort()[:3])
    seen, left = list(range(8)), list(range(8, len(X)))
    while not best & set(seen) and len(seen) < 8 + 30:
        seen.append(left.pop(next_feasible_row(method, X[seen], Y[seen], X[left])))
    return {"runs": len(seen) - 8, "missed": not best & set(seen)}


def constrained(arguments: argparse.Namespace) -> None:
    """Every method has one model for the cost, and another for the limit."""
    methods = *arguments.models, "gaussian process"
    cases = product(("gramacy", "gardner", "hartmann"), methods, range(arguments.draws))
    by_method = recorded(runs_to_optimum, cases, arguments.record).groupby(["name", "method"])
    print(by_method.agg({"runs": ["mean", "sem", "median"], "missed": "sum"}).round(1))


def learning(arguments: argparse.Namespace) -> None:
    """Thirty random rows are followed by batches of ten."""
    found = []
    for seed in range(arguments.draws):
        X, y = make_friedman1(3000, 5, noise=1.0, random_state=seed)
        seen, left = list(range(30)), np.arange(30, 1000)
        while len(seen) < 140:
            model = clone(NETWORK).fit(X[seen], y[seen])
            seen += left[suggest(model, X[left], 10, "learn", random_state=0)].tolist()
            left = np.setdiff1d(left, seen)
        fits = (clone(NETWORK).fit(X[rows], y[rows]) for rows in (seen, range(140), range(200)))
        found.append(
            [np.mean((f.predict(X[1000:]) - friedman(X[1000:])) ** 2) ** 0.5 for f in fits]
        )
    columns = ["140 chosen", "140 random", "200 random"]
    print(pd.DataFrame(found, columns=columns).agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    trials = {each.__name__: each for each in (bands, shuffles, optima, constrained, learning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--data", type=Path, help="folder with arena/, for shuffles and optima")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["network"])
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--record", type=Path, help="a file of constrained's results, to extend")
    arguments = parser.parse_args()
    for category in (ConvergenceWarning, ExtrapolationWarning):
        warnings.simplefilter("ignore", category)
    with threadpool_limits(1):
        for trial in arguments.trials:
            trials[trial](arguments)
