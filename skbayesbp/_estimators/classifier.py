"""The public predictions of classes, shared by single networks and pools of them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr
from sklearn.utils import check_consistent_length, column_or_1d

from skbayesbp._core.backend import Floats
from skbayesbp._core.validation import check_option
from skbayesbp._targets.labels import label_codes


class ClassSpread(NamedTuple):
    """How the class probabilities vary over the posterior."""

    proba: Floats  # (n, n_classes), as are the variances
    within_variance: Floats
    between_variance: Floats
    aleatoric_entropy: Floats  # (n,)


class ClassificationMethods(ABC):
    """Checks arguments, and derives every prediction from a few hooks that take the user's X."""

    classes_: NDArray[Any]

    @abstractmethod
    def _log_proba(self, X: ArrayLike) -> Floats: ...

    @abstractmethod
    def _spread(self, X: ArrayLike) -> ClassSpread: ...

    @abstractmethod
    def _expanded_proba(self, X: ArrayLike) -> Floats:
        """Return the probabilities' posterior means by a Taylor series, to second order."""

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Members of `classes_`.
        """
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict class probabilities, averaged over the posterior.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Return the log of `predict_proba`, which stays finite where that rounds to zero.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._log_proba(X)

    def predict_std(self, X: ArrayLike, kind: str = "total") -> Floats:
        """Predict the posterior standard deviation of each class probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        kind : {"total", "within", "between"}, default="total"
            The whole, or the part within one minimum or between the minima of a pool. The
            parts' squares add up to the total's.

        Returns
        -------
        std : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        check_option(kind, "kind", ("total", "within", "between"))
        spread = self._spread(X)
        within, between = spread.within_variance, spread.between_variance
        variance = {"total": within + between, "within": within, "between": between}[kind]
        return np.asarray(np.sqrt(variance))

    def predict_entropy(self, X: ArrayLike, kind: str = "total") -> Floats:
        """Predict the entropy of the class, or one part of it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        kind : {"total", "epistemic", "aleatoric"}, default="total"
            "aleatoric" is the entropy expected to remain if the weights were known.
            "epistemic" is the rest: what the row's label would tell about the weights.

        Returns
        -------
        entropy : ndarray of shape (n_samples,)
            In nats.
        """
        check_option(kind, "kind", ("total", "epistemic", "aleatoric"))
        spread = self._spread(X)
        total, aleatoric = entr(spread.proba).sum(axis=1), spread.aleatoric_entropy
        entropy = {"total": total, "epistemic": total - aleatoric, "aleatoric": aleatoric}[kind]
        return np.asarray(np.maximum(entropy, 0.0))

    def log_predictive_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return the log probability of each row's label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Inputs.
        y : array-like of shape (n_samples,)
            Members of `classes_`.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Higher is better.
        """
        log_proba = self.predict_log_proba(X)
        check_consistent_length(log_proba, y)
        codes = label_codes(column_or_1d(y), self.classes_)
        return log_proba[np.arange(len(codes)), codes]
