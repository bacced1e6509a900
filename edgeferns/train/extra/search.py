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
from edgeferns.train.extra.tally import across, count_rows, empty_tally, move

MAX_ROWS = 2**26  # so that doubles hold S, and divide it, exactly
_BATCH = 256  # rows that pass through each stage of a trial together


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
    journal, moments = np.empty((len(y), 2), np.uint32), np.empty((4, _BATCH), np.complex128)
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
                gain = moved = 0
                for threshold in range(now[level] + step, end + step, step):
                    code = threshold + (step < 0)
                    rows = order[level, bounds[level, code] : bounds[level, code + 1]]
                    gain += _try(tally, rows, level, journal[moved:], moments)
                    moved += len(rows)
                    if gain > most or (gain == most and step < 0):  # the lowest wins a tie
                        then[level], most = threshold, gain
                _undo(tally, journal[:moved])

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
def _try(tally: Any, rows: Any, level: int, journal: Any, moments: Any) -> int:
    """Move rows across one node, note their cells, and return the objective's gain.

    In stages, the look-ups overlap and the divisions go into vectors.
    """
    gain, old, new, less, more = 0, moments[0], moments[1], moments[2], moments[3]
    for start in range(0, len(rows), _BATCH):
        batch, noted = rows[start : start + _BATCH], journal[start:]
        for row in range(len(batch)):
            noted[row, 0] = cell = np.uint64(tally.cells[batch[row]])
            noted[row, 1] = across(tally, cell, level)
        for row in range(len(batch)):
            old[row], new[row], less[row], more[row] = move(tally, noted[row, 0], noted[row, 1])
        for row in range(len(batch)):
            after = _purity(less[row]) + _purity(more[row])
            gain += int(after - _purity(old[row]) - _purity(new[row]))
    return gain


@inlined
def _purity(moments: complex) -> float:
    rows, squares = max(moments.real, 1.0), moments.imag
    whole = np.floor(squares / rows)  # in two steps, since 2**16 * S may not fit a double
    return whole * 65536 + np.floor((squares - whole * rows) * 65536 / rows)


@uncounted
def _undo(tally: Any, journal: Any) -> None:
    for row in range(len(journal)):
        move(tally, journal[row, 1], journal[row, 0])


@uncounted
def _commit(tally: Any, rows: Any, level: int) -> None:
    for row in rows:
        source = np.uint64(tally.cells[row])
        tally.cells[row] = target = across(tally, source, level)
        move(tally, source, target)


@kernel
def _sort(codes: Any) -> tuple[Any, Any]:
    """For each node, the rows in the order of their codes, and where each code's rows start."""
    order, bounds = np.empty(codes.shape, np.uint32), np.zeros((len(codes), 257), np.uint32)
    # Images have runs of one code. Nodes take turns, so that a counter is not waited for.
    for first in range(0, len(codes), 4):
        last = len(codes) - 1
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        ends = np.zeros((4, 256), np.uint32)
        for row in range(codes.shape[1]):
            ends[0, codes[a, row]] += 1
            ends[1, codes[b, row]] += 1
            ends[2, codes[c, row]] += 1
            ends[3, codes[d, row]] += 1
        for lane, level in enumerate((a, b, c, d)):
            bounds[level, 1:] = np.cumsum(ends[lane])
            ends[lane] = bounds[level, :256]
        for row in range(codes.shape[1]):
            _place(order[a], ends[0], codes[a, row], row)
            _place(order[b], ends[1], codes[b, row], row)
            _place(order[c], ends[2], codes[c, row], row)
            _place(order[d], ends[3], codes[d, row], row)
    return order, bounds


@uncounted
def _place(order: Any, ends: Any, code: Any, row: int) -> None:
    end = ends[code]
    order[end] = row
    ends[code] = end + 1
