"""The window features' arithmetic. firmware/ferns_window.h does the same, step by step."""

from enum import IntEnum
from typing import Any

import numpy as np

from edgeferns.model.lanes import kernel

TOP_LEVEL = 2**15 - 1
OCTAVE = 256  # a doubling, in the features that are logarithms


class Statistic(IntEnum):
    MEAN = 0
    MINIMUM = 1
    MAXIMUM = 2
    STEP = 3
    DEVIATION = 4
    CROSSINGS = 5
    TREND = 6
    CORRELATION = 7
    BAND = 8


@kernel
def compute_features(X: Any, scales: Any, features: Any, log_size: int, out: Any) -> None:
    """X is (windows, time, channels). `scales` and `features` hold their fields, a row each."""
    lines = np.empty((len(scales), X.shape[1]), np.int32)
    summaries = np.empty((len(scales), Statistic.STEP + 1), np.int64)
    gains = np.empty(len(scales), np.int64)
    spectrum = np.empty(1 << log_size, np.int32)
    sine_of, places = sines(log_size), _bit_reversal(log_size)
    for row in range(len(X)):
        for index in range(len(scales)):
            read_levels(
                X[row, :, scales[index, 0]], scales[index, 1], scales[index, 2], lines[index]
            )
            gains[index] = _summarize_and_centre(lines[index], summaries[index])
        transformed = -1
        for index in range(len(features)):
            scale, statistic, first, last = features[index]
            line, gain = lines[scale], 2 * OCTAVE * gains[scale]
            if statistic == Statistic.BAND:
                if transformed != scale:
                    _taper(line, log_size, places, spectrum)
                    _hartley(spectrum, sine_of)
                    transformed = scale
                out[row, index] = _logarithm(_power(spectrum, first, last)) - gain
            elif statistic == Statistic.CORRELATION:
                out[row, index] = _correlate(line, lines[first], last, log_size)
            elif statistic == Statistic.TREND:
                out[row, index] = 4 * _trend(line, log_size) >> log_size + gains[scale]
            elif statistic == Statistic.CROSSINGS:
                out[row, index] = _crossings(line)
            elif statistic == Statistic.DEVIATION:
                out[row, index] = _logarithm(_dot(line, line, log_size)) - gain
            else:
                out[row, index] = summaries[scale, statistic]


@kernel
def read_levels(values: Any, shift: int, offset: int, line: Any) -> None:
    """A NaN repeats the level before it, or is 0 at the start."""
    up = 0 if isinstance(values[0], np.float32) else max(-shift, 0)
    factor, limit, level = 2.0 ** -(shift + up), TOP_LEVEL >> up, 0
    for time in range(len(line)):
        x = np.float64(values[time])
        if x == x:
            level = int(min(max(np.floor(x * factor) - offset, -limit), limit)) << up
        line[time] = level


@kernel
def _summarize_and_centre(line: Any, summary: Any) -> int:
    """Fill in the statistics up to STEP, and scale the line to 14 bits. Returns the gain."""
    total, steps, low, high = line[0] + 0, 0, line[0], line[0]
    for time in range(1, len(line)):
        total += line[time]
        steps += abs(line[time] - line[time - 1])
        low, high = min(low, line[time]), max(high, line[time])
    mean, gain = total // len(line), 0
    while (high - low | 1) << gain < 2**15:
        gain += 1
    for time in range(len(line)):
        line[time] = (line[time] - mean) << gain >> 2
    summary[0], summary[1], summary[2], summary[3] = mean, low, high, _logarithm(steps)
    return gain


@kernel
def _logarithm(value: int) -> int:
    if value == 0:
        return 0
    exponent = 0
    while value >> exponent > 1:
        exponent += 1
    return OCTAVE * (exponent - 1) + (OCTAVE * value >> exponent)


@kernel
def _dot(a: Any, b: Any, log_size: int) -> int:
    total = 0
    for time in range(len(a)):
        total += a[time] * b[time] >> log_size
    return total


@kernel
def _correlate(a: Any, b: Any, lag: int, log_size: int) -> int:
    spreads = int(np.sqrt(_dot(a, a, log_size))) * int(np.sqrt(_dot(b, b, log_size)))
    shared = _dot(a[: len(a) - lag], b[lag:], log_size)
    return np.sign(shared) * (8 * abs(shared) // ((spreads >> 7) + 1))


@kernel
def _trend(line: Any, log_size: int) -> int:
    total = 0
    for time in range(len(line)):
        total += line[time] * (2 * time + 1 - len(line)) >> log_size
    return total


@kernel
def _crossings(line: Any) -> int:
    count = 0
    for time in range(1, len(line)):
        count += (line[time] < 0) != (line[time - 1] < 0)
    return count


@kernel
def sines(log_size: int) -> Any:
    """The sine of each multiple of a full turn over the size, up to a right angle."""
    angle = np.arange((1 << log_size) // 4 + 1) << (16 - log_size)
    square = angle * angle >> 14
    return angle * (51456 - (square * (21041 - (square * 2353 >> 14)) >> 14)) >> 15


@kernel
def _bit_reversal(log_size: int) -> Any:
    places = np.zeros(1 << log_size, np.int64)
    for time in range(len(places)):
        places[time] = places[time >> 1] >> 1 | (time & 1) << log_size >> 1
    return places


@kernel
def _taper(line: Any, log_size: int, places: Any, out: Any) -> None:
    out[:] = 0
    for time in range(len(line)):
        weight = time * (len(line) - time) << 8 >> log_size
        out[places[time]] = line[time] * (weight << 8 >> log_size) >> 14


@kernel
def _hartley(values: Any, sine_of: Any) -> None:
    size, half = len(values), 1
    while half < size:
        stride = size // (2 * half)
        for k in range(1, half // 2):
            sine, cosine = sine_of[k * stride], sine_of[size // 4 - k * stride]
            for block in range(half, size, 2 * half):
                a, b = values[block + k], values[block + half - k]
                values[block + k] = a * cosine + b * sine >> 14
                values[block + half - k] = a * sine - b * cosine >> 14
        for block in range(0, size, 2 * half):
            for at in range(block, block + half):
                a, b = values[at], values[at + half]
                values[at], values[at + half] = a + b >> 1, a - b >> 1
        half *= 2


@kernel
def _power(spectrum: Any, first: int, last: int) -> int:
    total = 0
    for k in range(first, last + 1):
        total += spectrum[k] * spectrum[k] + spectrum[-k] * spectrum[-k]
    return total
