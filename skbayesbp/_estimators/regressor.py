"""The public predictions of real targets, shared by single networks and pools of them."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import (
    Seed,
    central_levels,
    check_flag,
    check_option,
    check_quantiles,
    check_real_targets,
    check_y_std,
)
from skbayesbp.distributions._noisy_function import Distribution, quantiles_of

_VARIANCE_PARTS = {
    "total": ("aleatoric", "within", "between"),
    "epistemic": ("within", "between"),
    "aleatoric": ("aleatoric",),
    "within": ("within",),
    "between": ("between",),
}


class RegressionMethods(ABC):
    """Checks arguments and shapes results. The hooks take the user's X, and keep m outputs."""

    @abstractmethod
    def _mean(self, X: ArrayLike) -> Floats:
        """Return (n, m) means, without paying for variances if that can be avoided."""

    @abstractmethod
    def _distribution(self, X: ArrayLike, order: int = 1) -> Distribution: ...

    @abstractmethod
    def _covariance(self, X: ArrayLike) -> Floats:
        """Return (n, n, m) covariances, noise included."""

    @abstractmethod
    def _sample(
        self, X: ArrayLike, n_samples: int, random: np.random.RandomState, noise: bool
    ) -> Floats:
        """Return (n, m, n_samples) draws."""

    @abstractmethod
    def _gradient(self, X: ArrayLike) -> Floats:
        """Return (n, m, n_features) slopes of the mean."""

    def predict(
        self, X: ArrayLike, return_std: bool = False, return_cov: bool = False, *, order: int = 1
    ) -> Any:
        """Predict the mean of a new observation, and optionally its spread.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        return_std : bool, default=False
            Also return the standard deviation, noise included.
        return_cov : bool, default=False
            Also return the covariance between the rows, noise included.
        order : {1, 2}, default=1
            How far the network is expanded in its weights. 2 adds the terms that its
            curvature contributes to the mean and the variance; it is seldom more accurate.

        Returns
        -------
        mean : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictive mean. A single output has no axis of its own, in any method.
        std : ndarray shaped like `mean`
            Only if `return_std`.
        cov : ndarray of shape (n_samples, n_samples) or (n_samples, n_samples, n_outputs)
            Only if `return_cov`.
        """
        if return_std and return_cov:
            raise ValueError("Ask for at most one of return_std and return_cov.")
        if _check_order(order) == 2 and return_cov:
            raise ValueError("return_cov needs order=1; order=2 gives return_std.")
        if return_std or order == 2:
            distribution = self._distribution(X, order)
            mean = squeeze(distribution.mean)
            return (mean, squeeze(_std(distribution, "total"))) if return_std else mean
        mean = squeeze(self._mean(X))
        return (mean, squeeze(self._covariance(X), axis=2)) if return_cov else mean

    def predict_std(self, X: ArrayLike, kind: str = "total", *, order: int = 1) -> Floats:
        """Predict the standard deviation of a new observation, or one part of it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        kind : {"total", "epistemic", "aleatoric", "within", "between"}, default="total"
            "epistemic" is the uncertainty of the mean, which more data would shrink, and
            "aleatoric" is the noise, and the doubt that a row's gaps add. Their
            squares add up to the total's. In the same
            way, "epistemic" divides into the parts "within" one minimum and "between" the
            minima of a pool.
        order : {1, 2}, default=1
            As in `predict`.

        Returns
        -------
        std : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            In y's units.
        """
        check_option(kind, "kind", _VARIANCE_PARTS)
        return squeeze(_std(self._distribution(X, _check_order(order)), kind))

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> Floats:
        """Predict quantiles of a new observation.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        quantiles : array-like of shape (n_quantiles,)
            Levels strictly between 0 and 1.

        Returns
        -------
        values : ndarray of shape (n_samples, [n_outputs,] n_quantiles)
            In y's units.
        """
        levels = check_quantiles(quantiles)
        return squeeze(quantiles_of(self._distribution(X), levels))

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> Floats:
        """Predict the central interval that holds a new observation.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        coverage : float, default=0.9
            The probability inside the interval, strictly between 0 and 1.

        Returns
        -------
        interval : ndarray of shape (n_samples, [n_outputs,] 2)
            Lower and upper ends.
        """
        return self.predict_quantiles(X, central_levels(coverage))

    def log_predictive_density(
        self, X: ArrayLike, y: ArrayLike, *, y_std: ArrayLike | None = None
    ) -> Floats:
        """Return the log density of each row's targets, jointly over the outputs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Targets.
        y_std : float or array-like of shape (n_samples,) or like `y`, default=None
            Known measurement errors of these targets.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            A density in y's units; higher is better.
        """
        distribution = self._distribution(X)
        targets = check_real_targets(y, distribution.mean.shape)
        return distribution.log_density(targets, check_y_std(y_std, targets.shape))

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Seed = 0, noise: bool = True
    ) -> Floats:
        """Draw from the joint predictive distribution.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Inputs.
        n_samples : int, default=1
            The number of draws.
        random_state : int, RandomState instance or None, default=0
            Without noise, the same integer gives the same functions at any `X`.
        noise : bool, default=True
            Whether to draw observations, or the functions that are their means.

        Returns
        -------
        samples : ndarray of shape (n_rows, [n_outputs,] n_samples)
            In y's units.
        """
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        check_flag(noise, "noise")
        return squeeze(self._sample(X, n_samples, check_random_state(random_state), noise))

    def predict_gradient(self, X: ArrayLike) -> Floats:
        """Return the slopes of `predict` in the inputs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.

        Returns
        -------
        gradient : ndarray of shape (n_samples, [n_outputs,] n_features)
            In y's units per unit of each input; NaN for a categorical column. For a row
            with gaps, it is the mean of the slopes at its completions.
        """
        return squeeze(self._gradient(X))


def squeeze(values: Floats, axis: int = 1) -> Floats:
    """Drop the axis of outputs if there is only one."""
    return values.squeeze(axis) if values.shape[axis] == 1 else values


def _check_order(order: int) -> int:
    return int(check_scalar(order, "order", Integral, min_val=1, max_val=2))


def _std(distribution: Distribution, kind: str) -> Floats:
    parts = distribution.variance_parts
    return np.asarray(np.sqrt(sum(parts[name] for name in _VARIANCE_PARTS[kind])))
