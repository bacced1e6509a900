"""ExtraFerns' parallel threshold optimization: Algorithm 1 of Kumazawa et al. (2021).

The objective is the sum over non-empty leaves of floor(2**16 * S / N), where a leaf has N rows
and S is the sum of its squared class counts. The firmware and `purity_core` use the same one.

Moving a threshold by one moves only the rows with that code, and moving a row changes S and N in
constant time. So a candidate costs what it moves, and not a pass over all rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.lanes import inlined, kernel, uncounted
from edgeferns.train.extra.tally import (
    across,
    add,
    count_rows,
    empty_tally,
    is_wide,
    put,
    rows_and_squares,
)

MAX_ROWS = 2**30  # so that a count fits 32 bits, and a double's guess at a purity is near enough


def optimize_thresholds(
    codes: NDArray[np.uint8],
    y: NDArray[Any],
    thresholds: NDArray[Any],
    n_classes: int,
    search_range: int = 8,
    n_updates: int = 30,
) -> NDArray[np.int64]:
    """The thresholds after `n_updates`, for a fern that asks codes[d, row] > thresholds[d]."""
    labels, start = np.ascontiguousarray(y, np.uint16), np.array(thresholds, np.int64)
    tally = empty_tally(len(labels), len(start), n_classes)
    reach = np.full(len(start), search_range)
    return search(tally, np.ascontiguousarray(codes), labels, start, reach, n_updates)


@kernel
def search(tally: Any, codes: Any, y: Any, start: Any, reach: Any, n_updates: int) -> Any:
    """Return the last update's thresholds, and leave their counts in the tally.

    `reach` is each node's search range.
    """
    count_rows(tally, codes, y, start)
    if n_updates == 0 or not reach.any():
        return start
    order, bounds = _sort(codes)
    short, long = np.empty((2, 2 * len(y)), np.uint32), np.empty((2, 2 * len(y)), np.int64)
    journal = short[0], short[1], long[0], long[1]
    history = np.empty((n_updates + 1, len(start)), np.int64)
    history[0] = start
    room = len(tally.leaves) if len(tally.leaves) < 1 << len(start) else 2**62

    for update in range(1, n_updates + 1):
        now, then = history[update - 1], history[update]
        for level in range(len(start)):
            low, high = max(now[level] - reach[level], 0), min(now[level] + reach[level], 255)
            if tally.used[0] + bounds[level, high + 1] - bounds[level, low + 1] > room:
                count_rows(tally, codes, y, now)  # frees the slots that trials left empty
            span = now[level], low, high
            then[level] = _best(tally, order[level], bounds[level], level, span, journal)

        # Once a tuple repeats, the updates run in a cycle, whose last stop is known.
        seen = 0
        while not np.array_equal(history[seen], then):
            seen += 1
        if seen < update:
            then = history[seen + (n_updates - seen) % (update - seen)]
        for level in range(len(start)):
            low, high = min(now[level], then[level]), max(now[level], then[level])
            rows = order[level, bounds[level, low + 1] : bounds[level, high + 1]]
            if tally.used[0] + len(rows) > room:
                count_rows(tally, codes, y, then)
                break
            _commit(tally, rows, level)
        if seen < update:
            break
    return then


@uncounted
def _best(tally: Any, order: Any, bounds: Any, level: int, span: Any, journal: Any) -> int:
    """One node's best threshold in its span, with the others held. The lowest wins a tie."""
    (now, low, high), gains = span, journal[2]
    best, most, first = now, 0, np.int64(bounds[now + 1])
    for step, end in ((1, high), (-1, low)):
        last = np.int64(bounds[end + 1])
        _try(tally, order[min(first, last) : max(first, last)], step, level, journal)
        gain = moved = 0
        for threshold in range(now + step, end + step, step):
            reached = step * (bounds[threshold + 1] - first)
            for entry in range(2 * moved, 2 * reached):
                gain += gains[np.uint64(entry)]
            moved = reached
            if gain > most or (gain == most and step < 0):
                best, most = threshold, gain
    return best


@uncounted
def _try(tally: Any, rows: Any, direction: int, level: int, journal: Any) -> None:
    """Move rows across one node in turn, and back.

    The journal's third array then has two gains for each row: for leaving, and for arriving.
    Working in stages lets the look-ups overlap, and puts the divisions into vectors.
    """
    cells, counts, moments, squares = journal
    first = 0 if direction > 0 else len(rows) - 1
    for row in range(len(rows)):
        cells[2 * row] = cell = np.uint64(tally.cells[rows[np.uint64(first + direction * row)]])
        cells[2 * row + 1] = across(tally, cell, level)
    for row in range(len(rows)):
        out, into = np.uint64(2 * row), np.uint64(2 * row + 1)
        counts[out], moments[out], left = add(tally, cells[out], -1)
        counts[into], moments[into], met = add(tally, cells[into], 1)
        if is_wide(tally):
            squares[out], squares[into] = left, met
    for back in range(2 * len(rows)):
        at = np.uint64(2 * len(rows) - 1 - back)
        put(tally, cells[at], counts[at], moments[at], squares[at])
    for entry in range(2 * len(rows)):
        step = (entry & 1) * 2 - 1
        size, before = rows_and_squares(tally, moments[entry], squares[entry])
        old, new = max(size, 1), max(size + step, 1)
        inverse = 65536 / (float(old) * float(new))  # one division serves both
        after = _purity(new, before + 2 * step * counts[entry] + 1, inverse * old)
        moments[entry] = after - _purity(old, before, inverse * new)


@inlined
def _purity(rows: int, squares: int, factor: float) -> int:
    """floor(2**16 * S / N), given about 2**16 / N. The remainder is right even if terms wrap."""
    guess = int(squares * factor)
    remainder = np.int64((np.uint64(squares) << np.uint64(16)) - np.uint64(guess) * np.uint64(rows))
    return guess + int(remainder >= rows) - int(remainder < 0)


@uncounted
def _commit(tally: Any, rows: Any, level: int) -> None:
    for row in rows:
        source = np.uint64(tally.cells[row])
        tally.cells[row] = target = across(tally, source, level)
        add(tally, source, -1)
        add(tally, target, 1)


@kernel
def _sort(codes: Any) -> tuple[Any, Any]:
    """For each node, the rows in the order of their codes, and where each code's rows start.

    Rows with code 0, which are most of an image's, answer no to every threshold and are left out.
    """
    order, bounds = np.empty(codes.shape, np.uint32), np.zeros((len(codes), 257), np.uint32)
    movable, ends = np.empty(codes.shape[1], np.uint32), np.empty(256, np.uint32)
    for level in range(len(codes)):
        column, out, count = codes[level], order[level], np.uint64(0)
        for row in range(len(column)):
            movable[count] = row
            count += np.uint64(column[row] != 0)
        ends[:] = 0
        for at in range(count):
            ends[column[movable[at]]] += 1
        bounds[level, 1:] = np.cumsum(ends)
        ends[:] = bounds[level, :256]
        for at in range(count):
            code = column[movable[at]]
            out[ends[code]] = movable[at]
            ends[code] += 1
    return order, bounds
