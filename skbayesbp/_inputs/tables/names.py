"""Record or check the number and the names of a table's columns."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from narwhals.dependencies import is_pandas_dataframe
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbayesbp._inputs.tables.columns import Table, is_frame, names_of


@dataclass(frozen=True)
class _Header:
    """Offers names by the interchange protocol, which old scikit-learn uses and frames dropped."""

    shape: tuple[int, int]
    names: list[str]

    def __dataframe__(self) -> "_Header":
        return self

    def column_names(self) -> list[str]:
        return self.names

    def __len__(self) -> int:
        return self.shape[0]


@cache
def _reads_interchange_protocol() -> bool:
    probe = BaseEstimator()
    validate_data(probe, _Header((1, 1), ["name"]), skip_check_array=True)
    return hasattr(probe, "feature_names_in_")


def check_columns(estimator: Any, table: Table, y: Any = "no_validation", *, reset: bool) -> None:
    if is_frame(table) and not is_pandas_dataframe(table) and _reads_interchange_protocol():
        table = _Header(table.shape, names_of(table))
    validate_data(estimator, table, y, reset=reset, skip_check_array=True)
