"""Attribute lists: sorted once, searched for the best split, and partitioned in place.

Each list has one entry a record. A node owns the same span of every list, and within it the entries
stay in the order of the attribute's values. An entry is `row << 32 | class << 1 | mark`, and the
mark is set if the record is the last of its span with its value.

A split's score is S0 / n0 + S1 / n1, with n the records on a side and S the sum of their squared
class counts. The highest score is the least Gini impurity.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.lanes import inlined, kernel

_CLASS = 2**31 - 1
_NEARLY = 1 - 1e-12  # far more than the rounding error of a score in floating point


def presort(columns: NDArray[Any], y: NDArray[np.intp]) -> NDArray[np.int64]:
    """The lists of the root, (attributes, records), from `columns` of that shape."""
    lists = np.empty(columns.shape, np.int64)
    for entries, values in zip(lists, columns, strict=True):
        _list(np.argsort(values), values, y, entries)
    return lists


def bitmaps(lists: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each entry's class, and its mark."""
    return lists >> 1 & _CLASS, (lists & 1).astype(bool)


@kernel
def _list(order: Any, values: Any, y: Any, entries: Any) -> None:
    for i, row in enumerate(order):
        last = i + 1 == len(order) or values[row] != values[order[i + 1]]
        entries[i] = row << 32 | y[row] << 1 | last


@kernel
def best_splits(lists: Any, attributes: Any, spans: Any, totals: Any) -> Any:
    """For each node, the best (attribute, records on the left), or (-1, 0) if there is none.

    Of equally good splits the lowest position wins, and then the lowest attribute.
    """
    splits = np.empty((len(spans), 2), np.int64)
    left = np.empty(totals.shape[1], np.int64)
    for node, (start, end) in enumerate(spans):
        total, records = totals[node], end - start
        squares = np.sum(total * total)
        best, position, best_left, best_right, bar = -1, 0, 0, 0, 0.0
        for attribute in attributes:
            left[:] = 0
            s0, s1, n0 = 0, squares, 0
            for entry in lists[attribute, start : end - 1]:
                label = np.uint64(entry >> 1 & _CLASS)
                seen = left[label]
                left[label] = seen + 1
                s0 += 2 * seen + 1
                s1 -= 2 * (total[label] - seen) - 1
                n0 += 1
                n1 = records - n0
                top, bottom = float(s0) * n1 + float(s1) * n0, float(n0 * n1)
                if not (entry & 1) & (top >= bar * bottom):
                    continue
                score = top / bottom * _NEARLY
                if score * _NEARLY <= bar:  # too close for floating point
                    order = _compare(s0, s1, n0, best_left, best_right, position, records)
                    if order < 0 or (order == 0 and n0 >= position):
                        continue
                best, position, best_left, best_right, bar = attribute, n0, s0, s1, score
        splits[node] = best, position
    return splits


@inlined
def _compare(s0: int, s1: int, n0: int, t0: int, t1: int, m0: int, records: int) -> int:
    """The sign of the first split's score less the second's, exactly, for under 2**31 records."""
    n1, m1 = records - n0, records - m0
    a, b = s0 % n0 * n1 + s1 % n1 * n0, n0 * n1
    c, d = t0 % m0 * m1 + t1 % m1 * m0, m0 * m1
    whole = s0 // n0 + s1 // n1 - t0 // m0 - t1 // m1
    # a / b against c / d, as continued fractions, since their cross products would overflow.
    while True:
        whole += a // b - c // d
        a, c = a % b, c % d
        if whole or not a or not c:
            return int(np.sign(whole if whole else a - c))
        a, b, c, d = d, c, b, a


@kernel
def send_left(lists: Any, spans: Any, splits: Any, goes_left: Any) -> None:
    """Note each row's side, for the nodes that have a split."""
    for node, (start, end) in enumerate(spans):
        attribute, position = splits[node]
        if attribute >= 0:
            for i, entry in enumerate(lists[attribute, start:end]):
                goes_left[entry >> 32] = i < position


@kernel
def partition(lists: Any, spans: Any, goes_left: Any, n_classes: int) -> Any:
    """Put each node's left records first in every list, and return their class counts."""
    counts = np.zeros((len(spans), n_classes), np.int64)
    spare = np.empty(lists.shape[1], np.int64)
    for node, (start, end) in enumerate(spans):
        for entry in lists[0, start:end]:
            counts[node, entry >> 1 & _CLASS] += goes_left[entry >> 32]
        for attribute in range(len(lists)):
            _part(lists[attribute, start:end], goes_left, spare)
    return counts


@inlined
def _part(entries: Any, goes_left: Any, spare: Any) -> None:
    # Backwards, so that a mark can wait for the next record of each side. Which side a record
    # takes is as good as random, so it is written to both, with no branch.
    one = np.uint64(1)
    left = right = np.uint64(len(entries))
    left_mark = right_mark = 1
    for i in range(len(entries) - 1, -1, -1):
        entry = entries[np.uint64(i)]
        side = np.int64(goes_left[np.uint64(entry >> 32)])
        left_mark |= entry & 1
        right_mark |= entry & 1
        spare[left - one], entries[right - one] = entry | left_mark, entry | right_mark
        left, right = left - np.uint64(side), right - np.uint64(1 - side)
        left_mark, right_mark = left_mark & (1 - side), right_mark & side
    for j in range(right):
        entries[j] = spare[left + np.uint64(j)]
