"""Refitting all tables together with Adam, through the quantizer."""

from typing import Any, NamedTuple

import numpy as np

from edgeferns.model.lanes import (
    LANES,
    absolute,
    floor,
    inlined,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
)
from edgeferns.train.compact.grow import Rows
from edgeferns.train.compact.numerics import draw, respond

_MOMENTUM, _MEMORY = 0.9, 0.99
_SIDE_RATE = 0.02  # of the bias and the scale
_LEARNED = 2e-3  # a row with a smaller gradient than this is not worth the backward pass


class Schedule(NamedTuple):
    steps: int
    batch: int
    rate: float
    levels: int  # of the quantizer
    kept: float  # the share of ferns that count for a row
    pull: float = 0.0  # how hard entries are drawn to their levels, so that they stop swinging


class Noise(NamedTuple):
    """Each visit to a row reads a random stretch of the first three, one entry a fern."""

    present: Any  # whether the fern counts
    flips: Any  # a bit for each node whose answer is turned
    mixes: Any  # a bit for each node whose answer is taken from a neighbour
    neighbours: Any  # (rows, few)


@kernel
def refit_tables(
    rows: Rows,
    leaves: Any,
    work: Any,
    bias: Any,
    scale: float,
    noise: Noise,
    schedule: Schedule,
    state: Any,
) -> float:
    """Fit logits = bias + scale * (sum of quantized entries), and return the new scale.

    `leaves` is (rows, ferns). work[0] holds the tables within [-1, 1]; work[1] receives them
    quantized, and work[2:5] must be zero.
    """
    latent, tables, gradient, momentum, memory = work[0], work[1], work[2], work[3], work[4]
    targets, weights, (present, flips, mixes, neighbours) = rows.targets, rows.weights, noise
    (n_rows, n_ferns), (_, n_leaves, width) = leaves.shape, latent.shape
    for at in range(0, latent.size, LANES):
        store(tables, at, _quantize(load(latent, at), schedule.levels))
    order, position = np.arange(n_rows), 0
    slots = np.empty(n_ferns + 1, np.int64)
    sums, errors = np.empty(width, np.float32), np.empty(width, np.float32)
    side = np.zeros((3, width + LANES), np.float32)  # Adam's state for the bias, then the scale
    side_gradient = side[0]

    for done in range(schedule.steps):
        boost, scale_gradient = splat(scale / schedule.kept), splat(0)
        for _ in range(schedule.batch):
            other = position + draw(state, n_rows - position)
            row, order[other] = order[other], order[position]
            order[position], position = row, (position + 1 if position + 1 < n_rows else 0)

            stretch, count = np.uint64(draw(state, len(flips) - n_ferns)), np.uint64(0)
            near = neighbours[np.uint64(row), draw(state, neighbours.shape[1])]
            for fern in range(n_ferns):
                here, leaf = stretch + np.uint64(fern), leaves[np.uint64(row), fern]
                leaf ^= flips[here] ^ (leaf ^ leaves[near, fern]) & mixes[here]
                slots[count] = (fern * n_leaves + leaf) * width
                count += present[here]
            for lane in range(0, width, LANES):
                even, odd = splat(0), splat(0)  # two chains hide the latency of an addition
                for i in range(np.int64(count)):
                    even, odd = odd, even + load(tables, slots[i] + lane)
                store(sums, lane, (even + odd) * boost)
                store(errors, lane, load(sums, lane) + load(bias, lane))
            respond(errors, errors, 0, width, rows.values)
            size = splat(0)
            for lane in range(0, width, LANES):
                error = load(errors, lane) - load(targets, row * width + lane)
                store(errors, lane, error * splat(weights[row]))
                size += absolute(error)
            for lane in range(0, width if total(size) > _LEARNED else 0, LANES):
                error = load(errors, lane)
                scale_gradient += error * load(sums, lane)
                store(side_gradient, lane, load(side_gradient, lane) + error)
                for i in range(np.int64(count)):
                    store(gradient, slots[i] + lane, load(gradient, slots[i] + lane) + error)

        pace = min(1, (done + 1) / 10) * (1 + np.cos(np.pi * done / schedule.steps)) / 2
        pace *= np.sqrt(1 - _MEMORY ** (done + 1)) / (1 - _MOMENTUM ** (done + 1))
        pull = splat(schedule.pull * pace * schedule.rate * (done + 1) / schedule.steps)
        for at in range(0, latent.size, LANES):
            move = adam(gradient, momentum, memory, at) * splat(pace * schedule.rate)
            entry = minimum(maximum(load(latent, at) - move, splat(-1)), splat(1))
            level = _quantize(entry, schedule.levels)
            store(latent, at, entry + (level - entry) * pull)
            store(tables, at, level)
        side_gradient[width] = total(scale_gradient)
        for at in range(0, width + LANES, LANES):
            move = adam(side_gradient, side[1], side[2], at) * splat(pace * _SIDE_RATE)
            if at < width:
                store(bias, at, load(bias, at) - move)
            else:
                scale *= np.exp(-total(move))
    return scale


@inlined
def _quantize(entry: Any, levels: int) -> Any:
    half = splat((levels - 1) / 2)
    return floor((entry + splat(1)) * half + splat(0.5)) / half - splat(1)


@inlined
def adam(gradient: Any, momentum: Any, memory: Any, at: int) -> Any:
    """Take in the gradient, clear it, and return the direction to move against."""
    slope, tiny = load(gradient, at), splat(1e-20)  # `tiny` keeps the averages from going denormal
    mean = load(momentum, at) * splat(_MOMENTUM) + slope * splat(1 - _MOMENTUM) + tiny
    square = load(memory, at) * splat(_MEMORY) + slope * slope * splat(1 - _MEMORY) + tiny
    store(gradient, at, splat(0))
    store(momentum, at, mean)
    store(memory, at, square)
    return mean / (sqrt(square) + splat(1e-3))
