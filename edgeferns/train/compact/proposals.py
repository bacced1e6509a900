"""Which codes the node search should try, from a quick look at the training rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.train.compact.nodes import Proposals

_ROWS = 3000
_MOST_CORRELATED = 1500  # codes; the correlation matrix grows with their square
_SIMILAR = 24


def propose(codes: NDArray[np.uint8], n_linear: int, targets: NDArray[np.float32]) -> Proposals:
    """`codes` is (codes, rows) with the linear ones first; `targets` is (rows, classes)."""
    step = -(-codes.shape[1] // _ROWS)
    unit = codes[:, ::step].astype(np.float32)
    unit -= unit.mean(axis=1, keepdims=True)
    spread = np.linalg.norm(unit, axis=1)
    unit /= spread[:, None] + 1e-6
    classes = targets[::step] / np.sqrt(np.abs(targets[::step]).sum(axis=0) + 1)
    explained = np.square(unit @ classes).sum(axis=1)

    # Half of the draws go to codes that tell the classes apart alone. The rest are spread evenly,
    # for codes that matter only together with others.
    varies = (codes.max(axis=1) > codes.min(axis=1)) + 1e-6
    merit = np.maximum(explained - np.median(explained) / 2, 0) + 1e-9
    chances = varies / varies.sum() + merit / merit.sum()

    leaders = np.argsort(-chances[:n_linear], kind="stable")[:_MOST_CORRELATED]
    width = min(_SIMILAR, max(1, n_linear // 3))
    similar = np.resize(leaders, (n_linear, width)) if n_linear else np.zeros((0, 1))
    if n_linear:
        correlation = np.abs(unit[leaders] @ unit[leaders].T)
        np.fill_diagonal(correlation, -1)
        similar[leaders] = leaders[np.argsort(-correlation, axis=1, kind="stable")[:, :width]]
    return Proposals(_pool(chances), _pool(chances[: n_linear or None]), similar.astype(np.int64))


def _pool(chances: NDArray[Any]) -> NDArray[np.int64]:
    copies = np.rint(16 * chances / chances.mean()).astype(np.int64)
    return np.repeat(np.arange(len(chances), dtype=np.int64), copies)
