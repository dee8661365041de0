"""Score the default search and default CatBoost on tables of TabArena, each on one core.

Every fit is appended to the results file, so a run resumes. Without --data, it only reports.
"""

import argparse
import json
import pickle
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch
from skbayesbp._estimators.base import forget_rows

from arena_report import KINDS, PUBLISHED, report

MOST_ROWS_FOR_INTERVALS = 3000
BULK_ROWS = 5000


def error_of(task: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """The arena's own measure: RMSE, 1 - AUC, or log loss."""
    if task == "regression":
        return root_mean_squared_error(y, predicted)
    if task == "binary":
        return 1 - roc_auc_score(y, predicted[:, 1])
    return log_loss(y, predicted, labels=np.arange(predicted.shape[1]))


def point_prediction(task: str, model, X: pd.DataFrame) -> np.ndarray:
    return model.predict(X) if task == "regression" else model.predict_proba(X)


def bulk_time(predict, X: pd.DataFrame) -> float:
    rows = X.sample(BULK_ROWS, replace=True, random_state=0)
    started = time.process_time()
    predict(rows)
    return time.process_time() - started


def kind_of(member) -> str:
    if member.kernel or member.solver == "adam":
        return "kernel" if member.kernel else "wide"
    return "small" if member.hidden_layer_sizes else "linear"


def log_density(task: str, model, X: pd.DataFrame, y: np.ndarray) -> float:
    X, y = X[:MOST_ROWS_FOR_INTERVALS], y[:MOST_ROWS_FOR_INTERVALS]
    if task == "regression":
        return model.predict_distribution(X).logpdf(y).mean()
    return -error_of("multiclass", y, model.predict_proba(X))


def score_selection(task: str, search, X_test, y_test) -> dict:
    """How well the evidence ranks the members, and how far `best_estimator_` is from the best."""
    densities = np.array([log_density(task, each, X_test, y_test) for each in search.estimators_])
    evidences = pd.Series(search.log_evidences_)
    return {
        "best_trails": densities.max() - log_density(task, search.best_estimator_, X_test, y_test),
        "rank_correlation": evidences.corr(pd.Series(densities), "spearman"),
    }


def score_search(task: str, seed: int, X, y, X_test, y_test) -> dict:
    network = BayesianMLPRegressor() if task == "regression" else BayesianMLPClassifier()
    started = time.process_time()
    search = EvidenceSearch(network, keep_rows=True, random_state=seed).fit(X, y)
    scores = {"cpu_s": time.process_time() - started}
    scores["error_with_rows"] = error_of(task, y_test, point_prediction(task, search, X_test))
    started = time.process_time()
    for member in (*search.estimators_, search.best_estimator_):
        forget_rows(member)  # the last step of a default search, so that one fit gives both
    scores["cpu_s"] += time.process_time() - started
    predicted = point_prediction(task, search, X_test)
    scores["saved_mb"] = len(pickle.dumps(search)) / 1e6
    scores["predict_s"] = bulk_time(partial(point_prediction, task, search), X_test)
    scores["error"] = error_of(task, y_test, predicted)
    if task == "regression":
        scores["std_s"] = bulk_time(search.predict_std, X_test)
        scores["interval_s"] = bulk_time(search.predict_interval, X_test)
        few = slice(MOST_ROWS_FOR_INTERVALS)
        distribution = search.predict_distribution(X_test[few])
        scores["loss"] = distribution.crps(y_test[few]).mean()
        scores["in_90"] = np.mean(np.abs(distribution.cdf(y_test[few]) - 0.5) < 0.45)
    else:
        scores["loss"] = error_of("multiclass", y_test, predicted)

    scores |= score_selection(task, search, X_test, y_test)
    # The ablation shares a kind's weight out among the other members, with no new fit.
    own = np.array([point_prediction(task, member, X_test) for member in search.estimators_])
    kinds = np.array([kind_of(member) for member in search.estimators_])
    with_all = error_of(task, y_test, np.average(own, axis=0, weights=search.weights_))
    for kind in KINDS:
        weights = search.weights_ * (kinds != kind)
        scores[f"weight_{kind}"] = 1 - weights.sum()
        if weights.any():
            without = error_of(task, y_test, np.average(own, axis=0, weights=weights))
            scores[f"without_{kind}"] = without / with_all
    return scores


def score_catboost(task: str, seed: int, X, y, X_test, y_test) -> dict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X.select_dtypes(exclude=["number", "bool"]))
    X, X_test = (
        table.assign(**{name: table[name].fillna("missing").astype(str) for name in text})
        for table in (X, X_test)
    )
    booster = CatBoostRegressor if task == "regression" else CatBoostClassifier
    settings = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = booster(random_seed=seed, cat_features=text, **settings)
    started = time.process_time()
    model.fit(X, y)
    scores = {"cpu_s": time.process_time() - started}
    predicted = point_prediction(task, model, X_test)
    predict = model.predict if task == "regression" else model.predict_proba
    scores["predict_s"] = bulk_time(partial(predict, thread_count=1), X_test)
    scores["error"] = error_of(task, y_test, predicted)
    if task != "regression":
        return scores | {"loss": error_of("multiclass", y_test, predicted)}

    # A split conformal distribution: the prediction, plus any of the held-out errors.
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=seed)
    residuals = np.sort(y_held - model.fit(X_fit, y_fit).predict(X_held))
    errors = (y_test - model.predict(X_test))[:MOST_ROWS_FOR_INTERVALS]
    half_spread = np.mean(residuals * (2 * np.arange(len(residuals)) + 1 - len(residuals)))
    crps = np.mean([np.abs(residuals - each).mean() for each in errors])
    return scores | {"loss": crps - half_spread / len(residuals)}


MODELS = {
    "search": score_search,
    "catboost": score_catboost,
}


def measure(folder: Path, name: str, task: str, model: str, fold: int, seed: int) -> dict:
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop("target").to_numpy()
    y = y if task == "regression" else np.unique(y, return_inverse=True)[1]
    is_test = pd.read_csv(folder / "folds" / f"{name}.csv.gz").iloc[:, 0].to_numpy() == fold
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of new levels and wild cells
        scores = MODELS[model](task, seed, X[~is_test], y[~is_test], X[is_test], y[is_test])
    record = {"table": name, "rows": len(y), "model": model, "fold": fold, "seed": seed}
    return record | {key: float(f"{value:.5g}") for key, value in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with arena/")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("arena.jsonl"))
    arguments = parser.parse_args()

    def records() -> list[dict]:
        return [json.loads(line) for line in arguments.results.read_text().splitlines()]

    if arguments.data:
        folder = arguments.data / "arena"
        index = pd.read_csv(folder / "index.csv", index_col="name")
        arguments.results.touch()
        for name in arguments.tables or index.index:
            for key in ((m, arguments.fold, s) for s in arguments.seeds for m in arguments.models):
                done = {(r["table"], r["model"], r["fold"], r["seed"]) for r in records()}
                if (name, *key) not in done:
                    record = measure(folder, name, index.task[name], *key)
                    if key[:2] == ("search", 0):  # the fold that TabArena's own errors are of
                        record |= index.loc[name, ["suite", *PUBLISHED]].to_dict()
                    with arguments.results.open("a") as file:
                        file.write(json.dumps(record) + "\n")
    print(report(pd.DataFrame(records()), arguments.fold))


if __name__ == "__main__":
    main()
