"""Record or check the number and the names of a table's columns."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbayesbp._inputs.tables.columns import Table, library_of


@dataclass(frozen=True)
class _Header:
    """Offers names by the interchange protocol, which polars dropped and old scikit-learn uses."""

    shape: tuple[int, int]
    names: list[str]

    def __dataframe__(self) -> "_Header":
        return self

    def column_names(self) -> list[str]:
        return self.names

    def __len__(self) -> int:
        return self.shape[0]


def check_columns(estimator: Any, table: Table, y: Any = "no_validation", *, reset: bool) -> None:
    if library_of(table) == "polars":
        probe = BaseEstimator()
        validate_data(probe, table, skip_check_array=True)
        if not hasattr(probe, "feature_names_in_"):
            table = _Header(table.shape, table.columns)
    validate_data(estimator, table, y, reset=reset, skip_check_array=True)
