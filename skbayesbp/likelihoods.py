"""Models of the noise in numeric targets, for a regressor's `noise` parameter."""

from skbayesbp._core.publishing import publish
from skbayesbp._families.additive import AdditiveNoise
from skbayesbp._families.base import NoiseFamily
from skbayesbp._families.beta import Beta
from skbayesbp._families.gamma import Gamma
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.heavy_tailed import Laplace, StudentT
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.hurdle import Hurdle
from skbayesbp._families.mixture import Mixture
from skbayesbp._families.negative_binomial import NegativeBinomial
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


_NOISES: dict[str, NoiseFamily] = {
    "gaussian": Gaussian(),
    "laplace": Laplace(),
    "student_t": StudentT(),
    "heteroscedastic": Heteroscedastic(),
    "mixture": Mixture(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
    "gamma": Gamma(),
    "hurdle": Hurdle(),
    "beta": Beta(),
}
