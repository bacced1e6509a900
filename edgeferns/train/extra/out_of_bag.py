"""rFerns' error estimate and feature importance, from the rows that each fern did not draw."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.ferns import find_leaves
from edgeferns.model.lanes import kernel
from edgeferns.model.sparse import find_rows
from edgeferns.train.extra.ensemble import Ensemble
from edgeferns.train.extra.fern import Fern

_MOST_SHUFFLED = 4096  # rows for each fern: across the ferns, more would add nothing


def out_of_bag(ensemble: Ensemble) -> tuple[float, NDArray[np.float64]]:
    """The accuracy, and for each code the mean fall of the true class's score when it is shuffled.

    The fall is in nats, over the ferns that read the code; it is 0 if none does.
    """
    grower, data = ensemble.grower, ensemble.data
    codes, y = data.codes, data.y
    scores, seen = np.zeros((len(y), grower.n_classes), np.float32), np.zeros(len(y), bool)
    falls, readers = np.zeros(len(codes)), np.zeros(len(codes))
    rng, unit = np.random.default_rng([grower.seed, 0, 3]), grower.likelihood.unit
    for number, fern in enumerate(ensemble.ferns):
        rows = np.flatnonzero(grower.bag(number, len(y)) == 0)
        if not len(rows):
            continue
        leaves = np.empty(len(y), np.uint32)
        find_leaves(codes, 0, *fern.nodes, fern.thresholds, np.empty(len(y), np.int16), leaves)
        table = _scores(fern, unit) + np.float32(data.log_prior / len(ensemble.ferns))
        _add(scores, rows, table, fern.leaves, leaves[rows])
        seen[rows] = True

        rows = rng.choice(rows, min(len(rows), _MOST_SHUFFLED), replace=False)
        read, level_of = np.unique(fern.nodes.terms[:, 0], return_inverse=True)
        masks = np.bincount(level_of, 2 ** np.arange(len(level_of))).astype(np.uint32)
        falls[read] += _falls(table, fern.leaves, leaves[rows], y[rows], masks)
        readers[read] += 1
    accuracy = np.mean(scores.argmax(axis=1)[seen] == y[seen]) if seen.any() else np.nan
    return float(accuracy), falls / np.maximum(readers, 1)


def _scores(fern: Fern, unit: float) -> NDArray[np.float32]:
    """log P(class | leaf) - log P(class), up to a constant. The last row is an empty leaf's."""
    logs = np.pad(fern.entries, ((0, 1), (0, 0))) * np.float32(unit)
    total = np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return logs - total + (fern.offsets * unit).astype(np.float32)


@kernel
def _add(scores: Any, rows: Any, table: Any, listed: Any, leaves: Any) -> None:
    found = np.empty(len(rows), np.int32)
    find_rows(listed, leaves, found)
    for at in range(len(rows)):
        for label in range(scores.shape[1]):
            scores[rows[at], label] += table[found[at], label]


@kernel
def _falls(table: Any, listed: Any, leaves: Any, y: Any, masks: Any) -> Any:
    """The rows are in random order, so taking a neighbour's answers shuffles a feature."""
    means = np.zeros(len(masks) + 1)
    found = np.empty(len(y), np.int32)
    neighbours = np.roll(leaves, 1)
    for index in range(len(means)):
        mask = masks[index - 1] if index else np.uint32(0)
        find_rows(listed, leaves ^ (leaves ^ neighbours) & mask, found)
        for at in range(len(y)):
            means[index] += table[found[at], y[at]] / len(y)
    return means[0] - means[1:]
