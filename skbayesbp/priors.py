"""Priors on a network's weights, for an estimator's `prior` parameter."""

from skbayesbp._core.publishing import publish
from skbayesbp._priors.entropic import Entropic
from skbayesbp._priors.hyperpriors import HalfCauchy, LogUniform
from skbayesbp._priors.independent import IndependentPrior, WeightElimination
from skbayesbp._priors.integrated import IntegratedScale
from skbayesbp._priors.smoothness import Smoothness
from skbayesbp._priors.weight_decay import WeightDecay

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
