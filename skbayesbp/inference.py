"""Ways to find the posterior, for an estimator's `inference` parameter."""

from skbayesbp._core.publishing import publish
from skbayesbp._inference.mcmc import MCMC

__all__ = ["MCMC"]

publish(__name__)
