"""The format version that saved estimators carry.

A saved estimator names the private classes that it holds, and their fields. Any change to those
needs a new version, a migration from the old one, and new models in tests/stored_models.
"""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

FORMAT_VERSION = 1


class FormatStamp:
    """Saved first, so that it is checked before any class that this release may lack is loaded."""

    def __init__(self) -> None:
        self.version = FORMAT_VERSION

    def __setstate__(self, state: dict[str, int]) -> None:
        self.version = state["version"]
        if self.version > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {self.version}, by a later release of skbayesbp. "
                f"This release reads formats up to {FORMAT_VERSION}: upgrade skbayesbp to load it."
            )


class VersionedEstimator(BaseEstimator):  # type: ignore[misc]
    @property
    def format_version_(self) -> int:
        """The version of the format that the fitted model is saved in."""
        check_is_fitted(self)
        return FORMAT_VERSION

    def __getstate__(self) -> dict[str, Any]:
        return {"_format": FormatStamp(), **super().__getstate__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_format"})
