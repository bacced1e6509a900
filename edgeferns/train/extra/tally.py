"""The class counts of one fern's leaves, in memory that follows the leaves in use."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.lanes import kernel, uncounted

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
    moments: NDArray[np.complex128]  # by slot: rows + 1j * squared counts, to move as one value
    leaves: NDArray[np.uint32]  # by slot
    slots: NDArray[np.uint32]  # a hash table of leaves, with linear probing
    used: NDArray[np.uint64]  # how many slots are taken
    class_bits: np.uint64
    scatter: np.uint64  # a leaf's hash is `leaf * scatter >> 32`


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
        np.empty(capacity, np.complex128),
        np.empty(capacity, np.uint32),
        np.empty(size, np.uint32),
        np.zeros(1, np.uint64),
        np.uint64(class_bits),
        np.uint64(2**32) if size == 2**depth else _GOLDEN,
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
        for cell in range(slot << class_bits, (slot + _ONE) << class_bits):
            tally.moments[slot] += complex(counts[cell], np.float64(counts[cell]) ** 2)


@kernel
def filled_leaves(tally: Any, n_classes: int) -> tuple[Any, Any, Any]:
    """The non-empty leaves in rising order, their class counts, and each class's total."""
    slots = np.flatnonzero(tally.moments[: tally.used[0]].real).astype(np.uint64)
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
def across(tally: Any, cell: Any, level: int) -> Any:
    """The cell that a row comes to when its answer to one node changes."""
    slot = cell >> tally.class_bits
    other = _slot(tally, tally.leaves[slot] ^ _ONE << np.uint64(level))
    return cell ^ (slot ^ other) << tally.class_bits


@uncounted
def move(tally: Any, source: Any, target: Any) -> tuple[complex, complex, complex, complex]:
    """Move a row between cells. Returns both leaves' moments before, and then both after."""
    counts, moments, class_bits = tally.counts, tally.moments, tally.class_bits
    left, met = counts[source], counts[target]
    counts[source], counts[target] = left - 1, met + 1
    old, new = moments[source >> class_bits], moments[target >> class_bits]
    less, more = old - complex(1, 2 * left - 1), new + complex(1, 2 * met + 1)
    moments[source >> class_bits], moments[target >> class_bits] = less, more
    return old, new, less, more


@uncounted
def _slot(tally: Any, leaf: Any) -> Any:
    at = leaf * tally.scatter >> np.uint64(32)
    while True:
        at &= np.uint64(len(tally.slots) - 1)
        slot = np.uint64(tally.slots[at])
        if slot == _FREE:
            break
        if tally.leaves[slot] == leaf:
            return slot
        at += _ONE
    tally.slots[at] = slot = tally.used[0]
    tally.used[0] += _ONE
    tally.leaves[slot], tally.moments[slot] = leaf, 0
    for cell in range(slot << tally.class_bits, (slot + _ONE) << tally.class_bits):
        tally.counts[cell] = 0
    return slot
