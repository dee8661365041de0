"""The bases that have names."""

from skbayesbp._parts.bases.conjunctions import Conjunctions
from skbayesbp._parts.bases.families import Fourier, Hermite, Legendre, Polynomial, Spline
from skbayesbp._parts.bases.features import Basis
from skbayesbp._parts.bases.radial import Radial

BASES: dict[str, Basis] = {
    "radial": Radial(),
    "spline": Spline(),
    "fourier": Fourier(),
    "legendre": Legendre(),
    "hermite": Hermite(),
    "polynomial": Polynomial(),
    "conjunctions": Conjunctions(),
}
