"""A decision tree from presorted attribute lists, whose split search can run in hardware."""

from edgeferns.train.gini.classifier import GiniTreeClassifier

__all__ = ["GiniTreeClassifier"]
