"""Growing ferns one at a time on the gradients that the others leave."""

from typing import Any, NamedTuple

import numpy as np

from edgeferns.model.c.layout import SIGNS
from edgeferns.model.ferns import find_leaves
from edgeferns.model.lanes import LANES, kernel, load, maximum, minimum, splat, store, total
from edgeferns.train.compact.nodes import (
    ANY_KIND,
    SUM,
    Proposals,
    Sample,
    node_values,
    search_node,
)
from edgeferns.train.compact.numerics import curvature_at, draw, inner, respond


class Rows(NamedTuple):
    """The training rows. Rows of classes are padded to whole vectors, with a lane to spare."""

    codes: Any  # (codes, rows)
    targets: Any  # (rows, width): class probabilities, or a value in the first lane
    weights: Any
    values: bool = False  # if so, the loss is the squared error, and not the cross-entropy


class Ferns(NamedTuple):
    nodes: Any  # (ferns, depth, 4): kind, first code, second code, threshold
    gains: Any  # (ferns, depth)
    leaves: Any  # (ferns, rows)
    tables: Any  # (ferns, 2**depth, width): logits


class Step(NamedTuple):
    """How one fern is fitted."""

    tries: int  # candidates for each node
    rate: float  # share of the Newton step
    limit: float  # on a table entry
    ridge: float
    n_classes: int


@kernel
def grow_ferns(
    rows: Rows,
    ferns: Ferns,
    start: int,
    stop: int,
    kinds: Any,
    scores: Any,
    odds: Any,
    present: Any,
    proposals: Proposals,
    sample: Sample,
    step: Step,
    state: Any,
) -> None:
    """Grow ferns start to stop, or grow them again given the others, and keep `scores` current.

    Fern f counts only for the rows r with present[f + r]. `odds` is scratch, shaped like `scores`.
    """
    n_rows, depth = len(scores), len(kinds)
    urgency, scratch = np.empty(n_rows, np.float32), np.empty(n_rows, np.int16)
    # The sample's curvature is summed over the classes, so the ridge and the limit follow suit.
    ridge, limit = (
        step.ridge * (1 if rows.values else step.n_classes / 4),
        step.limit / step.n_classes,
    )
    for fern in range(start, stop):
        nodes, leaves, table = ferns.nodes[fern], ferns.leaves[fern], ferns.tables[fern]
        new = nodes[0, 0] == ANY_KIND
        if not new:
            add_fern(scores, leaves, table, present[fern:], -1.0)
        _weigh_rows(rows, scores, present[fern:], odds, urgency)
        count = _draw_sample(rows, odds, urgency, sample, state)
        grown = ferns.nodes[: fern if new else stop]
        first = 0 if new else draw(state, depth)
        for turn in range(depth):
            level = (first + turn) % depth
            n_leaves = _sort_into_leaves(rows.codes, nodes, level, sample, count)
            ferns.gains[fern, level] = search_node(
                rows.codes, grown, nodes[level], kinds[level], proposals, sample, count,
                n_leaves, step.tries, ridge, limit, state,
            )  # fmt: skip
        terms, signs, thresholds = as_sums(nodes)
        find_leaves(rows.codes, np.int64(0), terms, signs, thresholds, scratch, leaves)
        _newton_step(rows, odds, urgency, leaves, step, table)
        add_fern(scores, leaves, table, present[fern:], 1.0)


@kernel
def as_sums(nodes: Any) -> tuple[Any, Any, Any]:
    """A list of nodes as the terms, signs and thresholds of a `Group`."""
    terms, signs = np.empty((len(nodes), 2), np.uint16), np.empty((len(nodes), 2), np.int8)
    thresholds = np.empty(len(nodes), np.int16)
    for i in range(len(nodes)):
        kind, threshold = nodes[i, 0], nodes[i, 3]
        thresholds[i] = 2 * threshold + 1 if kind == SUM else threshold
        for term in range(2):
            terms[i, term], signs[i, term] = nodes[i, 1 + term], SIGNS[kind, term]
    return terms, signs, thresholds


@kernel
def add_fern(scores: Any, leaves: Any, table: Any, present: Any, sign: float) -> None:
    width = scores.shape[1]
    for lane in range(0, width, LANES):
        for row in range(len(scores)):
            entry = load(table, leaves[row] * width + lane) * splat(np.float32(sign) * present[row])
            store(scores, row * width + lane, load(scores, row * width + lane) + entry)


@inner
def _weigh_rows(rows: Rows, scores: Any, present: Any, odds: Any, urgency: Any) -> None:
    """Each row's answer, and how much there is to learn from it."""
    targets, weights, width = rows.targets, rows.weights, scores.shape[1]
    for row in range(len(scores)):
        respond(scores, odds, row * width, width, rows.values)
        slope, curvature = splat(0), splat(0)
        for at in range(row * width, (row + 1) * width, LANES):
            p = load(odds, at)
            error = p - load(targets, at)
            slope += error * error
            curvature += curvature_at(p, rows.values)
        size = np.sqrt(total(slope)) + np.float32(0.5) * total(curvature) + np.float32(1e-6)
        urgency[row] = size * weights[row] * present[row]


@inner
def _draw_sample(rows: Rows, odds: Any, urgency: Any, sample: Sample, state: Any) -> int:
    """Pick rows in proportion to their urgency, and scale their gradients to stand for all."""
    targets, weights, gradients, picked = rows.targets, rows.weights, sample.gradients, sample.rows
    n_rows, width = odds.shape
    stride = 1 + n_rows // 4096
    whole = 1e-20
    for row in range(0, n_rows, stride):
        whole += urgency[row] * stride
    factor = len(picked) / whole
    for _ in range(2):  # a row is picked at most once, so the others make up the number
        expected = 1e-20
        for row in range(0, n_rows, stride):
            expected += min(1.0, urgency[row] * factor) * stride
        factor = min(factor * 0.95 * len(picked) / expected, 30 * n_rows / whole)

    count, credit, row = 0, draw(state, 1024) / 1024, draw(state, n_rows)
    for _ in range(n_rows):
        row = row + 1 if row + 1 < n_rows else 0
        credit += min(1.0, urgency[np.uint64(row)] * factor)
        picked[np.uint64(count)] = row
        count += credit >= 1
        credit -= credit >= 1
        if count == len(picked):
            break
    for i in range(count):
        row = picked[i]
        weight, curvature = splat(weights[row] / min(1.0, urgency[row] * factor)), splat(0)
        for lane in range(0, width, LANES):
            p = load(odds, row * width + lane)
            store(gradients, i * width + lane, (p - load(targets, row * width + lane)) * weight)
            curvature += curvature_at(p, rows.values) * weight
        gradients[i, width - 1] = total(curvature)
    return count


@inner
def _sort_into_leaves(codes: Any, nodes: Any, level: int, sample: Sample, count: int) -> int:
    """Number the sample's leaves under all nodes but the one at `level`, and count the leaves."""
    leaves, values, n_leaves = sample.leaves, sample.values, 1
    leaves[:count] = 0
    for other in range(len(nodes)):
        kind, threshold = nodes[other, 0], nodes[other, 3]
        if other != level and kind != ANY_KIND:
            node_values(codes, kind, nodes[other, 1], nodes[other, 2], sample.rows[:count], values)
            for i in range(count):
                leaves[i] += n_leaves * (values[i] > threshold)
            n_leaves *= 2
    return n_leaves


@inner
def _newton_step(rows: Rows, odds: Any, urgency: Any, leaves: Any, step: Step, table: Any) -> None:
    """Fit each node's own effect first, so that a leaf with few rows follows its neighbours."""
    targets, weights, (n_leaves, width) = rows.targets, rows.weights, table.shape
    slopes, curvatures = np.empty(table.size, np.float32), np.empty(table.size, np.float32)
    for at in range(0, table.size, LANES):
        store(table, at, splat(0))
        store(slopes, at, splat(0))
        store(curvatures, at, splat(0))
    for lane in range(0, width, LANES):
        for row in range(len(odds)):
            at, weight = leaves[row] * width + lane, splat(weights[row] * (urgency[row] > 0))
            p = load(odds, row * width + lane)
            store(slopes, at, load(slopes, at) + (load(targets, row * width + lane) - p) * weight)
            store(curvatures, at, load(curvatures, at) + curvature_at(p, rows.values) * weight)

    bit = np.int64(1)
    while bit < n_leaves:
        for side in range(2):
            _move_leaves(slopes, curvatures, bit, side * bit, step.ridge, table)
        bit *= 2
    for leaf in range(n_leaves):
        _move_leaves(slopes, curvatures, n_leaves - 1, leaf, step.ridge, table)
    for at in range(0, table.size, LANES):
        move = splat(step.rate) * load(table, at)
        store(table, at, minimum(maximum(move, splat(-step.limit)), splat(step.limit)))


@inner
def _move_leaves(
    slopes: Any, curvatures: Any, mask: int, bits: int, ridge: float, table: Any
) -> None:
    """One shared Newton step for the leaves whose number has these bits under the mask."""
    n_leaves, width = table.shape
    for lane in range(0, width, LANES):
        slope, curvature = splat(0), splat(ridge)
        for leaf in range(bits, n_leaves):
            if leaf & mask == bits:
                at = leaf * width + lane
                slope += load(slopes, at) - load(curvatures, at) * load(table, at)
                curvature += load(curvatures, at)
        for leaf in range(bits, n_leaves):
            if leaf & mask == bits:
                store(
                    table, leaf * width + lane, load(table, leaf * width + lane) + slope / curvature
                )
