"""Bayesian neural networks for tabular data, as scikit-learn estimators."""

from skbayesbp import (
    acquisition,
    bases,
    distributions,
    export,
    inference,
    inspection,
    likelihoods,
    metrics,
    plot,
    priors,
)
from skbayesbp._core.publishing import publish
from skbayesbp._core.user_warnings import ExtrapolationWarning
from skbayesbp._estimators.basis import BayesianBasisClassifier, BayesianBasisRegressor
from skbayesbp._estimators.mlp_classifier import BayesianMLPClassifier
from skbayesbp._estimators.mlp_regressor import BayesianMLPRegressor
from skbayesbp._meta_estimators.ensemble import RestartEnsemble
from skbayesbp._meta_estimators.search import EvidenceSearch
from skbayesbp.completion import MissingValueCompleter

__version__ = "0.3.0"
__all__ = [
    "BayesianBasisClassifier",
    "BayesianBasisRegressor",
    "BayesianMLPClassifier",
    "BayesianMLPRegressor",
    "EvidenceSearch",
    "ExtrapolationWarning",
    "MissingValueCompleter",
    "RestartEnsemble",
    "acquisition",
    "bases",
    "distributions",
    "export",
    "inference",
    "inspection",
    "likelihoods",
    "metrics",
    "plot",
    "priors",
]

publish(__name__)
