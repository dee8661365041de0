"""Diagnostics of fitted models."""

from skbayesbp.inspection._criteria import information_criteria
from skbayesbp.inspection._evidence_check import evidence_vs_test_error
from skbayesbp.inspection._generalization import estimate_generalization, second_order_proba
from skbayesbp.inspection._novelty import novelty
from skbayesbp.inspection._summary import summary

__all__ = [
    "estimate_generalization",
    "evidence_vs_test_error",
    "information_criteria",
    "novelty",
    "second_order_proba",
    "summary",
]
