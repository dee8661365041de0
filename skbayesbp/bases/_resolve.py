"""The bases that have names."""

from skbayesbp.bases._conjunctions import Conjunctions
from skbayesbp.bases._families import Fourier, Hermite, Legendre, Polynomial, Spline
from skbayesbp.bases._features import Basis
from skbayesbp.bases._radial import Radial

BASES: dict[str, Basis] = {
    "radial": Radial(),
    "spline": Spline(),
    "fourier": Fourier(),
    "legendre": Legendre(),
    "hermite": Hermite(),
    "polynomial": Polynomial(),
    "conjunctions": Conjunctions(),
}
