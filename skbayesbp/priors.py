"""Priors on a network's weights, for an estimator's `prior` parameter."""

from skbayesbp._core.publishing import publish
from skbayesbp._parts.priors.entropic import Entropic
from skbayesbp._parts.priors.hyperpriors import HalfCauchy, LogUniform
from skbayesbp._parts.priors.independent import IndependentPrior, WeightElimination
from skbayesbp._parts.priors.integrated import IntegratedScale
from skbayesbp._parts.priors.smoothness import Smoothness
from skbayesbp._parts.priors.weight_decay import WeightDecay

__all__ = [
    "Entropic",
    "HalfCauchy",
    "IndependentPrior",
    "IntegratedScale",
    "LogUniform",
    "Smoothness",
    "WeightDecay",
    "WeightElimination",
]

publish(__name__)
