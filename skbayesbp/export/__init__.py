"""Ship a model: distil it into one small network, and write that as an ONNX graph."""

from skbayesbp._core.publishing import publish
from skbayesbp.export._distilled import DistilledClassifier, DistilledRegressor
from skbayesbp.export._distilling import distill
from skbayesbp.export._onnx import to_onnx

__all__ = ["DistilledClassifier", "DistilledRegressor", "distill", "to_onnx"]

publish(__name__)
