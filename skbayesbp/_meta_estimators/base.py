"""The estimator side of a pool: its parameters, its fitted attributes and its methods."""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from math import inf
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state, check_scalar, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import Seed, check_option
from skbayesbp._estimators.callbacks import FIT_CALLER, CallbackSupport, Task
from skbayesbp._estimators.saved import VersionedEstimator
from skbayesbp._meta_estimators.fitting import Attempt, Fitter
from skbayesbp._meta_estimators.wrappers import PoolsNetworks, last_step, preprocessing_steps
from skbayesbp._parts.likelihoods.calibration import Calibration
from skbayesbp._pooling.calibration import HeldOutPool, fitted_logit_scale, fitted_widths
from skbayesbp._pooling.predictions import ClassificationPool, RegressionPool
from skbayesbp._pooling.weighting import WEIGHTINGS, Scores, pool_weights
from skbayesbp.distributions._mixtures import blend, blend_logs


class BasePooledEstimator(PoolsNetworks, CallbackSupport, MetaEstimatorMixin, VersionedEstimator):  # type: ignore[misc]
    """A subclass chooses what to fit. This is a regressor or a classifier as `estimator` is."""

    n_restarts: int
    weighting: str
    n_jobs: int | None
    random_state: Seed
    verbose: int

    # Lets `return_std` through a Pipeline when metadata routing is on.
    __metadata_request__predict: ClassVar = {"return_std": True, "return_cov": True}

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "input_tags", "classifier_tags", "regressor_tags"):
            setattr(tags, name, deepcopy(getattr(inner, name)))
        tags.target_tags.required = True
        tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags

    def _start(
        self, task: Task, X: Any, y: Any, sample_weight: Any, y_std: Any, max_time: float = inf
    ) -> tuple[Fitter, int]:
        """Check the shared parameters; return a fitter, and the seed of all its fits."""
        final = last_step(self.estimator)
        check_scalar(self.n_restarts, "n_restarts", Integral, min_val=1)
        check_option(self.weighting, "weighting", WEIGHTINGS)
        check_scalar(self.verbose, "verbose", Integral, min_val=0)
        if y_std is not None and is_classifier(self):
            raise ValueError("y_std applies to regression only.")
        given = {"sample_weight": sample_weight, "y_std": y_std}
        fit_params = {name: value for name, value in given.items() if value is not None}
        random = check_random_state(
            final.random_state if self.random_state is None else self.random_state
        )
        fitter = Fitter(
            X, y, fit_params, task, n_jobs=self.n_jobs, verbose=self.verbose, max_time=max_time
        )
        return fitter, int(random.randint(2**31))

    def _store_pool(self, attempts: Sequence[Attempt]) -> Floats:
        """Keep the members that carry weight; return the weights of all `attempts`."""
        weights = pool_weights(Scores.of(attempts), self.weighting)
        kept = [attempt for attempt, weight in zip(attempts, weights, strict=True) if weight]
        fitted = [attempt.fitted for attempt in kept]
        self.estimators_ = [attempt.model for attempt in kept]
        self.weights_ = weights[weights > 0]
        self.log_evidences_ = np.array([member.log_evidence_ for member in fitted])
        self.log_evidence_ = float(self.log_evidences_.max())
        self.loo_log_density_ = blend_logs(self.weights_, (m.loo_log_density_ for m in fitted))
        self._held_out_log_density = blend_logs(
            self.weights_, (m._held_out_log_density for m in fitted)
        )
        self.effective_n_params_ = float(self.weights_ @ [m.effective_n_params_ for m in fitted])
        self._optimism = float(self.weights_ @ [member._optimism for member in fitted])
        self._store_correction(kept)
        self._row_counts = fitted[0]._row_counts
        self._is_normalized = all(member._is_normalized for member in fitted)
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            if hasattr(self.estimators_[0], name):
                setattr(self, name, getattr(self.estimators_[0], name))
            elif hasattr(self, name):
                delattr(self, name)

        # Workers cannot reach the user's warning filters, and members repeat each other.
        raised = {str(warning): warning for attempt in kept for warning in attempt.warnings}
        for warning in raised.values():
            warnings.warn(warning, stacklevel=FIT_CALLER + 1)
        return weights

    def _store_correction(self, members: Sequence[Attempt]) -> None:
        held_out = None
        if self.weighting == "stacking":
            held_out = HeldOutPool.of([member.held_out for member in members], self.weights_)
        self._correction: Calibration | float | None
        if is_classifier(self):
            self._correction = scale = None if held_out is None else fitted_logit_scale(held_out)
            self.logit_scale_ = scale or 1.0
        else:
            self._correction = widths = None if held_out is None else fitted_widths(held_out)
            widths = widths or Calibration()
            self.function_scale_, self.noise_scale_ = widths.function_scale, widths.noise_scale

    @property
    def _pool(self) -> Any:
        check_is_fitted(self)
        if hasattr(self, "classes_"):
            return ClassificationPool(
                self.estimators_, self.weights_, self._correction, self.classes_
            )
        return RegressionPool(self.estimators_, self.weights_, self._correction)

    @property
    def feature_importances_(self) -> Floats:
        """The members' importances, averaged by weight."""
        check_is_fitted(self)
        if any(preprocessing_steps(member) for member in self.estimators_):
            raise AttributeError(
                "Members that are Pipelines have importances only for their transformed "
                "inputs: see estimators_[i][-1].feature_importances_."
            )
        return blend(self.weights_, (last_step(m).feature_importances_ for m in self.estimators_))

    def predict(
        self, X: ArrayLike, return_std: bool = False, return_cov: bool = False, *, order: int = 1
    ) -> Any:
        """Predict from the pool; see `BayesianMLPRegressor.predict` or the classifier's."""
        if not (return_std or return_cov or order != 1):
            return self._pool.predict(X)
        if is_classifier(self):
            raise ValueError(
                "return_std, return_cov and order are for regressors; use predict_std."
            )
        return self._pool.predict(X, return_std, return_cov, order=order)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return a classifier's accuracy, or a regressor's coefficient of determination."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def predict_std(self, X: ArrayLike, kind: str = "total", **order: int) -> Any:
        """See `BayesianMLPRegressor.predict_std` or `BayesianMLPClassifier.predict_std`."""
        return self._pool.predict_std(X, kind, **order)

    def log_predictive_density(self, X: ArrayLike, y: ArrayLike, **errors: ArrayLike) -> Any:
        """Return each row's log density under the mixture. A regressor also takes `y_std`."""
        return self._pool.log_predictive_density(X, y, **errors)

    @available_if(is_regressor)  # type: ignore[untyped-decorator]
    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> Any:
        """Predict the mixture's quantiles; see `BayesianMLPRegressor.predict_quantiles`."""
        return self._pool.predict_quantiles(X, quantiles)

    @available_if(is_regressor)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Any:
        """Predict the mixture's intervals; see `BayesianMLPRegressor.predict_interval`."""
        return self._pool.predict_interval(X, coverage)

    @available_if(is_regressor)  # type: ignore[untyped-decorator]
    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Seed = 0, noise: bool = True
    ) -> Any:
        """Draw each sample from one member; see `BayesianMLPRegressor.sample_y`."""
        return self._pool.sample_y(X, n_samples, random_state, noise)

    @available_if(is_regressor)  # type: ignore[untyped-decorator]
    def predict_gradient(self, X: ArrayLike) -> Any:
        """Return the slopes of the pooled mean; see `BayesianMLPRegressor.predict_gradient`."""
        return self._pool.predict_gradient(X)

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Any:
        """Predict pooled probabilities; see `BayesianMLPClassifier.predict_proba`."""
        return self._pool.predict_proba(X)

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: ArrayLike) -> Any:
        """Return the log of `predict_proba`."""
        return self._pool.predict_log_proba(X)

    @available_if(is_classifier)  # type: ignore[untyped-decorator]
    def predict_entropy(self, X: ArrayLike, kind: str = "total") -> Any:
        """Predict the mixture's entropy; see `BayesianMLPClassifier.predict_entropy`."""
        return self._pool.predict_entropy(X, kind)
