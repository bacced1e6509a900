"""Holding rows out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]

_FOLDS = 5
_ENOUGH_HELD_OUT = 2500  # rows; with fewer in one fold, more folds are used


def folds(
    y: NDArray[Any], time_ordered: bool, most_rows: int, seed: int
) -> list[tuple[Rows, Rows]]:
    """The training and validation rows of each fold. Every class is in every training part.

    Neighbours in a log are nearly copies, so there a fold is one stretch of each class's rows.
    """
    counts = np.bincount(y)
    order = np.arange(len(y)) if time_ordered else np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]  # within the class
    size = counts[y[order]]
    share = np.clip(4 * _FOLDS / size, most_rows / len(y), 1)  # a rare class keeps its rows
    kept = (rank + 1) * share // 1 > rank * share // 1
    order, rank, size = order[kept], rank[kept], size[kept]

    if time_ordered:
        fold, needed = rank * _FOLDS // size, _FOLDS if len(order) < 10 * _ENOUGH_HELD_OUT else 2
        fold = 2 * fold % _FOLDS  # the first two folds lie apart
    else:
        fold, needed = np.arange(len(order)) % _FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(order))
    fold[size == 1] = -1
    held = [fold == k for k in range(min(needed, _FOLDS)) if (fold == k).any()]
    parts = [(order[~rows], order[rows]) for rows in held] or [(order, order)]
    return [(np.sort(train), np.sort(rest)) for train, rest in parts]
