"""Fixed basis functions, for the `basis` parameter of the basis estimators.

Each applies to the numeric inputs. Dummies, and inputs with only two values, enter as they
are. Any scikit-learn transformer can serve as a basis too.
"""

from skbayesbp._core.publishing import publish
from skbayesbp._terms.bases.conjunctions import Conjunctions
from skbayesbp._terms.bases.families import Fourier, Hermite, Legendre, Polynomial, Spline
from skbayesbp._terms.bases.radial import Radial

__all__ = ["Conjunctions", "Fourier", "Hermite", "Legendre", "Polynomial", "Radial", "Spline"]

publish(__name__)
