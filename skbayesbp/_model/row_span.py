"""Train a network that has far more inputs than rows in the space that the rows span.

If one precision covers the first layer, no row tells of the weights outside that space, which stay
at their prior. The minimum, the evidence and leave-one-out are all as they were.
"""

from dataclasses import dataclass, replace

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._core.data import Dataset
from skbayesbp._core.layouts import InputLayout
from skbayesbp._inference.laplace import Result
from skbayesbp._inference.minimum import Minimum
from skbayesbp._model.architectures import Structure
from skbayesbp._model.setting import Setting
from skbayesbp._priors.weight_decay import WeightDecay
from skbayesbp._terms.networks import MLP

_FEWEST_INPUTS, _INPUTS_PER_ROW = 100, 1.5  # from which it saves time


@dataclass(frozen=True)
class RowSpan:
    whole: Setting
    reduced: Setting
    axes: Floats  # (n_inputs, n_rows), orthonormal
    form: str  # of the whole network's curvature

    @classmethod
    def of(cls, setting: Setting, form: str) -> "RowSpan | None":
        asked, structure = setting.specification, setting.structure
        network = structure.network
        layout = structure.inputs
        (rows, *others) = structure.data.blocks
        is_wide = network.sizes[0] >= max(_FEWEST_INPUTS, _INPUTS_PER_ROW * len(rows))
        is_plain = not (network.skips or network.n_levels) and network.directions is None
        is_round = isinstance(asked.prior, WeightDecay) and asked.prior.groups != "ard"
        is_complete = not others and rows.n_completions == 1 and len({*layout.block}) == 1
        is_rotatable = is_plain and is_round and is_complete and asked.pruning is None
        if not (is_wide and is_rotatable) or form == "exact":
            return None
        axes, upper = np.linalg.qr(rows[0 : len(rows)].inputs.T)
        plain, first = InputLayout.plain([f"axis {i}" for i in range(len(rows))]), slice(len(rows))
        inputs = replace(
            plain, block=layout.block[first], typical_variance=layout.typical_variance[first]
        )
        smaller = replace(network, sizes=(len(rows), *network.sizes[1:]))
        data = Dataset((replace(rows, inputs=upper.T),))
        return cls(
            setting, replace(setting, structure=Structure(smaller, inputs, data)), axes, form
        )

    def start(self, weights: Floats) -> Floats:
        """Return the reduced weights that give the same outputs at the rows."""
        return _reading(self.whole.structure.network, weights, self.axes.T)

    def minimum(self, reduced: Minimum) -> Minimum:
        objective, network = reduced.objective, self._widened(reduced.objective.network)
        precisions = objective.prior.group_precisions(reduced.weights)
        whole = replace(
            objective,
            network=network,
            prior=self.whole.prior_for(network).inheriting(precisions),
            data=self.whole.data_on_device.thinned(objective.data.counts / self.whole.data.counts),
            form=self.form,
            is_rough=False,
        )
        return Minimum(whole, _reading(objective.network, reduced.weights, self.axes))

    def result(self, reduced: Result) -> Result:
        minimum, old = self.minimum(reduced.training.minimum), reduced.checkpoint
        weights = _reading(old.network, old.weights, self.axes)
        return replace(
            reduced,
            training=replace(reduced.training, minimum=minimum),
            curvature=minimum.curvature,
            checkpoint=replace(old, network=self._widened(old.network), weights=weights),
        )

    def _widened(self, network: MLP) -> MLP:
        return replace(network, sizes=(len(self.axes), *network.sizes[1:]))


def _reading(network: MLP, weights: Floats, matrix: Floats) -> Floats:
    """Return the weights for inputs that `matrix` takes to the present ones."""
    same = np.eye(network.n_outputs), np.zeros(network.n_outputs)
    return network.rescaled(weights, (matrix, np.zeros(matrix.shape[1])), same)
