"""Linear models of fixed basis functions, on the same inference code as the networks."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from skbayesbp._core.validation import Seed
from skbayesbp._estimators.classifier import BaseClassifier
from skbayesbp._estimators.completer import Completer
from skbayesbp._estimators.regressor import BaseRegressor
from skbayesbp._families.base import NoiseFamily
from skbayesbp._inference.mcmc import MCMC
from skbayesbp._inputs.tables import CategoricalFeatures
from skbayesbp._priors.family import PriorFamily


class BayesianBasisRegressor(BaseRegressor):
    """Bayesian regression on a fixed basis. Under Gaussian noise, its posterior is exact.

    It has the methods and attributes of `BayesianMLPRegressor`. `input_names_` names the terms,
    whose weights are ``coefs_[0]``.

    Parameters
    ----------
    basis : str, object or transformer, default="radial"
        "radial", "spline", "fourier", "legendre", "hermite", "polynomial" or "conjunctions";
        an object from `skbayesbp.bases`; or a scikit-learn transformer, which is fitted to
        the encoded, scaled inputs without y.
    prior : str or object, default="layerwise"
        "layerwise" gives a precision to each kind of term, and "ard" to each column's own
        terms. "smoothness" penalises roughness. For the others, see `skbayesbp.priors`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the choice of radial centres.
    **others
        As in `BayesianMLPRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianBasisRegressor
    >>> x = np.linspace(0, 3, 40)
    >>> y = np.sin(2 * x) + 0.05 * np.random.RandomState(0).randn(40)
    >>> model = BayesianBasisRegressor("spline", prior="smoothness").fit(x[:, None], y)
    >>> model.predict([[np.pi / 4]]).round(1)
    array([1.])
    """

    def __init__(
        self,
        basis: Any = "radial",
        *,
        noise: str | NoiseFamily = "gaussian",
        noise_std: ArrayLike | None = None,
        target_transform: str | None = None,
        prior: str | PriorFamily = "layerwise",
        prior_precision: ArrayLike | None = None,
        curvature: str = "auto",
        inference: str | MCMC = "laplace",
        prune: str | None = None,
        prune_confidence: float = 0.99,
        completer: Completer = "auto",
        missing_indicators: bool = True,
        categorical_features: CategoricalFeatures = "from_dtype",
        standardize: bool = True,
        max_iter: int = 100,
        tol: float = 5e-3,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.basis = basis
        self.noise = noise
        self.noise_std = noise_std
        self.target_transform = target_transform
        self.prior = prior
        self.prior_precision = prior_precision
        self.curvature = curvature
        self.inference = inference
        self.prune = prune
        self.prune_confidence = prune_confidence
        self.completer = completer
        self.missing_indicators = missing_indicators
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.device = device
        self.random_state = random_state
        self.verbose = verbose


class BayesianBasisClassifier(BaseClassifier):
    """Bayesian logistic regression on a fixed basis.

    It has the methods and attributes of `BayesianMLPClassifier`. `input_names_` names the terms,
    whose weights are ``coefs_[0]``.

    Parameters
    ----------
    basis : str, object or transformer, default="radial"
        "radial", "spline", "fourier", "legendre", "hermite", "polynomial" or "conjunctions";
        an object from `skbayesbp.bases`; or a scikit-learn transformer, which is fitted to
        the encoded, scaled inputs without y.
    prior : str or object, default="layerwise"
        "layerwise" gives a precision to each kind of term, and "ard" to each column's own
        terms. "smoothness" penalises roughness. For the others, see `skbayesbp.priors`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the choice of radial centres.
    **others
        As in `BayesianMLPClassifier`.

    Examples
    --------
    >>> from skbayesbp import BayesianBasisClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 20, [0, 1, 1, 0] * 20
    >>> model = BayesianBasisClassifier("conjunctions").fit(X, y)
    >>> model.input_names_.tolist(), model.predict(X[:4]).tolist()
    (['x0', 'x1', 'x0 * x1'], [0, 1, 1, 0])
    """

    def __init__(
        self,
        basis: Any = "radial",
        *,
        output: str = "softmax",
        class_order: Sequence[Any] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        covariance_scale: float | None = None,
        prior: str | PriorFamily = "layerwise",
        prior_precision: ArrayLike | None = None,
        curvature: str = "auto",
        inference: str | MCMC = "laplace",
        prune: str | None = None,
        prune_confidence: float = 0.99,
        completer: Completer = "auto",
        missing_indicators: bool = True,
        categorical_features: CategoricalFeatures = "from_dtype",
        standardize: bool = True,
        max_iter: int = 100,
        tol: float = 5e-3,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.basis = basis
        self.output = output
        self.class_order = class_order
        self.class_weight = class_weight
        self.covariance_scale = covariance_scale
        self.prior = prior
        self.prior_precision = prior_precision
        self.curvature = curvature
        self.inference = inference
        self.prune = prune
        self.prune_confidence = prune_confidence
        self.completer = completer
        self.missing_indicators = missing_indicators
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
