"""A learner that knows nothing yet. firmware/ferns_create.c draws the same nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError
from edgeferns.model import ClassHead, Encoder, Group, Linear, Model
from edgeferns.model.c.layout import SIGNS, Shape
from edgeferns.model.learner import MAX_LEARNER_DEPTH, UNSEEN, ZERO, Learner
from edgeferns.protocol import blob
from edgeferns.train.codes import one_channel_each
from edgeferns.train.task import Task

MOST_FERNS = 160  # beyond, deeper ferns use the memory better
_SHALLOWEST = 3
_EXAMPLES = 5000
# Fractions of the roots of primes. By such steps, each level visits the codes evenly.
_STRIDES = (27146, 47976, 15471, 42320, 20750, 39685, 8068, 23521)

Nodes = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # terms, signs and thresholds
Maker = Callable[[int, int], Model]  # a model whose learner has this many ferns of this depth


def from_nothing(examples: Task, memory: int, seed: int) -> Model:
    """The examples only give each feature's range. Their labels are not used."""
    encoder = small_encoder(examples, max(memory // 64, 8), seed)
    codes = encoder.encode(examples.X[:: -(-len(examples.X) // _EXAMPLES)])
    low, high = _ranges(codes)
    return largest_within(
        memory, lambda ferns, depth: blank(examples, encoder, _nodes(ferns, depth, low, high, seed))
    )


def small_encoder(examples: Task, most_codes: int, seed: int) -> Encoder:
    """Linear codes, of a random choice of features if there are too many. Bytes need none."""
    encoder = one_channel_each(examples, linear=True)
    channels = encoder.channels
    if len(channels) <= most_codes:
        return encoder
    return some_channels(encoder, examples, most_codes, seed)


def some_channels(encoder: Encoder, examples: Task, count: int, seed: int) -> Encoder:
    """That many channels, drawn first from those that vary."""
    channels = encoder.channels or [Linear(c, 0, 0) for c in range(examples.X.shape[1])]
    low, high = _ranges(encoder.encode(examples.X[:: -(-len(examples.X) // _EXAMPLES)]))
    order = np.argsort(np.random.default_rng(seed).random(len(channels)) + (low >= high))
    return Encoder.of(channels[index] for index in np.sort(order[:count]))


def blank(examples: Task, encoder: Encoder, nodes: Nodes) -> Model:
    classes = len(examples.labels)
    learner = blank_learner(nodes, np.full(classes, UNSEEN), np.zeros(classes))
    head = ClassHead(examples.labels, 0.6 / learner.group.n_ferns)
    return Model(examples.inputs, encoder, learner.layer(()), head, learner=learner)


def blank_learner(
    nodes: Nodes, bias: NDArray[Any], levels: NDArray[Any], shift: int = 0
) -> Learner:
    ferns, depth = nodes[2].shape
    group = Group(*nodes, np.full((ferns, 2**depth, len(bias)), ZERO), 8, shift)
    return Learner(group, bias, levels, np.zeros(len(bias), np.int16), np.zeros(3, np.uint8))


def largest_within(memory: int, make: Maker) -> Model:
    for depth in range(_SHALLOWEST, MAX_LEARNER_DEPTH + 1):
        count = ferns_within(memory, make(1, depth))
        if count <= MOST_FERNS:
            break
    return make(min(count, MOST_FERNS), depth)


def ferns_within(memory: int, model: Model) -> int:
    """How many ferns the model's learner may have, for a blob of that size without its notes."""
    assert model.learner is not None
    group = model.learner.group
    each = Shape.of(group, model).fern_bytes
    fixed = len(blob.pack(model, notes=None)) - (group.n_ferns * each + 3) // 4 * 4
    if (count := (memory - fixed) // 4 * 4 // each) < 1:
        raise EdgefernsError(
            f"{memory:,} bytes of memory are too few to learn in: one fern for "
            f"{len(model.labels)} classes needs {fixed + (each + 3) // 4 * 4:,}, all told"
        )
    return count


def _ranges(codes: NDArray[np.uint8]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where most of each code's values lie. A nearly constant one is left with no range."""
    low, high = np.zeros((2, len(codes)), np.int64)
    for tail in (0.1, 0.02, 0):
        if tail or (low < high).sum() < 2:
            flat = low >= high
            low[flat], high[flat] = np.quantile(codes[flat], (tail, 1 - tail), 1, method="nearest")
    return low, high


def _nodes(ferns: int, depth: int, lows: NDArray[Any], highs: NDArray[Any], seed: int) -> Nodes:
    """A node asks whether a code, or a difference of two, is above some point of its range."""
    low, high, count = lows.tolist(), highs.tolist(), len(lows)

    def draw(limit: int) -> int:
        nonlocal seed
        seed = (seed * 1664525 + 1013904223) % 2**32
        return (seed >> 16) * limit >> 16

    def varying(code: int, other: int) -> int:
        for _ in range(64):
            if low[code] < high[code] and code != other:
                break
            code = draw(count)
        return code

    def node(fern: int, level: int) -> tuple[int, int, int]:
        point, pair = draw(256), pairs[level]
        a = b = varying((phases[level] + fern * _STRIDES[level]) % 2**16 * count >> 16, count)
        threshold = low[a] * 256 + point * (high[a] - low[a])
        if pair:
            b = varying(draw(count), a)
            threshold -= low[b] * 256 + point * (high[b] - low[b])
        return (a, b, threshold >> 8) if threshold >= 0 else (b, a, ~threshold >> 8)

    pairs = np.arange(depth) < depth // 2 * (count > 1)
    phases = [draw(2**16 - 1) for _ in range(depth)]
    drawn = np.array([[node(fern, level) for level in range(depth)][::-1] for fern in range(ferns)])
    signs = np.broadcast_to(SIGNS[pairs[::-1].astype(int)], (ferns, depth, 2))
    return drawn[:, :, :2], signs, drawn[:, :, 2]
