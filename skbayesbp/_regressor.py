"""The Bayesian multilayer perceptron for real targets."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from skbayesbp._backend import Floats
from skbayesbp._base import BaseBayesianMLP
from skbayesbp._data import Targets
from skbayesbp._inference.evidence_loop import Training
from skbayesbp._inference.mixture import over_completions
from skbayesbp._inference.objective import Objective
from skbayesbp._inference.predictive import Distribution, LogNormal, Normal
from skbayesbp._intake import Completer
from skbayesbp._merging import merge_rows
from skbayesbp._regression_methods import RegressionMethods, squeeze
from skbayesbp._scaling import Scaling
from skbayesbp._tables import CategoricalFeatures
from skbayesbp._validation import (
    Seed,
    all_or_nothing,
    check_magnitudes,
    check_option,
    check_positive,
    check_sample_weight,
    check_y_std,
)
from skbayesbp.likelihoods import Gaussian
from skbayesbp.priors import WeightDecay

_FAMILIES: dict[str | None, type[Normal]] = {None: Normal, "log": LogNormal}
_NOISE_RANGE = np.array([1e-6, 10.0])  # relative to the targets' standard deviation


class BayesianMLPRegressor(RegressionMethods, RegressorMixin, BaseBayesianMLP):  # type: ignore[misc]
    """A neural network regressor with error bars, that tunes itself by the evidence.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(16, 16)
        The units in each hidden layer. ``()`` is Bayesian linear regression.
    activation : {"smooth_relu", "relu", "tanh", "logistic", "gaussian"}, default="smooth_relu"
        The hidden units. "smooth_relu" is (a + sqrt(a^2 + 1)) / 2; "gaussian" is exp(-a^2).
    noise_std : float or array-like of shape (n_outputs,), default=None
        Holds the noise fixed, in the units of y (of log y, with a log target). None sets
        it by the evidence.
    noise_init : float, default=0.3
        Where the noise starts, relative to the standard deviation of the targets.
    target_transform : {None, "log"}, default=None
        "log" models the logarithm of positive targets. Predictions, densities and the
        evidence still refer to y itself.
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
        The standard deviation of the noise, in the units of `noise_std`.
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

    # Lets `return_std` through a Pipeline when metadata routing is on.
    __metadata_request__predict: ClassVar = {"return_std": True, "return_cov": True}

    _family: type[Normal]
    _target_scaling: Scaling

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] | int = (16, 16),
        *,
        activation: str = "smooth_relu",
        noise_std: ArrayLike | None = None,
        noise_init: float = 0.3,
        target_transform: str | None = None,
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
        self.noise_std = noise_std
        self.noise_init = noise_init
        self.target_transform = target_transform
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        y_std: ArrayLike | None = None,
    ) -> "BayesianMLPRegressor":
        """Train the network, and set its priors and noise levels by the evidence.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Inputs in any units, with or without categorical columns and gaps.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row was seen. For measurement errors, use `y_std`.
        y_std : float or array-like of shape (n_samples,) or like `y`, default=None
            Known standard deviations of the measurement errors, in y's units. They add
            in variance to the fitted noise, and are not part of predictions.

        Returns
        -------
        self : BayesianMLPRegressor
            The fitted estimator.
        """
        with all_or_nothing(self):
            self._check_parameters()
            check_option(self.target_transform, "target_transform", _FAMILIES)
            check_positive(self.noise_init, "noise_init")
            table, y = self._check_training_data(X, y)
            if len(y) == 1 and self.noise_std is None:
                raise ValueError(
                    "1 sample cannot show the noise level. Add rows, or set noise_std."
                )
            errors = check_y_std(y_std, y.shape)
            weights = check_sample_weight(sample_weight, len(y))
            schema, values = self._read_training_table(table, weights)
            merged = merge_rows([values, y, errors], weights)

            family = _FAMILIES[self.target_transform]
            targets, slopes = family.warp(y[merged.index])
            natural = Scaling.of_targets(targets, merged.counts)
            _check_spread(natural.scale)
            scaling = natural if self.standardize else Scaling.identity(y.shape[1])
            slopes /= scaling.scale
            known_variance = (slopes * errors[merged.index]) ** 2
            resumes = self._inherits and (family, y.shape[1]) == (self._family, self.n_outputs_)

            training = self._fit_network(
                schema,
                values,
                merged,
                Targets(
                    scaling.apply(targets),
                    merged.counts[:, None],
                    known_variance if known_variance.any() else None,
                ),
                self._initial_likelihood(natural.scale, scaling.scale, known_variance, resumes),
                log_jacobians=np.log(slopes).sum(axis=1),
                output_change=self._target_scaling.map_to(scaling) if resumes else None,
            )
            self._family, self._target_scaling = family, scaling
            self._store_noise(training)
        return self

    def _initial_likelihood(
        self, spread: Floats, unit: Floats, known_variance: Floats, resumes: bool
    ) -> Gaussian:
        """Return the noise model, for targets of `spread` that the network sees in `unit`."""
        if self.noise_std is None:
            limits = np.outer(spread / unit, _NOISE_RANGE) ** 2
            start = self.noise_std_ if resumes else self.noise_init * spread
            return Gaussian(np.clip((start / unit) ** 2, *limits.T), limits)
        std = check_magnitudes(self.noise_std, "noise_std", allow_zero=True)
        if std.shape not in ((), unit.shape):
            raise ValueError(
                f"noise_std must be one number, or one for each of the {len(unit)} outputs; "
                f"got shape {std.shape}."
            )
        variance = (std / unit) ** 2
        if not (variance + known_variance).all():
            raise ValueError("noise_std must be positive, unless y_std is positive in every row.")
        return Gaussian(variance)

    def _store_noise(self, training: Training) -> None:
        def std(objective: Objective) -> Floats:
            assert isinstance(objective.likelihood, Gaussian)
            return np.sqrt(objective.likelihood.variance) * self._target_scaling.scale

        noise = std(training.minimum.objective)
        self.n_outputs_ = len(noise)
        self.noise_std_ = noise if self.n_outputs_ > 1 else float(noise[0])
        by_round = np.array([std(record.objective) for record in training.rounds])
        self.history_["noise_std"] = squeeze(by_round)

    @property
    def _noise_variance(self) -> Floats:
        return np.array(self.noise_std_, dtype=np.float64, ndmin=1) ** 2

    def _mean(self, X: ArrayLike) -> Floats:
        values = self._read(X)
        return self._intake.average(values, self._mean_at)

    def _distribution(self, X: ArrayLike) -> Distribution:
        values = self._read(X)
        moments, segments = self._intake.evaluate(values, self._posterior.moments)
        return over_completions(self._given(*moments), segments)

    def _covariance(self, X: ArrayLike) -> Floats:
        def moments_and_factors(inputs: Floats) -> tuple[Floats, ...]:
            return *self._posterior.moments(inputs), self._posterior.factors(inputs)

        values = self._read(X)
        (*moments, factors), segments = self._intake.evaluate(values, moments_and_factors)
        each = self._given(*moments)
        factors *= self._target_scaling.scale[:, None]
        covariance = each.covariance_between_rows(factors, segments)
        variance = sum(over_completions(each, segments).variance_parts.values())
        covariance[np.diag_indices(len(covariance))] = variance
        return covariance

    def _sample(
        self, X: ArrayLike, n_samples: int, random: np.random.RandomState, noise: bool
    ) -> Floats:
        values = self._read(X)
        draws = random.standard_normal((n_samples, len(self._posterior.weights)))
        samples = []
        for inputs, segments in self._intake.chunks(values):
            functions = self._target_scaling.undo(self._posterior.sample(inputs, draws).mT).mT
            if not noise:
                means = self._family.observe(functions, self._noise_variance, None)
                samples.append(segments.mean(means))
                continue
            chosen = segments.choose(random.uniform(size=(len(segments.sizes), n_samples)))
            functions = np.take_along_axis(functions, chosen[:, None, :], axis=0)
            noise_draws = random.standard_normal(functions.shape)
            samples.append(self._family.observe(functions, self._noise_variance, noise_draws))
        return np.concatenate(samples)

    def _gradient(self, X: ArrayLike) -> Floats:
        def slopes(inputs: Floats) -> Floats:
            scale = self._target_scaling.scale[:, None]
            gradient = scale * self._posterior.mean_gradient(inputs)
            if self._family is LogNormal:  # whose mean is exp(location + variance / 2)
                gradient += scale**2 * self._posterior.variance_gradient(inputs) / 2
                gradient *= self._mean_at(inputs)[..., None]
            return gradient

        values = self._read(X)
        return self._intake.encoding.column_slopes(self._intake.average(values, slopes))

    def _mean_at(self, inputs: Floats) -> Floats:
        if self._family is LogNormal:
            return self._given(*self._posterior.moments(inputs)).mean
        return self._target_scaling.undo(self._posterior.mean(inputs))

    def _given(self, mean: Floats, covariance: Floats) -> Normal:
        """Return the targets' distribution, given the moments of the raw outputs."""
        scaling = self._target_scaling
        covariance = covariance * np.outer(scaling.scale, scaling.scale)
        return self._family(scaling.undo(mean), covariance, self._noise_variance)


def _check_spread(spread: Floats) -> None:
    if extreme := [float(value) for value in spread if not 1e-140 < value < 1e140]:
        raise ValueError(
            f"y varies on a scale of {extreme[0]:.0e}, whose square float64 cannot hold. "
            "Express y in other units."
        )
