"""The search for one node: random candidates, then changes to the best, judged by histograms."""

from typing import Any, NamedTuple

import numpy as np

from edgeferns.model.c.layout import Node
from edgeferns.model.lanes import (
    LANES,
    absolute,
    inlined,
    kernel,
    load,
    minimum,
    splat,
    store,
    total,
)
from edgeferns.train.compact.numerics import draw, inner

BINS = 32
SINGLE, DIFFERENCE, SUM = map(int, Node)
ANY_KIND = -1


class Proposals(NamedTuple):
    """Where candidate nodes come from. A code appears in a pool as often as it is promising."""

    singles: Any  # codes that a node may read alone
    pairs: Any  # linear codes, which can be added and subtracted
    similar: Any  # (linear codes, few): those that each is most correlated with


class Sample(NamedTuple):
    """The rows on which a fern's nodes are judged, and scratch space for as many."""

    rows: Any
    gradients: Any  # (rows, width); the last lane holds the row's curvature instead
    leaves: Any  # under the fern's other nodes
    values: Any
    slots: Any
    histogram: Any  # (leaves, BINS, width)
    gains: Any  # (BINS, LANES)


@inlined
def node_values(codes: Any, kind: int, first: int, second: int, rows: Any, values: Any) -> None:
    """What the node compares with its one-byte threshold."""
    a, b = codes[first], codes[second]
    if kind == SINGLE:
        for i in range(len(rows)):
            values[i] = a[rows[i]]
    elif kind == DIFFERENCE:
        for i in range(len(rows)):
            values[i] = np.int16(a[rows[i]]) - np.int16(b[rows[i]])
    else:
        for i in range(len(rows)):
            values[i] = (np.int16(a[rows[i]]) + np.int16(b[rows[i]])) >> 1


@kernel
def best_threshold(
    sample: Sample, count: int, n_leaves: int, low: int, high: int, ridge: float, limit: float
) -> tuple[float, int, int]:
    """(gain, threshold, bin width) of the best cut of `sample.values` between low and high.

    The gain is the fall in loss from a Newton step in each leaf, of at most `limit`.
    """
    values, leaves, slots = sample.values, sample.leaves, sample.slots
    gradients, histogram, gains = sample.gradients, sample.histogram, sample.gains
    width = gradients.shape[1]
    step = (high - low) // BINS + 1
    bins = (high - low) // step + 1
    scale, origin = np.float32(1 / step), np.float32(low - 0.5)
    for i in range(count):
        nearest = min(max(np.int32((values[i] - origin) * scale), np.int32(0)), np.int32(bins - 1))
        slots[i] = (leaves[i] * bins + nearest) * width
    for at in range(0, n_leaves * bins * width, LANES):
        store(histogram, at, splat(0))
    if width == LANES:
        for i in range(count):
            store(histogram, slots[i], load(histogram, slots[i]) + load(gradients, i * LANES))
    else:
        for i in range(count):
            slot = np.int64(slots[i])
            for lane in range(0, width, LANES):
                row = load(gradients, i * width + lane)
                store(histogram, slot + lane, load(histogram, slot + lane) + row)

    for position in range(bins):
        store(gains, position * LANES, splat(0))
    for start in range(0, n_leaves * bins * width, bins * width):
        last = start + (bins - 1) * width
        for lane in range(0, width, LANES):
            running = splat(0)
            for at in range(start + lane, last + width, width):
                running += load(histogram, at)
                store(histogram, at, running)
        whole = histogram[np.uint64(last + width - 1)]
        for position in range(bins - 1 if whole > 0 else 0):
            at = start + position * width
            part = histogram[np.uint64(at + width - 1)]
            left, right = splat(part + ridge), splat(whole - part + ridge)
            gain = load(gains, position * LANES)
            for lane in range(0, width, LANES):
                below = load(histogram, at + lane)
                above = load(histogram, last + lane) - below
                both = _gain(below, left, limit) + _gain(above, right, limit)
                gain += both * load(_CLASS_LANES, LANES * (lane == width - LANES))
            store(gains, position * LANES, gain)

    best, first, final = np.float32(-1), 0, 0
    for position in range(bins - 1):
        here = total(load(gains, position * LANES))
        if here > best:
            best, first, final = here, position, position
        elif here == best and final == position - 1:
            final = position
    # Equal gains mark a gap in the values, and its middle is the safest place.
    return float(best), low + (first + final + 2) * step // 2 - 1, step


_CLASS_LANES = np.array([1] * (2 * LANES - 1) + [0], np.float32)  # masks out the curvature


@inlined
def _gain(gradient: Any, curvature: Any, limit: float) -> Any:
    slope = absolute(gradient)
    move = minimum(slope / curvature, splat(limit))
    return move * (slope + slope - move * curvature)


@inner
def search_node(
    codes: Any,
    nodes: Any,
    node: Any,
    kind: int,
    proposals: Proposals,
    sample: Sample,
    count: int,
    n_leaves: int,
    tries: int,
    ridge: float,
    limit: float,
    state: Any,
) -> float:
    """Improve `node`, which is (kind, first code, second code, threshold), and return its gain.

    `nodes` are those of the ferns grown so far, whose codes have proved useful.
    """
    rows, values = sample.rows[:count], sample.values
    if kind == SINGLE:
        tries = min(tries, 2 * len(codes))
    elif kind != ANY_KIND:
        tries = min(tries, len(proposals.similar) ** 2)
    best, best_step = -2.0, 1
    for attempt in range(-1 if node[0] != ANY_KIND else 0, tries + 1):
        trial_kind, first, second = node[0], node[1], node[2]
        if 0 <= attempt < tries:
            if attempt <= tries // 3:
                trial_kind = kind if kind != ANY_KIND else draw(state, 5) // 2
                trial_kind *= len(proposals.similar) > 1
                first = _propose(trial_kind, np.int64(-1), nodes, proposals, state)
                second = _propose(trial_kind, first, nodes, proposals, state)
            elif trial_kind == SINGLE or attempt % 2:
                near = second if trial_kind != SINGLE and draw(state, 2) else first
                first = _propose(trial_kind, near, nodes, proposals, state)
            else:
                near = second if draw(state, 2) else first
                second = _propose(trial_kind, near, nodes, proposals, state)
            if trial_kind == SINGLE:
                second = first
            if trial_kind == node[0] and first == node[1] and second == node[2]:
                continue
        elif attempt == tries and best_step == 1:
            break
        node_values(codes, trial_kind, first, second, rows, values)
        if attempt < tries:
            low = high = np.int64(values[0])
            for i in range(0, count, max(1, count // 64)):
                low, high = min(low, values[i]), max(high, values[i])
            low, high = low - 1 - (high - low) // BINS, high + 1 + (high - low) // BINS
        else:  # the last attempt looks closely around the winner's threshold
            low, high = node[3] - BINS // 2 + 1, node[3] + BINS // 2
        gain, threshold, step = best_threshold(sample, count, n_leaves, low, high, ridge, limit)
        if gain > best:
            best, best_step = gain, step
            node[0], node[1], node[2], node[3] = trial_kind, first, second, threshold

    if node[0] == DIFFERENCE and node[3] < 0:  # the same cut, with a threshold that fits a byte
        node[1], node[2], node[3] = node[2], node[1], -node[3] - 1
    node[3] = min(max(node[3], 0), 255)
    values[:count] = 0
    return best - best_threshold(sample, count, n_leaves, np.int64(0), np.int64(1), ridge, limit)[0]


@inner
def _propose(kind: int, near: int, nodes: Any, proposals: Proposals, state: Any) -> int:
    """A code like `near`, or one that another node reads, or one from the pool."""
    n_linear, n_similar = proposals.similar.shape
    choice = draw(state, 8)
    if choice < 3 and 0 <= near < n_linear:
        return int(proposals.similar[near, draw(state, n_similar)])
    if choice == 3 and len(nodes):
        used = nodes[draw(state, len(nodes)), draw(state, nodes.shape[1]), 1 + draw(state, 2)]
        if kind == SINGLE or used < n_linear:
            return int(used)
    pool = proposals.singles if kind == SINGLE else proposals.pairs
    return int(pool[draw(state, len(pool))])
