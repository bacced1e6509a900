"""The learning rule: the twin of firmware/ferns_learn.c. docs/learning.md explains it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Layer, Model
from edgeferns.model.ferns import find_leaves
from edgeferns.model.lanes import inlined, kernel
from edgeferns.model.learner import MOST_BIAS, ZERO, Learner

_SETTLED = 120 << 8  # the level at which a class is no longer counted
_YOUNG = 74 << 8  # the level that a class reaches after about 24 samples
_RUN = 8  # samples of one class in a row, after which the stream is not mixed
_MARGIN = 3  # for each fern
_NEWCOMER_LEAD = 8  # for each fern
_CHUNK = 4096


def learn(model: Model, X: NDArray[Any], y: NDArray[np.intp]) -> tuple[Model, NDArray[np.intp]]:
    """The model after these converted samples, and the class that it gave each one beforehand."""
    assert model.learner is not None
    learner, group, frozen = model.learner, model.learner.group, model.frozen
    tables = group.tables.copy()
    state: list[Any] = [
        part.astype(np.int64)
        for part in (learner.bias, learner.levels, learner.credits, learner.stream)
    ]
    before = np.empty(len(y), np.intp)
    for start in range(0, len(y), _CHUNK):
        rows = slice(start, start + _CHUNK)
        codes = model.encoder.encode(model.window.compute(X[rows]) if model.window else X[rows])
        sums = np.zeros((codes.shape[1], group.columns), np.int32)
        if frozen:
            columns = frozen[0].columns
            sums[:, -columns:] = Layer(frozen, np.zeros(columns, np.int32)).sums(codes)
        leaves = leaves_of(codes, group.terms, group.signs, group.thresholds)
        _learn(leaves, sums, y[rows], tables, group.shift, bool(frozen), *state, before[rows])
    return model.with_learner(Learner(replace(group, tables=tables), *state)), before


@kernel
def leaves_of(codes: Any, terms: Any, signs: Any, thresholds: Any) -> Any:
    """(rows, ferns), for ferns of a depth up to 8."""
    leaves = np.empty((len(terms), codes.shape[1]), np.uint8)
    scratch = np.empty(codes.shape[1], np.int16)
    for fern in range(len(terms)):
        find_leaves(codes, 0, terms[fern], signs[fern], thresholds[fern], scratch, leaves[fern])
    return np.ascontiguousarray(leaves.T)


@inlined
def _count_step(entry: int) -> int:
    """What one more sample adds to an entry of about 8 * log2(1 + 25 * count), in 256ths."""
    return (
        10240 - 200 * max(entry, 0) if entry < 40 else (16 - (entry & 7)) * 2304 >> (entry // 8 - 1)
    )


@kernel
def _learn(
    leaves: Any,
    frozen_sums: Any,
    y: Any,
    tables: Any,
    shift: int,
    has_frozen: bool,
    bias: Any,
    levels: Any,
    credits: Any,
    stream: Any,
    before: Any,
) -> None:
    (dither, streak, last), (n_ferns, _, n_classes) = stream, tables.shape
    scores, unit = np.empty(n_classes, np.int64), n_ferns << shift
    for row in range(len(y)):
        label, reached = y[row], leaves[row]
        scores[:] = 0
        for fern in range(n_ferns):
            for column in range(n_classes):
                scores[column] += tables[fern, reached[fern], column]
        for column in range(n_classes):
            scores[column] = (scores[column] << shift) + bias[column] + frozen_sums[row, column]
        before[row], own = scores.argmax(), scores[label]
        scores[label] = -(2**62)
        rival = scores.argmax()
        lead = own - scores[rival]

        streak, last = min(streak + 1, 255) if label == last else 0, label
        dither, level = (dither + 159) % 256, levels[label]
        counting = level < _YOUNG or (streak >= _RUN and credits[label] > 0)
        if counting and level < _SETTLED:
            step, moved = _count_step(level >> 8), bias[label] if level else 0
            if has_frozen:  # a newcomer's samples should just win over the trained classes
                steadiness = min(max((level >> 11) - 5, 0), 3)
                moved = bias[label] + (_NEWCOMER_LEAD * unit - lead >> steadiness)
            bias[label] = min(max(moved - (n_ferns * step >> 8 << shift), -MOST_BIAS), MOST_BIAS)
            levels[label], credits[label] = level + step, min(credits[label] + 1, 2**15 - 1)
            for fern in range(n_ferns):
                entry, chance = tables[fern, reached[fern], label], (dither + 97 * (fern + 1)) % 256
                raised = entry + (_count_step(entry - ZERO) + chance >> 8)
                tables[fern, reached[fern], label] = min(raised, 255)
        elif not counting and dither * streak < 256 * _RUN:  # thins out a long run
            credits[label] = max(credits[label] - 1, -(2**15))
            for fern in range(n_ferns if lead < _MARGIN * unit else 0):
                entries = tables[fern, reached[fern]]
                entries[label] = min(entries[label] + 1, 255)
                entries[rival] = max(entries[rival] - 1, 0)
    stream[0], stream[1], stream[2] = dither, streak, last
