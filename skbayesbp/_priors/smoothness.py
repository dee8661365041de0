"""A Gaussian prior against rough functions of a fixed basis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skbayesbp._core.backend import Floats
from skbayesbp._core.compatibility import Trait
from skbayesbp._core.layouts import WeightLayout
from skbayesbp._priors.family import PriorFamily
from skbayesbp._priors.grouped import GroupedGaussian
from skbayesbp._priors.weight_decay import WeightDecay


@dataclass(frozen=True)
class Smoothness(PriorFamily):
    """Penalise the roughness of a basis estimator's function, and not the size of its weights.

    The energy is ``precision * w @ R @ w / 2``. For conjunctions, R measures how much the
    output changes when one input bit flips; for any other basis, its mean squared second
    derivative. The evidence sets that precision, of the group "rough". What R does not
    penalise, such as a straight line, gets weight decay as the group "smooth".

    Parameters
    ----------
    matrix : array-like of shape (n_terms, n_terms), default=None
        Your own symmetric, positive semidefinite R, in the order of `input_names_`.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisRegressor
    >>> from skbayesbp.priors import Smoothness
    >>> model = BayesianBasisRegressor("fourier", prior=Smoothness())
    """

    matrix: ArrayLike | None = None

    @property
    def _traits(self) -> set[Trait]:
        return {Trait.SMOOTHNESS_PRIOR}

    def _start(
        self, layout: WeightLayout, strength: float, fixed_precision: Floats | None = None
    ) -> GroupedGaussian:
        return WeightDecay()._start(layout, strength, fixed_precision)

    def _penalty_matrix(self, roughness: Callable[[], Floats]) -> Floats:
        if self.matrix is None:
            return roughness()
        matrix = np.array(self.matrix, dtype=np.float64, ndmin=2)
        is_symmetric = matrix.shape == matrix.T.shape and np.allclose(matrix, matrix.T)
        if not is_symmetric or np.linalg.eigvalsh(matrix)[0] < -1e-10 * np.abs(matrix).max():
            raise ValueError("The matrix of Smoothness must be symmetric, positive semidefinite.")
        return matrix
