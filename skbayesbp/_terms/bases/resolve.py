"""The bases that have names."""

from skbayesbp._terms.bases.conjunctions import Conjunctions
from skbayesbp._terms.bases.families import Fourier, Hermite, Legendre, Polynomial, Spline
from skbayesbp._terms.bases.features import Basis
from skbayesbp._terms.bases.radial import Radial
from skbayesbp._terms.bases.transformer import TransformerBasis

BASES: dict[str, Basis] = {
    "radial": Radial(),
    "spline": Spline(),
    "fourier": Fourier(),
    "legendre": Legendre(),
    "hermite": Hermite(),
    "polynomial": Polynomial(),
    "conjunctions": Conjunctions(),
}


def resolve_basis(basis: object) -> Basis:
    """Return the basis that an estimator's `basis` parameter stands for."""
    if isinstance(basis, str) and basis in BASES:
        return BASES[basis]
    if isinstance(basis, Basis):
        return basis
    if hasattr(basis, "fit") and hasattr(basis, "transform"):
        return TransformerBasis(basis)
    raise ValueError(
        f"basis must be one of {list(BASES)}, an object from skbayesbp.bases, or a "
        f"scikit-learn transformer; got {basis!r}."
    )
