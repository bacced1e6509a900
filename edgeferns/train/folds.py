"""Holding rows out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

Rows = NDArray[np.intp]

_FOLDS = 5
_ENOUGH_HELD_OUT = 2500  # rows; with fewer in one fold, more folds are used
_NEVER = -1  # the fold of rows that are not held out


def folds(
    y: NDArray[Any],
    time_ordered: bool,
    most_rows: int,
    seed: int,
    groups: Rows | None = None,
    overlap: int = 0,
) -> list[tuple[Rows, Rows]]:
    """The training and validation rows of each fold. Every class is in every training part.

    Neighbours in a log are nearly copies, so there a fold is one stretch of each class's rows, and
    the `overlap` rows on either side of it, which share samples with it, are not trained on.
    Groups are held out whole. A class that only one group has is treated as a log.
    """
    rng, counts = np.random.default_rng(seed), np.bincount(y)
    shuffled = groups is None and not time_ordered
    order = rng.permutation(len(y)) if shuffled else np.arange(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]  # within the class
    size = counts[y[order]]
    share = np.clip(4 * _FOLDS / size, most_rows / len(y), 1)  # a rare class keeps its rows
    kept = (rank + 1) * share // 1 > rank * share // 1
    order, rank, size = order[kept], rank[kept], size[kept]

    needed, in_log = -(-_ENOUGH_HELD_OUT * _FOLDS // len(order)), np.full(len(order), not shuffled)
    if shuffled:
        fold = np.arange(len(order)) % _FOLDS
    else:
        fold = 2 * (rank * _FOLDS // size) % _FOLDS  # the first two folds lie apart
        if groups is not None:
            in_log = np.bincount(_pairs(y[order], groups[order])[0])[y[order]] == 1
            fold[~in_log] = _deal_groups(y[order][~in_log], groups[order][~in_log], rng)
        # Stretches and groups differ more than rows do, so one fold of them says too little.
        needed = max(needed, 3 if in_log.any() and len(order) < 10 * _ENOUGH_HELD_OUT else 2)
    fold[size == 1] = _NEVER

    parts = []
    for k in np.unique(fold[fold != _NEVER])[:needed]:
        held = fold == k
        near = np.zeros(len(y), bool)
        near[order[held & in_log]] = True
        train = ~held & ~maximum_filter1d(near, 2 * overlap + 1)[order]
        train |= ~held & ~np.isin(y[order], y[order[train]])
        parts.append((np.sort(order[train]), np.sort(order[held])))
    return parts or [(np.sort(order), np.sort(order))]


def _deal_groups(y: Rows, groups: Rows, rng: np.random.Generator) -> Rows:
    """Each row's fold. The groups are dealt out in the order of their scarcest class."""
    groups = np.unique(groups, return_inverse=True)[1]
    classes, members = _pairs(y, groups)
    spread = np.bincount(classes)  # over so many groups
    scarcest = np.full(groups.max(initial=-1) + 1, np.inf)
    np.minimum.at(scarcest, members, spread[classes] * len(spread) + classes)
    fold = np.argsort(np.lexsort((rng.random(len(scarcest)), scarcest))) % _FOLDS
    for label in np.flatnonzero(np.bincount(_pairs(classes, fold[members])[0]) == 1):
        fold[members[classes == label][0]] = _NEVER
    return fold[groups]


def _pairs(first: Rows, second: Rows) -> tuple[Rows, Rows]:
    """The distinct pairs of whole numbers."""
    span = second.max(initial=0) + 1
    return np.divmod(np.unique(first.astype(np.intp) * span + second), span)
