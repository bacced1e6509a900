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
        elif names_recordings(table, column, name):
            ids.append(column)
        elif (codes := _steady_codes(table, column)) is not None:
            if np.array_equal(codes, pd.factorize(labels)[0]):
                roles.leave_out(column, "the label again")
            elif _marks_recordings(codes, known_cuts, window):
                ids.append(column)
        if values is not None and values.dtype == object:
            roles.leave_out(column, roles.left_out.get(column, "text"))
        elif column in roles.features and _rises_steadily(roles.features[column]):
            roles.leave_out(column, "counter or clock")
    for column in ids:
        roles.leave_out(column, "id")
    return ids


def names_recordings(table: Columns, column: int, name: str) -> bool:
    """By its name, if it changes rarely or has as few values as sensors that take turns."""
    if not bookkeeping.names_recording(name):
        return False
    codes = columns.group_codes(table, [column])
    return bool(changes(codes).mean() < 1 / SHORTEST_RUN or codes.max() < SHORTEST_RUN)


def _steady_codes(table: Columns, column: int) -> NDArray[np.intp] | None:
    """Of a column of whole numbers or text that changes, but rarely."""
    values, is_text = table.try_numbers(column)
    if not is_text.any() and (changes(values).mean() > 1 / SHORTEST_RUN or (values % 1 != 0).any()):
        return None
    codes = columns.group_codes(table, [column])
    return codes if codes.any() else None


def _marks_recordings(codes: NDArray[np.intp], cuts: NDArray[np.bool_], window: int) -> bool:
    """Whether a column changes only between recordings, whatever it is called."""
    firsts = changes(codes)
    never_return = firsts.sum() == codes.max() + 1 > 2
    lasting = np.diff(spans_of(firsts)).min() >= window
    return bool(lasting and (never_return or cuts[firsts].all()))


def _rises_steadily(values: NDArray[Any]) -> bool:
    if len(values) < 2 * SHORTEST_RUN or not np.isfinite(values).all():
        return False
    usual = np.median(steps := np.diff(values))
    return bool(np.mean(abs(steps - usual) < usual / 2) > 0.9)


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
