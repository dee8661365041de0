"""Likelihoods: normalised densities of the targets, given a network's raw outputs."""

from skbayesbp.likelihoods._categorical import Categorical
from skbayesbp.likelihoods._gaussian import Gaussian

__all__ = ["Categorical", "Gaussian"]
