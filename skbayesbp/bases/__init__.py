"""Fixed basis functions, for the `basis` parameter of the basis estimators.

Each applies to the numeric inputs. Dummies, and inputs with only two values, enter as they
are. Any scikit-learn transformer can serve as a basis too.
"""

from skbayesbp.bases._conjunctions import Conjunctions
from skbayesbp.bases._families import Fourier, Hermite, Legendre, Polynomial, Spline
from skbayesbp.bases._radial import Radial

__all__ = ["Conjunctions", "Fourier", "Hermite", "Legendre", "Polynomial", "Radial", "Spline"]
