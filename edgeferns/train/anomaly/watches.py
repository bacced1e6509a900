"""Each feature's code for the ferns, and the guard that flags values far outside its range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import CategoryMap, Encoder, Group, Linear
from edgeferns.model.baseline import CENTRE
from edgeferns.model.encoder import FLOAT_SHIFTS, INTEGER_SHIFTS, MAX_FLOAT_OFFSET, Channel
from edgeferns.train.task import Task

TAIL = 0.005  # of the rows lie beyond each end of the bulk
_LEAST_MARGIN = 0.25  # of the way from a feature's mean to its extreme
_WILD = 2  # a feature that needs a wider margin than this does not widen the others'
_GUARDS_SHARE = 0.25  # of the false alarms
_FAR = 255  # the code of what training never saw
_GUARD_TABLE = ((1,), (0,), (1,), (1,))  # only "above the low limit and not the high one" is quiet


@dataclass(frozen=True)
class Watch:
    channel: Channel
    guarded: Channel | None = None  # the same one, or a coarser one that reaches the limits
    low: int = 0  # a code up to this trips the guard,
    high: int = _FAR - 1  # and so does one above this


def watch_columns(
    task: Task, columns: Sequence[int], blocks: NDArray[np.intp], false_alarms: float
) -> tuple[list[Watch], NDArray[np.bool_]]:
    """The watches, and the rows that would trip a guard if their block had been held out.

    The guards' margin is the least at which those rows are few.
    """
    allowed = _GUARDS_SHARE * false_alarms
    own, worst, endless = {}, np.zeros(len(blocks)), np.zeros(len(blocks), bool)
    for column in set(columns) - task.categorical:
        excess = _excess(task.X[:, column].astype(float), blocks)
        endless |= np.isinf(excess)
        excess[np.isinf(excess)] = 0
        own[column] = np.quantile(excess, 1 - allowed, method="higher")
        worst = np.maximum(worst, np.where(excess > own[column], excess, excess.clip(max=_WILD)))
    common = np.clip(np.quantile(worst, 1 - allowed, method="higher"), _LEAST_MARGIN, _WILD)
    caution = 1 + max(-math.log(allowed * len(blocks)), 0)  # too few rows show too little
    # Where features are often constant but for one block, the wholly constant ones may be too.
    steady = endless.mean() <= allowed
    watches = [
        _number(column, task.X[:, column], caution * max(common, own[column]), steady)
        if column in own
        else _category(column, task.X[:, column])
        for column in columns
    ]
    return watches, (worst > caution * common) | (endless & steady)


def encoder_of(watches: Sequence[Watch]) -> Encoder:
    coarse = [watch.guarded for watch in watches if watch.guarded not in (None, watch.channel)]
    return Encoder.of(filter(None, [*(watch.channel for watch in watches), *coarse]))


def guards_of(watches: Sequence[Watch], encoder: Encoder, shift: int) -> tuple[Group, ...]:
    """One fern for each guard, which adds 2**shift when it trips. No group if there is none."""
    codes = {channel: code for code, channel in enumerate(encoder.channels)}
    guards = [(codes[watch.guarded], watch.low, watch.high) for watch in watches if watch.guarded]
    if not guards:
        return ()
    terms = np.array([[[code], [code]] for code, *_ in guards])
    limits, tables = np.array(guards)[:, 1:], np.tile(_GUARD_TABLE, (len(guards), 1, 1))
    return (Group(terms, np.ones_like(terms), limits, tables, 1, shift),)


def _excess(values: NDArray[np.float64], blocks: NDArray[np.intp]) -> NDArray[np.float64]:
    """How far each value lies outside the other blocks' range, in units of `_reaches`."""
    excess, known = np.zeros(len(values)), np.isfinite(values)
    if not known.any():
        return excess
    for block in blocks[known][[values[known].argmin(), values[known].argmax()]]:
        own, others = known & (blocks == block), values[known & (blocks != block)]
        if len(others):
            beyond = np.array([others.min() - values[own], values[own] - others.max()])
            with np.errstate(all="ignore"):
                relative = beyond / _reaches(others)[:, None]
            excess[own] = np.where(beyond > 0, relative, 0).max(axis=0)
    return excess


def _reaches(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """From the mean to the least value and to the greatest, but a quarter of the range at least."""
    width = np.ptp(values)
    return np.abs(values.mean() - [values.min(), values.max()]).clip(width / 4, width)


def _number(column: int, given: NDArray[Any], margin: float, steady: bool) -> Watch:
    floats, values = given.dtype.kind == "f", given[np.isfinite(given)].astype(float)
    if not len(values):
        return Watch(Linear(column, 0, 0))
    least, most = float(values.min()), float(values.max())
    bulk = np.quantile(values, (TAIL, 1 - TAIL), method="nearest")
    bulk = bulk if bulk[0] < bulk[1] else np.array([least, most])
    mean = float(values.clip(*bulk).mean())
    below, above = margin * (_reaches(values) if least < most else np.full(2, abs(mean) or 1))
    limits = least - below - (not floats), most + above + (not floats)

    def line(low: float, high: float, least_shift: int = FLOAT_SHIFTS[0]) -> Linear:
        shifts = FLOAT_SHIFTS if floats else INTEGER_SHIFTS
        unit = max(max(high - mean, mean - low) / (CENTRE - 3), 2.0 ** shifts[0])
        unit = max(unit, 2 * abs(mean) / MAX_FLOAT_OFFSET)
        shift = min(max(math.ceil(math.log2(unit)), least_shift), shifts[-1])
        offset = math.floor(math.ldexp(mean, -shift)) - CENTRE
        offset = min(max(offset, -MAX_FLOAT_OFFSET), MAX_FLOAT_OFFSET - 1)
        return Linear(column, shift, offset, _FAR)

    fine, coarse = line(*bulk), line(*limits)
    if coarse.shift <= fine.shift + 1 or least == most:  # one code serves both, with room to give
        fine = coarse = line(*limits, least_shift=fine.shift + (floats or fine.shift > 0))
    if np.isnan(given).any():
        fine, coarse = replace(fine, missing=0), replace(coarse, missing=CENTRE)
    low, high = (math.floor(math.ldexp(end, -coarse.shift)) - coarse.offset for end in limits)
    possible = np.finfo(given.dtype) if floats else np.iinfo(given.dtype)
    reachable = float(possible.min) < limits[0] or limits[1] < float(possible.max)
    fits = low > 0 and high < _FAR and not np.isinf(given).any()
    if not (fits and reachable and (steady or least < most)):
        return Watch(fine)
    return Watch(fine, coarse, low - 1, high)


def _category(column: int, given: NDArray[Any]) -> Watch:
    """Codes rise with rarity. An unknown category trips the guard, unless new ones are likely."""
    known = (given >= 0) & (given < _FAR - 1)
    size = int(given[known].max(initial=0)) + 1
    counts = np.bincount(np.where(known, given, size).astype(np.intp), minlength=size + 1)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    codes = np.where(counts, 1 + ranks * (_FAR - 2) // np.count_nonzero(counts), _FAR).tolist()
    channel = CategoryMap(column, tuple(codes[:-1]), codes[-1])
    return Watch(channel, None if 1 in counts else channel)
