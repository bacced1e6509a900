"""A group from the arrays that the C code reads: the inverse of `pack_group`, if unfolded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.c.layout import SIGNS, Node, Shape
from edgeferns.model.ferns import Group
from edgeferns.model.sparse import SparseGroup


class _Records:
    """One row for each fern, read from left to right."""

    def __init__(self, array: NDArray[Any], n_ferns: int) -> None:
        self.rest = array.reshape(n_ferns, -1).astype(np.int32)

    def take(self, count: int = 1) -> NDArray[np.int32]:
        taken, self.rest = self.rest[:, :count], self.rest[:, count:]
        return taken


def unpack_group(
    arrays: dict[str, NDArray[Any]], shape: Shape, n_ferns: int, shift: int, empty: int
) -> Group:
    small = _Records(arrays["bytes"], n_ferns)
    indices = _Records(arrays["indices"], n_ferns) if shape.wide else small
    levels = [_level(shape, node, small, indices) for node in reversed(shape.levels)]
    terms, signs, thresholds = (np.stack(part[::-1], axis=1) for part in zip(*levels, strict=True))
    nodes = terms, signs, thresholds[:, :, 0]
    if shape.sparse:
        sizes, leaves, tables = _sparse_tables(arrays["words"], shape, n_ferns)
        return SparseGroup(
            *nodes, tables, shape.bits, shift, leaves=leaves, sizes=sizes, empty=empty
        )

    words = arrays["words"].reshape(n_ferns, shape.words, shape.rows).transpose(0, 2, 1)
    tails = small.rest.reshape(n_ferns, shape.tail, shape.rows).transpose(0, 2, 1)
    rows = np.dstack([np.ascontiguousarray(words, "<u4").view(np.uint8), tails.astype(np.uint8)])
    lanes = _unpacked(rows, shape.bits, shape.columns * shape.places)
    lanes = lanes.reshape(n_ferns, shape.rows, shape.columns, shape.places).transpose(0, 1, 3, 2)
    tables = lanes.reshape(n_ferns, -1, shape.columns)[:, : 2**shape.depth][:, ::-1]
    return Group(*nodes, tables, shape.bits, shift)


def _level(shape: Shape, node: Node, small: _Records, indices: _Records) -> tuple[Any, Any, Any]:
    if shape.terms:
        terms, thresholds = indices.take(shape.terms), indices.take() - 0x8000
        return terms, (small.take(shape.terms) + 1) % 3 - 1, thresholds
    if node == Node.SUM:
        terms, thresholds = indices.take(2), 2 * small.take() + 1
    else:
        second, thresholds = indices.take(node == Node.DIFFERENCE), small.take()
        first = indices.take()
        terms = np.hstack([first, second if second.size else first])
    return terms, np.broadcast_to(SIGNS[node], terms.shape), thresholds


def _sparse_tables(words: NDArray[Any], shape: Shape, n_ferns: int) -> tuple[Any, Any, Any]:
    sizes, leaves, entries = [], list[Any](), list[Any]()
    for _ in range(n_ferns):
        size, words = int(words[0]), words[1:]
        sizes.append(size)
        for found, bits, each in (
            (leaves, shape.leaf_bits, 1),
            (entries, shape.bits, shape.columns),
        ):
            taken, words = np.split(words, [-(-size * each * bits // 32)])
            found.append(_unpacked(taken.view(np.uint8), bits, size * each))
    return sizes, np.concatenate(leaves), np.concatenate(entries).reshape(-1, shape.columns)


def _unpacked(packed: NDArray[np.uint8], bits: int, count: int) -> NDArray[np.int64]:
    each = np.unpackbits(packed, -1, count * bits, "little").reshape(
        *packed.shape[:-1], count, bits
    )
    return each @ (1 << np.arange(bits))
