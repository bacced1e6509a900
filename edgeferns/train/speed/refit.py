"""Refitting all tables together, so that the ferns up to each exit are a good model alone."""

from typing import Any

import numpy as np

from edgeferns.model.lanes import (
    LANES,
    absolute,
    floor,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from edgeferns.train.compact.grow import Rows
from edgeferns.train.compact.numerics import draw, softmax
from edgeferns.train.compact.refit import Noise, Schedule, adam

_LEARNED = 2e-3  # a stage with a smaller gradient than this is not worth the backward pass
_SIDE_RATE = 0.02  # of the bias and the unit


@kernel
def refit_stages(
    rows: Rows,
    leaves: Any,
    work: Any,
    bias: Any,
    unit: float,
    ends: Any,
    spans: Any,
    noise: Noise,
    schedule: Schedule,
    state: Any,
) -> float:
    """As `refit_tables`, for the mean loss of the ferns up to each of `ends`.

    Entries are whole numbers up to their fern's span, and logits = bias + unit * (their sum, less
    half the spans). The result is the new unit.
    """
    latent, tables, gradient, momentum, memory = work[0], work[1], work[2], work[3], work[4]
    targets, weights, (present, flips, mixes, neighbours) = rows.targets, rows.weights, noise
    (n_rows, n_ferns), (_, n_leaves, width) = leaves.shape, latent.shape
    order, position = np.arange(n_rows), 0
    slots, errors = np.empty(n_ferns, np.int64), np.empty((len(ends), width), np.float32)
    sums = np.empty((len(ends), width), np.float32)
    counts = np.empty(n_ferns, np.float32)
    side = np.zeros((3, width + LANES), np.float32)  # Adam's state for the bias, then the unit
    side_gradient = side[0]

    for done in range(schedule.steps + 1):
        pace = min(1, done / 10) * (1 + np.cos(np.pi * done / schedule.steps)) / 2
        pace *= np.sqrt(1 - 0.99**done) / (1 - 0.9 ** max(done, 1))
        for fern in range(n_ferns):
            half = splat(spans[fern] / 2)
            for at in range(fern * n_leaves * width, (fern + 1) * n_leaves * width, LANES):
                move = adam(gradient, momentum, memory, at) * splat(pace * schedule.rate)
                entry = minimum(maximum(load(latent, at) - move, splat(-1)), splat(1))
                store(latent, at, entry)
                store(tables, at, floor(entry * half + half + splat(0.5)) - half)
        for at in range(0, width + LANES, LANES):
            move = adam(side_gradient, side[1], side[2], at) * splat(pace * _SIDE_RATE)
            if at < width:
                store(bias, at, load(bias, at) - move)
            else:
                unit *= np.exp(-total(move))

        boost, unit_gradient = splat(unit / schedule.kept), splat(0)
        for _ in range(schedule.batch):
            other = position + draw(state, n_rows - position)
            row, order[other] = order[other], order[position]
            order[position], position = row, (position + 1 if position + 1 < n_rows else 0)
            stretch = draw(state, len(flips) - n_ferns)
            near = neighbours[row, draw(state, neighbours.shape[1])]
            for fern in range(n_ferns):
                here, leaf = np.uint64(stretch + fern), leaves[row, fern]
                leaf ^= flips[here] ^ (leaf ^ leaves[near, fern]) & mixes[here]
                slots[fern], counts[fern] = (fern * n_leaves + leaf) * width, present[here]
            for lane in range(0, width, LANES):
                running, start = splat(0), 0
                for stage in range(len(ends)):
                    for fern in range(start, ends[stage]):
                        running += load(tables, slots[fern] + lane) * splat(counts[fern])
                    start, at = ends[stage], stage * width + lane
                    store(sums, at, running * boost)
                    store(errors, at, running * boost + load(bias, lane))
            last = -1
            for stage in range(len(ends)):
                softmax(errors, errors, stage * width, width)
                size, weight = splat(0), splat(weights[row] / len(ends))
                for lane in range(0, width, LANES):
                    error = load(errors, stage * width + lane) - load(targets, row * width + lane)
                    store(errors, stage * width + lane, error * weight)
                    size += absolute(error)
                last = stage if total(size) > _LEARNED else last
            for lane in range(0, width, LANES):
                error = splat(0)  # of this stage and all later ones
                for stage in range(last, -1, -1):
                    own = load(errors, stage * width + lane)
                    error += own
                    unit_gradient += own * load(sums, stage * width + lane)
                    for fern in range(ends[stage - 1] if stage else 0, ends[stage]):
                        at = slots[fern] + lane
                        store(gradient, at, load(gradient, at) + error * splat(counts[fern]))
                store(side_gradient, lane, load(side_gradient, lane) + error)
        side_gradient[width] = total(unit_gradient)
    return unit
