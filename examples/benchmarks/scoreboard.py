"""Score skbayesbp and its peers side by side, each fit on one core in its own process.

Every finished fit is appended to the results file, so an interrupted run resumes.
"""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from benchmark_data import Dataset, find_datasets
from contestants import CONTESTANTS
from measure import measure
from report import report

MOST_ROWS_FOR_FIVE_SPLITS = 6000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="folder with regression/ and classification/"
    )
    parser.add_argument("--datasets", nargs="+", help="default: all")
    parser.add_argument("--models", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument(
        "--splits",
        nargs="+",
        type=int,
        help=f"default: 0-4, or 0 alone above {MOST_ROWS_FOR_FIVE_SPLITS} rows",
    )
    parser.add_argument("--results", type=Path, default=Path("scoreboard.jsonl"))
    arguments = parser.parse_args()

    found = find_datasets(arguments.data)
    if not found:
        parser.error(f"no regression/*.npz or classification/*.npz under {arguments.data}")
    if unknown := set(arguments.datasets or ()) - set(found):
        parser.error(f"unknown data sets {sorted(unknown)}; found {sorted(found)}")
    arguments.datasets = [found[name] for name in arguments.datasets or found]
    return arguments


def planned_fits(arguments: argparse.Namespace) -> Iterator[tuple[str, Dataset, int]]:
    """Alternate the models, so that a drift in the machine's speed hits all alike."""
    models = [name for name in arguments.models if find_spec(CONTESTANTS[name].needs)]
    for name in set(arguments.models) - set(models):
        print(f"Skipping {name}: it is not installed.", file=sys.stderr)
    for dataset in arguments.datasets:
        n_splits, n_rows = dataset.test_masks().shape
        splits = arguments.splits or range(5 if n_rows <= MOST_ROWS_FOR_FIVE_SPLITS else 1)
        for split in (s for s in splits if s < n_splits):
            for name in models:
                contestant = CONTESTANTS[name]
                if dataset.task in contestant.tasks and n_rows <= contestant.most_rows:
                    yield name, dataset, split


def main() -> None:
    arguments = parse_arguments()
    arguments.results.touch()
    saved = map(json.loads, arguments.results.read_text().splitlines())
    finished = {(r["model"], r["dataset"], r["split"]): r for r in saved}
    records, failed = [], False
    for model, dataset, split in planned_fits(arguments):
        record = finished.get((model, dataset.name, split))
        if record is None:
            print(f"{model} on {dataset.name}, split {split}", file=sys.stderr)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                outcome = process.submit(measure, model, dataset, split)
            if outcome.exception():
                print(f"  failed: {outcome.exception()!r}", file=sys.stderr)
                failed = True
                continue
            record = {"model": model, "task": dataset.task, "dataset": dataset.name, "split": split}
            record |= outcome.result()
            with arguments.results.open("a") as file:
                file.write(json.dumps(record) + "\n")
        records.append(record)
    print(report(records))
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
