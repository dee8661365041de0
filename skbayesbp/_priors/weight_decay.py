"""The ways to divide a network's weights into groups that share a precision."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from skbayesbp._core.backend import Floats
from skbayesbp._core.layouts import WeightLayout
from skbayesbp._priors.family import PriorFamily
from skbayesbp._priors.grouped import GroupedGaussian
from skbayesbp._priors.hyperpriors import HalfCauchy, Hyperprior

Names = NDArray[np.object_]


def _ard(layout: WeightLayout) -> Names:
    columns = np.array(layout.column_names, dtype=object)
    return np.where(layout.column >= 0, columns[layout.column], layout.block)


# Each gives the name of every weight's group.
GROUPINGS: dict[str, Callable[[WeightLayout], Names]] = {
    "isotropic": lambda layout: np.full(len(layout.layer), "all", dtype=object),
    "layerwise": lambda layout: layout.block,
    "ard": _ard,
}


@dataclass(frozen=True)
class WeightDecay(PriorFamily):
    """A zero-mean Gaussian prior, with one precision for each group of weights.

    Parameters
    ----------
    groups : {"isotropic", "layerwise", "ard"}, default="layerwise"
        One group for everything; one for each layer's weights and one for its biases; or
        those, with the first layer's weights divided by input column.
    hyperprior : HalfCauchy or LogUniform, default=HalfCauchy()
        The prior on each precision.

    Examples
    --------
    >>> from skbayesbp import BayesianMLPRegressor
    >>> from skbayesbp.priors import LogUniform, WeightDecay
    >>> model = BayesianMLPRegressor(prior=WeightDecay("ard", LogUniform()))
    """

    groups: str = "layerwise"
    hyperprior: Hyperprior = field(default_factory=HalfCauchy)

    def __post_init__(self) -> None:
        if not (isinstance(self.groups, str) and self.groups in GROUPINGS):
            raise ValueError(f"groups must be one of {list(GROUPINGS)}; got {self.groups!r}.")
        if not isinstance(self.hyperprior, Hyperprior):
            raise TypeError(
                f"hyperprior must be HalfCauchy() or LogUniform(); got {self.hyperprior!r}."
            )

    def _start(
        self, layout: WeightLayout, strength: float, fixed_precision: Floats | None = None
    ) -> GroupedGaussian:
        labels = GROUPINGS[self.groups](layout).tolist()
        position = {name: index for index, name in enumerate(dict.fromkeys(labels))}
        group, names = np.array([position[label] for label in labels]), list(position)
        variances = layout.typical_variance
        typical = np.bincount(group, variances) / np.bincount(group)
        layers = [
            np.unique(group[(layout.layer == layer) & ~layout.is_bias])
            for layer in np.unique(layout.layer)
        ]
        prior = GroupedGaussian(group, tuple(names), layers, typical, 1 / typical, self.hyperprior)
        if fixed_precision is None:
            initial = np.bincount(group, variances * layout.initial_gain**2) / np.bincount(group)
            return prior.with_precision(strength / initial)
        if fixed_precision.size not in (1, len(names)):
            raise ValueError(
                f"prior_precision has {fixed_precision.size} values. Give one, or one for "
                f"each of the {len(names)} groups {names}."
            )
        return replace(prior, precision=fixed_precision * np.ones(len(names)), hyperprior=None)
