"""The two kinds of network that an estimator can build: hidden layers, or a fixed basis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Dataset, LazyInputs, Rows
from skbayesbp._core.memory import require_memory, working_memory
from skbayesbp._core.validation import check_flag, check_layer_sizes, check_option
from skbayesbp._estimators.network import BaseBayesianModel, Structure
from skbayesbp._inputs.encoding import INPUT_ENCODINGS, Encoding
from skbayesbp._inputs.merging import MergedRows
from skbayesbp._inputs.tables import Schema
from skbayesbp._inputs.tables.cells import Cells
from skbayesbp._parts.bases.features import Basis, Design, Features, Sample, terms_layout
from skbayesbp._parts.bases.resolve import BASES
from skbayesbp._parts.networks import ACTIVATIONS, MLP, layer_activation
from skbayesbp._parts.priors.resolve import resolve_prior

_MOST_SAMPLED_ROWS = 20_000


class HiddenLayers(BaseBayesianModel):
    hidden_layer_sizes: tuple[int, ...] | int
    activation: str | tuple[str, ...]
    direct_connections: bool
    input_encoding: str

    @property
    def _has_one_minimum(self) -> bool:
        return bool(np.iterable(self.hidden_layer_sizes) and not np.size(self.hidden_layer_sizes))

    def _check_parameters(self) -> None:
        check_layer_sizes(self.hidden_layer_sizes)
        for name in self._activation_names:
            check_option(name, "activation", ACTIVATIONS)
        check_flag(self.direct_connections, "direct_connections")
        check_option(self.input_encoding, "input_encoding", INPUT_ENCODINGS)
        super()._check_parameters()

    @property
    def _activation_names(self) -> tuple[Any, ...]:
        is_several = isinstance(self.activation, tuple | list) and self.activation
        return tuple(self.activation) if is_several else (self.activation,)

    def _encoding_of(self, schema: Schema, values: Cells, merged: MergedRows) -> Encoding:
        linear = super()._encoding_of(schema, values, merged)
        if not self._inherits:
            return linear.with_knots(self.input_encoding, values, merged)
        last = self._intake.encoding
        if last.kind != self.input_encoding:
            raise ValueError(
                f"warm_start=True needs the input_encoding of the last fit, {last.kind!r}; got "
                f"{self.input_encoding!r}. Set warm_start=False."
            )
        return linear.with_knots_of(last)

    def _structure(self, encoding: Encoding, data: Dataset, n_outputs: int) -> Structure:
        hidden = check_layer_sizes(self.hidden_layer_sizes)
        network = MLP(
            (encoding.n_inputs, *hidden, n_outputs),
            tuple(layer_activation(self._activation_names, width) for width in hidden),
            is_direct=bool(self.direct_connections and hidden),
        )
        return Structure(network, encoding.layout(), data)


class FixedBasis(BaseBayesianModel):
    basis: Any

    # The minimum does not depend on the start, so these have nothing to choose.
    prior_strength_init = 1.0
    noise_init = 0.3
    redraw_completions = False
    warm_start = False
    prune_by = "weights"
    _has_one_minimum = True

    def _traits(self) -> set[str]:
        return super()._traits() | {"a fixed basis"}

    def _structure(self, encoding: Encoding, data: Dataset, n_outputs: int) -> Structure:
        inputs, _ = data.sample(_MOST_SAMPLED_ROWS)
        sample = Sample(inputs, encoding.is_numeric, encoding.layout())
        features = _resolve_basis(self.basis)._fit(sample, check_random_state(self.random_state))
        n_terms = len(features.layout.names)

        def roughness() -> Floats:
            what = f"A smoothness prior on {n_terms:,} terms"
            require_memory(6 * (n_terms * n_outputs) ** 2, what, "Use a smaller basis.")
            return features.roughness()

        penalty = resolve_prior(self.prior)._penalty_matrix(roughness)
        design = Design.of(features, penalty, inputs[:: max(len(inputs) // 1000, 1)])

        def expanded(rows: Rows) -> Rows:
            lazy = LazyInputs(lambda part: design(rows.inputs[part, :]))
            shape = len(rows) * rows.n_completions, n_terms
            return replace(rows, inputs=lazy.held_if_within(shape, working_memory() / 2))

        blocks = tuple(map(expanded, data.blocks))
        return Structure(MLP((n_terms, n_outputs)), design.layout, Dataset(blocks), design)


def _resolve_basis(basis: Any) -> Basis:
    if isinstance(basis, str) and basis in BASES:
        return BASES[basis]
    if isinstance(basis, Basis):
        return basis
    if hasattr(basis, "fit") and hasattr(basis, "transform"):
        return _TransformerBasis(basis)
    raise ValueError(
        f"basis must be one of {list(BASES)}, an object from skbayesbp.bases, or a "
        f"scikit-learn transformer; got {basis!r}."
    )


@dataclass(frozen=True)
class _TransformerBasis(Basis):
    transformer: Any

    def _fit(self, sample: Sample, random: np.random.RandomState) -> Features:
        fitted = clone(self.transformer).fit(sample.inputs)
        n_terms = fitted.transform(sample.inputs[:1]).shape[1]
        names = [f"term{index}" for index in range(n_terms)]
        layout = terms_layout(sample, names, ["coefs[0]"] * n_terms, [-1] * n_terms)
        return _Transformed(layout, sample.bounds, sample.is_continuous, fitted)


@dataclass(frozen=True)
class _Transformed(Features):
    fitted: Any

    def __call__(self, inputs: Floats) -> Floats:
        values = self.fitted.transform(inputs)
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=float)
