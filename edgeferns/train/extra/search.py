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
from edgeferns.train.extra.tally import across, add, count_rows, empty_tally, put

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
    journal = np.empty((4, 2 * len(y)), np.int64)
    history = np.empty((n_updates + 1, len(start)), np.int64)
    history[0] = start
    room = len(tally.leaves) if len(tally.leaves) < 1 << len(start) else 2**62

    for update in range(1, n_updates + 1):
        now, then = history[update - 1], history[update]
        for level in range(len(start)):
            low, high = max(now[level] - reach[level], 0), min(now[level] + reach[level], 255)
            if tally.used[0] + bounds[level, high + 1] - bounds[level, low + 1] > room:
                count_rows(tally, codes, y, now)  # frees the slots that trials left empty
            then[level], most = now[level], 0
            for step, end in ((1, high), (-1, low)):
                gain = noted = 0
                for threshold in range(now[level] + step, end + step, step):
                    code = threshold + (step < 0)
                    rows = order[level, bounds[level, code] : bounds[level, code + 1]]
                    gain += _try(tally, rows, level, journal, noted)
                    noted += 2 * len(rows)
                    if gain > most or (gain == most and step < 0):  # the lowest wins a tie
                        then[level], most = threshold, gain
                _undo(tally, journal, noted)

        # Once a tuple repeats, the updates run in a cycle, whose last stop is known.
        first = 0
        while not np.array_equal(history[first], then):
            first += 1
        if first < update:
            then = history[first + (n_updates - first) % (update - first)]
        for level in range(len(start)):
            low, high = min(now[level], then[level]), max(now[level], then[level])
            rows = order[level, bounds[level, low + 1] : bounds[level, high + 1]]
            if tally.used[0] + len(rows) > room:
                count_rows(tally, codes, y, then)
                break
            _commit(tally, rows, level)
        if first < update:
            break
    return then


@uncounted
def _try(tally: Any, rows: Any, level: int, journal: Any, noted: int) -> int:
    """Move rows across one node, and return the objective's gain.

    Each row adds two entries to the journal: a cell, with its count, N and S as they were.
    Working in stages lets the look-ups overlap, and puts the divisions into vectors.
    """
    cells, counts = journal[0, noted:], journal[1, noted:]
    sizes, squares = journal[2, noted:], journal[3, noted:]
    for row in range(len(rows)):
        cells[2 * row] = cell = np.uint64(tally.cells[rows[row]])
        cells[2 * row + 1] = across(tally, cell, level)
    for row in range(len(rows)):
        at = np.uint64(2 * row)
        counts[at], sizes[at], squares[at] = add(tally, np.uint64(cells[at]), -1)
        at += np.uint64(1)
        counts[at], sizes[at], squares[at] = add(tally, np.uint64(cells[at]), 1)
    gain = 0
    for entry in range(2 * len(rows)):
        step = (entry & 1) * 2 - 1
        old, new = max(sizes[entry], 1), max(sizes[entry] + step, 1)
        inverse = 65536 / (float(old) * float(new))  # one division serves both
        gain += _purity(new, squares[entry] + 2 * step * counts[entry] + 1, inverse * old)
        gain -= _purity(old, squares[entry], inverse * new)
    return gain


@inlined
def _purity(rows: int, squares: int, factor: float) -> int:
    """floor(2**16 * S / N), given about 2**16 / N. The remainder is right even if terms wrap."""
    guess = int(squares * factor)
    remainder = (squares << 16) - guess * rows
    return guess + (remainder >= rows) - (remainder < 0)


@uncounted
def _undo(tally: Any, journal: Any, noted: int) -> None:
    for back in range(noted):
        at = np.uint64(noted - 1 - back)
        put(tally, np.uint64(journal[0, at]), journal[1, at], journal[2, at], journal[3, at])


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
