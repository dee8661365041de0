"""Models of the noise in real targets, for a regressor's `noise` parameter."""

from skbayesbp.likelihoods._additive import AdditiveNoise
from skbayesbp.likelihoods._gaussian import Gaussian
from skbayesbp.likelihoods._heavy_tailed import Laplace, StudentT
from skbayesbp.likelihoods._heteroscedastic import Heteroscedastic

__all__ = ["AdditiveNoise", "Gaussian", "Heteroscedastic", "Laplace", "StudentT"]
