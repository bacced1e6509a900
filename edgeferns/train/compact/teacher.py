"""The teacher: a gently boosted ensemble that knows no budget.

It shows which channels are worth their flash, and its probabilities are better targets than noisy
labels. It can label made-up rows too, which helps a small model to follow it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from edgeferns.model.ferns import find_leaves
from edgeferns.model.lanes import padded_zeros
from edgeferns.train.compact.ensemble import Ensemble
from edgeferns.train.compact.grow import Rows, add_fern, as_sums
from edgeferns.train.compact.nodes import ANY_KIND, SINGLE, Proposals
from edgeferns.train.task import Task

_ROUND = 25  # ferns between two looks at the validation rows
_PATIENCE = 2
_RATE = 0.06
_TRIES = 16
_SAMPLE = 4000
_ENOUGH_ROWS = 20_000  # beyond, made-up rows add nothing
_MOST_MADE_UP_VALUES = 4_000_000
_JITTER = 0.25
_TREES = 60


@dataclass(frozen=True)
class Teacher:
    """The arrays are as in `Ferns`."""

    bias: NDArray[np.float32]
    nodes: NDArray[np.int64]
    gains: NDArray[np.float64]
    tables: NDArray[np.float32]
    values: bool  # as in `Rows`

    def __getitem__(self, ferns: slice) -> "Teacher":
        nodes, gains, tables = self.nodes[ferns], self.gains[ferns], self.tables[ferns]
        return replace(self, nodes=nodes, gains=gains, tables=tables)

    def merits(self, n_codes: int) -> NDArray[np.float64]:
        """How much the nodes gained from each code at each threshold, (codes, 256)."""
        kinds, first, second, thresholds = self.nodes.reshape(-1, 4).T
        # The root tempers the huge gains of the first few ferns.
        gains = np.sqrt(np.maximum(self.gains.ravel(), 0)) / np.where(kinds == SINGLE, 2, 1.5)
        merits = np.zeros((n_codes, 256))
        np.add.at(merits, (first, thresholds), gains)
        np.add.at(merits, (second, thresholds), gains)
        return merits

    def logits(self, codes: NDArray[np.uint8]) -> NDArray[np.float32]:
        count = codes.shape[1]
        logits = padded_zeros(count, len(self.bias))
        logits[:] = self.bias
        leaves, everywhere = np.empty(count, np.uint8), np.ones(count, np.uint8)
        scratch = np.empty(count, np.int16)
        for nodes, table in zip(self.nodes, self.tables, strict=True):
            find_leaves(codes, 0, *as_sums(nodes), scratch, leaves)
            add_fern(logits, leaves, table, everywhere, 1.0)
        return logits

    def targets(self, codes: NDArray[np.uint8]) -> NDArray[np.float32]:
        if self.values:
            return self.logits(codes)
        # The floor keeps their squares from going denormal.
        return np.exp(np.maximum(log_softmax(self.logits(codes), axis=1), -30))


def teach(
    rows: Rows,
    n_classes: int,
    proposals: Proposals,
    n_ferns: int,
    seed: int,
    validation: Rows | None = None,
) -> Teacher:
    """Boost `n_ferns`, or fewer if the loss on the validation rows stops falling."""
    depth = int(np.clip(np.log2(len(rows.weights)) / 2 + 1, 3, 7))
    n_ferns = -(-n_ferns // _ROUND) * _ROUND
    ensemble = Ensemble(rows, n_classes, proposals, [ANY_KIND] * depth, n_ferns, _SAMPLE, seed)
    nodes, gains, _, tables = ensemble.ferns
    teacher = Teacher(ensemble.bias, nodes, gains, tables, rows.values)
    unbiased = replace(teacher, bias=np.zeros_like(teacher.bias))
    best_loss, best_size, held_out = np.inf, 0, teacher.bias
    while ensemble.n_grown < min(n_ferns, best_size + _PATIENCE * _ROUND):
        ensemble.boost(_ROUND, _TRIES, _RATE)
        if validation:
            newest = unbiased[ensemble.n_grown - _ROUND : ensemble.n_grown]
            held_out = held_out + newest.logits(validation.codes)
            if (loss := _loss(held_out, validation)) >= best_loss:
                continue
            best_loss = loss
        best_size = ensemble.n_grown
    return teacher[:best_size]


def _loss(scores: NDArray[np.float32], rows: Rows) -> float:
    if rows.values:
        return float(rows.weights @ np.square(scores - rows.targets)[:, 0])
    return float(rows.weights @ -(rows.targets * log_softmax(scores, axis=1)).sum(axis=1))


def forest_values(rows: Rows, codes: NDArray[np.uint8], seed: int) -> NDArray[np.float32]:
    """Another teacher's targets for `codes`. Deep trees follow clusters that ferns pass by."""
    from sklearn.ensemble import ExtraTreesRegressor  # slow to import

    forest = ExtraTreesRegressor(_TREES, max_features=0.6, random_state=seed)
    targets = padded_zeros(codes.shape[1], 2)
    targets[:, 0] = forest.fit(rows.codes.T, rows.targets[:, 0], rows.weights).predict(codes.T)
    return targets


def with_made_up_rows(task: Task, seed: int) -> Task:
    """Append copies of rows, each moved a little along the difference of two others.

    Such a move keeps the correlations between features. Categories and gaps stay as they are.
    """
    rng, count = np.random.default_rng(seed), len(task.y)
    extra = min(2 * count, _ENOUGH_ROWS - count, _MOST_MADE_UP_VALUES // task.X.shape[1])
    if extra <= 0:
        return task
    copied, first, second = rng.integers(0, count, (3, extra))
    with np.errstate(all="ignore"):
        move: NDArray[Any] = np.subtract(task.X[first], task.X[second], dtype=np.float64)
        move *= rng.normal(0, _JITTER, (extra, 1))
    move[:, sorted(task.categorical)] = 0
    moved = task.X[copied] + np.nan_to_num(move, posinf=0, neginf=0, copy=False)
    grown = task.subset(np.append(np.arange(count), copied))
    grown.X[count:] = replace(task.inputs, categories={}).convert(moved)
    return grown
