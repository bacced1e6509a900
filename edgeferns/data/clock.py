"""A log's timestamps: where they jump, start again or change their rate, beyond ordinary jitter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.bookkeeping import epoch_unit, words

RATE_TOLERANCE = 0.05  # a sensor's own oscillator is off by a few percent

_UNITS = {
    1e-9: r"ns|nsec|nanos(econds)?",
    1e-6: r"[uµμ]s|usec|micros(econds)?",
    1e-3: r"ms|msec|millis(econds)?",
    1.0: r"s|secs?|seconds",
}
_TIME_OF_DAY = r"(?:(\d+):)?(\d+):(\d\d)(?:[.,:](\d+))?"
_WRAPS = (2**8, 2**10, 2**16, 2**32, 60 * 60, 12 * 3600, 24 * 3600)
_NEIGHBOURS = 8  # samples on either side, against which a late one is judged
_LONGEST_STALL = 512  # samples within which the following ones make up for it


@dataclass(frozen=True)
class Clock:
    name: str
    times: NDArray[np.float64]
    unit: float  # in seconds; 0 if unknown

    def spell(self, duration: float) -> str:
        if not self.unit:
            return f"{duration:.4g}"
        seconds = duration * self.unit
        return f"{seconds:.4g} s" if abs(seconds) >= 1 else f"{seconds * 1000:.4g} ms"


def clock_of_numbers(name: str, values: NDArray[Any]) -> Clock:
    known = values[np.isfinite(values)]
    named = (u for u, spelling in _UNITS.items() if re.search(rf"\b({spelling})\b", words(name)))
    unit = next(named, 0) or epoch_unit(known)
    if not unit and (known % 1 != 0).any() and np.median(abs(np.diff(known))) < 1:
        unit = 1.0
    # Counted from the first, so that a double still holds nanoseconds.
    return Clock(name, (values - known[0]).astype(float), unit)


def clock_of_text(name: str, cells: pd.Series) -> Clock:
    """Dates other than ISO's are ambiguous, and a log needs only their time of day."""
    if re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?[ Z+-]?(?![:,\d.])", cells.iloc[0]):
        moments = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        return Clock(name, (moments - moments.iloc[0]).dt.total_seconds().to_numpy(), 1.0)
    parts = cells.str.extract(_TIME_OF_DAY)
    parts[3] = "0." + parts[3]
    hours, minutes, seconds, fraction = parts.astype(float).to_numpy().T
    times = 3600 * np.nan_to_num(hours) + 60 * minutes + seconds + np.nan_to_num(fraction)
    in_minutes = np.isnan(hours).all() and np.isnan(fraction).all()  # 12:30, unlike 12:30.5
    return Clock(name, times * (60 if in_minutes else 1), 1.0)


@dataclass(frozen=True)
class Pace:
    period: float  # between samples
    longest: float  # the longest step that this clock takes in the ordinary way
    jitter: float  # how much a step may differ from the one before


def usual_pace(steps: NDArray[np.float64], window: int) -> Pace:
    """Samples may share a coarse clock's tick, or arrive in bursts of under half a window."""
    forward = steps[steps > 0]
    longest, usual = _upper_fence(forward), np.median(forward)
    long = forward[forward > longest]
    in_bursts = len(long) > 2 * len(steps) / window and forward.mean() > 2 * usual
    rounded = len(long) > max(0.02 * len(steps), _NEIGHBOURS) and usual == 1 == long.max() - 1
    if in_bursts or rounded:
        longest = _upper_fence(long)
    ordinary = steps[abs(steps) <= longest]
    wobble = abs(np.diff(ordinary, prepend=ordinary[0]))[ordinary > 0]
    return Pace(float(ordinary.mean()), longest, float(np.quantile(wobble, 0.98, method="lower")))


def unwrapped(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The times of a clock that overflows, or passes midnight, as if it ran on."""
    steps = np.diff(times)
    longest = _upper_fence(steps[steps > 0])
    carried = np.zeros(len(times))
    for wrap in _WRAPS:
        if longest < wrap / 8:
            carried[1:] += wrap * ((steps + wrap > 0) & (steps + wrap <= longest))
    return times + np.cumsum(carried)


def jumps(times: NDArray[np.float64], pace: Pace) -> Iterator[int]:
    """The rows of one recording whose time is far from that of the row before."""
    steps = np.diff(times)
    yield from (np.flatnonzero(steps < -pace.longest) + 1).tolist()
    for row in (np.flatnonzero(steps > pace.longest) + 1).tolist():
        step = steps[row - 1]
        catching_up = int(min(2 * step / pace.period, _LONGEST_STALL))
        around = steps[max(row - 1 - _NEIGHBOURS, 0) : row + _NEIGHBOURS + catching_up]
        lost = (around[around >= -pace.longest] - pace.period).sum()
        if lost > max(0.6 * pace.period, 0.3 * step):  # else the sample was only late
            yield row


def rate_changes(times: NDArray[np.float64], pace: Pace) -> Iterator[tuple[int, float, float]]:
    """Each row of an unbroken recording at which the period changes, from what, and to what."""
    unrest = pace.jitter / pace.period
    block = int(max(16, 4 * unrest, min(48 * unrest, len(times) / 8)))
    periods = np.diff(times[::block]) / block
    if len(periods) < 3:
        return
    # A block's period is as uncertain as its samples stray from the line between its ends.
    blocks = times[: len(periods) * block].reshape(-1, block)
    strays = abs(blocks - blocks[:, :1] - periods[:, None] * np.arange(block)).max(axis=1)
    noise = 4 * float(np.median(strays)) / block
    current, index, periods = float(np.median(periods[:3])), 1, periods.tolist()
    while index + 1 < len(periods):
        low, high = sorted(periods[index : index + 2])
        if max(low - current, current - high) > RATE_TOLERANCE * current + noise:
            new = float(periods[index + 1])
            # Against a rate halfway between the two, the clock's lead turns at the change.
            near = times[(index - 1) * block : (index + 2) * block]
            lead = (near - np.arange(len(near)) * (current + new) / 2) * np.sign(new - current)
            yield (index - 1) * block + int(lead.argmin()) + 1, current, new
            current, index = new, index + 1
        index += 1


def _upper_fence(steps: NDArray[np.float64]) -> float:
    middle, high = np.quantile(steps, [0.5, 0.9], method="lower")
    return float(max(1.5 * high, high + 4 * (high - middle)))
