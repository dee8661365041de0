"""Fit each table as pandas, polars and pyarrow read it, and compare the predictions.

Each file is a CSV file, perhaps compressed, with a column named "target".
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from pyarrow import csv

from skbayesbp import BayesianMLPClassifier, BayesianMLPRegressor

READERS = {
    "pandas": pd.read_csv,
    "polars": lambda path: pl.read_csv(path, infer_schema_length=None),
    "pyarrow": csv.read_csv,
}


def without_target(table):
    return table.drop(columns="target") if isinstance(table, pd.DataFrame) else table.drop("target")


def main(path: Path) -> None:
    tables = {name: read(path) for name, read in READERS.items()}
    is_numeric = tables["pandas"]["target"].dtype.kind in "if"
    model = (BayesianMLPRegressor if is_numeric else BayesianMLPClassifier)(random_state=0)
    results, started = [], time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        for table in tables.values():
            X = without_target(table)
            model.fit(X, table["target"])
            results.append(model.predict(X) if is_numeric else model.predict_proba(X))
    seconds = (time.process_time() - started) / len(tables)
    print(
        f"{path.name}: {seconds:.0f} s a fit, largest difference {np.ptp(results, axis=0).max():g}"
    )
    for message in dict.fromkeys(str(each.message) for each in caught):
        print(f"  {message}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    for file in parser.parse_args().files:
        main(file)
