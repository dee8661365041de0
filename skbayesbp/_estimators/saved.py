"""What pickle, joblib and skops see of an estimator."""

import inspect
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skbayesbp._saving import format_1, format_2
from skbayesbp._saving.format_3 import ABSENT, check_fields, from_data, is_absent, to_data
from skbayesbp._saving.stamp import FORMAT_VERSION, FormatStamp

format_1.install_stand_ins()


class SavedEstimator(BaseEstimator):  # type: ignore[misc]
    _fitted_names: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_", "_model")

    @property
    def format_version_(self) -> int:
        """The version of the format that the fitted model is saved in."""
        check_is_fitted(self)
        return FORMAT_VERSION

    def __getstate__(self) -> dict[str, Any]:
        state = {name: to_data(v) for name, v in vars(self).items()}
        ours = {name: state.pop(name, dict(ABSENT)) for name in self._field_names()}
        # The others are scikit-learn's, or those of a user's subclass.
        return {"_format": FormatStamp(), "fields": ours, "others": state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state["_format"].version) == 1:
            attributes = format_2.read(format_1.read(state))
        else:
            check_fields("estimator", state, ("_format", "fields", "others"))
            fields = format_2.read(state["fields"]) if version == 2 else state["fields"]
            check_fields(type(self).__name__, fields, self._field_names())
            attributes = fields | state["others"]
        for name, data in attributes.items():
            if not is_absent(data):
                self.__dict__[name] = from_data(data)

    @classmethod
    def _field_names(cls) -> list[str]:
        return [*own_defaults(cls), *cls._fitted_names]


def own_defaults(cls: type) -> dict[str, Any]:
    """Return our own parameters and their defaults, whatever a user's subclass adds or drops."""
    ours = next(each for each in cls.__mro__ if each.__module__ == "skbayesbp")
    return {name: each.default for name, each in inspect.signature(ours).parameters.items()}
