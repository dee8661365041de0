"""Markov chains beside the Gaussian: on MacKay's robot arm, and on NASA's airfoil table."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor

ARM_NOISE = 0.05


def arm(n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shoulder = random.uniform(0.453, 1.932, n_rows) * random.choice([-1, 1], n_rows)
    elbow = random.uniform(0.534, 3.142, n_rows)
    hand = 2 * np.exp(1j * shoulder) + 1.3 * np.exp(1j * (shoulder + elbow))
    noise = random.normal(0, ARM_NOISE, (n_rows, 2))
    return np.column_stack([shoulder, elbow]), np.column_stack([hand.real, hand.imag]) + noise


def scores(model: BayesianMLPRegressor, X, X_new, y, y_new) -> dict[str, float]:
    started = time.process_time()
    with threadpool_limits(1):
        model.fit(X, y)
    seconds, distribution = time.process_time() - started, model.predict_distribution(X_new)
    return {
        "mse": np.mean((distribution.mean() - y_new) ** 2),
        "nll": -distribution.logpdf(y_new).mean(),
        "in_90": np.mean(abs(distribution.cdf(y_new) - 0.5) < 0.45),
        "r_hat": model.r_hat_,
        "effective": model.effective_sample_size_,
        "cpu_s": seconds,
    }


def on_arm(settings: dict, draw: int) -> dict[str, float]:
    """The squared error is in units of the noise's variance."""
    random = np.random.default_rng(draw)
    (X, y), (X_new, y_new) = arm(200, random), arm(4000, random)
    found = scores(BayesianMLPRegressor(**settings, random_state=draw), X, X_new, y, y_new)
    return found | {"mse": found["mse"] / ARM_NOISE**2}


def on_airfoil(settings: dict, draw: int, data: Path) -> dict[str, float]:
    """A fifth of the rows are for testing, and y is standardised on the others."""
    table = pd.read_csv(data / "arena" / "airfoil_self_noise.csv.gz")
    X, X_new, y, y_new = train_test_split(
        table.drop(columns="target"), table.target.to_numpy(), test_size=0.2, random_state=draw
    )
    y, y_new = ((each - y.mean()) / y.std() for each in (y, y_new))
    return scores(BayesianMLPRegressor(**settings, random_state=draw), X, X_new, y, y_new)
