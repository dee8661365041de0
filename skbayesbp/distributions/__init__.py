"""What a regressor's `predict_distribution` returns: one distribution for each row."""

from skbayesbp._core.publishing import publish
from skbayesbp.distributions._distribution import Distribution

__all__ = ["Distribution"]

publish(__name__)
