"""Compare the default search, its distilled network, that network in onnxruntime, and CatBoost.

Each runs on one core, on the first fold of tables of TabArena. CatBoost's input is prepared
beforehand, as is onnxruntime's.
"""

import argparse
import pickle
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, export

from arena import BULK_ROWS, error_of, log_density, point_prediction

COLUMNS = {
    "error": ("Error, over the teacher's", ".3f"),
    "nats": ("Nats lost", ".3f"),
    "divergence": ("`divergence_`", ".3f"),
    "distill_s": ("Seconds to distil", ".0f"),
    "saved_kb": ("Saved kB", ".0f"),
    "bulk": ("Bulk time, over CatBoost's", ".2f"),
    "one_row": ("One row in onnxruntime, over CatBoost's", ".2f"),
    "onnx_error": ("Largest ONNX difference", ".0e"),
}


def seconds(function, *arguments) -> float:
    call = partial(function, *arguments)
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=15))


def fitted_catboost(task: str, X: pd.DataFrame, y: np.ndarray):
    """Return its prediction function, and the function that prepares its input."""
    text = list(X.select_dtypes(exclude=["number", "bool"]))

    def prepared(table):
        return table.assign(**{name: table[name].fillna("missing").astype(str) for name in text})

    booster = CatBoostRegressor if task == "regression" else CatBoostClassifier
    settings = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = booster(random_seed=0, cat_features=text, **settings).fit(prepared(X), y)
    predict = model.predict if task == "regression" else model.predict_proba
    return partial(predict, thread_count=1), prepared


def feeds(session, X: pd.DataFrame) -> dict:
    return {
        each.name: X[[each.name]].fillna("").to_numpy(object)
        if each.type == "tensor(string)"
        else X[[each.name]].to_numpy(float)
        for each in session.get_inputs()
    }


def split(folder: Path, name: str, task: str) -> tuple:
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop("target").to_numpy()
    y = y if task == "regression" else np.unique(y, return_inverse=True)[1]
    is_test = pd.read_csv(folder / "folds" / f"{name}.csv.gz").iloc[:, 0].to_numpy() == 0
    return X[~is_test], y[~is_test], X[is_test], y[is_test]


def measure(task: str, X, y, X_test, y_test) -> dict:
    network = BayesianMLPRegressor() if task == "regression" else BayesianMLPClassifier()
    teacher = EvidenceSearch(network, random_state=0).fit(X, y)
    started = time.process_time()
    small = export.distill(teacher, X, random_state=0)
    distill_s = time.process_time() - started
    ours, theirs = (point_prediction(task, each, X_test) for each in (small, teacher))
    densities = [log_density(task, each, X_test, y_test) for each in (small, teacher)]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(export.to_onnx(small).SerializeToString(), options)
    served = session.run(None, feeds(session, X_test))[0]
    catboost, prepared = fitted_catboost(task, X, y)
    bulk, row = X_test.sample(BULK_ROWS, replace=True, random_state=0), X_test[:1]
    return {
        "error": error_of(task, y_test, ours) / error_of(task, y_test, theirs),
        "nats": densities[1] - densities[0],
        "divergence": small.divergence_,
        "distill_s": distill_s,
        "saved_kb": len(pickle.dumps(small)) / 1e3,
        "bulk": seconds(point_prediction, task, small, bulk) / seconds(catboost, prepared(bulk)),
        # A list is the quickest form in which CatBoost takes one row.
        "one_row": seconds(session.run, None, feeds(session, row))
        / seconds(catboost, prepared(row).to_numpy(object).tolist()),
        "onnx_error": np.abs(served - ours).max() / (ours.std() if task == "regression" else 1),
    }


def print_row(name: str, scores) -> None:
    cells = (format(scores[key], form) for key, (_, form) in COLUMNS.items())
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with arena/")
    parser.add_argument("--tables", nargs="+", help="default: all")
    arguments = parser.parse_args()
    folder = arguments.data / "arena"
    tasks, results = pd.read_csv(folder / "index.csv", index_col="name").task, []
    print(f"| Table | {' | '.join(title for title, _ in COLUMNS.values())} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name in arguments.tables or tasks.index:
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of new levels and wild cells
            results.append(measure(tasks[name], *split(folder, name, tasks[name])))
        print_row(name, results[-1])
    print_row("Median", pd.DataFrame(results).median())


if __name__ == "__main__":
    main()
