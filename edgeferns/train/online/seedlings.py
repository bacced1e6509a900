"""ExtraFerns for a board to train: sized to it, and finished here if it only seeks thresholds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import Encoder, Model, Source
from edgeferns.model.learner import MAX_LEARNER_DEPTH, TRAINED
from edgeferns.protocol import blob
from edgeferns.protocol.header import header_of
from edgeferns.train.base import seed_from
from edgeferns.train.codes import one_channel_each
from edgeferns.train.extra.fern import node_draws
from edgeferns.train.extra.likelihood import Likelihood
from edgeferns.train.extra.method import Method
from edgeferns.train.extra.nodes import (
    attributes,
    draw_nodes,
    quantize,
    uniform_thresholds,
    unquantize,
)
from edgeferns.train.extra.tally import count_rows, empty_tally, filled_leaves
from edgeferns.train.online.start import MOST_FERNS, blank, ferns_within, some_channels
from edgeferns.train.task import Progress, Task

MOST_ROWS = 16_384
_ENOUGH_FERNS = 12  # before they get deeper
_FERNS_ON_A_CORE = 20  # at depth 8 and with 10 classes, they fit 64 KiB of an inference core
_BYTES_A_CODE = 400  # of memory; each code takes a byte of every buffered row


@dataclass(frozen=True)
class Seedlings:
    model: Model
    starts: NDArray[np.int64]  # (ferns, depth): the thresholds that the search starts from
    rows: NDArray[np.intp]  # as many of the task's as the board can hold beside the model


def sow(
    task: Task,
    source: Source,
    memory: int,
    most_model_bytes: int,
    random_state: Any,
    n_ferns: int | None = None,
    depth: int | None = None,
) -> Seedlings:
    """The nodes are those that `ExtraFernsClassifier` draws. Samples get up to half the memory."""
    seed = seed_from(random_state)
    encoder, most_codes = one_channel_each(task, linear=True), max(memory // _BYTES_A_CODE, 8)
    if encoder.n_codes(task.inputs) > most_codes:
        encoder = some_channels(encoder, task, most_codes, seed)
    n_codes, classes = encoder.n_codes(task.inputs), len(task.labels)
    make = partial(_untrained, task, source, encoder, seed)

    def spare(model: Model, depth: int) -> int:
        packed = blob.pack(model)
        return memory - len(packed) - header_of(packed).working_bytes - (classes << depth + 1) - 3

    for deep in range(MAX_LEARNER_DEPTH, 0, -1) if depth is None else [depth]:
        one, row_bytes = make(1, deep)[0], 2 + n_codes + deep
        free, size = spare(one, deep), len(blob.pack(one, notes=None))
        room = min(size + free - min(len(task.y) * row_bytes, free // 2), most_model_bytes)
        count = ferns_within(room, one) if room >= size else 0
        if count >= (n_ferns or _ENOUGH_FERNS):
            break
    count = n_ferns or min(count, MOST_FERNS)
    require(
        count, f"the board's {memory:,} bytes hold no fern of depth {deep} for {classes} classes"
    )
    model, starts = make(count, deep)
    rows = min(spare(model, deep) // row_bytes, MOST_ROWS)
    require(rows >= classes, f"{count} ferns of depth {deep} leave the board no room for samples")
    return Seedlings(model, starts, _drawn(task.y, rows, seed))


def sow_for_core(
    task: Task, source: Source, most_rows: int, random_state: Any, n_ferns: int | None, depth: int
) -> Seedlings:
    """The same nodes, for a board that holds one fern's samples at a time, and no model."""
    seed, encoder = seed_from(random_state), one_channel_each(task, linear=True)
    model, starts = _untrained(task, source, encoder, seed, n_ferns or _FERNS_ON_A_CORE, depth)
    return Seedlings(model, starts, _drawn(task.y, most_rows, seed))


def grow(
    seedlings: Seedlings,
    task: Task,
    optimize: Callable[..., NDArray[Any]],
    progress: Progress,
    search_range: int = 8,
    n_updates: int = 30,
) -> Model:
    """Train on the host, except for `optimize`, which is called like `optimize_thresholds`."""
    model, learner = seedlings.model, seedlings.model.learner
    assert learner is not None
    group, classes = learner.group, len(task.labels)
    codes = model.encoder.encode(task.X[seedlings.rows])
    y = task.y[seedlings.rows].astype(np.uint16)
    tally = empty_tally(len(y), group.depth, classes)
    likelihood = Likelihood(Method(group.depth), len(y))
    thresholds, tables = group.thresholds.copy(), np.zeros_like(group.tables)
    for fern, start in enumerate(seedlings.starts):
        progress("Training", fern / group.n_ferns)
        values, *scales = quantize(codes, group.terms[fern], group.signs[fern], 0)
        found = optimize(values, y, start, classes, search_range, n_updates)
        thresholds[fern] = unquantize(found, *scales).clip(max=255)
        count_rows(tally, values, y, found)
        leaves, counts, class_rows = filled_leaves(tally, classes)
        tables[fern, leaves] = likelihood.entries(counts, class_rows)
    return model.with_learner(
        replace(
            learner,
            group=replace(group, thresholds=thresholds, tables=tables),
            bias=np.rint(np.log(class_rows) / likelihood.unit),
            levels=np.full(classes, TRAINED),
        )
    )


def _untrained(
    task: Task, source: Source, encoder: Encoder, seed: int, count: int, depth: int
) -> tuple[Model, NDArray[np.int64]]:
    require(1 <= depth <= MAX_LEARNER_DEPTH, "a board trains to a depth of 1 to 8")
    method, draws = Method(depth), [node_draws(seed, number) for number in range(count)]
    choices = attributes(method, encoder.n_codes(task.inputs), np.random.default_rng(seed))
    terms, signs = zip(*(draw_nodes(method, choices, rng) for rng in draws), strict=True)
    starts = np.array([uniform_thresholds(method, rng) for rng in draws])
    model = blank(task, encoder, (np.array(terms), np.array(signs), starts))
    # A typical fern's mean score, in quarter bits, is worth about this much.
    return replace(model, source=source, head=replace(model.class_head, scale=0.1 / count)), starts


def _drawn(y: NDArray[np.intp], count: int, seed: int) -> NDArray[np.intp]:
    """Random rows, among which is one of every class."""
    order = np.random.default_rng(seed).permutation(len(y))
    firsts = np.unique(y[order], return_index=True)[1]
    return np.sort(np.append(order[firsts], np.delete(order, firsts))[:count])
