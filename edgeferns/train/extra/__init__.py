"""Ferns with random nodes and tables of class counts: ExtraFerns, random ferns and rFerns."""

from edgeferns.train.extra.classifiers import (
    ExtraFernsClassifier,
    RandomFernsClassifier,
    RFernsClassifier,
)
from edgeferns.train.extra.paper_cost import PaperCost, paper_cost

__all__ = [
    "ExtraFernsClassifier",
    "PaperCost",
    "RFernsClassifier",
    "RandomFernsClassifier",
    "paper_cost",
]
