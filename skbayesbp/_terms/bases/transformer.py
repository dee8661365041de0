"""A scikit-learn transformer as a basis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from skbayesbp._core.backend import Floats
from skbayesbp._terms.bases.features import Basis, Features, Sample, terms_layout


@dataclass(frozen=True)
class TransformerBasis(Basis):
    transformer: Any

    def _fit(self, sample: Sample, random: np.random.RandomState) -> Features:
        fitted = clone(self.transformer).fit(sample.inputs)
        n_terms = fitted.transform(sample.inputs[:1]).shape[1]
        names = [f"term{index}" for index in range(n_terms)]
        layout = terms_layout(sample, names, ["coefs[0]"] * n_terms, [-1] * n_terms)
        return TransformerFeatures(layout, sample.bounds, sample.is_continuous, fitted)


@dataclass(frozen=True)
class TransformerFeatures(Features):
    fitted: Any

    def __call__(self, inputs: Floats) -> Floats:
        values = self.fitted.transform(inputs)
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=float)
