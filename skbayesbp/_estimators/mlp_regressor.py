"""The Bayesian multilayer perceptron for real targets."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from skbayesbp._core.validation import Seed
from skbayesbp._estimators.completer import Completer
from skbayesbp._estimators.regressor import BaseRegressor
from skbayesbp._families.base import NoiseFamily
from skbayesbp._inference.mcmc import MCMC
from skbayesbp._inputs.tables import CategoricalFeatures
from skbayesbp._priors.family import PriorFamily


class BayesianMLPRegressor(BaseRegressor):
    """A neural network regressor with error bars, that tunes itself by the evidence.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(16, 16)
        The units in each hidden layer. ``()`` is Bayesian linear regression.
    activation : str or tuple of str, default="smooth_relu"
        The hidden units: "smooth_relu", which is (a + sqrt(a^2 + 1)) / 2; "gaussian", which
        is exp(-a^2); "relu", "tanh", "logistic", "exponential", "sine", "cosine" or
        "identity". Given several, a layer's units take them in turn.
    solver : {"lbfgs", "adam"}, default="lbfgs"
        "adam" trains a bag of five networks by minibatches, with learnt embeddings, and is meant
        for wide layers such as ``(128, 128, 128)``. Each network holds out a fifth of the rows,
        which stop its training. The posterior covers the last layers, and their disagreement.
    kernel : "euclidean", "cityblock", a tuple of both, or None, default=None
        Replaces `hidden_layer_sizes` by an infinitely wide layer on each of these distances between
        rows, plus an additive part. That is a Gaussian process, whose evidence sets a length for
        each column. It holds its training inputs, and `coefs_` lists only the additive weights.
    direct_connections : bool, "all" or list of (int, int), default=False
        Connections that skip layers. True lets the outputs read the inputs, as they always do in
        a table that has dates or times. A list names (from, to) layers, with the inputs as 0 and
        the outputs as -1. A matrix of `coefs_` reads the layer before it, and then those that
        skip to it, from the latest to the inputs.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        1 for a column that `predict` must rise with, -1 for one that it must fall with, and 0 for
        any other; or a dict of those by column name. This holds at any rows, however far out.
    input_encoding : str, default="linear"
        How the network reads a numeric column: as it is; as its rank ("quantile"), which suits
        skewed columns; as a blend of those two ("tempered"); or also through 6 to 32 ramps between
        its quantiles ("piecewise"), which suits thresholds. With no hidden layer, "quadratic" adds
        the squares and products of the columns. Under a link, all but "linear" and "quadratic"
        level off beyond the training range.
    noise : str or object, default="gaussian"
        The distribution of y about the prediction. For real numbers: "gaussian" or "laplace";
        "student_t", which resists outliers; "heteroscedastic", whose level depends on the
        inputs; or "mixture", with several modes. For counts, "poisson" or "negative_binomial";
        for positive amounts, "gamma"; for those and zeros, "hurdle"; and for shares, "beta".
        For objects with options, see `skbayesbp.likelihoods`.
    noise_std : float or array-like of shape (n_outputs,), default=None
        Holds the noise's standard deviation fixed, in the units of y (of log y, with a log
        target). None sets it by the evidence.
    noise_init : float, default=0.3
        Where the noise starts, relative to the standard deviation of the targets.
    target_transform : {None, "log"}, default=None
        "log" models the logarithm of positive targets. Predictions, densities and the
        evidence still refer to y itself.
    prior : str or object, default="layerwise"
        Weight decay with one precision for all weights ("isotropic"); for each layer's
        weights, and its biases ("layerwise"); or also for each input column, which can switch
        it off ("ard"). For "entropic", "integrated", "weight_elimination" and objects, see
        `skbayesbp.priors`.
    prior_precision : float or array-like of shape (n_groups,), default=None
        Holds the precisions fixed, in the units of the scaled data. None sets them by
        the evidence. One number leaves the spread between groups, and between the levels of a
        column that has over 64, to the evidence.
    prior_strength_init : float, default=0.3
        Where the precisions start, relative to those of the initial weights. A weak start
        finds finer structure; a strong one overfits less.
    curvature : str, default="auto"
        The precision of the Gaussian posterior: the full "gauss_newton" matrix; the "exact"
        Hessian, which warns if it is not positive definite; or, for large networks, the
        "kronecker", per-unit "block" or "diagonal" approximation. "auto" takes the first while
        it is quick and fits in scikit-learn's `working_memory`, and then "kronecker".
    inference : {"laplace", "mcmc"} or MCMC, default="laplace"
        Whether to predict by the Gaussian around the minimum, or by Markov chains that start
        there; see `skbayesbp.inference`. The evidence and the weights' attributes describe the
        minimum either way.
    prune : {None, "diagonal", "chi2", "wald"}, default=None
        The test by which weights are removed. The rest are then retrained and rescored, for
        as long as that costs less than `tol`.
    prune_by : {"both", "units", "weights"}, default="both"
        Whether the test looks at whole units, at single weights, or at each in turn.
    prune_confidence : float, default=0.99
        The level of the "chi2" and "wald" tests. A higher one removes more.
    completer : "auto", "expected", MissingValueCompleter or None, default="auto"
        The model of the inputs that completes rows with gaps. One that is already fitted,
        in a ``FrozenEstimator``, is used as it is. "expected" gives each row one completion, as
        a kernel does: that is quicker, but does not widen its error bar. None refuses gaps.
    missing_indicators : bool, default=True
        Whether the network also sees which cells were missing, in the columns that had
        gaps in training. The evidence can switch these inputs off.
    redraw_completions : bool, default=True
        Whether each round trains on a few completions per row, redrawn by how well they
        explain y. False trains on all of them, which is several times slower.
    categorical_features : "from_dtype" or array-like, default="from_dtype"
        Categories, booleans, and text that spells no numbers or times are categorical. A list of
        names, of positions or of one boolean per column adds others, such as integer codes.
    standardize : bool, default=True
        Whether to centre and scale the data inside; a constant column is then ignored.
        Results come back in the user's units either way. False also turns off the guards
        against wild cells and far rows, though not their warnings.
    max_iter : int, default=100
        The most evidence rounds, and the most passes that finish training the chosen one.
    tol : float, default=5e-3
        Gains below this, in nats per row, count as no progress.
    warm_start : bool, default=False
        Whether to start from the weights and hyperparameters of the last fit. The
        posterior describes only the rows given to the new fit.
    device : {"cpu", "cuda", "cuda:N", "torch:cpu"}, default="cpu"
        Where to fit and predict: with NumPy, or with PyTorch on a GPU or on the CPU. A fitted
        model holds only NumPy arrays, and can be moved by `set_params`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the initial weights.
    verbose : int, default=0
        If positive, print a line for each round.

    Attributes
    ----------
    log_evidence_ : float
        The log probability of the training targets, with the weights and hyperparameters
        integrated out. Compare models of the same targets by it; higher is better. With
        ``solver="adam"`` there is none, and this is NaN.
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
        What each row of ``coefs_[0]`` reads: a numeric column, a level, an indicator, a ramp
        or a wave of a cycle. The effects of a column of over 64 levels are not in `coefs_`.
    coefs_, intercepts_ : list of ndarray
        The most probable weights for the scaled data, laid out as in scikit-learn's
        multilayer perceptrons.
    coefs_std_, intercepts_std_ : list of ndarray
        Their posterior standard deviations.
    saliencies_, weight_mask_ : list of ndarray
        Like `coefs_`: the nats of cost that zeroing each weight alone would add, and whether
        it survived pruning.
    hidden_layer_sizes_ : tuple of int
        The units that survived pruning.
    feature_importances_ : ndarray of shape (n_features,)
        Each input's share of the root mean square change in the network's outputs, when a
        training row gets that cell from another. See also `skbayesbp.inspection.importances`.
    curvature_ : str
        The curvature that was used.
    r_hat_, effective_sample_size_ : float
        How well the chains have mixed, in their predictions of training rows: a tenth of those
        are worse. NaN without chains.
    group_stds_ : dict
        With `groups`, the standard deviation of their effects, and that of what any slopes or
        curves add at a typical row. It is in the units of y, or of its link. Otherwise empty.
    history_ : dict of ndarray
        One entry per round: "log_evidence" (at that round's hyperparameters, held fixed),
        "loo_log_density" (the mean), "effective_n_params", "prior_precision", "noise_std" and
        "chosen".
    converged_ : bool
        Whether neither other hyperparameters nor more training still gained `tol`.
    n_iter_ : int
        The number of rounds.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.
    noise_std_ : float or ndarray of shape (n_outputs,)
        The standard deviation of the noise, in the units of `noise_std`. If it depends on
        the inputs, this is its root mean square over the training rows. With few rows to
        spare, it is also one over the level's posterior, and exceeds that in `history_`.
    noise_correlation_ : ndarray of shape (n_outputs, n_outputs)
        Between the noises of real targets. It is the identity unless the evidence asks for more.
    dispersion_ : float or ndarray of shape (n_outputs,)
        That of a gamma, negative binomial or beta family, and else NaN. If it depends on the
        inputs, this is its geometric mean over the training rows.
    masses_ : ndarray of shape (n_masses,)
        The values of y that have a probability of their own, such as a hurdle's zero.
    n_outputs_ : int
        The number of target columns.

    Examples
    --------
    >>> import numpy as np
    >>> from skbayesbp import BayesianMLPRegressor
    >>> random = np.random.RandomState(0)
    >>> X = random.uniform(-3, 3, (200, 1))
    >>> y = np.sin(X[:, 0]) + 0.1 * random.randn(200)
    >>> model = BayesianMLPRegressor(random_state=0).fit(X, y)
    >>> mean, std = model.predict([[0.5]], return_std=True)
    >>> print(f"{mean[0]:.1f} +/- {std[0]:.1f}")
    0.5 +/- 0.1
    """

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | int = (16, 16),
        *,
        activation: str | tuple[str, ...] = "smooth_relu",
        solver: str = "lbfgs",
        kernel: str | tuple[str, ...] | None = None,
        direct_connections: bool | str | Sequence[tuple[int, int]] = False,
        monotonic_cst: ArrayLike | Mapping[str, int] | None = None,
        input_encoding: str = "linear",
        noise: str | NoiseFamily = "gaussian",
        noise_std: ArrayLike | None = None,
        noise_init: float = 0.3,
        target_transform: str | None = None,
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
        self.noise = noise
        self.noise_std = noise_std
        self.noise_init = noise_init
        self.target_transform = target_transform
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
