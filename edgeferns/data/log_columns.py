"""Which columns of a log are no channels: its clock, and the ids of its recordings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data import bookkeeping, columns
from edgeferns.data.clock import Clock, clock_of_numbers, clock_of_text
from edgeferns.data.recordings import changes, spans_of
from edgeferns.data.table import Columns
from edgeferns.errors import require

SHORTEST_RUN = 8  # rows, on average, of a column that tells recordings apart


def sort_out(
    table: Columns, roles: columns.Roles, labels: NDArray[np.intp], window: int
) -> list[int]:
    """Leave out what is no channel, and return the columns that tell recordings apart."""
    ids, known_cuts = [], changes(labels) | changes(table.file_of_rows())
    for column in sorted({*roles.features, *roles.left_out} - {*roles.groups}):
        values, name = roles.features.get(column), table.names[column]
        if roles.left_out.get(column) == "dropped" or column in roles.kept:
            require(values is None or values.dtype != object, f"{name!r} holds text, not readings")
        elif bookkeeping.names_time(name) or roles.left_out.get(column) == "timestamp":
            roles.leave_out(column, "timestamp")
        elif names_recordings(table, column, name, labels) or _marks_recordings(
            table, column, known_cuts, window
        ):
            ids.append(column)
        elif values is not None and values.dtype == object:
            roles.leave_out(column, "text")
        elif values is not None and _rises_steadily(values):
            roles.leave_out(column, "counter or clock")
    for column in ids:
        roles.leave_out(column, "id")
    return ids


def names_recordings(table: Columns, column: int, name: str, labels: NDArray[np.intp]) -> bool:
    if not bookkeeping.names_recording(name):
        return False
    codes = columns.group_codes(table, [column])
    interleaved = codes.max() < SHORTEST_RUN and not bookkeeping.names_label(name)
    repeats_labels = labels.any() and np.array_equal(codes, pd.factorize(labels)[0])
    slow = changes(codes).mean() < 1 / SHORTEST_RUN
    return bool(slow or interleaved) and not (
        repeats_labels and changes(codes).sum() > codes.max() + 1
    )


def _marks_recordings(table: Columns, column: int, cuts: NDArray[np.bool_], window: int) -> bool:
    """Whether whole numbers or text change only between recordings, whatever they are called."""
    values, is_text = table.try_numbers(column)
    if not is_text.any() and (changes(values).mean() > 1 / window or (values % 1 != 0).any()):
        return False
    codes = columns.group_codes(table, [column])
    firsts = changes(codes)
    never_return = firsts.sum() == codes.max() + 1 > 2
    lasting = np.diff(spans_of(firsts)).min() >= window
    return bool(codes.any() and lasting and (never_return or cuts[firsts].all()))


def _rises_steadily(values: NDArray[Any]) -> bool:
    steps = np.diff(values)
    return len(steps) > 16 and bool(
        np.mean(abs(steps - (usual := np.median(steps))) < usual / 2) > 0.9
    )


def is_clock(table: Columns, column: int) -> bool:
    if column in table.irregular and bookkeeping.holds_timestamps(table.spelled(column)):
        return True
    name = "" if column in table.unnamed else table.names[column]
    values, is_text = table.try_numbers(column)
    reason = None if is_text.any() else bookkeeping.why_not_numbers(name, values)
    counts = reason in (*bookkeeping.CLOCKS, "row number")
    return counts or bookkeeping.names_time(name) or _rises_steadily(values)


def best_clock(
    table: Columns,
    candidates: Sequence[int],
    order: NDArray[np.intp],
    within: NDArray[np.bool_],
    window: int,
) -> Clock | None:
    """Time before a mere count of rows, and then the clock that ticks most often."""
    ranked = []
    for column in candidates:
        name = table.names[column]
        if column in table.irregular and bookkeeping.holds_timestamps(table.spelled(column)):
            clock = clock_of_text(name, table.spelled(column))
        elif np.isfinite(values := table.try_numbers(column)[0]).any():
            clock = clock_of_numbers(name, values)
        else:
            continue
        known = np.flatnonzero(np.isfinite(clock.times))
        if len(known) > 0.9 * len(table):
            clock = replace(clock, times=np.interp(range(len(table)), known, clock.times[known]))
            steps = np.diff(clock.times[order])[within]
            if (ticks := np.count_nonzero(steps)) > len(steps) / window:
                counts_rows = not clock.unit and np.median(abs(steps)) == 1
                ranked.append(((not counts_rows, ticks), clock))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None
