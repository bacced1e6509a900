"""The unbroken stretches of a log, which no window may cross."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.data.clock import (
    RATE_TOLERANCE,
    Clock,
    Pace,
    jumps,
    rate_changes,
    unwrapped,
    usual_pace,
)
from edgeferns.errors import require

_RESTART = 16  # periods; a clock that goes back by more has started again


@dataclass(frozen=True)
class Stream:
    """The samples of a log, in time order."""

    samples: NDArray[Any]  # (rows, channels)
    channels: tuple[str, ...]
    place: Callable[[int], str]  # a row's file and line
    first_rows: NDArray[np.bool_]  # of the recordings that are known without the clock
    new_labels: NDArray[np.bool_]  # the clock may jump at these rows, and starts a recording if so
    clock: Clock | None = None


@dataclass
class Faults:
    """Stops at the first fault or, when salvaging, keeps the first of each kind as a note."""

    salvage: bool
    _found: dict[str, list[str]] = field(default_factory=dict)

    def add(self, text: str, remedy: str) -> None:
        require(self.salvage, f"{text}; --salvage {remedy}")
        self._found.setdefault(remedy, []).append(text)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{texts[0]}; --salvage {remedy} (places: {len(texts):,})"
            for remedy, texts in self._found.items()
        )


def find_recordings(stream: Stream, window: int, faults: Faults) -> tuple[NDArray[np.intp], float]:
    """The spans (first row, end) that hold a window, and the seconds between samples, or 0."""
    first_rows, period = stream.first_rows.copy(), 0.0
    usable = np.ones(len(first_rows), bool)
    if stream.clock:
        clock = replace(stream.clock, times=unwrapped(stream.clock.times))
        pace = usual_pace(np.diff(clock.times)[~first_rows[1:]], window)
        _cut_at_jumps(stream, clock, pace, first_rows, faults)
        _cut_at_rate_changes(stream, clock, pace, first_rows, faults)
        period = _mark_other_rates(stream, clock, pace, first_rows, usable, faults) * clock.unit
    missing = ~np.isfinite(stream.samples)
    gone = missing.any(axis=1)
    for row in np.flatnonzero(gone & changes(gone)).tolist():
        name = stream.channels[missing[row].argmax()]
        faults.add(f"{stream.place(row)}: {name!r} has no reading", "cuts such rows out")
    usable &= ~gone
    spans = spans_of(first_rows | changes(usable))
    spans = spans[usable[spans[:, 0]]]
    lengths = spans[:, 1] - spans[:, 0]
    any_fits = (lengths >= window).any()
    for first, end in spans[lengths < window].tolist():
        text = (
            f"{stream.place(first)}: the recording that starts here has {end - first:,} samples, "
            f"and is shorter than a window of {window:,}"
        )
        require(any_fits, text if len(spans) == 1 else f"{text}, as all others are")
        faults.add(text, "skips such recordings")
    require(any_fits, "no row has all of its readings")
    return spans[lengths >= window], period


def changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows differ from the one before. The first does."""
    return np.concatenate([[True], values[1:] != values[:-1]])


def spans_of(first_rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    firsts = np.flatnonzero(first_rows)
    return np.column_stack([firsts, np.append(firsts[1:], len(first_rows))])


def _cut_at_jumps(
    stream: Stream, clock: Clock, pace: Pace, first_rows: NDArray[np.bool_], faults: Faults
) -> None:
    times = clock.times
    for first, end in spans_of(first_rows).tolist():
        for row in sorted(first + row for row in jumps(times[first:end], pace)):
            first_rows[row], step = True, times[row] - times[row - 1]
            restarts = step < -_RESTART * pace.period or times[row] <= times[first]
            if not (restarts or stream.new_labels[row]):
                following = np.diff(times[row : min(row + 9, end)])
                lasts = len(following) > 3 and abs(np.median(following) - step) < step / 4
                fault = "has a gap of" if step > 0 else "goes back by"
                fault = "changes its rate, to a step of" if lasts else fault
                faults.add(
                    f"{stream.place(row)}: {clock.name!r} {fault} {clock.spell(abs(step))}, "
                    f"where its usual step is {clock.spell(pace.period)}",
                    "cuts the log at gaps",
                )


def _cut_at_rate_changes(
    stream: Stream, clock: Clock, pace: Pace, first_rows: NDArray[np.bool_], faults: Faults
) -> None:
    for first, end in spans_of(first_rows).tolist():
        for row, old, new in rate_changes(clock.times[first:end], pace):
            first_rows[first + row] = True
            faults.add(
                f"{stream.place(first + row)}: the rate changes, from a step in {clock.name!r} "
                f"of {clock.spell(old)} to one of {clock.spell(new)}",
                "keeps the commonest rate",
            )


def _mark_other_rates(
    stream: Stream,
    clock: Clock,
    pace: Pace,
    first_rows: NDArray[np.bool_],
    usable: NDArray[np.bool_],
    faults: Faults,
) -> float:
    """Returns the period of most samples."""
    spans = spans_of(first_rows)
    counts = np.maximum(spans[:, 1] - spans[:, 0] - 1, 1)
    periods = (clock.times[spans[:, 1] - 1] - clock.times[spans[:, 0]]) / counts
    usual = float(np.quantile(periods, 0.5, weights=counts, method="inverted_cdf"))
    allowed = RATE_TOLERANCE * usual + pace.longest / counts + pace.jitter / np.sqrt(counts)
    for index in np.flatnonzero(abs(periods - usual) > allowed):
        usable[slice(*spans[index])] = False
        faults.add(
            f"{stream.place(spans[index, 0])}: the rate differs: {clock.name!r} steps by "
            f"{clock.spell(periods[index])} from here, and by {clock.spell(usual)} elsewhere",
            "keeps the commonest rate",
        )
    return usual
