"""Compare the default search, its distilled network, that network in onnxruntime, and CatBoost.

Each runs on one core, on the first fold of tables of TabArena. CatBoost's input is prepared
beforehand, as is onnxruntime's. Each table is appended to the results file, so a run resumes.
Without --data, it only reports.
"""

import argparse
import json
import pickle
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from threadpoolctl import threadpool_limits

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor, EvidenceSearch, export

from arena import BULK_ROWS, error_of, log_density, point_prediction
from calls import catboost_for, seconds_of

N_SINGLE_ROWS = 8
COLUMNS = {
    "search_bulk": ("The search in bulk, over CatBoost's time", ".1f"),
    "search_one_row": ("On one row", ".1f"),
    "error": ("Distilled error, over the teacher's", ".3f"),
    "nats": ("Nats lost", ".3f"),
    "divergence": ("`divergence_`", ".3f"),
    "distill_s": ("Seconds to distil", ".0f"),
    "saved_kb": ("Saved kB", ".0f"),
    "bulk": ("Bulk time, over CatBoost's", ".2f"),
    "one_row": ("One row in onnxruntime, over CatBoost's", ".2f"),
    "onnx_error": ("Largest ONNX difference", ".0e"),
}


def seconds(function, tables: list) -> float:
    return np.mean([seconds_of(partial(function, each)) for each in tables])


def feeds(session, X: pd.DataFrame) -> dict:
    def cells(column: pd.Series, kind: str) -> np.ndarray:
        if kind == "tensor(string)":
            return column.fillna("").to_numpy(object)
        if not pd.api.types.is_numeric_dtype(column):
            column = (pd.to_datetime(column) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return column.to_numpy(float)

    return {each.name: cells(X[each.name], each.type)[:, None] for each in session.get_inputs()}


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
    peer, prepared = catboost_for(X, has_classes=task != "regression")
    peer.fit(prepared(X), y)
    catboost = partial(peer.predict if task == "regression" else peer.predict_proba, thread_count=1)
    bulk = X_test.sample(BULK_ROWS, replace=True, random_state=0)
    rows = [X_test[i : i + 1] for i in range(N_SINGLE_ROWS)]
    search, peer_bulk = (
        partial(point_prediction, task, teacher),
        seconds(catboost, [prepared(bulk)]),
    )
    return {
        "search_bulk": seconds(search, [bulk]) / peer_bulk,
        "search_one_row": seconds(search, rows) / seconds(catboost, [*map(prepared, rows)]),
        "error": error_of(task, y_test, ours) / error_of(task, y_test, theirs),
        "nats": densities[1] - densities[0],
        "divergence": small.divergence_,
        "distill_s": distill_s,
        "saved_kb": len(pickle.dumps(small)) / 1e3,
        "bulk": seconds(partial(point_prediction, task, small), [bulk]) / peer_bulk,
        # A list is the quickest form in which CatBoost takes one row.
        "one_row": seconds(partial(session.run, None), [feeds(session, each) for each in rows])
        / seconds(catboost, [prepared(each).to_numpy(object).tolist() for each in rows]),
        "onnx_error": np.abs(served - ours).max() / (ours.std() if task == "regression" else 1),
    }


def report(records: pd.DataFrame) -> None:
    times = records[["search_bulk", "search_one_row", "bulk", "one_row"]]
    summaries = {"Median": records.median(), "Geometric mean": np.exp(np.log(times).mean())}
    print(f"| Table | {' | '.join(title for title, _ in COLUMNS.values())} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name, scores in (*records.iterrows(), *summaries.items()):
        cells = (
            format(scores[key], form) if key in scores else "" for key, (_, form) in COLUMNS.items()
        )
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with arena/")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("shipping.jsonl"))
    arguments = parser.parse_args()

    def records() -> list[dict]:
        return [json.loads(line) for line in arguments.results.read_text().splitlines()]

    if arguments.data:
        folder = arguments.data / "arena"
        tasks = pd.read_csv(folder / "index.csv", index_col="name").task
        arguments.results.touch()
        for name in arguments.tables or tasks.index:
            if any(each["table"] == name for each in records()):
                continue
            with threadpool_limits(1), warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # of new levels and wild cells
                scores = measure(tasks[name], *split(folder, name, tasks[name]))
            record = {key: float(f"{value:.5g}") for key, value in scores.items()}
            with arguments.results.open("a") as file:
                file.write(json.dumps({"table": name} | record) + "\n")
    report(pd.DataFrame(records()).set_index("table"))


if __name__ == "__main__":
    main()
