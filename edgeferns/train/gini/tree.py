"""A grown tree, as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.lanes import kernel

CODES = 256  # of a categorical feature; the last is for a missing one


@dataclass(frozen=True)
class Tree:
    """Nodes by level, the root first.

    A row goes to the left child if `x[feature] <= threshold`, or at a categorical node, if
    `subsets[subset, x[feature]]`. The right child follows the left.
    """

    feature: NDArray[np.int64]  # -1 at a leaf
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]  # whether NaN goes left
    subset: NDArray[np.int64]  # -1 unless the feature is categorical
    left: NDArray[np.int64]  # -1 at a leaf
    counts: NDArray[np.int64]  # (nodes, classes), of the training rows
    subsets: NDArray[np.bool_]
    depth: int

    def leaves(self, X: NDArray[np.float32]) -> NDArray[np.int64]:
        nodes = (self.feature, self.threshold, self.missing_left, self.subset, self.left)
        return np.asarray(_descend(X, *nodes, self.subsets))


@kernel
def _descend(
    X: Any, feature: Any, threshold: Any, missing_left: Any, subset: Any, left: Any, subsets: Any
) -> Any:
    leaves = np.empty(len(X), np.int64)
    for row in range(len(X)):
        node = 0
        while feature[node] >= 0:
            value = X[row, feature[node]]
            if np.isnan(value):
                goes_left = missing_left[node]
            elif subset[node] < 0:
                goes_left = value <= threshold[node]
            else:
                known = 0 <= value < CODES and value == int(value)
                goes_left = known and subsets[subset[node], int(value)]
            node = left[node] + (not goes_left)
        leaves[row] = node
    return leaves
