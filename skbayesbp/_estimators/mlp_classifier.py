"""The Bayesian multilayer perceptron for class labels."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from skbayesbp._core.validation import Seed
from skbayesbp._estimators.classifier import BaseClassifier
from skbayesbp._estimators.completer import Completer
from skbayesbp._inference.mcmc import MCMC
from skbayesbp._inputs.tables import CategoricalFeatures
from skbayesbp._priors.family import PriorFamily


class BayesianMLPClassifier(BaseClassifier):
    """A neural network classifier that averages over its weights, and tunes itself.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(32,)
        The units in each hidden layer. ``()`` is Bayesian logistic regression.
    activation : str or tuple of str, default="relu"
        The hidden units: "smooth_relu", which is (a + sqrt(a^2 + 1)) / 2; "gaussian", which
        is exp(-a^2); "relu", "tanh", "logistic", "exponential", "sine", "cosine" or
        "identity". Given several, a layer's units take them in turn.
    solver, kernel, direct_connections, input_encoding
        As in `BayesianMLPRegressor`.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        1 for a column that the second class's probability must rise with, -1 for one that it
        must fall with, and 0 for any other; or a dict of those by column name. This holds at any
        rows. With ``output="ordinal"``, it holds for the probability of exceeding each class.
    output : str, default="softmax"
        What turns raw outputs into probabilities. "pinned_softmax" holds the first class's logit
        at zero, so that the data can determine every weight. "normalized" divides the outputs'
        smooth ReLUs by their sum, so that a probability falls as a power and not exponentially.
        "ordinal" is for classes that have an order: thresholds cut one latent value into them. In
        "heteroscedastic_ordinal", the noise of that value follows the inputs.
    class_order : list, default=None
        The labels from the lowest to the highest, for an ordinal output. It also holds if a
        wrapper, such as `cross_val_predict`, has replaced y by its positions among the sorted
        labels. None takes the order of an ordered categorical y, or else the sorted one.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the sample weights of each class. Probabilities then describe the
        reweighted population.
    covariance_scale : float, default=None
        Multiplies the logits' covariance in predictions; 1 is the Gaussian posterior as it
        stands, which is underconfident on classes that separate. None chooses between
        1/16 and 1 by leave-one-out for a network, and means 1 for a linear model.
    inference : str or MCMC, default="laplace"
        As in `BayesianMLPRegressor`. A kernel also takes "least_squares", which regresses the
        labels, and then fits the scale of the logits by leave-one-out. That has no evidence. It
        suits classes that nearly separate, and its cost hardly grows with their number.
    prior, prior_precision, prior_strength_init, curvature
        As in `BayesianMLPRegressor`.
    prune, prune_by, prune_confidence, completer, missing_indicators, redraw_completions
        As in `BayesianMLPRegressor`.
    categorical_features, standardize, max_iter, tol, warm_start, device, random_state, verbose
        As in `BayesianMLPRegressor`.

    Attributes
    ----------
    log_evidence_, evidence_terms_, loo_log_density_, effective_n_params_, group_stds_
        As in `BayesianMLPRegressor`, like its attributes that describe the weights, the inputs and
        the course of training.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    covariance_scale_ : float
        The scale that predictions use.
    class_order_ : ndarray of shape (n_classes,) or None
        With an ordinal output, the classes from lowest to highest. `classes_` stays sorted.
    thresholds_ : ndarray of shape (n_classes - 1,) or None
        The latent values between those. One is zero, since the network has an intercept.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbayesbp import BayesianMLPClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianMLPClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[::50])
    array([0, 1, 2])
    >>> model.predict_std(X[::50]).shape
    (3, 3)
    """

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | int = (32,),
        *,
        activation: str | tuple[str, ...] = "relu",
        solver: str = "lbfgs",
        kernel: str | tuple[str, ...] | None = None,
        direct_connections: bool | str | Sequence[tuple[int, int]] = False,
        monotonic_cst: ArrayLike | Mapping[str, int] | None = None,
        input_encoding: str = "linear",
        output: str = "softmax",
        class_order: Sequence[Any] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        covariance_scale: float | None = None,
        prior: str | PriorFamily = "layerwise",
        prior_precision: ArrayLike | None = None,
        prior_strength_init: float = 0.3,
        curvature: str = "auto",
        inference: str | MCMC = "laplace",
        prune: str | None = None,
        prune_by: str = "both",
        prune_confidence: float = 0.99,
        completer: Completer = "auto",
        missing_indicators: bool = True,
        redraw_completions: bool = True,
        categorical_features: CategoricalFeatures = "from_dtype",
        standardize: bool = True,
        max_iter: int = 100,
        tol: float = 5e-3,
        warm_start: bool = False,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.kernel = kernel
        self.direct_connections = direct_connections
        self.monotonic_cst = monotonic_cst
        self.input_encoding = input_encoding
        self.output = output
        self.class_order = class_order
        self.class_weight = class_weight
        self.covariance_scale = covariance_scale
        self.prior = prior
        self.prior_precision = prior_precision
        self.prior_strength_init = prior_strength_init
        self.curvature = curvature
        self.inference = inference
        self.prune = prune
        self.prune_by = prune_by
        self.prune_confidence = prune_confidence
        self.completer = completer
        self.missing_indicators = missing_indicators
        self.redraw_completions = redraw_completions
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
