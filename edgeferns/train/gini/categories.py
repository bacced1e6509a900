"""Splits on categorical attributes, which stay on the host."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALL_SUBSETS_UP_TO = 12  # categories in a node


def best_subset(
    codes: NDArray[np.intp], y: NDArray[np.intp], n_classes: int
) -> tuple[Fraction, NDArray[np.intp]] | None:
    """The best split's score and the codes on its smaller side, or None if all codes are equal.

    With two classes the best subset is a prefix of the categories, ordered by their share of one
    class. With more, all subsets are tried if they are few, and else each class's prefixes.
    """
    table = np.bincount(codes * n_classes + y, minlength=(codes.max() + 1) * n_classes)
    table = table.reshape(-1, n_classes)
    present = np.flatnonzero(table.any(axis=1))
    if len(present) < 2:
        return None
    table, count = table[present][:, table.any(axis=0)], len(present)
    if table.shape[1] > 2 and count <= _ALL_SUBSETS_UP_TO:
        subsets = (np.arange(1, 2 ** (count - 1))[:, None] >> np.arange(count) & 1).astype(bool)
    else:
        shares = table.T / table.sum(axis=1)
        ranks = shares.argsort(kind="stable").argsort()
        subsets = (ranks[:, None] < np.arange(1, count)[:, None]).reshape(-1, count)
    left, total = subsets @ table, table.sum(axis=0)
    rough = sum((side**2).sum(axis=1) / side.sum(axis=1) for side in (left, total - left))
    close = np.flatnonzero(rough >= np.max(rough) * (1 - 1e-12))
    best = max(close, key=lambda i: score(left[i], total))
    smaller = subsets[best] == (2 * left[best].sum() <= len(y))
    return score(left[best], total), present[smaller]


def score(left: NDArray[Any], total: NDArray[Any]) -> Fraction:
    """Of a split with these class counts. The highest score is the least Gini impurity."""
    first, second = (Fraction(int(side @ side), int(side.sum())) for side in (left, total - left))
    return first + second
