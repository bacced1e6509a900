"""A layer arranged for speed: every node is code, and a table row is added a word at a time.

Each class counts in one byte, which the sum of all ferns must fit. A single column has a whole
word to count in, and tables of bytes.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.c.packing import fold
from edgeferns.model.ferns import Group, Layer

if TYPE_CHECKING:
    from edgeferns.model.model import Model

MOST_COLUMNS = 32  # a Cortex-M0 has eight registers to spare
MOST_FERNS = 256  # a fern's number is an operand of one byte
LANE = 255


class CodeTest(NamedTuple):
    """Says yes if first >= limit, if (first + second) / 2 >= limit, or first - second <= limit."""

    kind: Node
    first: int
    second: int
    limit: int


class RawTest(NamedTuple):
    """Says yes if (bits - low) mod 2**32 >= span, for the bits of a raw value as unsigned.

    A NaN is never within the span. With `nan_is_within`, it says no all the same.
    """

    first: int
    low: int
    span: int
    nan_is_within: bool


Test = CodeTest | RawTest


class Unrolled:
    def __init__(self, model: "Model") -> None:
        layer = model.layer
        self.exits, self.columns, self.depth = layer.exits, len(layer.bias), layer.groups[0].depth
        self.words = -(-self.columns // 4)
        self.value_size = np.dtype(model.inputs.dtype).itemsize if model.encoder.folded else 1
        self.floor = int(layer.bias.min()) if self.columns > 1 else 0  # a count of 0 is this sum
        self.stages: list[list[list[Test]]] = []  # the tests of each fern, first in the highest bit
        rows: list[NDArray[Any]] = []
        for group in layer.groups:
            group, ferns = (_raw_tests if model.encoder.folded else _code_tests)(group, model)
            self.stages.append([])
            for tests, table in zip(ferns, group.tables, strict=True):
                # Ferns sweep the input up and down in turn, which keeps a pointer's steps short.
                way = -1 if len(rows) % 2 else 1
                order = sorted(range(self.depth), key=lambda level: way * _place(tests[level][0]))
                self.stages[-1].append([tests[level][0] for level in order])
                rows.append(table[_leaves(order, [flipped for _, flipped in tests])])
        self.table = self._packed(layer.bias - self.floor, np.vstack(rows))

    def _packed(self, bias: NDArray[Any], rows: NDArray[Any]) -> NDArray[np.uint32]:
        """The bias, then every row."""
        if self.columns == 1:
            entries = np.pad(rows.ravel(), (0, -len(rows) % 4))
            return np.append(bias.astype(np.uint32), entries.view("<u4"))
        padded = np.pad(np.vstack([bias, rows]), ((0, 0), (0, -self.columns % 4)))
        return padded.astype(np.uint8).view("<u4").ravel()


def require_unrollable(layer: Layer) -> None:
    groups = layer.groups
    fits = len(layer.bias) <= MOST_COLUMNS and sum(g.n_ferns for g in groups) <= MOST_FERNS
    plain = all(
        not (g.sparse or g.shift or g.bits > 8 or Shape.over_codes(g, 1).terms) for g in groups
    )
    alike = all(g.depth == groups[0].depth <= 8 for g in groups)
    require(fits and plain and alike, "cannot unroll these ferns")
    if len(layer.bias) > 1:
        highest = layer.bias + sum(g.tables.max(axis=1).sum(axis=0, dtype=int) for g in groups)
        in_bytes = highest.max() - layer.bias.min() <= LANE
        require(in_bytes and not any(e.offset for e in layer.exits), "cannot unroll these sums")


def _place(test: Test) -> int:
    return test.first + (test.first if isinstance(test, RawTest) else test.second)


def _leaves(order: list[int], flipped: list[bool]) -> NDArray[np.intp]:
    """For each number that the tests give in this order, the fern's own leaf."""
    answers = np.arange(2 ** len(order))[:, None] >> np.arange(len(order))[::-1] & 1
    return np.asarray((answers ^ np.array(flipped)[order]) @ (1 << np.array(order)))


_Ferns = list[list[tuple[Test, bool]]]  # each level's test, and whether it says yes for no


def _code_tests(group: Group, model: "Model") -> tuple[Group, _Ferns]:
    def test(kind: Node, terms: list[int], threshold: int) -> tuple[Test, bool]:
        if kind == Node.DIFFERENCE:
            return CodeTest(kind, terms[0], terms[1], threshold), True
        limit = (threshold >> (kind == Node.SUM)) + 1
        return CodeTest(kind, terms[0], terms[kind == Node.SUM], limit % 256), limit == 256

    levels = Shape.of(group, model).levels
    nodes = zip(group.terms.tolist(), group.thresholds.tolist(), strict=True)
    return group, [list(map(test, levels, terms, thresholds)) for terms, thresholds in nodes]


def _raw_tests(group: Group, model: "Model") -> tuple[Group, _Ferns]:
    """Read as unsigned, the values on a limit's far side from zero form one span."""
    dtype = np.dtype(model.inputs.dtype)
    count = 256**dtype.itemsize
    zero = 0 if dtype.kind == "u" else count // 2  # as `fold` numbers values

    def test(column: int, limit: int, nan_is_above: bool) -> tuple[Test, bool]:
        positive = limit >= zero
        if dtype.kind == "f":
            low = limit + 1 - zero if positive else count - 1 - limit
            end = 0x7F800001 if positive else 0xFF800001  # just past the infinity
            return RawTest(column, low, end - low, nan_is_above == positive), positive
        low, end = (limit + 1 - zero, count - zero) if positive else (zero, zero + limit + 1)
        return RawTest(column, low % 2**32, end - low, False), positive

    group, *nodes = fold(group, model)
    return group, [
        list(map(test, *fern)) for fern in zip(*(n.tolist() for n in nodes), strict=True)
    ]
