"""Log loss on tables like those of gene expression: several classes, and more columns than rows."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, EvidenceSearch

MODELS = {
    "logistic": make_pipeline(
        StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    ),
    "linear": BayesianMLPClassifier(()),
    "network": BayesianMLPClassifier(random_state=0),
    "search": EvidenceSearch(BayesianMLPClassifier(), random_state=0),
}
# Rows, columns, classes, and how far each class shifts a twentieth of the columns.
PROBLEMS = [(60, 2000, 4, 1.0), (100, 500, 5, 1.0), (100, 500, 3, 0.6), (200, 300, 8, 1.2)]


def table(problem: tuple[int, int, int, float], seed: int) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_columns, n_classes, shift = problem
    random = np.random.default_rng(seed)
    y = np.arange(n_rows + 500) % n_classes
    shape = n_classes, n_columns
    means = shift * random.normal(size=shape) * (random.random(shape) < 0.05)
    shared = random.normal(size=(len(y), 10)) @ random.normal(size=(10, n_columns)) / 5
    return means[y] + shared + random.normal(size=(len(y), n_columns)), y


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)  # of LogisticRegressionCV's defaults
    found = []
    for problem, seed in ((each, n) for each in PROBLEMS for n in range(arguments.draws)):
        (X, y), n_rows = table(problem, seed), problem[0]
        for name in arguments.models:
            started = time.process_time()
            with threadpool_limits(1):
                model = clone(MODELS[name]).fit(X[:n_rows], y[:n_rows])
            loss = log_loss(y[n_rows:], model.predict_proba(X[n_rows:]))
            found.append((str(problem), name, loss, time.process_time() - started))
    scores = pd.DataFrame(found, columns=["problem", "model", "log_loss", "cpu_s"])
    print(scores.pivot_table(["log_loss", "cpu_s"], "problem", "model").round(3).to_string())
