"""Fit the model of the inputs once, for all the members that would each fit the same one."""

from typing import Any

import joblib
from sklearn.frozen import FrozenEstimator

from skbayesbp._core.user_warnings import Warn
from skbayesbp._core.validation import check_weights
from skbayesbp._estimators.completer import read_training_table
from skbayesbp._inputs.tables import as_table
from skbayesbp._inputs.weights import weight_of_one
from skbayesbp._meta_estimators.wrappers import network_of


class SharedCompleters:
    """Members behind transformers fit their own, and the common seed makes those alike."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, warn: Warn) -> None:
        self.X, self.y, self.sample_weight, self.warn = X, y, sample_weight, warn
        self._by_settings: dict[str, FrozenEstimator | None] = {}

    def completer_for(self, model: Any) -> FrozenEstimator | None:
        if model is not network_of(model):
            return None
        completer = "auto" if model.completer == "expected" else model.completer
        settings = completer, model.categorical_features
        key = joblib.hash(settings)
        if key not in self._by_settings:
            self._by_settings[key] = self._fit(*settings)
        return self._by_settings[key]

    def _fit(self, completer: Any, categorical: Any) -> FrozenEstimator | None:
        if completer is None or isinstance(completer, FrozenEstimator):
            return None
        try:
            table = as_table(self.X)
            weights = check_weights(self.sample_weight, table.shape[0])
            weights = weights / weight_of_one(table, self.y, weights)
            fitted, _ = read_training_table(table, weights, completer, categorical, self.warn)
            return FrozenEstimator(fitted)
        except (TypeError, ValueError):
            return None  # the member meets the same error, and is reported like any that fails
