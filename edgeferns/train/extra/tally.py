"""The class counts of one fern's leaves, in memory that follows the leaves in use."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.lanes import kernel, uncounted

_ROW_BITS = 21
_ONE = np.uint64(1)
_FREE = np.uint32(2**32 - 1)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Tally(NamedTuple):
    """A leaf takes the next slot when its first row arrives.

    A row's cell is `slot << class_bits | class`. Indices are unsigned, which spares numba its
    test for negative ones.
    """

    cells: NDArray[np.uint32]  # by row
    counts: NDArray[np.int32]  # by cell
    moments: NDArray[np.int64]  # by slot: N, its rows; above those, S, its squared counts
    squares: NDArray[np.int64]  # by slot: S, if the tally is wide
    leaves: NDArray[np.uint32]  # by slot
    slots: NDArray[np.uint32]  # a hash table of leaves, with linear probing
    used: NDArray[np.uint64]  # how many slots are taken
    class_bits: np.uint64
    wide: bool | None  # see `is_wide`
    hashed: bool  # if not, `slots` has a place for every leaf


def tally_shape(n_rows: int, depth: int, n_classes: int) -> tuple[int, int]:
    """(slots, class bits). Twice the rows leave room for any trial beside the leaves in use."""
    return min(2**depth, 2 * n_rows), int(n_classes - 1).bit_length()


def empty_tally(n_rows: int, depth: int, n_classes: int) -> Tally:
    """Slots that no leaf takes are never touched, and so cost no memory."""
    capacity, class_bits = tally_shape(n_rows, depth, n_classes)
    size = min(2**depth, 1 << (2 * capacity - 1).bit_length())
    return Tally(
        np.empty(n_rows, np.uint32),
        np.empty(capacity << class_bits, np.int32),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.uint32),
        np.empty(size, np.uint32),
        np.zeros(1, np.uint64),
        np.uint64(class_bits),
        n_rows >= 2**_ROW_BITS or None,
        size < 2**depth,
    )


@kernel
def count_rows(tally: Any, codes: Any, y: Any, thresholds: Any) -> None:
    """Start afresh, with the fern that asks codes[d, row] > thresholds[d]."""
    cells, counts, class_bits = tally.cells, tally.counts, tally.class_bits
    cells[:] = 0
    for level in range(len(codes)):
        column, threshold, bit = codes[level], np.uint8(thresholds[level]), np.uint32(1 << level)
        for row in range(len(cells)):
            cells[row] |= bit if column[row] > threshold else np.uint32(0)
    tally.slots[:] = _FREE
    tally.used[0] = 0
    for row in range(len(cells)):
        cells[row] = cell = _slot(tally, np.uint64(cells[row])) << class_bits | y[row]
        counts[cell] += 1
    for slot in range(tally.used[0]):
        rows = squares = 0
        for cell in range(slot << class_bits, (slot + _ONE) << class_bits):
            rows, squares = rows + counts[cell], squares + np.int64(counts[cell]) * counts[cell]
        moments = rows if is_wide(tally) else squares << _ROW_BITS | rows
        put(tally, slot << class_bits, counts[slot << class_bits], moments, squares)


@kernel
def filled_leaves(tally: Any, n_classes: int) -> tuple[Any, Any, Any]:
    """The non-empty leaves in rising order, their class counts, and each class's total."""
    slots = np.flatnonzero(tally.moments[: tally.used[0]]).astype(np.uint64)
    keyed = np.sort(tally.leaves[slots].astype(np.uint64) << np.uint64(32) | slots)
    counts = np.empty((len(slots), n_classes), np.int32)
    totals = np.zeros(n_classes, np.int64)
    for place in range(len(keyed)):
        slot = np.uint32(keyed[place])
        for label in range(n_classes):
            counts[place, label] = tally.counts[(slot << tally.class_bits) + np.uint64(label)]
            totals[label] += counts[place, label]
    return (keyed >> np.uint64(32)).astype(np.uint32), counts, totals


@uncounted
def is_wide(tally: Any) -> bool:
    """Whether the rows are too many for N and S to share a word, which is a sixth faster.

    None has a type of its own, so numba knows the answer as it compiles.
    """
    return tally.wide is not None


@uncounted
def across(tally: Any, cell: Any, level: int) -> Any:
    """The cell that a row comes to when its answer to one node changes."""
    slot = cell >> tally.class_bits
    other = _slot(tally, tally.leaves[slot] ^ _ONE << np.uint64(level))
    return cell ^ (slot ^ other) << tally.class_bits


@uncounted
def add(tally: Any, cell: Any, step: int) -> tuple[int, int, int]:
    """Add 1 or -1 to a cell. Returns what `put` needs to undo that."""
    slot = cell >> tally.class_bits
    count, moments = tally.counts[cell], tally.moments[slot]
    growth, squares = 2 * step * count + 1, tally.squares[slot] if is_wide(tally) else 0
    packed = 0 if is_wide(tally) else growth << _ROW_BITS
    put(tally, cell, count + step, moments + packed + step, squares + growth)
    return count, moments, squares


@uncounted
def put(tally: Any, cell: Any, count: int, moments: int, squares: int) -> None:
    tally.counts[cell], tally.moments[cell >> tally.class_bits] = count, moments
    if is_wide(tally):
        tally.squares[cell >> tally.class_bits] = squares


@uncounted
def rows_and_squares(tally: Any, moments: int, squares: int) -> tuple[int, int]:
    """A leaf's N and S, from what `add` has returned."""
    return (
        (moments, squares) if is_wide(tally) else (moments & 2**_ROW_BITS - 1, moments >> _ROW_BITS)
    )


@uncounted
def _slot(tally: Any, leaf: Any) -> Any:
    at = leaf
    if tally.hashed:
        mask = np.uint64(len(tally.slots) - 1)
        at = leaf * _GOLDEN >> np.uint64(32) & mask
        while tally.slots[at] != _FREE and tally.leaves[tally.slots[at]] != leaf:
            at = at + _ONE & mask
    if tally.slots[at] != _FREE:
        return np.uint64(tally.slots[at])
    tally.slots[at] = slot = tally.used[0]
    tally.used[0] += _ONE
    tally.leaves[slot] = leaf
    put(tally, slot << tally.class_bits, 0, 0, 0)
    for cell in range(slot << tally.class_bits, (slot + _ONE) << tally.class_bits):
        tally.counts[cell] = 0
    return slot
