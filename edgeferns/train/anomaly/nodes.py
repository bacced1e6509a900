"""Drawing nodes that tell normal samples from made-up ones, which lack their structure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.c.layout import SIGNS, Node
from edgeferns.train.anomaly.watches import TAIL

_CANDIDATES = 8  # with more, the ferns grow alike
_PARTNERS = 3  # a pair's second code is the best correlated of so many
_SCATTERED = 0.25  # of the made-up values are drawn evenly from the range, and a fifth beyond it

Nodes = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # terms, signs and thresholds


def levels_for(codes: NDArray[np.uint8], depth: int) -> list[Node]:
    """A third of the levels read two codes; one of them a sum, if codes often run opposite."""
    pairs = [Node.DIFFERENCE] * (depth // 3 * (len(codes) > 1))
    if pairs:
        unit = _standardized(codes[:100])
        between = (unit @ unit.T - np.eye(len(unit))) ** 3
        if np.sum(between[between < 0] ** 2) > np.sum(between**2) / 8:
            pairs[-1] = Node.SUM
    return pairs + [Node.SINGLE] * (depth - len(pairs))


def draw_nodes(
    codes: NDArray[np.uint8], levels: list[Node], n_ferns: int, rng: np.random.Generator
) -> Nodes:
    """Each node is the candidate that leaves the two kinds of samples the least overlap."""
    n_codes, n_rows = codes.shape
    both = np.hstack([codes, _made_up(codes, rng)]).astype(np.int16)
    unit, ferns = _standardized(codes), np.arange(n_ferns)
    cut = int(TAIL * n_rows)
    leaves = np.tile(np.arange(2 * n_rows) >= n_rows, (n_ferns, 1, 1)).astype(np.int32)
    chosen = []
    for level, node in enumerate(levels):
        first = second = rng.integers(n_codes, size=(n_ferns, _CANDIDATES))
        if node != Node.SINGLE:
            others = (first + rng.integers(1, n_codes, (_PARTNERS, *first.shape))) % n_codes
            fitting = [-SIGNS[node, 1] * (unit[first] * unit[each]).sum(axis=2) for each in others]
            second = np.take_along_axis(others, np.argmax(fitting, axis=0)[None], 0)[0]
        values = both[first] + SIGNS[node, 1] * both[second]
        ordered = np.sort(values[:, :, :n_rows])
        low, high = ordered[:, :, cut], ordered[:, :, -1 - cut]
        limits = rng.integers(low, np.maximum(high, low + 1)) | (node == Node.SUM)
        split = 2 * leaves + (values > limits[:, :, None])
        best = ferns, _overlap(split, 2 << level).argmin(axis=1)
        leaves = split[best][:, None]
        chosen.append(_short_form(first[best], second[best], limits[best]))
    terms, thresholds = (np.stack(part, axis=1) for part in zip(*chosen, strict=True))
    return terms, np.broadcast_to(SIGNS[levels], terms.shape), thresholds


def _standardized(codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    centred = codes - codes.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.float32(1e-6))


def _made_up(codes: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[Any]:
    low, high = np.quantile(codes, (TAIL, 1 - TAIL), axis=1, keepdims=True)
    scattered = (low + (high - low) * rng.uniform(-0.2, 1.2, codes.shape)).round().clip(0, 255)
    return np.where(rng.random(codes.shape) < _SCATTERED, scattered, rng.permuted(codes, axis=1))


def _overlap(cells: NDArray[Any], n_leaves: int) -> NDArray[np.float64]:
    """Bhattacharyya's, for each candidate. A cell is a leaf, under a bit for the made-up rows."""
    shape = cells.shape[:2]
    starts = 2 * n_leaves * np.arange(np.prod(shape)).reshape(*shape, 1)
    counts = np.bincount((cells + starts).ravel(), minlength=2 * n_leaves * starts.size) + 0.5
    return np.sqrt(counts.reshape(*shape, 2, n_leaves).prod(axis=2)).sum(axis=2)


def _short_form(first: Any, second: Any, limits: Any) -> tuple[Any, Any]:
    """A difference with a negative threshold is the same question the other way round."""
    terms, turned = np.column_stack([first, second]), limits < 0
    return np.where(turned[:, None], terms[:, ::-1], terms), np.where(turned, ~limits, limits)
