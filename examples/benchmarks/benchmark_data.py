"""Find the benchmark data sets in a folder and cut them into train and test rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

TASKS = ("regression", "classification")


@dataclass(frozen=True)
class Dataset:
    """One ``.npz`` file; docs/benchmarks.md gives the layout."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def task(self) -> str:
        return self.path.parent.name

    def test_masks(self) -> np.ndarray:
        """One row per split, true at its test rows."""
        with np.load(self.path) as arrays:
            if self.task == "classification":
                return arrays["fold"] == np.unique(arrays["fold"])[:, None]
            rows = np.arange(len(arrays["y"]))
            return np.array([np.isin(rows, test) for test in arrays["test_index"]])

    def split(self, number: int) -> tuple[np.ndarray, ...]:
        """Return X_train, y_train, X_test and y_test."""
        test = self.test_masks()[number]
        with np.load(self.path) as arrays:
            X, y = arrays["X"].astype(float), arrays["y"]
        if self.task == "classification":
            y = np.unique(y, return_inverse=True)[1]
        return X[~test], y[~test], X[test], y[test]


def find_datasets(folder: Path) -> dict[str, Dataset]:
    """Return the data sets under `folder` by name, smallest first within a task."""
    return {
        path.stem: Dataset(path)
        for task in TASKS
        for path in sorted((folder / task).glob("*.npz"), key=lambda p: p.stat().st_size)
    }
