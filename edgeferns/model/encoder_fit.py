"""Fitting channels to training columns. A trainer then keeps those that are worth their flash."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.encoder import (
    FLOAT_SHIFTS,
    INTEGER_SHIFTS,
    MAX_FLOAT_OFFSET,
    Borders,
    CategoryMap,
    Channel,
    Encoder,
    Linear,
)
from edgeferns.model.inputs import MAX_FEATURES

_SAMPLED_ROWS = 20_000  # enough for quantiles
_TAIL = 0.005  # of the rows may saturate at each end of a linear code
_CATEGORY_ORDERS = 3
_PRIOR_ROWS = 10  # pull a rare category towards the average one


def propose_channels(
    X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any], categorical: Collection[int]
) -> Encoder:
    """Every channel that could be useful, for converted inputs X and class indices or values y.

    A number gets a linear code. Where that loses detail (heavy tails, outliers, missing values),
    it gets borders at its quantiles as well.
    """
    step = -(-len(X) // _SAMPLED_ROWS)
    channels: list[Channel] = []
    numbers = {}
    for column, sample in enumerate(np.ascontiguousarray(X[::step].T)):
        if column in categorical:
            channels += _category_maps(column, X[:, column], y, weights)
            continue
        values = np.sort(sample[np.isfinite(sample)])
        if step > 1 and len(np.unique(values)) < 255:  # a rare value may be all that matters
            values = np.sort(np.append(values, np.unique(X[:, column][np.isfinite(X[:, column])])))
        numbers[column] = values if len(values) else np.zeros(1, X.dtype)

    floats = X.dtype.kind == "f"
    ranges = {column: _bulk(values) for column, values in numbers.items()}
    shifts = _align({column: _shift(*ranges[column], floats) for column in numbers})
    gaps = np.isnan(X).any(axis=0) if floats else np.zeros(X.shape[1], bool)
    endless = np.isinf(X).any(axis=0) if floats else gaps
    for column, values in numbers.items():
        line = _linear(column, values, ranges[column], shifts[column])
        if values[0] < values[-1]:
            channels.append(line)
        if gaps[column] or endless[column] or _flattens(line, values):
            channels.append(_borders(column, values, gaps[column], endless[column]))
    return Encoder.of(channels[:MAX_FEATURES] or [Linear(0, 0, 0)])


def with_borders(channel: Borders, kept: Iterable[int]) -> Borders:
    """The channel with only the borders at these positions."""
    positions = sorted(kept)
    borders = tuple(channel.borders[position] for position in positions)
    return Borders(channel.column, borders, sum(p < channel.missing for p in positions))


def _bulk(values: NDArray[Any]) -> tuple[float, float]:
    """The range of sorted values, with each tail cut off at a quarter of the bulk's width."""
    cut = max(int(_TAIL * len(values)), int(len(values) >= 20))
    low, high = float(values[cut]), float(values[-1 - cut])
    room = (high - low) / 4 or math.inf
    return max(float(values[0]), low - room), min(float(values[-1]), high + room)


def _shift(low: float, high: float, floats: bool) -> int:
    allowed = FLOAT_SHIFTS if floats else INTEGER_SHIFTS
    needed = math.ceil(math.log2((high - low) / (255 + floats))) if high > low else 0
    if floats:
        needed = max(needed, math.frexp(max(-low, high) / (MAX_FLOAT_OFFSET // 2))[1])
    return min(max(needed, allowed[0]), allowed[-1])


def _align(shifts: dict[int, int]) -> dict[int, int]:
    """Columns of nearly the usual scale take it: their differences then keep their meaning."""
    usual = int(np.median(list(shifts.values()) or [0]))
    return {
        column: usual if usual - 2 <= shift < usual else shift for column, shift in shifts.items()
    }


def _linear(column: int, values: NDArray[Any], bulk: tuple[float, float], shift: int) -> Linear:
    low, high = (math.floor(math.ldexp(end, -shift)) for end in bulk)
    if low >= 0 and high <= 255 and low <= high - low:
        offset = 0  # columns that agree on it need no table of offsets
    else:
        reach = MAX_FLOAT_OFFSET if values.dtype.kind == "f" else 2**31
        offset = min(max((low + high) // 2 - 127, -reach), reach - 1)
    median = _codes(Linear(column, shift, offset), values[len(values) // 2 :][:1])[0]
    return Linear(column, shift, offset, int(median))


def _codes(line: Linear, values: NDArray[Any]) -> NDArray[np.uint8]:
    steps = np.floor(np.ldexp(values.astype(float), -line.shift))
    return (steps - line.offset).clip(0, 255).astype(np.uint8)


def _flattens(line: Linear, values: NDArray[Any]) -> bool:
    """Whether one code swallows many of the distinct values."""
    distinct = np.unique(values)
    crowd = int(np.bincount(_codes(line, distinct)).max())
    return crowd > max(1, len(distinct) // 25) and (crowd > 8 or len(distinct) < 32)


def _borders(column: int, values: NDArray[Any], gaps: bool, endless: bool) -> Borders:
    distinct, counts = np.unique(values, return_counts=True)
    # Ranks count a repeated value for less, so that a spike leaves borders for the rest.
    ranks = np.cumsum(np.minimum(counts, len(values) / 255))
    below = np.unique(np.searchsorted(ranks, np.linspace(0, ranks[-1], 252, endpoint=False)))
    below = np.arange(len(distinct) - 1) if len(distinct) <= 253 else below[below < len(ranks) - 1]
    lower, upper = distinct[below], distinct[below + 1]
    middles = lower.astype(float) / 2 + upper.astype(float) / 2
    middles = (middles if values.dtype.kind == "f" else np.floor(middles)).astype(values.dtype)
    borders = np.where(middles < upper, middles, lower).astype(float).tolist()
    if endless:
        borders = sorted({-math.inf, *borders, float(np.finfo(np.float32).max)})
    if gaps:  # no value exceeds this border, so it sets the missing ones apart
        return Borders(column, (*borders, math.inf), len(borders) + 1)
    return Borders(column, tuple(borders), int(np.searchsorted(borders, values[len(values) // 2])))


def _category_maps(
    column: int, values: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]
) -> list[CategoryMap]:
    """Rank the categories along the main directions in which their class mixes differ."""
    known = (values >= 0) & (values < 255)
    count = int(values[known].max()) + 1 if known.any() else 1
    indices = np.where(known, values, count).astype(np.intp)
    if y.dtype.kind == "f":  # a value is a mix of two classes: the lowest and the highest
        high = (y - y.min()) / (np.ptp(y) or 1)
        mix = np.array([np.bincount(indices, weights * w, count + 1) for w in (1 - high, high)]).T
    else:
        mix = np.zeros((count + 1, y.max() + 1))
        np.add.at(mix, (indices, y), weights)
    rows = mix.sum(axis=1, keepdims=True)
    lean = (mix - rows * mix.sum(axis=0) / mix.sum()) / (rows + _PRIOR_ROWS)
    directions = np.linalg.svd(lean * np.sqrt(rows), full_matrices=False)[2]
    maps = []
    for direction in directions[: max(1, min(_CATEGORY_ORDERS, count - 2, mix.shape[1] - 1))]:
        ranks = np.argsort(np.argsort(lean @ direction, kind="stable")).tolist()
        maps.append(CategoryMap(column, tuple(ranks[:-1]), ranks[-1]))
    return maps
