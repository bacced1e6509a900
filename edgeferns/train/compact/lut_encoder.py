"""Encoders for logic, where a node costs by the bits that it reads."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Borders, Encoder, Linear
from edgeferns.model.encoder import FLOAT_SHIFTS, INTEGER_SHIFTS
from edgeferns.model.logic.fixed_point import Field, integer_fields
from edgeferns.train.task import Task

_SAMPLED_ROWS = 20_000


def with_ranges(task: Task) -> Task:
    """Note each column's range, so that the core's input is no wider than the data."""
    columns = (column[np.isfinite(column)] for column in task.X.T)
    ranges = tuple((c.min().item(), c.max().item()) if len(c) else (0, 0) for c in columns)
    return replace(task, inputs=replace(task.inputs, ranges=ranges))


def coarse_encoder(task: Task, proposed: Encoder, resolution: int) -> Encoder:
    """The proposed channels with about 2**resolution steps each, all at round numbers."""
    floats = task.inputs.dtype == "float32"
    if floats:
        lines = [_coarse(line, _float_field(task, line), resolution) for line in proposed.linear]
    else:
        fields = integer_fields(task.inputs, proposed.channels)
        plain = [] if proposed.channels else [Linear(c, 0, 0) for c in range(len(fields))]
        lines = [_coarse(c, fields[c.column], resolution) for c in (*proposed.linear, *plain)]
    top = (FLOAT_SHIFTS if floats else INTEGER_SHIFTS)[-1]
    lines = [replace(line, shift=min(line.shift, top)) for line in lines]
    rows = task.X[:: -(-len(task.X) // _SAMPLED_ROWS)]
    borders = [
        _rounded(channel, rows[:, channel.column], resolution) for channel in proposed.borders
    ]
    return Encoder(tuple(lines), tuple(borders), proposed.categories)


def _float_field(task: Task, line: Linear) -> Field:
    """The field that holds the training values within the line's reach."""
    ends = (math.floor(math.ldexp(x, -line.shift)) for x in task.inputs.ranges[line.column])
    low, high = (min(max(end, line.offset), line.offset + 255) for end in ends)
    return Field.holding(low, high, line.shift)


def _coarse(line: Linear, field: Field, resolution: int) -> Linear:
    """If the field has room for little beyond the line, the code is the field's top bits."""
    dropped = line.shift - field.shift
    bits = field.bits - dropped
    # A line that lies off the field's round numbers spans up to nine of its bits.
    coarser = max(min(bits, 9) - resolution, 0) if resolution < 8 else 0
    whole = bits - coarser <= min(resolution + 2, 8)
    offset = field.low >> dropped + coarser if whole else line.offset >> coarser
    missing = min(max((line.missing + line.offset >> coarser) - offset, 0), 255)
    return Linear(line.column, line.shift + coarser, offset, missing)


def _rounded(channel: Borders, column: NDArray[Any], resolution: int) -> Borders:
    """Move each border past a few rows, to where the fewest bits of a value decide it."""
    values = np.sort(column[np.isfinite(column)])
    slack = len(values) >> resolution + 1
    usual = float(np.median(np.abs(values[values != 0].astype(float)))) if values.any() else 1
    moved = []
    for border in channel.borders:
        rank = int(np.searchsorted(values, border, side="right"))
        if 0 < rank < len(values):
            low, below, above, high = values.take(
                [rank - 1 - slack, rank - 1, rank, rank + slack], mode="clip"
            ).tolist()
            # A border that followed an outlier would widen the whole field.
            low, high = max(low, -4 * abs(above) - usual), min(high, 4 * abs(below) + usual)
            least = values.dtype.type(_roundest(low, high))
            border = float(np.nextafter(least, -np.inf) if least.dtype.kind == "f" else least - 1)
        moved.append(border)
    below_missing = moved[channel.missing - 1] if 0 < channel.missing <= len(moved) else -math.inf
    borders = sorted(set(moved))
    missing = sum(border <= below_missing for border in borders) if channel.missing else 0
    return Borders(channel.column, tuple(borders), missing)


def _roundest(low: float, high: float) -> float:
    """The multiple of the largest power of two that lies above `low`, up to `high`."""
    step = 2.0 ** math.frexp(max(-low, high))[1]
    while high // step * step <= low:
        step /= 2
    return high // step * step
