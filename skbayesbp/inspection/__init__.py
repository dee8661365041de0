"""Diagnostics of fitted models."""

from skbayesbp.inspection._coefficients import coefficients
from skbayesbp.inspection._contrast import contrast
from skbayesbp.inspection._criteria import information_criteria
from skbayesbp.inspection._effect import effect
from skbayesbp.inspection._evidence_check import evidence_vs_test_error
from skbayesbp.inspection._exchanges import importances, interactions
from skbayesbp.inspection._explain import explain
from skbayesbp.inspection._generalization import estimate_generalization, second_order_proba
from skbayesbp.inspection._groups import group_effects
from skbayesbp.inspection._novelty import novelty
from skbayesbp.inspection._summary import summary
from skbayesbp.inspection._weights import sample_prior, weight_posterior

__all__ = [
    "coefficients",
    "contrast",
    "effect",
    "estimate_generalization",
    "evidence_vs_test_error",
    "explain",
    "group_effects",
    "importances",
    "information_criteria",
    "interactions",
    "novelty",
    "sample_prior",
    "second_order_proba",
    "summary",
    "weight_posterior",
]
