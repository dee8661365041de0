"""Cross-validate on CSV files just as pandas reads them; the target is the last column."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch


def known_class_log_loss(model, X: pd.DataFrame, y: pd.Series) -> float:
    """A class with very few rows may be absent from a fold's training or test rows."""
    known = y.isin(model.classes_)
    return log_loss(y[known], model.predict_proba(X[known]), labels=model.classes_)


def compare(path: Path, n_jobs: int) -> None:
    table = pd.read_csv(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    # Boosting needs its text columns declared, and its empty ones dropped.
    text = X.select_dtypes(exclude="number").columns
    declared = X.astype(dict.fromkeys(text, "category")).dropna(axis=1, how="all")
    if pd.api.types.is_float_dtype(y):
        network, boosting, folds = BayesianMLPRegressor, HistGradientBoostingRegressor, KFold
        scoring = {"rmse": "neg_root_mean_squared_error"}
    else:
        network, boosting = BayesianMLPClassifier, HistGradientBoostingClassifier
        folds, scoring = StratifiedKFold, {"log loss": known_class_log_loss, "accuracy": "accuracy"}
    contestants = {
        "search": (EvidenceSearch(network(), random_state=0), X),
        "one network": (network(random_state=0), X),
        "HistGradientBoosting": (boosting(random_state=0), declared),
    }
    for name, (model, inputs) in contestants.items():
        cv = folds(5, shuffle=True, random_state=0)
        results = cross_validate(
            model, inputs, y, cv=cv, scoring=scoring, n_jobs=n_jobs, error_score="raise"
        )
        scores = ", ".join(f"{key} {np.abs(results[f'test_{key}']).mean():.3f}" for key in scoring)
        print(f"| {path.stem} | {name} | {scores} | {results['fit_time'].mean():.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("once")
    print("| data | model | scores | fit_s |\n| --- | --- | --- | --- |")
    for file in arguments.files:
        compare(file, arguments.jobs)
