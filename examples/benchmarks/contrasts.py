"""Whether a contrast's 90% interval covers a treatment's true effect, under confounding.

For a binary outcome, also whether those of `sample_proba` and `sample_y` cover a total over new
rows.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, inspection

from resuming import recorded

PROBLEMS = "nonlinear", "binary", "weak confounders", "small effect"
N_ROWS = 300


def problem(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return X, whose first column is the treatment; y; its means; and the mean effect."""
    random = np.random.default_rng(seed)
    Z = random.normal(size=(N_ROWS, {"weak confounders": 10, "small effect": 20}.get(name, 5)))
    a, b, c = Z.T[:3]
    if name == "weak confounders":  # each says much about the treatment, and little about y
        logit, base, effect = 0.6 * Z.sum(axis=1), 0.1 * Z.sum(axis=1) + np.sin(2 * a), 0.3
    elif name == "small effect":  # which a prior for each column tends to switch off
        logit, base, effect = 0.3 * Z[:, 2:].sum(axis=1), np.sin(2 * a) + b, 0.15
    else:
        logit, base, effect = a + abs(b) - 0.8, np.sin(1.5 * a) + 0.5 * b**2 - 0.9, 0.8 + 0.4 * c
    is_treated = random.random(N_ROWS) < expit(logit)
    X, signal = np.column_stack([is_treated, Z]), base + is_treated * effect
    if name == "binary":
        risks, effect = expit(signal), expit(base + effect) - expit(base)
        return X, random.random(N_ROWS) < risks, risks, np.mean(effect)
    return X, signal + random.normal(size=N_ROWS), signal, np.mean(effect)


def fitted(kind: str, X: np.ndarray, y: np.ndarray) -> object:
    network = (BayesianMLPClassifier if y.dtype == bool else BayesianMLPRegressor)(random_state=0)
    return (EvidenceSearch(network) if kind == "search" else network).fit(X, y)


def totals(model: object, seed: int) -> dict[str, bool]:
    """Of new rows: the expected number of events, that among the treated, and the actual one."""
    X, y, risks, _ = problem("binary", 10_000 + seed)
    drawn, is_treated = model.sample_proba(X, 1000)[:, 1], X[:, 0] == 1
    pairs = {
        "expected total": (drawn, risks),
        "of the treated": (drawn[is_treated], risks[is_treated]),
        "actual total": (model.sample_y(X, 1000), y),
    }
    ends = {key: np.quantile(own.sum(axis=0), [0.05, 0.95]) for key, (own, _) in pairs.items()}
    return {key: low <= pairs[key][1].sum() <= high for key, (low, high) in ends.items()}


def trial(kind: str, name: str, seed: int) -> dict[str, float]:
    X, y, _, truth = problem(name, seed)
    model = fitted(kind, X, y)
    found = inspection.contrast(model, X, {0: 1}, {0: 0}, random_state=0)
    return {
        "coverage": found.low <= truth <= found.high,
        "truth": truth,
        "bias": found.mean - truth,
        "width": found.high - found.low,
    } | (totals(model, seed) if name == "binary" else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["network", "search"])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--record", type=Path, help="a file of results, to go on from and add to")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    cases = product([arguments.model], arguments.problems, range(arguments.draws))
    with threadpool_limits(1):
        found = recorded(trial, cases, arguments.record)
    print(found.groupby("name").mean(numeric_only=True).drop(columns="seed").round(3).to_string())
