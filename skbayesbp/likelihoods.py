"""Models of the noise in numeric targets, for a regressor's `noise` parameter."""

from skbayesbp._core.publishing import publish
from skbayesbp._families.additive import AdditiveNoise
from skbayesbp._families.families import Beta, Gamma, Hurdle, NegativeBinomial
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.heavy_tailed import Laplace, StudentT
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.mixture import Mixture
from skbayesbp._families.poisson import Poisson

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
