"""A default network on a daily series given only its dates, and on a table with one wild cell."""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from skbayesbp import BayesianMLPRegressor

N_DRAWS, N_DAYS = 10, 1461


def error(X, y, is_test, seed: int) -> float:
    model = BayesianMLPRegressor(random_state=seed).fit(X[~is_test], y[~is_test])
    return root_mean_squared_error(y[is_test], model.predict(X[is_test]))


def daily_series(seed: int) -> dict[str, float]:
    random, elapsed = np.random.RandomState(seed), np.arange(N_DAYS)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=N_DAYS)})
    yearly = 4 * np.sin(2 * np.pi * (elapsed / 365.25 + random.rand()))
    noise = 0.5 * random.randn(N_DAYS)
    y = elapsed / 100 + 2 * random.randn(7)[elapsed % 7] + yearly + noise
    splits = {"scattered days": random.rand(N_DAYS) < 0.2, "the last fifth": elapsed > 0.8 * N_DAYS}
    return {
        f"RMSE over the noise's, on {name}": error(X, y, is_test, seed) / noise[is_test].std()
        for name, is_test in splits.items()
    }


def wild_cell(seed: int) -> dict[str, float]:
    random, is_test = np.random.RandomState(seed), np.arange(1400) >= 400
    X = random.rand(1400, 3)
    y = np.sin(5 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + 0.1 * random.randn(1400)
    clean = error(X, y, is_test, seed)
    X[0, 0] = 9999
    return {"RMSE with one cell of 9999, over the clean one": error(X, y, is_test, seed) / clean}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Column 0 holds 9999")
    draws = pd.DataFrame([daily_series(seed) | wild_cell(seed) for seed in range(N_DRAWS)])
    print(draws.agg(["mean", "max"]).T.round(3))
