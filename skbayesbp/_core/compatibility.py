"""The one table of which parts of a model go together."""

from enum import Enum
from typing import NamedTuple


class Trait(Enum):
    """What a model may have. The values are only the words for messages."""

    BOUNDED_TARGET = "a family of amounts or shares"
    CENSORING = "censored rows"
    COUNTS = "counts as its targets"
    ENTROPIC_PRIOR = "an entropic prior"
    EXACT_HESSIAN = "the exact Hessian"
    EXPOSURE = "an exposure"
    FIXED_BASIS = "a fixed basis"
    FIXED_BOUND = "a bound on y other than zero"
    FIXED_NOISE = "a fixed noise_std"
    FIXED_PRECISION = "a fixed prior_precision"
    GROUP_PRECISIONS = "a prior_precision for each group"
    HEAVY_TAILS = "heavy-tailed noise"
    KERNEL = "a kernel"
    LAPLACE_NOISE = "Laplace noise"
    LAYERWISE_CURVATURE = "a layerwise curvature"
    LEAST_SQUARES = "inference='least_squares'"
    LOG_TARGET = "a log target"
    MONOTONE = "monotonic_cst"
    NO_NOISE_LEVEL = "noise with no level to set"
    NO_PRIOR_PRECISION = "a prior with no precision to set"
    PRUNING = "pruning"
    RISING_UNITS = "units that rise everywhere"
    SAMPLING = "Markov chains"
    SEVERAL_PARTS = "a mean that does not follow one output alone"
    SMOOTHNESS_PRIOR = "a smoothness prior"
    TARGET_GAPS = "gaps in y"
    UNORDERED_CLASSES = "classes that have no order"
    VARYING_ENTROPY = "a varying entropy"
    Y_STD = "y_std"


class Rule(NamedTuple):
    """A model that has `trait` must have `other` if it `needs` it, and must lack it if not."""

    trait: Trait
    other: Trait
    advice: str
    needs: bool = False

    @property
    def statement(self) -> str:
        relation = "needs" if self.needs else "cannot have"
        return f"A model with {self.trait.value} {relation} {self.other.value}."


RULES = [
    Rule(Trait.BOUNDED_TARGET, Trait.LOG_TARGET, "The family has a link of its own."),
    Rule(Trait.BOUNDED_TARGET, Trait.FIXED_NOISE, "Its noise follows its mean."),
    Rule(Trait.COUNTS, Trait.LOG_TARGET, "Their mean is modelled by its logarithm already."),
    Rule(Trait.COUNTS, Trait.FIXED_NOISE, "Their noise follows from their mean."),
    Rule(Trait.BOUNDED_TARGET, Trait.Y_STD, "It has no measurement errors. Leave y_std=None."),
    Rule(Trait.COUNTS, Trait.Y_STD, "They have no measurement errors. Leave y_std=None."),
    Rule(
        Trait.COUNTS,
        Trait.CENSORING,
        "For times or amounts, use noise='gamma' or target_transform='log'.",
    ),
    Rule(Trait.BOUNDED_TARGET, Trait.TARGET_GAPS, "Fit a model to each target."),
    Rule(Trait.COUNTS, Trait.TARGET_GAPS, "Fit a model to each target."),
    Rule(
        Trait.FIXED_BOUND,
        Trait.EXPOSURE,
        "It would carry the mean beyond the bounds. For successes among trials, use a classifier, "
        "with their counts as sample_weight.",
    ),
    Rule(
        Trait.LAPLACE_NOISE,
        Trait.EXACT_HESSIAN,
        "An absolute error has no curvature. Use curvature='auto', or noise='student_t'.",
    ),
    Rule(
        Trait.HEAVY_TAILS,
        Trait.LOG_TARGET,
        "y would have no mean. Use noise='gaussian' or 'heteroscedastic', or pass log(y) as y.",
    ),
    Rule(
        Trait.NO_NOISE_LEVEL,
        Trait.FIXED_NOISE,
        "Leave noise_std=None, or use noise='gaussian', 'laplace' or 'student_t'.",
    ),
    Rule(
        Trait.NO_NOISE_LEVEL,
        Trait.GROUP_PRECISIONS,
        "Give one number as prior_precision, or use noise='gaussian', 'laplace' or 'student_t'.",
    ),
    Rule(
        Trait.NO_PRIOR_PRECISION,
        Trait.FIXED_PRECISION,
        "Leave prior_precision=None, or use prior='isotropic', 'layerwise' or 'ard'.",
    ),
    Rule(
        Trait.ENTROPIC_PRIOR,
        Trait.VARYING_ENTROPY,
        "It works with the classifiers, and with noise='heteroscedastic'.",
        needs=True,
    ),
    Rule(
        Trait.SMOOTHNESS_PRIOR,
        Trait.FIXED_BASIS,
        "It works with BayesianBasisRegressor and BayesianBasisClassifier.",
        needs=True,
    ),
    Rule(
        Trait.PRUNING,
        Trait.LAYERWISE_CURVATURE,
        "Its tests need the full matrix. Use curvature='auto', 'gauss_newton' or 'exact'.",
    ),
    Rule(
        Trait.SMOOTHNESS_PRIOR,
        Trait.PRUNING,
        "It ties the weights together. Leave prune=None, or use prior='layerwise' or 'ard'.",
    ),
    Rule(
        Trait.MONOTONE,
        Trait.RISING_UNITS,
        "Use kernel=None, solver='lbfgs', and an activation such as 'smooth_relu' or 'tanh'.",
        needs=True,
    ),
    Rule(Trait.LEAST_SQUARES, Trait.KERNEL, "Name one, or use inference='laplace'.", needs=True),
    Rule(Trait.LEAST_SQUARES, Trait.UNORDERED_CLASSES, "Use inference='laplace'.", needs=True),
    Rule(Trait.KERNEL, Trait.SAMPLING, "They need weights. Use inference='laplace'."),
    Rule(Trait.MONOTONE, Trait.PRUNING, "Leave prune=None."),
    Rule(Trait.MONOTONE, Trait.SAMPLING, "Use inference='laplace'."),
    Rule(Trait.MONOTONE, Trait.EXACT_HESSIAN, "It is not positive there. Use curvature='auto'."),
    Rule(
        Trait.MONOTONE,
        Trait.SEVERAL_PARTS,
        "That rules out shares, hurdles, mixtures, inflated counts, varying noise in a log "
        "target, and output='heteroscedastic_ordinal'.",
    ),
]


_OF_WEIGHTS = (
    "prior",
    "prior_precision",
    "curvature",
    "prune",
    "direct_connections",
    "standardize",
    "warm_start",
)
# The parameters that would have no effect beside another, and so have to keep their defaults.
WITHOUT_EFFECT = {
    "kernel": (*_OF_WEIGHTS, "solver", "activation"),
    "solver": (*_OF_WEIGHTS, "inference"),
}


def check_compatible(traits: set[Trait]) -> None:
    for rule in RULES:
        if rule.trait in traits and (rule.other in traits) != rule.needs:
            raise ValueError(f"{rule.statement} {rule.advice}")
