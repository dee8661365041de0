"""The priors that have names."""

from skbayesbp.priors._entropic import Entropic
from skbayesbp.priors._family import PriorFamily
from skbayesbp.priors._independent import WeightElimination
from skbayesbp.priors._integrated import IntegratedScale
from skbayesbp.priors._smoothness import Smoothness
from skbayesbp.priors._weight_decay import GROUPINGS, WeightDecay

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
