"""The classical families of functions of one input."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.interpolate import BSpline

from skbayesbp._core.backend import Floats
from skbayesbp._terms.bases.products import ProductBasis


@dataclass(frozen=True)
class Fourier(ProductBasis):
    """Sines and cosines of each input.

    Parameters
    ----------
    n_frequencies : int, default=8
        Each gives a sine and a cosine. In a product, the frequencies add up to at most this.
    interactions : int, default=1
        The most inputs in one term; 1 is an additive model.
    padding : float, default=0.25
        The period reaches this share of the data's range beyond each end, so that the two
        ends need not meet. Use 0 if the data span exactly one period.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisRegressor, bases
    >>> model = BayesianBasisRegressor(bases.Fourier(30), prior="smoothness")
    """

    n_frequencies: int = 8
    interactions: int = 1
    padding: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.padding < np.inf:
            raise ValueError(f"padding must be finite and not negative; got {self.padding}.")

    @property
    def _margin(self) -> float:
        return self.padding

    def _labels(self) -> list[tuple[str, int]]:
        frequencies = range(1, self.n_frequencies + 1)
        return [(f"{wave}({n} {{}})", n) for wave in ("sin", "cos") for n in frequencies]

    def _functions(self, x: Floats) -> Floats:
        angles = np.pi * x[:, None] * np.arange(1, self.n_frequencies + 1)
        return np.hstack([np.sin(angles), np.cos(angles)])


@dataclass(frozen=True)
class Polynomial(ProductBasis):
    """Monomials of the inputs, each mapped onto [-1, 1].

    Parameters
    ----------
    degree : int, default=2
        The highest total degree.
    interactions : int, default=2
        The most inputs in one term; 1 is an additive model.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisClassifier, bases
    >>> model = BayesianBasisClassifier(bases.Polynomial(degree=3))
    """

    degree: int = 2
    interactions: int = 2

    def _labels(self) -> list[tuple[str, int]]:
        return [("{}" if n == 1 else f"{{}}^{n}", n) for n in range(1, self.degree + 1)]

    def _functions(self, x: Floats) -> Floats:
        return np.vander(x, self.degree + 1, increasing=True)[:, 1:]


@dataclass(frozen=True)
class Legendre(ProductBasis):
    """Legendre polynomials over each input's range.

    Parameters
    ----------
    degree : int, default=6
        The highest total degree.
    interactions : int, default=1
        The most inputs in one term; 1 is an additive model.
    integrated : bool, default=False
        Whether to use their integrals, under which weight decay penalises the slope.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisRegressor, bases
    >>> model = BayesianBasisRegressor(bases.Legendre(4, interactions=2))
    """

    degree: int = 6
    interactions: int = 1
    integrated: bool = False

    def _labels(self) -> list[tuple[str, int]]:
        degrees = range(1, self.degree + 1)
        return [(f"int P{n - 1}({{}})" if self.integrated else f"P{n}({{}})", n) for n in degrees]

    def _functions(self, x: Floats) -> Floats:
        degrees = np.arange(1, self.degree + 1)
        values = special.eval_legendre(degrees, x[:, None])
        if self.integrated:
            values[:, 1:] -= special.eval_legendre(degrees[1:] - 2, x[:, None])
            values /= 2 * degrees - 1
        return np.asarray(values)


@dataclass(frozen=True)
class Hermite(ProductBasis):
    """Hermite functions, which span each input's range and fade to zero beyond it.

    Parameters
    ----------
    degree : int, default=8
        The highest total degree.
    interactions : int, default=1
        The most inputs in one term; 1 is an additive model.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisRegressor, bases
    >>> model = BayesianBasisRegressor(bases.Hermite(12))
    """

    degree: int = 8
    interactions: int = 1

    @property
    def _margin(self) -> float:
        return 0.25

    def _labels(self) -> list[tuple[str, int]]:
        return [(f"H{n}({{}})", n) for n in range(self.degree + 1)]

    def _functions(self, x: Floats) -> Floats:
        # The domain ends where the last function stops oscillating.
        degrees = np.arange(self.degree + 1)
        z = np.sqrt(2 * self.degree + 1) * x.clip(-9, 9)[:, None]
        log_norms = degrees * np.log(2) + special.gammaln(degrees + 1) + np.log(np.pi) / 2
        return np.asarray(special.eval_hermite(degrees, z) * np.exp(-(z**2 + log_norms) / 2))


@dataclass(frozen=True)
class Spline(ProductBasis):
    """Cubic B-splines on even knots over each input's range, continued as straight lines.

    Parameters
    ----------
    n_intervals : int, default=6
        The pieces that the range is cut into. Each input gets three more terms than this.
    interactions : int, default=1
        The most inputs in one term; 1 is an additive model.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisRegressor, bases
    >>> model = BayesianBasisRegressor(bases.Spline(20), prior="smoothness")
    """

    n_intervals: int = 6
    interactions: int = 1

    def _labels(self) -> list[tuple[str, int]]:
        return [(f"B{n}({{}})", 0) for n in range(self.n_intervals + 3)]

    def _functions(self, x: Floats) -> Floats:
        knots = np.arange(-3, self.n_intervals + 4) * 2 / self.n_intervals - 1
        splines, inside = BSpline(knots, np.eye(self.n_intervals + 3), 3), x.clip(-1, 1)
        return np.asarray(splines(inside) + (x - inside)[:, None] * splines(inside, nu=1))
