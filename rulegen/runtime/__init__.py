"""Batch prediction on encoded columns."""

from rulegen.runtime.predictor import Predictions, Predictor

__all__ = ["Predictions", "Predictor"]
