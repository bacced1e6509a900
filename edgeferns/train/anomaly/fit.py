"""A detector from normal rows: what fits the budget, its tables, and its threshold."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import AnomalyHead, Group, Layer, Model
from edgeferns.model.baseline import MOST_FERNS, OCTAVE, UNSEEN, Baseline
from edgeferns.model.c.layout import SIGNS, Node
from edgeferns.model.cost import model_cost
from edgeferns.model.learner import MAX_LEARNER_DEPTH
from edgeferns.train.anomaly.nodes import Nodes, draw_nodes, levels_for
from edgeferns.train.anomaly.watches import Watch, encoder_of, guards_of, watch_columns
from edgeferns.train.online.rule import leaves_of
from edgeferns.train.task import Progress, Task

FEWEST_ROWS = 4
_MOST_ROWS = 200_000
_NODE_ROWS = 1000  # at most, and a third of all
_BLOCKS = 10
_MOST_WATCHES = 2000  # so that all guards together cannot overflow a board's score
_FEATURES_SHARE = 0.6  # of the flash beyond the code's
_ENOUGH_FERNS = 32  # before they get deeper
_ROWS_A_LEAF = 8
_SWEEPS = OCTAVE / math.log(2)  # of the fading clock, in one horizon
_STEPS = 6  # of the threshold, which change the false-alarm rate by a factor of e


def fit_detector(
    task: Task, flash: int, false_alarms: float, horizon: int, seed: int, progress: Progress
) -> Model:
    rng, head = np.random.default_rng(seed), AnomalyHead(false_alarms)
    if len(task.X) > _MOST_ROWS:
        task = task.subset(_with_extremes(task.X, rng))
    n_rows, blocks = len(task.X), _blocks(task, rng)

    progress("Measuring ranges", 0)
    watches, tripped = watch_columns(task, _columns(task, flash, rng), blocks, false_alarms)
    watches = _affordable(task, watches, head, flash)
    encoder = encoder_of(watches)
    codes = encoder.encode(task.X)
    numbers = {channel: code for code, channel in enumerate(encoder.channels)}
    read = np.array([numbers[watch.channel] for watch in watches])

    progress("Drawing ferns", 0.3)
    # The rows that choose the nodes would flatter them, and so have no say in the threshold.
    choosing, judging = np.split(rng.permutation(n_rows), [min(n_rows // 3, _NODE_ROWS)])
    sample = codes[:, choosing][read]
    most_leaves = min(n_rows / _ROWS_A_LEAF, horizon / _SWEEPS, 2**MAX_LEARNER_DEPTH)
    for depth in range(max(int(math.log2(most_leaves)), 3), 2, -1):
        levels = levels_for(sample, depth)
        if (n_ferns := _ferns_within(task, watches, head, levels, flash)) >= _ENOUGH_FERNS:
            break
    terms, signs, thresholds = draw_nodes(sample, levels, n_ferns, rng)
    nodes = read[terms], signs, thresholds

    progress("Counting", 0.6)
    weight = min(horizon, n_rows)
    tables, held_out = _count(leaves_of(codes, *nodes), depth, blocks, weight)
    left = max(false_alarms - tripped.mean(), false_alarms / 2)  # beside the guards' false alarms
    threshold, spread = _threshold(held_out[judging[~tripped[judging]]], left)
    baseline = Baseline(
        pace=min(round(2**32 * _SWEEPS / horizon), 2**32 >> depth),
        level=round(65536 * OCTAVE * math.log2(1 + weight)),
        step=max(round(spread / _STEPS), 1),
    )
    return replace(_model(task, watches, head, nodes, tables, threshold), baseline=baseline)


def _with_extremes(X: NDArray[Any], rng: np.random.Generator) -> NDArray[np.intp]:
    """Enough random rows, and those that the guards must not flag."""
    kept = np.zeros(len(X), bool)
    kept[rng.choice(len(X), _MOST_ROWS, replace=False)] = True
    for values in X.T:
        kept[np.argmax(values != values)] = True
        kept[np.argmax(values == np.fmin.reduce(values))] = True
        kept[np.argmax(values == np.fmax.reduce(values))] = True
    return np.flatnonzero(kept)


def _blocks(task: Task, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each row is judged by the counts of the other blocks: groups, stretches, or random rows."""
    count = len(task.X)
    if task.groups is not None and np.ptp(task.groups):
        return np.unique(task.groups, return_inverse=True)[1] % _BLOCKS
    in_order = task.time_ordered or task.groups is not None
    return (np.arange(count) if in_order else rng.permutation(count)) * _BLOCKS // count


def _columns(task: Task, flash: int, rng: np.random.Generator) -> list[int]:
    """More than the budget can watch, in random order; those that vary come first."""
    constant = np.fmin.reduce(task.X) == np.fmax.reduce(task.X)
    order = np.argsort(rng.random(len(constant)) + constant)
    return list(order[: min(flash // 6, _MOST_WATCHES)].tolist())


def _affordable(task: Task, watches: list[Watch], head: AnomalyHead, flash: int) -> list[Watch]:
    def first(count: int) -> list[Watch]:
        return sorted(watches[:count], key=lambda watch: watch.channel.column)

    def cost(count: int) -> int:
        return _flash(task, first(count), head, [Node.SUM, Node.SINGLE, Node.SINGLE], 1)

    least = cost(1)
    require(least <= flash, f"{flash:,} bytes of flash are too few: this detector needs {least:,}")
    room = least + _FEATURES_SHARE * (flash - least)
    return first(max(bisect_right(range(1, len(watches) + 1), room, key=cost), 1))


def _ferns_within(
    task: Task, watches: Sequence[Watch], head: AnomalyHead, levels: list[Node], flash: int
) -> int:
    counts = range(1, MOST_FERNS + 1)
    return bisect_right(counts, flash, key=lambda n: _flash(task, watches, head, levels, n))


def _flash(
    task: Task, watches: Sequence[Watch], head: AnomalyHead, levels: list[Node], n_ferns: int
) -> int:
    signs = np.broadcast_to(SIGNS[levels], (n_ferns, len(levels), 2))
    nodes = np.zeros_like(signs), signs, np.ones(signs.shape[:2])
    tables = np.zeros((n_ferns, 2 ** len(levels)))
    return model_cost(_model(task, watches, head, nodes, tables, 2**16)).flash


def _model(
    task: Task,
    watches: Sequence[Watch],
    head: AnomalyHead,
    nodes: Nodes,
    tables: NDArray[Any],
    threshold: int,
) -> Model:
    encoder = encoder_of(watches)
    guards = guards_of(watches, encoder, (UNSEEN * len(tables)).bit_length() + 1)
    layer = Layer((Group(*nodes, tables[:, :, None], 8), *guards), np.array([-threshold]))
    return Model(task.inputs, encoder, layer, head)


def _count(
    leaves: NDArray[Any], depth: int, blocks: NDArray[np.intp], weight: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The tables, and each row's score from tables that leave out its block."""
    tables, scores = [], np.zeros(len(blocks), np.int64)
    for reached in leaves.T:
        cells = (blocks << depth) + reached
        counts = np.bincount(cells, minlength=_BLOCKS << depth).reshape(_BLOCKS, -1)
        whole = counts.sum(axis=0)
        tables.append(_entries(whole, weight))
        scores += _entries(whole - counts, weight).ravel()[cells]
    return np.array(tables), scores


def _entries(counts: NDArray[Any], weight: int) -> NDArray[np.int64]:
    """From counts (..., leaves), scaled so that each fern's add up to `weight`."""
    scaled = counts * weight / counts.sum(axis=-1, keepdims=True)
    return UNSEEN - np.rint(OCTAVE * np.log2(1 + scaled)).astype(np.int64)


def _threshold(scores: NDArray[Any], false_alarms: float) -> tuple[int, float]:
    """The score that so many new ones exceed, and the distance over which their share falls by e.

    Beyond the highest score, the tail is taken to go on falling as it did before.
    """
    lower, upper = np.quantile(scores, (0.8, 1 - 0.2 / math.e**2))
    spread, shortfall = (upper - lower) / 2, 1 / (false_alarms * (len(scores) + 1))
    within = np.quantile(scores, 1 - false_alarms, method="hazen")
    return math.ceil(within + spread * max(math.log(shortfall), 0)), spread
