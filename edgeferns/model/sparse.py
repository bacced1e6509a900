"""Groups of deep ferns, whose tables list only the leaves that training filled."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.ferns import Group, find_leaves, freeze
from edgeferns.model.lanes import kernel

MAX_SPARSE_DEPTH = 30


@dataclass(frozen=True, eq=False)
class SparseGroup(Group):
    """`tables` is (listed leaves, columns): the rows of all ferns, end to end."""

    leaves: NDArray[np.uint32] = field(kw_only=True)  # each row's leaf, rising within a fern
    sizes: NDArray[np.uint32] = field(kw_only=True)  # (ferns,): the rows of each
    empty: int = field(kw_only=True, default=0)  # every entry of a leaf that is not listed

    sparse: ClassVar[bool] = True

    def _check_tables(self) -> None:
        freeze(self, "leaves", np.uint32)
        freeze(self, "sizes", np.uint32)
        require(self.depth <= MAX_SPARSE_DEPTH, "bad fern shape")
        require(
            self.tables.ndim == 2
            and self.sizes.shape == (self.n_ferns,)
            and self.leaves.shape == (len(self.tables),) == (self.sizes.sum(),)
            and self.sizes.all(),
            "nodes and tables disagree in shape",
        )
        rising = self.leaves[1:] > self.leaves[:-1]
        rising[np.cumsum(self.sizes[:-1]) - 1] = True
        require(rising.all() and self.leaves.max() < 2**self.depth, "the leaves are out of order")
        require(type(self.empty) is int and 0 <= self.empty < 2**self.bits, "bad empty entry")

    def to_dense(self) -> Group:
        tables = np.full((self.n_ferns, 2**self.depth, self.columns), self.empty, self.tables.dtype)
        tables[np.repeat(np.arange(self.n_ferns), self.sizes), self.leaves] = self.tables
        return Group(self.terms, self.signs, self.thresholds, tables, self.bits, self.shift)

    def add_to(self, sums: NDArray[np.int32], codes: NDArray[np.uint8]) -> None:
        nodes, rows = (self.terms, self.signs, self.thresholds), (self.leaves, self.tables)
        _add_rows(sums, codes, *nodes, self.sizes, *rows, self.empty, self.shift)


@kernel
def find_rows(listed: Any, leaves: Any, rows: Any) -> None:
    """Write each leaf's position in `listed`, or -1. All bisections step together, unbranched."""
    rows[:] = 0
    span = len(listed)
    while span > 1:
        half = span // 2
        for at in range(len(leaves)):
            rows[at] += half * (listed[np.uint32(rows[at] + half)] <= leaves[at])
        span -= half
    for at in range(len(leaves)):
        rows[at] = rows[at] if listed[np.uint32(rows[at])] == leaves[at] else -1


@kernel
def _add_rows(
    sums: Any,
    codes: Any,
    terms: Any,
    signs: Any,
    thresholds: Any,
    sizes: Any,
    listed: Any,
    tables: Any,
    empty: int,
    shift: int,
) -> None:
    count, columns, first = len(sums), tables.shape[1], 0
    scratch, leaves = np.empty(count, np.int16), np.empty(count, np.uint32)
    rows = np.empty(count, np.int32)
    for fern in range(len(terms)):
        find_leaves(codes, 0, terms[fern], signs[fern], thresholds[fern], scratch, leaves)
        find_rows(listed[first : first + sizes[fern]], leaves, rows)
        for at in range(count):
            if rows[at] >= 0:
                row = np.uint64(first + rows[at])
                for column in range(columns):
                    sums[at, column] += (tables[row, column] - empty) << shift
        first += sizes[fern]
    sums[:, :columns] += len(terms) * empty << shift
