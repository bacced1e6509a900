"""Learning one sample at a time, exactly as the firmware does."""

from edgeferns.train.online.classifier import OnlineFernClassifier

__all__ = ["OnlineFernClassifier"]
