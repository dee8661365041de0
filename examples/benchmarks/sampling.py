"""Markov chains beside the Gaussian: on MacKay's robot arm, and on NASA's airfoil table."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPRegressor, EvidenceSearch
from skbayesbp.inference import MCMC

ARM_NOISE = 0.05
ARM_MODELS = {
    (units, name): BayesianMLPRegressor(width, activation=units, inference=name, random_state=0)
    for width, units in [(16, "tanh"), (32, "sine")]
    for name in ("laplace", "mcmc")
}
VARYING = BayesianMLPRegressor(
    activation="tanh", input_encoding="tempered", noise="heteroscedastic", random_state=0
)
AIRFOIL_MODELS = {
    "laplace": VARYING,
    "mcmc": clone(VARYING).set_params(inference=MCMC(n_chains=1, max_steps=400)),
    "search": EvidenceSearch(BayesianMLPRegressor(), random_state=0),
}


def arm(n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shoulder = random.uniform(0.453, 1.932, n_rows) * random.choice([-1, 1], n_rows)
    elbow = random.uniform(0.534, 3.142, n_rows)
    hand = 2 * np.exp(1j * shoulder) + 1.3 * np.exp(1j * (shoulder + elbow))
    noise = random.normal(0, ARM_NOISE, (n_rows, 2))
    return np.column_stack([shoulder, elbow]), np.column_stack([hand.real, hand.imag]) + noise


def scores(model: BaseEstimator, X, X_new, y, y_new) -> dict[str, float]:
    started = time.process_time()
    with threadpool_limits(1):
        model.fit(X, y)
    seconds, distribution = time.process_time() - started, model.predict_distribution(X_new)
    return {
        "mse": np.mean((distribution.mean() - y_new) ** 2),
        "nll": -distribution.logpdf(y_new).mean(),
        "in_90": np.mean(abs(distribution.cdf(y_new) - 0.5) < 0.45),
        "log_evidence": model.log_evidence_,
        "r_hat": getattr(model, "r_hat_", np.nan),
        "effective": getattr(model, "effective_sample_size_", np.nan),
        "cpu_s": seconds,
    }


def on_arm(model: BaseEstimator, draw: int) -> dict[str, float]:
    """The squared error is in units of the noise's variance."""
    random = np.random.default_rng(draw)
    (X, y), (X_new, y_new) = arm(200, random), arm(4000, random)
    found = scores(model, X, X_new, y, y_new)
    return found | {"mse": found["mse"] / ARM_NOISE**2}


def on_airfoil(model: BaseEstimator, draw: int, data: Path) -> dict[str, float]:
    """A fifth of the rows are for testing, and y is standardised on the others."""
    table = pd.read_csv(data / "arena" / "airfoil_self_noise.csv.gz")
    X, X_new, y, y_new = train_test_split(
        table.drop(columns="target"), table.target.to_numpy(), test_size=0.2, random_state=draw
    )
    y, y_new = ((each - y.mean()) / y.std() for each in (y, y_new))
    return scores(model, X, X_new, y, y_new)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with arena/; without it, no airfoil")
    parser.add_argument("--arms", type=int, default=20, help="draws of the robot arm")
    parser.add_argument("--splits", type=int, default=3, help="of the airfoil table")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The chains have not mixed")  # the table shows it
    found = {}
    for name, model in ARM_MODELS.items():
        found["arm", name] = [on_arm(model, draw) for draw in range(arguments.arms)]
    for name, model in AIRFOIL_MODELS.items() if arguments.data else ():
        # The settings were chosen on the first two splits.
        splits = range(2, 2 + arguments.splits)
        found["airfoil", name] = [on_airfoil(model, split, arguments.data) for split in splits]
    for case, rows in found.items():
        print(case, pd.DataFrame(rows).agg(["mean", "sem"]).round(3), sep="\n")
