"""The kinds of network that a model can have."""

from dataclasses import dataclass, replace

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Dataset, LazyInputs, Rows
from skbayesbp._core.layouts import InputLayout
from skbayesbp._core.memory import require_memory, working_memory
from skbayesbp._core.validation import Seed, random_state_of
from skbayesbp._inputs.pipeline import InputPipeline
from skbayesbp._posteriors.gaussian import expand
from skbayesbp._priors.family import PriorFamily
from skbayesbp._terms.bases.features import Basis, Design, Sample
from skbayesbp._terms.networks import ACTIVATIONS, MLP, layer_activation

_MOST_SAMPLED_ROWS = 20_000


@dataclass(frozen=True)
class Structure:
    """A network, and the training rows as it reads them."""

    network: MLP
    inputs: InputLayout
    data: Dataset
    design: Design | None = None


@dataclass(frozen=True)
class HiddenLayers:
    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    skips: frozenset[tuple[int, int]]

    reads_every_level = False

    @property
    def squashes_far_cells(self) -> bool:
        return bool(self.sizes)

    @property
    def has_rising_units(self) -> bool:
        """Whether every hidden layer has one; the units take the names in turn."""
        names = self.activations[: min(self.sizes, default=None)]
        return any(ACTIVATIONS[name].is_rising for name in names)

    def build(self, pipeline: InputPipeline, data: Dataset, n_outputs: int) -> Structure:
        encoding = pipeline.encoding
        # A trend and its cycles mostly add up, and straight weights carry that into the future.
        direct = {(0, len(self.sizes) + 1)} if encoding.schema.clocks and self.sizes else set()
        network = MLP(
            (encoding.n_inputs, *self.sizes, n_outputs),
            tuple(layer_activation(self.activations, width) for width in self.sizes),
            tuple(sorted(self.skips | direct)),
            n_levels=pipeline.n_levels,
            n_factors=pipeline.n_factors,
            directions=encoding.input_directions,
        )
        return Structure(network, encoding.layout(), data)


@dataclass(frozen=True)
class FixedBasis:
    basis: Basis
    prior: PriorFamily  # which may ask for the terms in coordinates of its own
    random_state: Seed

    squashes_far_cells = False

    @property
    def reads_every_level(self) -> bool:
        """Whether a column needs its dummies, however many: the user's own terms may name them."""
        return getattr(self.basis, "terms", None) is not None

    def build(self, pipeline: InputPipeline, data: Dataset, n_outputs: int) -> Structure:
        encoding = pipeline.encoding
        inputs, _ = data.sample(_MOST_SAMPLED_ROWS)
        inputs, n_trailing = inputs[:, : encoding.n_inputs], inputs.shape[1] - encoding.n_inputs
        sample = Sample(inputs, encoding.is_continuous, encoding.layout())
        features = self.basis._fit(sample, random_state_of(self.random_state))
        n_terms = len(features.layout.names)

        def roughness() -> Floats:
            what = f"A smoothness prior on {n_terms:,} terms"
            require_memory(6 * (n_terms * n_outputs) ** 2, what, "Use a smaller basis.")
            return features.roughness()

        penalty = self.prior._penalty_matrix(roughness)
        design = Design.of(features, penalty, inputs[:: max(len(inputs) // 1000, 1)])

        network = MLP(
            (n_terms, n_outputs), n_levels=pipeline.n_levels, n_factors=pipeline.n_factors
        )
        return Structure(network, design.layout, expanded(data, design, n_trailing), design)


def expanded(data: Dataset, design: Design, n_trailing: int) -> Dataset:
    def of_block(rows: Rows) -> Rows:
        lazy = LazyInputs(lambda part: expand(design, rows.inputs[part, :], n_trailing))
        shape = len(rows) * rows.n_completions, len(design.layout.names) + n_trailing
        return replace(rows, inputs=lazy.held_if_within(shape, working_memory() / 2))

    return Dataset(tuple(map(of_block, data.blocks)))


@dataclass(frozen=True)
class WideLayers:
    """Hidden layers behind learnt embeddings, trained by minibatches."""

    sizes: tuple[int, ...]
    activations: tuple[str, ...]

    reads_every_level = False
    squashes_far_cells = True


@dataclass(frozen=True)
class InfiniteLayer:
    """A hidden layer of infinitely many units, which is a kernel."""

    metrics: tuple[str, ...]

    reads_every_level = False
    squashes_far_cells = True


Architecture = HiddenLayers | FixedBasis | WideLayers | InfiniteLayer
