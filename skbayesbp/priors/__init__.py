"""Priors on a network's weights, for an estimator's `prior` parameter."""

from skbayesbp.priors._entropic import Entropic
from skbayesbp.priors._hyperpriors import HalfCauchy, LogUniform
from skbayesbp.priors._independent import IndependentPrior, WeightElimination
from skbayesbp.priors._integrated import IntegratedScale
from skbayesbp.priors._smoothness import Smoothness
from skbayesbp.priors._weight_decay import WeightDecay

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
