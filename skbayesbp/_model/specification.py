"""Everything that decides a fit apart from the data, checked and in its final form."""

from dataclasses import dataclass
from typing import Any

from skbayesbp._core.backend import Array, Floats
from skbayesbp._core.compatibility import Trait, check_compatible
from skbayesbp._core.limits import check_layers
from skbayesbp._core.validation import Seed
from skbayesbp._families.classes import ORDINAL, Classification
from skbayesbp._families.targets import Task
from skbayesbp._inference.evidence_loop import Schedule
from skbayesbp._inference.mcmc import MCMC
from skbayesbp._inference.pruning import Pruning
from skbayesbp._inputs.directions import has_directions
from skbayesbp._model.architectures import Architecture, FixedBasis, HiddenLayers, InfiniteLayer
from skbayesbp._priors.family import PriorFamily
from skbayesbp._solvers import LAYERWISE


@dataclass(frozen=True, kw_only=True)
class Specification:
    task: Task
    architecture: Architecture
    monotonic_cst: Any  # as the user gave it
    input_encoding: str
    missing_indicators: bool
    fills_once: bool  # whether a row gets only its expected completion
    standardize: bool
    prior: PriorFamily
    prior_precision: Floats | None
    prior_strength_init: float
    curvature: str
    sampler: MCMC | None
    regresses_labels: bool
    pruning: Pruning | None
    schedule: Schedule
    reference: Array  # shows the device
    random_state: Seed

    @property
    def has_link(self) -> bool:
        return bool(self.task.traits & {Trait.LOG_TARGET, Trait.COUNTS, Trait.BOUNDED_TARGET})

    def __post_init__(self) -> None:
        check_layers(getattr(self.architecture, "sizes", ()), self.reference)
        fixed = self.prior_precision
        own = {
            Trait.FIXED_BASIS: isinstance(self.architecture, FixedBasis),
            Trait.EXACT_HESSIAN: self.curvature == "exact",
            Trait.LAYERWISE_CURVATURE: self.curvature in LAYERWISE,
            Trait.PRUNING: self.pruning is not None,
            Trait.MONOTONE: has_directions(self.monotonic_cst),
            Trait.KERNEL: isinstance(self.architecture, InfiniteLayer),
            Trait.LEAST_SQUARES: self.regresses_labels,
            Trait.UNORDERED_CLASSES: isinstance(self.task, Classification)
            and self.task.output not in ORDINAL,
            Trait.SAMPLING: self.sampler is not None,
            Trait.RISING_UNITS: isinstance(self.architecture, HiddenLayers)
            and self.architecture.has_rising_units,
            Trait.FIXED_PRECISION: fixed is not None,
            Trait.GROUP_PRECISIONS: fixed is not None and fixed.size > 1,
        }
        traits = {trait for trait, has in own.items() if has}
        check_compatible(traits | self.task.traits | self.prior._traits)
