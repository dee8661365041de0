"""Intervals for the later rows of series that have a trend, a season and correlated noise."""

import argparse

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from scipy.signal import lfilter
from sklearn.model_selection import TimeSeriesSplit
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor, EvidenceSearch

N_TRAIN, N_TEST, MISS = 900, 150, 0.1


def series(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    random, day = np.random.default_rng(seed), np.arange(N_TRAIN + N_TEST)
    load, memory = random.normal(size=len(day)), random.uniform(0.5, 0.9)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=len(day)))
    season = np.sin(2 * np.pi * (day / 365.25 + random.random())) + 0.5 * (day % 7 > 4)
    y = random.uniform(-1, 1) * day / 365 + season + np.tanh(load) + 0.5 * noise
    return pd.DataFrame({"date": pd.date_range("2020-01-06", periods=len(day)), "load": load}), y


def ours(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    cv = TimeSeriesSplit(3, test_size=N_TEST)
    search = EvidenceSearch(BayesianMLPRegressor(), cv=cv, random_state=0)
    return search.fit(X[:N_TRAIN], y[:N_TRAIN]).predict_interval(X[N_TRAIN:], 1 - MISS).T


def conformal(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Calibrate on the last training rows, and then train on them too."""
    dates = X.date.dt
    inputs = np.column_stack([np.arange(len(y)), dates.dayofweek, dates.dayofyear, X.load])
    booster = CatBoostRegressor(verbose=False, thread_count=1, allow_writing_files=False)
    early, late = slice(N_TRAIN - N_TEST), slice(N_TRAIN - N_TEST, N_TRAIN)
    errors = abs(y[late] - booster.fit(inputs[early], y[early]).predict(inputs[late]))
    reach = np.quantile(errors, (1 - MISS) * (1 + 1 / N_TEST), method="higher")
    mean = booster.fit(inputs[:N_TRAIN], y[:N_TRAIN]).predict(inputs[N_TRAIN:])
    return np.array([mean - reach, mean + reach])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=8)
    found = []
    for seed in range(parser.parse_args().draws):
        X, y = series(seed)
        for name, method in {"search": ours, "catboost": conformal}.items():
            with threadpool_limits(1):
                low, high = method(X, y)
            beyond = abs(y[N_TRAIN:] - y[N_TRAIN:].clip(low, high))
            score = np.mean(high - low + 2 / MISS * beyond)
            found.append((name, np.mean(beyond == 0), np.mean(high - low), score))
    scores = pd.DataFrame(found, columns=["model", "coverage", "width", "interval_score"])
    print(scores.groupby("model").agg(["mean", "sem"]).round(3))
