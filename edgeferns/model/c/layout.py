"""The shape of a group, and what follows from it for the C kernel in firmware/."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.ferns import Group

if TYPE_CHECKING:
    from edgeferns.model.model import Model


class Node(IntEnum):
    """The nodes that the kernel has a short form for, with a threshold of one byte."""

    SINGLE = 0  # a > t
    DIFFERENCE = 1  # a - b > t
    SUM = 2  # a + b > 2t + 1


SIGNS = np.array([[1, 0], [1, -1], [1, 1]], np.int8)  # of the two terms, by Node


@dataclass(frozen=True)
class Shape:
    """What all ferns of a group have in common."""

    levels: tuple[Node, ...]
    bits: int
    columns: int
    n_codes: int
    terms: int = 0  # if not 0, `levels` only gives the depth: each node has this many terms
    raw_size: int = 0  # if not 0, nodes test raw values of this many bytes, and not codes
    sparse: bool = False

    @classmethod
    def of(cls, group: Group, model: "Model") -> "Shape":
        n_codes = model.encoder.n_codes(model.inputs)
        if model.encoder.folded:
            raw_size = np.dtype(model.inputs.dtype).itemsize
            return cls(
                (Node.SINGLE,) * group.depth, group.bits, group.columns, n_codes, 0, raw_size
            )
        return cls.over_codes(group, n_codes)

    @classmethod
    def over_codes(cls, group: Group, n_codes: int) -> "Shape":
        levels = [_short_form(group, level) for level in range(group.depth)]
        terms = group.terms.shape[2] if None in levels else 0
        nodes = tuple(Node.SINGLE if terms else Node(level or 0) for level in levels)
        return cls(nodes, group.bits, group.columns, n_codes, terms, 0, group.sparse)

    @property
    def depth(self) -> int:
        return len(self.levels)

    @property
    def wide(self) -> bool:
        return self.n_codes > 256 or self.terms > 0 or self.raw_size > 0

    @property
    def lane_bits(self) -> int:
        # Narrow lanes mean fewer additions for each fern, but must be emptied more often.
        if self.bits == 1 and self.columns > 12:
            return 4
        return max(8, 2 * self.bits)

    @property
    def places(self) -> int:
        """Leaves that share a lane."""
        return self.lane_bits // self.bits

    @property
    def rows(self) -> int:
        return max(1, 2**self.depth // self.places)

    @property
    def words(self) -> int:
        """Whole words in a dense table's row."""
        return self._row_bits // 32

    @property
    def tail(self) -> int:
        """Bytes in a dense table's row beyond its words."""
        return -(-(self._row_bits % 32) // 8)

    @property
    def _row_bits(self) -> int:
        return 0 if self.sparse else self.columns * self.lane_bits

    @property
    def leaf_bits(self) -> int:
        """In a sparse table's list of leaves."""
        return 16 if self.depth <= 16 else 32

    def sparse_words(self, sizes: NDArray[Any]) -> int:
        """Words of the sparse tables with these numbers of rows."""
        rows = sizes.astype(np.int64)
        leaves, entries = rows * self.leaf_bits, rows * self.columns * self.bits
        return int((1 + (leaves + 31) // 32 + (entries + 31) // 32).sum())

    @property
    def lane_words(self) -> int:
        """Words of RAM in which the kernel counts."""
        return (self.words + bool(self.tail)) * (3 if self.lane_bits == 4 else 1)

    @property
    def batch(self) -> int:
        """Ferns whose entries fit a lane."""
        return int(min((2**self.lane_bits - 1) // (2**self.bits - 1), 65535))

    @property
    def operands(self) -> int:
        """Codes that one fern reads."""
        return self.depth * self.terms or sum(1 + bool(node) for node in self.levels)

    @property
    def stride(self) -> int:
        """A fern's share of the `bytes` array."""
        nodes = self.operands if self.terms else self.depth + self.operands * (not self.wide)
        return (-(-self.depth // 8) if self.raw_size else nodes) + self.rows * self.tail

    @property
    def indices(self) -> int:
        """A fern's share of the `indices` array, beside any raw thresholds."""
        return self.operands * self.wide + self.depth * bool(self.terms)

    def mask(self, node: Node) -> int:
        """A bit for each level of that form, in the order of storage."""
        return sum(1 << i for i, kind in enumerate(reversed(self.levels)) if kind == node)

    @property
    def fern_bytes(self) -> int:
        thresholds = self.depth * max(self.raw_size, 2) * bool(self.raw_size)
        return self.stride + 2 * self.indices + thresholds + 4 * self.rows * self.words


def _short_form(group: Group, level: int) -> Node | None:
    signs = np.pad(group.signs[:, level], ((0, 0), (0, 1)))
    thresholds = group.thresholds[:, level]
    for node in Node:
        if (signs[:, :2] == SIGNS[node]).all() and not signs[:, 2:].any():
            stored, odd = np.divmod(thresholds, 2) if node == Node.SUM else (thresholds, True)
            return node if np.all(odd) and stored.min() >= 0 and stored.max() <= 255 else None
    return None
