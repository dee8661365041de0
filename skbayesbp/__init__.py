"""Bayesian neural networks for tabular data, as scikit-learn estimators."""

from skbayesbp import likelihoods, priors
from skbayesbp._classifier import BayesianMLPClassifier
from skbayesbp._regressor import BayesianMLPRegressor

__version__ = "0.1.0.dev0"
__all__ = ["BayesianMLPClassifier", "BayesianMLPRegressor", "likelihoods", "priors"]
