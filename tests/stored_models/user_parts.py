"""Classes as a user would write them. Stored models name these, so they must stay as they are."""

import numpy as np

from skbayesbp import BayesianMLPRegressor, bases, likelihoods, priors


class SkewLogistic(likelihoods.AdditiveNoise):
    """The larger of two logistic errors."""

    def log_density(self, errors):
        return np.log(2) - errors - 3 * np.logaddexp(0, -errors)

    def slope(self, errors):
        return 0.5 - 1.5 * np.tanh(errors / 2)


class Cauchy(priors.IndependentPrior):
    def energy(self, weights):
        return np.log(np.pi * (1 + weights**2))

    def slope(self, weights):
        return 2 * weights / (1 + weights**2)


class OwnSpline(bases.Spline):
    pass


class Labelled(BayesianMLPRegressor):
    def __init__(self, label="mine", random_state=None):
        super().__init__((), random_state=random_state)
        self.label = label

    def fit(self, X, y):
        self.n_rows_ = len(y)
        return super().fit(X, y)
