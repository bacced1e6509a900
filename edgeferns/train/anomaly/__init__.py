"""Ferns that count normal samples, and flag those that land where few have been."""

from edgeferns.train.anomaly.detector import FernAnomalyDetector

__all__ = ["FernAnomalyDetector"]
