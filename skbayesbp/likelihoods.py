"""Models of the noise in numeric targets, for a regressor's `noise` parameter."""

from skbayesbp._core.publishing import publish
from skbayesbp._parts.likelihoods.additive import AdditiveNoise
from skbayesbp._parts.likelihoods.families import Beta, Gamma, Hurdle, NegativeBinomial
from skbayesbp._parts.likelihoods.gaussian import Gaussian
from skbayesbp._parts.likelihoods.heavy_tailed import Laplace, StudentT
from skbayesbp._parts.likelihoods.heteroscedastic import Heteroscedastic
from skbayesbp._parts.likelihoods.mixture import Mixture
from skbayesbp._parts.likelihoods.poisson import Poisson

__all__ = [
    "AdditiveNoise",
    "Beta",
    "Gamma",
    "Gaussian",
    "Heteroscedastic",
    "Hurdle",
    "Laplace",
    "Mixture",
    "NegativeBinomial",
    "Poisson",
    "StudentT",
]

publish(__name__)
