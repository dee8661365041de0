"""The Bayesian multilayer perceptron for class labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from skbayesbp._backend import Floats
from skbayesbp._base import BaseBayesianMLP
from skbayesbp._classification_methods import ClassificationMethods, ClassSpread
from skbayesbp._data import Targets
from skbayesbp._intake import Completer
from skbayesbp._labels import class_weights
from skbayesbp._merging import merge_rows
from skbayesbp._tables import CategoricalFeatures
from skbayesbp._validation import (
    Seed,
    all_or_nothing,
    check_positive,
    check_sample_weight,
)
from skbayesbp.likelihoods import Categorical
from skbayesbp.priors import WeightDecay


class BayesianMLPClassifier(ClassificationMethods, ClassifierMixin, BaseBayesianMLP):  # type: ignore[misc]
    """A neural network classifier that averages over its weights, and tunes itself.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(32,)
        The units in each hidden layer. ``()`` is Bayesian logistic regression.
    activation : {"smooth_relu", "relu", "tanh", "logistic", "gaussian"}, default="relu"
        The hidden units. "smooth_relu" is (a + sqrt(a^2 + 1)) / 2; "gaussian" is exp(-a^2).
    class_weight : dict, "balanced" or None, default=None
        Multiplies the sample weights of each class. Probabilities then describe the
        reweighted population.
    covariance_scale : float, default=None
        Multiplies the logits' covariance in predictions; 1 is the Gaussian posterior as it
        stands, which is underconfident on classes that separate. None chooses between
        1/16 and 1 by leave-one-out for a network, and means 1 for a linear model.
    prior : {"isotropic", "layerwise", "ard"} or WeightDecay, default="layerwise"
        Which weights share a prior precision: all of them; each layer's weights, and its
        biases; or, in addition, each input column's, which can switch inputs off.
    prior_precision : float or array-like of shape (n_groups,), default=None
        Holds the precisions fixed, in the units of the scaled data. None sets them by
        the evidence.
    prior_strength_init : float, default=0.3
        Where the precisions start, relative to those of the initial weights. A weak start
        finds finer structure; a strong one overfits less.
    curvature : {"auto", "gauss_newton"}, default="auto"
        The precision of the Gaussian posterior. Both mean the full Gauss-Newton matrix.
    completer : "auto", MissingValueCompleter or None, default="auto"
        The model of the inputs that completes rows with gaps. One that is already fitted,
        in a ``FrozenEstimator``, is used as it is. None refuses gaps.
    missing_indicators : bool, default=True
        Whether the network also sees which cells were missing, in the columns that had
        gaps in training. The evidence can switch these inputs off.
    redraw_completions : bool, default=True
        Whether each round trains on a few completions per row, redrawn by how well they
        explain y. False trains on all of them, which is several times slower.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        Columns of category, text or boolean type are always categorical. A list of names, of
        positions or of one boolean per column adds others, such as integer codes.
    standardize : bool, default=True
        Whether to centre and scale the data inside; a constant column is then ignored.
        Results come back in the user's units either way.
    max_iter : int, default=100
        The most evidence rounds, and the most passes that finish training the chosen one.
    tol : float, default=5e-3
        Gains below this, in nats per row, count as no progress.
    warm_start : bool, default=False
        Whether to start from the weights and hyperparameters of the last fit. The
        posterior describes only the rows given to the new fit.
    random_state : int, RandomState instance or None, default=None
        Seeds the initial weights.
    verbose : int, default=0
        If positive, print a line for each round.

    Attributes
    ----------
    log_evidence_ : float
        The log probability of the training targets, with the weights and hyperparameters
        integrated out. Compare models of the same targets by it; higher is better.
    evidence_terms_ : dict
        Its parts: "likelihood", "prior", "posterior_volume", "hyperparameters" and
        "symmetry".
    loo_log_density_ : ndarray of shape (n_samples,)
        Each training row's log density with that row and its exact duplicates left out
        of the linearised model; NaN at zero weight. Optimistic for flexible networks, and
        for rows that come in groups.
    effective_n_params_ : float
        How many weights the data determine.
    prior_groups_, prior_precision_ : ndarray of shape (n_groups,)
        The name and the precision of each group of weights.
    completer_ : MissingValueCompleter or None
        The fitted model of the inputs.
    input_names_ : ndarray of shape (n_inputs,)
        What each row of ``coefs_[0]`` reads: a numeric column, a level or an indicator.
    coefs_, intercepts_ : list of ndarray
        The most probable weights for the scaled data, laid out as in scikit-learn's
        multilayer perceptrons.
    coefs_std_, intercepts_std_ : list of ndarray
        Their posterior standard deviations.
    feature_importances_ : ndarray of shape (n_features,)
        Each input's share of the root mean square slope of the network's outputs, per
        standard deviation of that input.
    curvature_ : str
        The curvature that was used.
    history_ : dict of ndarray
        One entry per round: "log_evidence" (at that round's hyperparameters, held fixed),
        "loo_log_density" (the mean), "effective_n_params", "prior_precision" and
        "chosen".
    converged_ : bool
        Whether neither other hyperparameters nor more training still gained `tol`.
    n_iter_ : int
        The number of rounds.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    covariance_scale_ : float
        The scale that predictions use.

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
        activation: str = "relu",
        class_weight: Mapping[Any, float] | str | None = None,
        covariance_scale: float | None = None,
        prior: str | WeightDecay = "layerwise",
        prior_precision: ArrayLike | None = None,
        prior_strength_init: float = 0.3,
        curvature: str = "auto",
        completer: Completer = "auto",
        missing_indicators: bool = True,
        redraw_completions: bool = True,
        categorical_features: CategoricalFeatures = "from_dtype",
        standardize: bool = True,
        max_iter: int = 100,
        tol: float = 5e-3,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.class_weight = class_weight
        self.covariance_scale = covariance_scale
        self.prior = prior
        self.prior_precision = prior_precision
        self.prior_strength_init = prior_strength_init
        self.curvature = curvature
        self.completer = completer
        self.missing_indicators = missing_indicators
        self.redraw_completions = redraw_completions
        self.categorical_features = categorical_features
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "BayesianMLPClassifier":
        """Train the network, and set its priors by the evidence.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs in any units, with or without categorical columns and gaps.
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row was seen.

        Returns
        -------
        self : BayesianMLPClassifier
            The fitted estimator.
        """
        with all_or_nothing(self):
            self._check_parameters()
            if self.covariance_scale is not None:
                check_positive(self.covariance_scale, "covariance_scale")
            table, y = self._check_training_data(X, y)
            check_classification_targets(y)
            classes, codes = np.unique(y, return_inverse=True)
            if self._resumes and not np.array_equal(classes, self.classes_):
                raise ValueError(
                    f"warm_start=True needs the classes of the last fit, {self.classes_.tolist()}, "
                    f"but y has {classes.tolist()}. Set warm_start=False."
                )
            weights = check_sample_weight(sample_weight, len(y))
            factors = class_weights(self.class_weight, classes, codes, weights)
            schema, values = self._read_training_table(table, weights)
            merged = merge_rows([values, codes[:, None]], weights * (factors[codes] > 0))
            codes = codes[merged.index]
            merged = replace(merged, counts=merged.counts * factors[codes])
            one_hot = (codes[:, None] == np.arange(len(classes))).astype(np.float64)

            training = self._fit_network(
                schema,
                values,
                merged,
                Targets(one_hot, merged.counts[:, None]),
                Categorical.for_classes(len(classes), self.covariance_scale),
            )
            likelihood = training.minimum.predictive_likelihood
            assert isinstance(likelihood, Categorical)
            self._likelihood = likelihood.refined()
            self.classes_ = classes
            self.covariance_scale_ = likelihood.covariance_scale
        return self

    def _log_proba(self, X: ArrayLike) -> Floats:
        values = self._read(X)
        logs = [
            segments.log_mean(self._likelihood.log_proba(*self._posterior.moments(inputs)))
            for inputs, segments in self._intake.chunks(values)
        ]
        return np.minimum(np.concatenate(logs), 0.0)

    def _spread(self, X: ArrayLike) -> ClassSpread:
        values = self._read(X)
        # A row's completions are taken to move together with the weights. Whatever else
        # they differ in is aleatoric.
        (proba, std, information), segments = self._intake.evaluate(values, self._spread_at)
        proba, std, information = map(segments.mean, (proba, std, information))
        return ClassSpread(
            proba, std**2, np.zeros_like(proba), entr(proba).sum(axis=1) - information
        )

    def _spread_at(self, inputs: Floats) -> tuple[Floats, ...]:
        """Return the probabilities, their deviations, and the entropy due to the weights."""
        weights, chunks = self._likelihood.node_weights, []
        for draws in self._likelihood.proba_at_nodes(*self._posterior.moments(inputs)):
            proba = draws @ weights
            variance = (draws - proba[..., None]) ** 2 @ weights
            information = entr(proba).sum(axis=1) - entr(draws).sum(axis=1) @ weights
            chunks.append((proba, np.sqrt(variance), information))
        return tuple(map(np.concatenate, zip(*chunks, strict=True)))
