"""The one table of which parts of a model go together."""

from typing import NamedTuple


class Rule(NamedTuple):
    """A model that has `trait` must have `other` if it `needs` it, and must lack it if not."""

    trait: str
    other: str
    needs: bool
    advice: str


RULES = [
    Rule(
        "Laplace noise",
        "the exact Hessian",
        False,
        "An absolute error has no curvature. Use curvature='auto', or noise='student_t'.",
    ),
    Rule(
        "heavy-tailed noise",
        "a log target",
        False,
        "y would have no mean. Use noise='gaussian' or 'heteroscedastic', or pass log(y) as y.",
    ),
    Rule(
        "noise with no level to set",
        "a fixed noise_std",
        False,
        "Leave noise_std=None, or use noise='gaussian', 'laplace' or 'student_t'.",
    ),
    Rule(
        "noise with no level to set",
        "a prior_precision for each group",
        False,
        "Give one number as prior_precision, or use noise='gaussian', 'laplace' or 'student_t'.",
    ),
    Rule(
        "a prior with no precision to set",
        "a fixed prior_precision",
        False,
        "Leave prior_precision=None, or use prior='isotropic', 'layerwise' or 'ard'.",
    ),
    Rule(
        "an entropic prior",
        "a varying entropy",
        True,
        "It works with the classifiers, and with noise='heteroscedastic'.",
    ),
    Rule(
        "a smoothness prior",
        "a fixed basis",
        True,
        "It works with BayesianBasisRegressor and BayesianBasisClassifier.",
    ),
    Rule(
        "pruning",
        "a layerwise curvature",
        False,
        "Its tests need the full matrix. Use curvature='auto', 'gauss_newton' or 'exact'.",
    ),
    Rule(
        "a smoothness prior",
        "pruning",
        False,
        "It ties the weights together. Leave prune=None, or use prior='layerwise' or 'ard'.",
    ),
]


def check_compatible(traits: set[str]) -> None:
    for trait, other, needs, advice in RULES:
        if trait in traits and (other in traits) != needs:
            relation = "needs" if needs else "cannot have"
            raise ValueError(f"A model with {trait} {relation} {other}. {advice}")
