"""Rows that are like each other, whose answers to the nodes a refit can mix."""

import numpy as np
from numpy.typing import NDArray

_KEPT = 12
_BLOCK = 512  # rows among which a row's neighbours are sought


def neighbours(codes: NDArray[np.uint8], y: NDArray[np.intp], seed: int) -> NDArray[np.uint32]:
    """For each row, a few near ones of its class. `codes` is (codes, rows)."""
    found = np.empty((len(y), _KEPT), np.uint32)
    order = np.random.default_rng(seed).permutation(len(y))
    for members in np.split(
        order[np.argsort(y[order], kind="stable")], np.cumsum(np.bincount(y))[:-1]
    ):
        for block in np.array_split(members, len(members) // _BLOCK + 1) if len(members) else ():
            points = codes[:, block].astype(np.float32)
            products = points.T @ points
            distances = products.diagonal() - 2 * products  # less a constant for each row
            np.fill_diagonal(distances, np.inf)
            count = min(_KEPT, len(block) // 32 + 1)
            nearest = np.argpartition(distances, count - 1, axis=1)[:, np.arange(_KEPT) % count]
            found[block] = block[nearest]
    return found
