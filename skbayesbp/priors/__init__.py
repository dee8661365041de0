"""Priors on a network's weights, for an estimator's `prior` parameter."""

from skbayesbp.priors._hyperpriors import HalfCauchy, LogUniform
from skbayesbp.priors._weight_decay import WeightDecay

__all__ = ["HalfCauchy", "LogUniform", "WeightDecay"]
