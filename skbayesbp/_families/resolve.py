"""The noise models that have names."""

from skbayesbp._families.families import Beta, Gamma, Hurdle, NegativeBinomial
from skbayesbp._families.gaussian import Gaussian
from skbayesbp._families.heavy_tailed import Laplace, StudentT
from skbayesbp._families.heteroscedastic import Heteroscedastic
from skbayesbp._families.mixture import Mixture
from skbayesbp._families.noise import NoiseFamily
from skbayesbp._families.poisson import Poisson

NOISES: dict[str, NoiseFamily] = {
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


def resolve_noise(noise: object) -> NoiseFamily:
    """Return the noise that a regressor's `noise` parameter stands for."""
    if isinstance(noise, NoiseFamily):
        return noise
    if isinstance(noise, str) and noise in NOISES:
        return NOISES[noise]
    raise ValueError(
        f"noise must be one of {list(NOISES)}, or an object from skbayesbp.likelihoods; "
        f"got {noise!r}."
    )
