"""Whether a contrast's 90% interval covers a treatment's true effect, under confounding."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, inspection

PROBLEMS = "nonlinear", "binary", "weak confounders", "small effect"
N_ROWS = 300


def problem(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return X, whose first column is the treatment; y; and the mean effect over those rows."""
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
        return X, random.random(N_ROWS) < expit(signal), np.mean(expit(base + effect) - expit(base))
    return X, signal + random.normal(size=N_ROWS), np.mean(effect)


def fitted(kind: str, X: np.ndarray, y: np.ndarray) -> object:
    network = (BayesianMLPClassifier if y.dtype == bool else BayesianMLPRegressor)(random_state=0)
    return (EvidenceSearch(network) if kind == "search" else network).fit(X, y)


def trial(name: str, kind: str, seed: int) -> dict[str, float]:
    X, y, truth = problem(name, seed)
    model = fitted(kind, X, y)
    found = inspection.contrast(model, X, {0: 1}, {0: 0}, random_state=0)
    # The model's own posterior, as `effect` draws it. With two points, centring halves the step.
    plain = inspection.effect(model, X, 0, grid=[0, 1], centered=True, max_samples=N_ROWS)
    return {
        "truth": truth,
        "coverage": found.low <= truth <= found.high,
        "bias": found.mean - truth,
        "width": found.high - found.low,
        "plain coverage": plain.low[1] <= truth / 2 <= plain.high[1],
        "plain bias": 2 * plain.mean[1] - truth,
        "plain width": 2 * (plain.high[1] - plain.low[1]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["network", "search"])
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        means = {
            name: pd.DataFrame(
                trial(name, arguments.model, seed) for seed in range(arguments.draws)
            ).mean()
            for name in PROBLEMS
        }
    print(pd.DataFrame(means).T.round(3).to_string())
