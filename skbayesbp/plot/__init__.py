"""Plots of fitted models, in the style of scikit-learn's displays. They need matplotlib."""

from skbayesbp.plot._band import PredictionBandDisplay
from skbayesbp.plot._calibration import IntervalCalibrationDisplay
from skbayesbp.plot._effects import (
    EffectDisplay,
    ExplanationDisplay,
    ImportanceDisplay,
    InteractionDisplay,
)
from skbayesbp.plot._evidence import EvidenceDisplay, EvidenceErrorDisplay, HistoryDisplay
from skbayesbp.plot._weights import HintonDisplay, RelevanceDisplay

__all__ = [
    "EffectDisplay",
    "EvidenceDisplay",
    "EvidenceErrorDisplay",
    "ExplanationDisplay",
    "HintonDisplay",
    "HistoryDisplay",
    "ImportanceDisplay",
    "InteractionDisplay",
    "IntervalCalibrationDisplay",
    "PredictionBandDisplay",
    "RelevanceDisplay",
]
