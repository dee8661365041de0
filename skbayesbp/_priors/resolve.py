"""The priors that have names."""

from skbayesbp._priors.entropic import Entropic
from skbayesbp._priors.family import PriorFamily
from skbayesbp._priors.independent import WeightElimination
from skbayesbp._priors.integrated import IntegratedScale
from skbayesbp._priors.smoothness import Smoothness
from skbayesbp._priors.weight_decay import GROUPINGS, WeightDecay

PRIORS: dict[str, PriorFamily] = {name: WeightDecay(name) for name in GROUPINGS} | {
    "smoothness": Smoothness(),
    "entropic": Entropic(),
    "integrated": IntegratedScale(),
    "weight_elimination": WeightElimination(),
}


def resolve_prior(prior: object) -> PriorFamily:
    """Return the prior that an estimator's `prior` parameter stands for."""
    if isinstance(prior, PriorFamily):
        return prior
    if isinstance(prior, str) and prior in PRIORS:
        return PRIORS[prior]
    raise ValueError(
        f"prior must be one of {list(PRIORS)}, or an object from skbayesbp.priors; got {prior!r}."
    )
