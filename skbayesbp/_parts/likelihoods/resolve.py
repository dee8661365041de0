"""The noise models that have names."""

from skbayesbp._parts.likelihoods.families import Beta, Gamma, Hurdle, NegativeBinomial
from skbayesbp._parts.likelihoods.gaussian import Gaussian
from skbayesbp._parts.likelihoods.heavy_tailed import Laplace, StudentT
from skbayesbp._parts.likelihoods.heteroscedastic import Heteroscedastic
from skbayesbp._parts.likelihoods.mixture import Mixture
from skbayesbp._parts.likelihoods.noise import NoiseFamily
from skbayesbp._parts.likelihoods.poisson import Poisson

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
