"""A column of 5,000 levels in 50,000 rows: time, error and coverage, beside CatBoost."""

import argparse
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor

N_ROWS, N_LEVELS, MOST_ROWS_OF_RARE = 50_000, 5_000, 3


def draw(seed: int, slope_std: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Level k is as common as 1 / (k + 50). A tenth of the test rows have levels of their own."""
    random = np.random.RandomState(seed)
    X, y = make_friedman1(N_ROWS + 20_000, noise=1.0, random_state=seed)
    shares = 1 / (np.arange(N_LEVELS) + 50)
    level = random.choice(N_LEVELS, len(y), p=shares / shares.sum())
    level[-2000:] = N_LEVELS + np.arange(2000)
    effects, slopes = random.randn(2, level.max() + 1)[:, level]
    y += 2 * effects + slope_std * slopes * (X[:, 3] - 0.5) / X[:, 3].std()
    return pd.DataFrame(X).add_prefix("x").assign(shop=[f"shop_{k}" for k in level]), y


def timed_fit(model, X, y):
    started = time.process_time()
    return model.fit(X[:N_ROWS], y[:N_ROWS]), time.process_time() - started


def main(seed: int, slope_std: float) -> None:
    X, y = draw(seed, slope_std)
    new, truth = X[N_ROWS:], y[N_ROWS:]
    _, plain_time = timed_fit(BayesianMLPRegressor(random_state=0), X.drop(columns="shop"), y)
    model, seconds = timed_fit(BayesianMLPRegressor(random_state=0), X, y)
    print(f"seed {seed}: {seconds:.0f} s, against {plain_time:.0f} s without the column")
    print(f"  RMSE {root_mean_squared_error(truth, model.predict(new)):.3f}")
    if find_spec("catboost"):
        from catboost import CatBoostRegressor

        peer = CatBoostRegressor(
            cat_features=["shop"], verbose=0, thread_count=1, allow_writing_files=False
        )
        peer, seconds = timed_fit(peer, X, y)
        print(
            f"  CatBoost {root_mean_squared_error(truth, peer.predict(new)):.3f}, {seconds:.0f} s"
        )
    low, high = model.predict_interval(new).T
    n_seen = new["shop"].map(X["shop"][:N_ROWS].value_counts()).fillna(0).to_numpy()
    kinds = np.digitize(n_seen, [1, MOST_ROWS_OF_RARE + 1])
    for kind, name in enumerate(["unseen", "rare", "common"]):
        covered = ((low < truth) & (truth < high))[kinds == kind]
        print(f"  90% intervals cover {covered.mean():.1%} of {len(covered)} rows of {name} levels")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--slope-std", type=float, default=0.0, help="of a slope for each level")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for each in arguments.seeds:
            main(each, arguments.slope_std)
