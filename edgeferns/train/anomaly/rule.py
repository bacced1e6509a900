"""Learning what is normal: the twin of firmware/ferns_detect.c. docs/anomalies.md explains it."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import AnomalyHead, Encoder, Layer, Model
from edgeferns.model.baseline import CENTRE, UNSEEN, Baseline, rate_of
from edgeferns.model.encoder import MAX_FLOAT_OFFSET
from edgeferns.model.lanes import inlined, kernel
from edgeferns.model.learner import MOST_BIAS
from edgeferns.train.online.rule import leaves_of

SETTLING = 250  # samples that centre the codes
_JUMPING = 242  # while more are left, each replaces the centre outright;
_STRIDING = 190  # then each moves it by an eighth of the way, and later by a 64th
_STRAYS = 8  # more trips than false alarms were due, and a guard that trips gives way
_GIVE = 16  # by so many codes beyond the sample
_PATIENCE = 6  # false alarms that fail to come, before the threshold falls ever faster
_CHUNK = 4096


def forget(model: Model) -> Model:
    """The detector with empty tables, which will first centre its codes on the samples to come."""
    assert model.baseline
    counts, *guards = model.layer.groups
    blank = replace(counts, tables=np.full_like(counts.tables, UNSEEN))
    bias = np.maximum(model.layer.bias - (counts.n_ferns * model.baseline.level >> 16), -MOST_BIAS)
    baseline = replace(model.baseline, level=0, quiet=0, strays=0, settling=SETTLING)
    return replace(model, layer=Layer((blank, *guards), bias), baseline=baseline)


def learn(model: Model, X: NDArray[Any]) -> tuple[Model, NDArray[np.bool_]]:
    """The model after these converted samples, and whether it flagged each one beforehand."""
    assert model.baseline and isinstance(model.head, AnomalyHead)
    X = model.window.compute(X) if model.window else X
    settled = min(model.baseline.settling, len(X))
    encoder = _centred(model.encoder, X[:settled], model.baseline.settling)
    baseline = replace(model.baseline, settling=model.baseline.settling - settled)
    counts, *guards = model.layer.groups
    guard, n_guards = (guards[0], guards[0].n_ferns) if guards else (counts, 0)
    tables, limits, trips = counts.tables.copy(), guard.thresholds.copy(), guard.tables.copy()
    state = np.array([*astuple(baseline), model.layer.bias[0]], np.int64)
    settings, flagged = (guard.shift, rate_of(model.head), counts.depth), np.zeros(len(X), bool)
    for start in range(settled, len(X), _CHUNK):
        rows = slice(start, start + _CHUNK)
        codes = encoder.encode(X[rows])
        leaves = leaves_of(codes, counts.terms, counts.signs, counts.thresholds)
        guarded = np.ascontiguousarray(codes[guard.terms[:n_guards, 0, 0]].T)
        _learn(leaves, tables, guarded, limits, trips, *settings, state, flagged[rows])
    guards = [replace(guard, thresholds=limits, tables=trips) for guard in guards]
    layer = Layer((replace(counts, tables=tables), *guards), state[-1:].astype(np.int32))
    baseline = Baseline(*state[:-1].tolist())
    return replace(model, encoder=encoder, layer=layer, baseline=baseline), flagged


def _centred(encoder: Encoder, X: NDArray[Any], settling: int) -> Encoder:
    if not (len(X) and encoder.linear):
        return encoder
    columns, shifts, offsets, _ = np.array([astuple(line) for line in encoder.linear]).T
    limits = -MAX_FLOAT_OFFSET, MAX_FLOAT_OFFSET - 1
    for left, values in zip(range(settling, 0, -1), X[:, columns].astype(float), strict=False):
        scaled = np.floor(np.ldexp(values, -shifts)).clip(-(2**30), 2**30)
        error = scaled - offsets.clip(*limits) - CENTRE
        if left <= _JUMPING:
            gain, dither = 8 if left > _STRIDING else 1, left * 37 % 64
            error = (error.clip(-CENTRE, 255 - CENTRE) * gain + dither) // 64
        offsets = np.where(np.isnan(values), offsets, (offsets.clip(*limits) + error).clip(*limits))
    moved = zip(encoder.linear, offsets.tolist(), strict=True)
    return replace(encoder, linear=tuple(replace(line, offset=int(to)) for line, to in moved))


@inlined
def _count_step(familiarity: int) -> int:
    """What one more sample adds to about 16 * log2(1 + count), in 65,536ths."""
    return (32 - (familiarity & 15)) * 45056 >> (familiarity >> 4)


@inlined
def _ask_guards(codes: Any, limits: Any, trips: Any, give_way: bool) -> int:
    """How many trip. If they give way, their limits move beyond these codes."""
    tripped = 0
    for guard in range(len(codes)):
        code = np.int64(codes[guard])
        leaf = (code > limits[guard, 0]) + 2 * (code > limits[guard, 1])
        tripped += trips[guard, leaf, 0]
        if give_way and trips[guard, leaf, 0]:
            if leaf >= 2:
                limits[guard, 1] = min(code + _GIVE, 255)
            elif code:
                limits[guard, 0] = max(code - _GIVE, 0)
            else:
                trips[guard, leaf, 0] = 0
    return tripped


@kernel
def _learn(
    leaves: Any,
    tables: Any,
    guarded: Any,
    limits: Any,
    trips: Any,
    guard_shift: int,
    rate: int,
    depth: int,
    state: Any,
    flagged: Any,
) -> None:
    pace, level, clock, due, step, dither, quiet, strays, _, bias = state
    n_ferns = len(tables)
    for row in range(len(flagged)):
        score, tripped = bias, _ask_guards(guarded[row], limits, trips, False)
        for fern in range(n_ferns):
            score += tables[fern, leaves[row, fern], 0]
        flagged[row] = score + (tripped << guard_shift) > 0
        if tripped and flagged[row] and strays < _STRAYS:
            strays += 1
        elif tripped and flagged[row]:
            _ask_guards(guarded[row], limits, trips, True)

        if flagged[row]:
            bias, quiet = bias - step, 0
        due += rate
        if due >> 32:
            due, quiet, strays = due - 2**32, min(quiet + 1, _PATIENCE + 4), max(strays - 1, 0)
            bias += step << max(quiet - _PATIENCE, 0)

        hand, before = clock >> (32 - depth), n_ferns * level >> 16
        level = min(level + _count_step(level >> 16), (UNSEEN << 16) - 1)
        clock += pace
        if clock >> 32:
            clock, level = clock - 2**32, max(level - 65536, 0)
        bias = min(max(bias + (n_ferns * level >> 16) - before, -MOST_BIAS), MOST_BIAS - 1)
        fades = hand != clock >> (32 - depth)
        for fern in range(n_ferns):
            entries, dither = tables[fern, :, 0], (dither * 25173 + 13849) % 65536
            leaf = leaves[row, fern]
            fall = _count_step(UNSEEN - entries[leaf]) + dither >> 16
            entries[leaf] = max(entries[leaf] - fall, 0)
            if fades and entries[-1 - hand] < UNSEEN:  # the C code counts leaves from the end
                entries[-1 - hand] += 1
    state[1], state[2], state[3], state[5] = level, clock, due, dither
    state[6], state[7], state[9] = quiet, strays, bias
