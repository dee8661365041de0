"""Bayesian neural networks for tabular data, as scikit-learn estimators."""

from skbayesbp import bases, inspection, likelihoods, metrics, plot, priors
from skbayesbp._basis_estimators import BayesianBasisClassifier, BayesianBasisRegressor
from skbayesbp._classifier import BayesianMLPClassifier
from skbayesbp._ensemble import RestartEnsemble
from skbayesbp._regressor import BayesianMLPRegressor
from skbayesbp._search import EvidenceSearch
from skbayesbp.completion import MissingValueCompleter

__version__ = "0.1.0.dev0"
__all__ = [
    "BayesianBasisClassifier",
    "BayesianBasisRegressor",
    "BayesianMLPClassifier",
    "BayesianMLPRegressor",
    "EvidenceSearch",
    "MissingValueCompleter",
    "RestartEnsemble",
    "bases",
    "inspection",
    "likelihoods",
    "metrics",
    "plot",
    "priors",
]
